//! Azure's own failures, as conditions in Azure's words.

use sandbox::azure::{Principal, Role};

use crate::prelude::*;

#[tokio::test]
async fn quota_and_capacity_are_retried_and_a_missing_role_stalls() {
    let s = opened().await;
    s.azure.set_core_quota(Some(2));
    let short = s.reach(&vm("a"), "CoreQuotaExceeded").await;
    assert_has(text(&short.condition("Reconciling")["message"]), &["Total Regional Cores quota"]);
    s.until_described("azurevm a", &["Warning  CoreQuotaExceeded"]).await;

    s.azure.set_size_available(SMALL, false);
    s.azure.set_core_quota(None);
    s.until_reason(&vm("a"), "NoCapacity").await;

    s.azure.revoke_role(Principal::Operator, Role::Compute);
    s.azure.set_size_available(SMALL, true);
    let forbidden = s.until_reason(&vm("a"), "AzureForbidden").await;
    assert_has(text(&forbidden.condition("Stalled")["message"]), &["AuthorizationFailed"]);

    s.azure.grant_role(Principal::Operator, Role::Compute);
    let running = s.until_reason(&vm("a"), "Running").await;
    assert_eq!((running.condition("Stalled"), running.condition("Reconciling")), (&Value::Null, &Value::Null));
}

#[tokio::test]
async fn a_create_that_fails_twenty_times_leaves_nothing_behind() {
    let mut s = prepared().await;
    s.set("CREDITGATE_SYNC_INTERVAL", "100ms");
    s.azure.set_operation_time(std::time::Duration::from_millis(10));
    s.start_operator().await;
    s.open_gate("100").await;
    s.azure.grant_role(Principal::Operator, Role::Network);
    s.azure.fail_operations(Call::Create, 1000, "AllocationFailed", "No capacity for this size.");
    let failing = s.reach(&vm("a").with(json!({"publicIP": {"enabled": true}})), "NoCapacity").await;
    assert_has(text(&failing.condition("Ready")["message"]), &["No capacity for this size"]);
    until_true("twenty creates", || s.azure.count(Call::Create) >= 20).await;
    s.api.delete(&vm("a").path()).await.ok();
    s.api.until_gone(&vm("a").path()).await;
    assert_eq!((s.azure.vm_count(), s.azure.leftovers()), (0, vec![]));
}

#[tokio::test]
async fn a_failed_start_or_stop_is_retried_and_never_costs_the_vm() {
    let s = opened().await;
    s.reach(&vm("a"), "Running").await;
    let first = s.azure.vms()[0].vm_id.clone();
    s.azure.fail_operations(Call::Deallocate, 2, "InternalExecutionError", "It broke.");
    s.reach(&vm("a").stopped(), "Stopped").await;
    s.azure.fail_operations(Call::Start, 2, "AllocationFailed", "No capacity.");
    s.reach(&vm("a"), "Running").await;
    assert_eq!((s.azure.count(Call::Deallocate), s.azure.count(Call::Start)), (3, 3));
    assert_eq!(s.azure.vms()[0].vm_id, first);
}

#[tokio::test]
async fn a_create_whose_answer_is_lost_makes_one_vm() {
    let s = opened().await;
    s.azure.inject(Call::Create, Fault::status(504).after_effect().times(1));
    s.reach(&vm("a"), "Running").await;
    s.azure.inject(Call::Create, Fault::throttled().header("retry-after", "1").times(1));
    s.reach(&vm("b"), "Running").await;
    assert_eq!((s.azure.vm_count(), s.azure.count(Call::Create)), (2, 3));
}

#[tokio::test]
async fn nothing_is_spent_before_the_fleet_is_listed_and_stops_do_not_wait_for_it() {
    let mut s = opened().await;
    s.reach(&vm("old"), "Running").await;
    s.azure.inject(Call::List, Fault::error(400, "Broken", "No list today."));
    s.restart_operator().await;
    let waiting = s.reach(&vm("new"), "FleetUnlisted").await;
    assert_has(text(&waiting.condition("Ready")["message"]), &["No list today"]);
    assert_eq!(s.api.get(&vm("old").path()).await.ok()["status"]["powerState"], "Running");
    s.reach(&vm("old").stopped(), "Stopped").await;
    assert_eq!(s.azure.vm_count(), 1);
    s.azure.clear_all_faults();
    s.until_reason(&vm("new"), "Running").await;
}

#[tokio::test]
async fn a_burst_stays_under_azures_write_limit_and_leaves_room_for_a_stop() {
    let s = opened().await;
    s.reach(&vm("old"), "Running").await;
    s.azure.enforce_limits(true);
    for batch in 0..12 {
        let manifests = (0..25).map(|n| vm(&format!("vm-{batch}-{n}")));
        futures::future::join_all(manifests.map(async |manifest| s.api.apply(&manifest).await.ok())).await;
    }
    until_true("the bucket to run low", || s.azure.count(Call::Create) > 200).await;
    s.reach(&vm("old").stopped(), "Stopped").await;
    until_true("every create", || s.azure.vm_count() == 301).await;
    assert_eq!((s.azure.count(Call::Create), s.azure.count(Call::Deallocate)), (301, 1), "a write was throttled");
}

#[tokio::test]
async fn a_vm_that_ran_is_kept_although_its_create_failed() {
    let s = opened().await;
    s.azure.fail_operations(Call::Create, 1, "OSProvisioningTimedOut", "The OS did not finish in time.");
    let stalled = s.reach(&vm("a"), "AzureRejected").await;
    assert_has(text(&stalled.condition("Stalled")["message"]), &["did not finish in time", "runs all the same"]);
    s.reach(&vm("a").stopped(), "Stopped").await;
    s.reach(&vm("a"), "Running").await;
    assert_eq!((s.azure.count(Call::Create), s.azure.count(Call::Delete)), (1, 0));
}

#[tokio::test]
async fn when_lists_keep_failing_each_vm_is_asked_for_by_itself() {
    let s = opened().await;
    s.reach(&vm("a"), "Running").await;
    s.azure.inject(Call::List, Fault::status(400));
    s.azure.guest_shutdown(&s.azure.vms()[0].name);
    s.until_reason(&vm("a"), "StoppedElsewhere").await;
}

#[tokio::test]
async fn a_missing_power_state_concludes_nothing_and_tokens_are_renewed() {
    let mut s = prepared().await;
    s.azure.set_token_lifetime(std::time::Duration::from_secs(2));
    s.start_operator().await;
    s.open_gate("100").await;
    s.reach(&vm("a"), "Running").await;
    s.azure.hide_power_states(true);
    let unknown = s.until_reason(&vm("a"), "Updating").await;
    assert_eq!(
        (text(&unknown["status"]["powerState"]), &unknown["status"]["runs"][0]["endTime"]),
        ("Unknown", &Value::Null)
    );
    s.azure.hide_power_states(false);
    s.until_reason(&vm("a"), "Running").await;
    assert!(s.azure.writes() == 1 && s.azure.count(Call::Token) > 1);
}

#[tokio::test]
async fn a_failure_that_cannot_pass_by_itself_stalls_and_is_not_retried_at_speed() {
    let s = opened().await;
    s.azure.fail_operations(Call::Create, u32::MAX, "VMMarketplaceInvalidInput", "The image needs Plan information.");
    let stalled = s.reach(&vm("a"), "AzureRejected").await;
    assert_has(text(&stalled.condition("Stalled")["message"]), &["needs Plan information"]);
    s.lists_pass(10).await;
    assert_eq!((s.azure.count(Call::Create), s.azure.vm_count()), (1, 0));
}

#[tokio::test]
async fn a_resize_that_azure_rejects_stalls_and_names_the_size_to_go_back_to() {
    let s = opened().await;
    s.reach(&vm("a"), "Running").await;
    s.reach(&vm("a").stopped(), "Stopped").await;
    s.azure.inject(Call::Update, Fault::error(400, "InvalidParameter", "The disk controller does not suit this size."));
    let stalled = s.reach(&vm("a").with(json!({"size": "Standard_D2s_v5"})), "AzureRejected").await;
    assert_has(text(&stalled.condition("Stalled")["message"]), &["disk controller", &format!("size back to {SMALL}")]);
    assert_eq!(s.azure.count(Call::Start), 0);
    s.reach(&vm("a"), "Running").await;
}
