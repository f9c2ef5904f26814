//! A request that may have taken effect keeps its run, its reservation and its finalizer.

use std::time::Duration;

use sqlx::Connection;

use crate::commitments::{amount, tight, until_burn};
use crate::prelude::*;
use crate::unknowns::hold_the_lock;

/// For a request that lands only when the test says so.
const LATER: Duration = Duration::from_secs(3600);

async fn with_room_for_one() -> Sandbox {
    let s = tight(prepared().await).await;
    s.set_balance("101.5").await;
    s
}

async fn run_id(s: &Sandbox, name: &str) -> Value {
    let has_run = |vm: &Value| vm["status"]["runs"][0]["id"].is_string();
    s.api.until(&vm(name).path(), "a run", has_run).await["status"]["runs"][0]["id"].take()
}

#[tokio::test]
async fn a_create_that_lands_while_its_retry_is_judged_keeps_its_one_run() {
    let s = with_room_for_one().await;
    s.azure.inject(Call::Create, Fault::status(504).landing_after(LATER).times(1));
    s.azure.inject(Call::Create, Fault::status(500));
    s.api.apply(&vm("a").with(json!({"maxRunDuration": "70m"}))).await.ok();
    let first = run_id(&s, "a").await;
    // A retry is judged under the ledger's lock, so holding that holds the judgement.
    let holder = hold_the_lock(&s).await;
    s.lists_pass(0).await;
    s.azure.land_requests();
    s.azure.clear_all_faults();
    s.api.until(&vm("a").path(), "being billed", |vm| vm["status"]["runs"][0]["billed"] == true).await;
    holder.close().await.unwrap();
    s.api.apply(&vm("b").waiting()).await.ok();

    assert_eq!(s.until_reason(&vm("a"), "Running").await["status"]["runs"][0]["id"], first);
    s.lists_pass(2).await;
    s.until_reason(&vm("b"), "Held").await;
    let committed = amount(&s.api.get(BILLING).await.ok()["status"]["committed"]);
    assert!((1.16..1.19).contains(&committed), "70 minutes of one VM are not {committed}");
    assert_eq!((s.azure.vm_count(), s.total().await["jobs"].take()), (1, json!(1)));
}

#[tokio::test]
async fn a_refusal_of_the_retry_does_not_end_the_doubt_about_the_first_request() {
    let s = with_room_for_one().await;
    s.azure.inject(Call::Create, Fault::status(408).landing_after(LATER).times(1));
    s.azure.inject(Call::Create, Fault::throttled().header("retry-after", "600"));
    s.api.apply(&vm("a")).await.ok();
    let first = run_id(&s, "a").await;
    s.api.until(&vm("a").path(), "the refusal", |vm| vm["status"]["failure"]["attempts"] == 2).await;
    s.azure.clear_all_faults();
    s.reach(&vm("b").waiting(), "Held").await;

    s.azure.land_requests();
    assert_eq!(s.until_reason(&vm("a"), "Running").await["status"]["runs"][0]["id"], first);
    assert_eq!(s.azure.vm_count(), 1);
}

#[tokio::test]
async fn an_object_outlives_a_create_that_lands_after_its_retry_was_deleted() {
    let s = opened().await;
    s.azure.inject(Call::Create, Fault::status(504).landing_after(LATER).times(1));
    s.reach(&vm("a"), "Running").await;
    s.api.delete(&vm("a").path()).await.ok();
    until_true("the VM to go", || s.azure.vm_count() == 0).await;
    s.lists_pass(2).await;
    let waiting = s.api.get(&vm("a").path()).await.ok();
    assert_has(text(&waiting.condition("Ready")["message"]), &["may still take effect"]);

    s.azure.land_requests();
    until_true("the second VM to go", || s.azure.count(Call::Delete) == 2 && s.azure.vm_count() == 0).await;
}

#[tokio::test]
async fn reads_that_lag_behind_a_write_make_no_second_run() {
    let s = opened().await;
    s.azure.set_read_lag(Duration::from_secs(3));
    for (manifest, reason) in [(vm("a"), "Running"), (vm("a").stopped(), "Stopped"), (vm("a"), "Running")] {
        s.reach(&manifest, reason).await;
    }
    s.lists_pass(1).await;
    assert_eq!([Call::Create, Call::Deallocate, Call::Start].map(|call| s.azure.count(call)), [1, 1, 1]);
    assert_eq!(crate::quota::until_total(&s, |total| total["jobs"].as_i64() >= Some(2)).await["jobs"], 2);
}

#[tokio::test]
async fn a_wish_that_changes_after_its_permit_gives_the_reservation_back() {
    let s = with_room_for_one().await;
    s.reach(&vm("a"), "Running").await;
    s.reach(&vm("a").stopped(), "Stopped").await;
    s.azure.inject(Call::Get, Fault::hang());
    s.api.apply(&vm("a").waiting()).await.ok();
    until_burn(&s, "1.00").await;
    s.api.apply(&vm("a").waiting().with(json!({"maxRunDuration": "9h"}))).await.ok();
    s.azure.clear_all_faults();
    s.until_reason(&vm("a"), "Held").await;
    // The sweep would give it back too, but minutes later.
    s.lists_pass(2).await;
    assert_eq!(s.api.get(BILLING).await.ok()["status"]["burnPerHour"], "0.00");
}

#[tokio::test]
async fn a_permit_is_judged_again_before_its_request_is_sent() {
    let s = opened().await;
    s.azure.inject(Call::Create, Fault::hang());
    futures::future::join_all((0..40).map(async |n| s.api.apply(&vm(&format!("vm-{n}"))).await.ok())).await;
    until_burn(&s, "7.68").await;
    until_true("every worker to be busy", || s.azure.hanging() >= 16).await;
    s.api.apply(&floor("all", "5000")).await.ok();
    s.api.until_verdict(&vm("probe"), 403).await;
    let sent = s.azure.count(Call::Create);
    s.azure.clear_all_faults();

    let settled = |vm: &Value| ["Running", "Held"].map(Value::from).contains(&vm.condition("Ready")["reason"]);
    for n in 0..40 {
        s.api.until(&vm(&format!("vm-{n}")).path(), "running or held", settled).await;
    }
    assert!(sent < 40 && s.azure.count(Call::Create) == sent, "{sent} became {}", s.azure.count(Call::Create));
    until_burn(&s, &Value::from(sent as f64 * 192.0 / 1000.0).to_string()).await;
}

#[tokio::test]
async fn a_boot_that_no_answer_and_no_read_shows_shares_its_run_with_the_retry() {
    let s = opened().await;
    s.azure.set_spot_price(SMALL, "0.04");
    s.refresh_prices().await;
    let spot = vm("a").with(json!({"spot": {}, "restartPolicy": "Always"}));
    let name = text(&s.reach(&spot, "Running").await["status"]["azureName"]).to_owned();
    s.reach(&spot.stopped(), "Stopped").await;
    s.api.until(&spot.path(), "its run to be taken", |vm| vm["status"]["lastRun"].is_object()).await;
    s.azure.inject(Call::Start, Fault::status(504).landing_after(LATER).times(1));
    s.azure.inject(Call::Start, Fault::status(500));
    s.api.apply(&spot).await.ok();
    let first = run_id(&s, "a").await;
    until_true("the start", || s.azure.count(Call::Start) > 0).await;
    s.azure.inject(Call::Get, Fault::status(503));
    s.azure.land_requests();
    until_true("the boot", || s.azure.starts(&name).booted == 2).await;
    s.azure.evict(&name);
    until_true("the eviction", || s.azure.vms()[0].power == Power::Deallocated).await;
    s.azure.clear_all_faults();

    assert_eq!(s.until_reason(&spot, "Running").await["status"]["runs"][0]["id"], first);
    assert_eq!(s.azure.starts(&name).booted, 3);
    until("two runs", async || Some(s.total().await).filter(|total| total["jobs"] != 2).map_or(Ok(()), Err)).await;
}
