//! What the release is made to do before its state is saved.

use jiff::{SignedDuration, Timestamp};
use sandbox::Sandbox;
use sandbox::azure::{OTHER_GROUP, Plant, Principal, Role};
use sandbox::manifests::{BILLING, HUGE, Manifest, floor, namespace, placement, quota, vm};
use serde_json::json;

use crate::commands::outcome;
use crate::restore::{fund, sell};

pub async fn play(s: &mut Sandbox, license: &str) {
    fund(s);
    sell(s);
    s.start_operator().await;
    s.open_gate("100").await;
    tenants(s, license).await;
    rulings(s).await;
    ended(s).await;
    running(s).await;
    placed(s).await;
    for line in ["--id build --kind job --duration 12s", "--id upload --kind write --duration 350ms"] {
        assert_eq!(outcome(s, &format!("metering record -n batch {line} --database-url LEDGER"), "").await["code"], 0);
    }
    let ago = |days: i64| {
        Timestamp::from_second(Timestamp::now().as_second()).unwrap() - SignedDuration::from_hours(24 * days)
    };
    let lapsed =
        json!({"amount": "900.50", "currency": "USD", "time": ago(9), "validUntil": ago(2), "said": "The portal."});
    s.api.patch(BILLING, &json!({"spec": {"statedBalance": lapsed, "defaultQuota": {"maxUSD": 9000}}})).await.ok();
    s.refresh().await;
    s.lists_pass(3).await;
}

async fn tenants(s: &Sandbox, license: &str) {
    for name in ["batch", "frozen"] {
        s.api.apply(&namespace(name)).await.ok();
    }
    // A credit an hour, so that the running VMs' credits stand still.
    let hourly = json!({"maxComputeCredits": 500, "maxUSD": "2500.50", "metering": {"msPerCredit": 3_600_000}});
    s.reach(&quota(hourly), "WithinQuota").await;
    for metering in [json!({"msPerCredit": 50}), json!({"msPerCredit": 20, "requestBase": 2, "jobBase": 3})] {
        s.reach(&quota(json!({"license": license, "metering": metering})).within("batch"), "WithinQuota").await;
    }
    s.reach(&quota(json!({"maxComputeCredits": 0})).within("frozen"), "QuotaExceeded").await;
}

async fn rulings(s: &Sandbox) {
    s.reach(&floor("first", "700"), "InForce").await;
    let stops = json!({"supersedes": ["first"], "stops": {"matchLabels": {"tier": "dev"}}});
    s.reach(&floor("dev-stops", "499.50").with(stops), "InForce").await;
    s.reach(&floor("lifted", "50"), "Standing").await;
    s.reach(&floor("lifted", "50").with(json!({"bound": false})), "Unbound").await;
}

/// A VM that is stopped, one that was never made, and one for each halt.
async fn ended(s: &Sandbox) {
    let batch = |name: &str| vm(name).within("batch");
    let mut ruled = batch("ruled");
    ruled["metadata"]["labels"] = json!({"tier": "dev"});
    let stopped = batch("stopped").with(json!({"deletionPolicy": "Retain"}));
    let timed = batch("timed-out").with(json!({"maxRunDuration": "3s"}));
    s.api.apply(&timed).await.ok();
    for manifest in [&ruled, &stopped, &batch("stopped-elsewhere"), &batch("deleted-elsewhere")] {
        s.reach(manifest, "Running").await;
    }
    s.reach(&stopped.stopped(), "Stopped").await;
    s.reach(&batch("never-started").stopped(), "Stopped").await;
    s.azure.portal_deallocate(&s.azure.vm_of("batch", "stopped-elsewhere").unwrap().name);
    s.azure.portal_delete(&s.azure.vm_of("batch", "deleted-elsewhere").unwrap().name);
    s.until_reason(&batch("stopped-elsewhere"), "StoppedElsewhere").await;
    s.until_reason(&batch("deleted-elsewhere"), "DeletedElsewhere").await;
    s.until_reason(&timed, "MaxRunDuration").await;
    s.set_balance("400").await;
    s.until_reason(&ruled, "StoppedByRuling").await;
    s.set_balance("1000").await;
}

/// VMs that are billed, one that is held and one that is refused.
async fn running(s: &Sandbox) {
    s.reach(&vm("plain"), "Running").await;
    let rich = json!({
        "maxRunDuration": "8h", "location": "westeurope", "zone": 2, "restartPolicy": "Always", "adminUsername": "ops",
        "image": "microsoft-dsvm:ubuntu-hpc:2204:latest", "osDisk": {"sizeGB": 64, "type": "Premium_LRS"},
        "publicIP": {"enabled": true}, "cloudInit": {"userData": "#cloud-config\n"}, "tags": {"project": "compat"},
    });
    s.azure.grant_role(Principal::Operator, Role::Network);
    s.reach(&vm("timed").with(rich), "Running").await;

    s.azure.plant(Plant::new("Legacy-01").owned_by("sandbox", "default", "adopted"));
    s.reach(&vm("adopted").waiting().with(json!({"azureName": "Legacy-01", "deletionPolicy": "Retain"})), "Running")
        .await;
    s.azure.plant(Plant::new("stray").owned_by("sandbox", "default", "orphan"));
    s.api.until(BILLING, "the orphan", |billing| billing["status"]["orphans"][0]["name"] == "orphan").await;

    let costly = json!({"size": HUGE, "maxRunDuration": "10h"});
    s.reach(&vm("held").with(costly.clone()).waiting(), "Held").await;
    s.api.apply(&vm("refused").with(costly)).await.refused(403, &[]);
}

/// A tenant with a hard budget and limits in a placement of its own, with Spot, a data disk and a schedule.
async fn placed(s: &Sandbox) {
    s.reach(&placement("beside", &s.azure).with(json!({"resourceGroup": OTHER_GROUP})), "Ready").await;
    s.api.apply(&namespace("lab")).await.ok();
    let terms = json!({
        "placement": "beside", "maxUSD": 300, "whenExceeded": "Stop", "metering": {"msPerCredit": 3_600_000},
        "limits": {"sizes": ["Standard_D*"], "maxHourlyUSD": 5, "maxRunDuration": "12h"},
    });
    s.reach(&quota(terms).within("lab"), "WithinQuota").await;
    let lab = |name: &str, spec| vm(name).within("lab").with(spec);
    let mut stored = lab("stored", json!({"dataDisks": [{"name": "data", "sizeGB": 64}]}));
    stored["metadata"]["labels"] = json!({"project": "compat"});
    s.reach(&stored, "Running").await;
    s.reach(&lab("spot", json!({"spot": {}})), "Running").await;
    let window = json!({"days": ["Mon"], "from": "09:00", "to": "17:00"});
    let schedule = json!({"schedule": {"timeZone": "Europe/Berlin", "windows": [window]}});
    s.reach(&lab("scheduled", schedule).stopped(), "Stopped").await;

    let exception = json!({"appliesTo": {"namespaces": ["lab"]}, "validUntil": "2999-01-01T00:00:00Z"});
    s.reach(&floor("lab-only", "510").with(exception), "Standing").await;
    let mut freeze = floor("cold", "0").with(json!({"freeze": true, "appliesTo": {"namespaces": ["frozen"]}}));
    freeze["spec"].as_object_mut().unwrap().remove("amount");
    s.reach(&freeze, "Frozen").await;
}
