//! Today's operator takes over from a release. One sandbox serves each release and database.

use rust_decimal::Decimal;
use sandbox::manifests::Manifest;
use sandbox::{Sandbox, until};
use serde_json::{Value, json};

use crate::compare::{has_values, without};
use crate::fixtures::Folder;
use crate::ledger::{Ledger, POSTGRES, SQLITE};
use crate::restore::{has_upkeep, restore};
use crate::totals::{decimal, usage};
use crate::{BINARY, commands, items, names, reports, text, totals};

/// Wording, what moves with the clock, and the addresses that the simulated Azure gives anew.
const UNSTABLE: [&str; 14] = [
    "message",
    "perStart",
    "lastTransitionTime",
    "period",
    "resetTime",
    "used",
    "usedUSD",
    "committed",
    "commitments",
    "headroom",
    "floorReachedTime",
    "lastReadTime",
    "privateIP",
    "publicIP",
];
/// What moves with the clock, or with the length of the month, in a release that meters disks.
const UNSTABLE_WITH_DISKS: [&str; 8] =
    ["burnPerHour", "price", "days", "topVMs", "remainingUSD", "committedUSD", "capReachedTime", "expiry"];

#[tokio::test]
async fn an_upgrade_on_sqlite_keeps_the_vms_runs_totals_json_and_metrics() {
    for release in Folder::releases() {
        upgrade(&release, SQLITE).await;
    }
}

#[tokio::test]
async fn an_upgrade_on_postgres_keeps_the_vms_runs_totals_json_and_metrics() {
    for release in Folder::releases() {
        upgrade(&release, POSTGRES).await;
    }
}

#[tokio::test]
async fn the_disks_of_the_first_releases_vms_count_from_the_upgrade_on() {
    let (mut s, release) = (Sandbox::prepare(BINARY).await.unwrap(), Folder::root().folder("90f8095"));
    s.azure.sell_storage();
    let ledger = Ledger::empty(&mut s, SQLITE).await;
    let restored = restore(&s, &ledger, &release.folder(SQLITE)).await;
    let (upgraded, vms) = (jiff::Timestamp::now(), s.azure.vms());
    s.set("CREDITGATE_LICENSE_KEYS", &release.read("license.pub"));
    s.start_operator().await;
    s.refresh_prices().await;

    let made = Vec::from_iter(restored.objects.iter().filter(|object| object["status"]["id"].is_string()));
    assert!(!made.is_empty());
    for old in made {
        let new = s.api.until(&old.path(), "its disk to count", |vm| vm["status"]["upkeep"][0].is_object()).await;
        let run = &new["status"]["upkeep"][0];
        assert!(text(&run["startTime"]).parse::<jiff::Timestamp>().unwrap() >= upgraded, "{run}");
        assert!(decimal(&run["disksMonthlyUSD"]) > Decimal::ZERO, "{run}");
    }
    assert_eq!((s.azure.writes(), s.azure.vms()), (0, vms));
}

async fn upgrade(release: &Folder, database: &str) {
    let (mut s, state) = (Sandbox::prepare(BINARY).await.unwrap(), release.folder(database));
    println!("Upgrading from {}", state.0.display());
    let ledger = Ledger::empty(&mut s, database).await;
    let restored = restore(&s, &ledger, &state).await;
    let (runs, vms) = (ledger.run_ids().await, s.azure.vms());
    reports::assert_kept(&s, &state, restored.time).await;

    s.set("CREDITGATE_LICENSE_KEYS", &release.read("license.pub"));
    s.start_operator().await;
    s.refresh_prices().await;
    s.refresh().await;
    s.lists_pass(2).await;
    let unstable = [&UNSTABLE[..], if has_upkeep(&state) { &UNSTABLE_WITH_DISKS } else { &[] }].concat();
    for object in &restored.objects {
        until(&format!("{} to stand as it did", object.path()), async || stands(&s, object, &unstable).await).await;
    }
    totals::assert_same(&s, &state, restored.time).await;
    reports::assert_kept(&s, &state, restored.time).await;
    assert_eq!(ledger.run_ids().await, runs);
    assert_eq!((s.azure.writes(), s.azure.vms()), (0, vms));

    commands::assert_same_fields(&s, release).await;
    names::stir_counters(&s).await;
    until("the released metrics", async || release.lost("metrics.txt", &names::metrics(&s).await)).await;
    assert_deletable(&s, &restored.objects).await;
}

async fn stands(s: &Sandbox, old: &Value, unstable: &[&str]) -> Result<(), String> {
    let new = s.api.get(&old.path()).await.ok();
    let mut status = without(&old["status"], unstable);
    if old["kind"] == "AzureBilling" {
        // The grant's dates are the simulator's, and the price list is too.
        status = without(&status, &["startTime", "endTime", "sizes", "lastHandledRefresh", "lastHandledPriceRefresh"]);
        let [was, is] = [old, &new].map(|billing| &billing["status"]["committed"]);
        if is.is_null() || (decimal(was) - decimal(is)).abs() > Decimal::new(10, 2) {
            return Err(format!("committed was {was} and is {is}"));
        }
    }
    if old["kind"] == "TenantQuota" {
        let report = usage(s, text(&new["status"]["period"])).await;
        let own = items(&report["namespaces"]).iter().find(|own| own["namespace"] == old["metadata"]["namespace"]);
        status["used"] = own.map_or(json!(0), |own| own["credits"].clone());
    }
    has_values(&json!({"spec": old["spec"], "status": status}), &new)
}

/// An operator that could not read an object would leave it standing too. It could not see it off.
async fn assert_deletable(s: &Sandbox, objects: &[Value]) {
    let vms = objects.iter().filter(|object| object["kind"] == "AzureVM");
    for vm in vms.clone() {
        s.api.delete(&vm.path()).await.ok();
    }
    for vm in vms {
        s.api.until_gone(&vm.path()).await;
        let left = s
            .azure
            .vms()
            .into_iter()
            .find(|left| left.name == vm["status"]["azureName"])
            .map(|left| left.power.is_billed());
        assert_eq!(left, (vm["spec"]["deletionPolicy"] == "Retain").then_some(false), "{}", vm.path());
    }
}
