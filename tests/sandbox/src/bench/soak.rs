//! Ten minutes of churn with faults, a hard budget, Spot and schedules,
//! after which the ledger is held against what the simulator billed.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{footprint, report, started};
use crate::azure::{Call, Power, Request};
use crate::manifests::{Manifest, SMALL, quota, vm};
use crate::{Sandbox, within};

const VMS: usize = 200;
const MINUTES: usize = 10;
const CHANGES_A_MINUTE: u32 = 300;
const FAULT_RATE: f64 = 0.05;

pub async fn run(binary: &str) -> anyhow::Result<()> {
    let sandbox = started(binary, "5s").await?;
    let budget = |usd: u32| quota(json!({"maxUSD": usd, "whenExceeded": "Stop"}));
    sandbox.azure.set_spot_price(SMALL, "0.04");
    sandbox.refresh_prices().await;
    sandbox.reach(&budget(1_000), "WithinQuota").await;
    let schedule = schedule(Timestamp::now());
    sandbox.azure.set_fault_rate(FAULT_RATE, 1);
    let (mut rng, mut memory, mut evictions) = (fastrand::Rng::with_seed(1), Vec::new(), Vec::new());
    let mut pace = tokio::time::interval(Duration::from_secs(60) / CHANGES_A_MINUTE);
    for minute in 0..MINUTES {
        // For one minute, the budget stops every VM.
        sandbox.api.apply(&budget(if minute == MINUTES / 2 { 0 } else { 1_000 })).await.ok();
        let spot = sandbox.azure.vms().into_iter().filter(|vm| vm.spot.is_some() && vm.power == Power::Running);
        for vm in spot.take(3) {
            sandbox.azure.evict(&vm.name);
            evictions.push((Instant::now(), vm.name));
        }
        sandbox.azure.fail_operations(Call::Create, 3, "AllocationFailed", "No capacity.");
        sandbox.azure.fail_operations(Call::Deallocate, 3, "InternalExecutionError", "It broke.");
        for _ in 0..CHANGES_A_MINUTE {
            pace.tick().await;
            let n = rng.usize(..VMS);
            let manifest = vm(&format!("vm-{n}")).waiting().with(match n % 4 {
                0 => json!({"spot": {}, "restartPolicy": "Always"}),
                1 => json!({"schedule": schedule}),
                _ => json!({}),
            });
            match rng.u8(..10) {
                0..5 => sandbox.api.apply(&manifest).await,
                5..8 => sandbox.api.apply(&manifest.stopped()).await,
                _ => sandbox.api.delete(&manifest.path()).await,
            };
        }
        memory.push(format!("{:.1}", footprint(&sandbox)?.resident_mib));
    }
    report("soak, MiB after each minute", memory.join(" "));
    audit(&sandbox, &evictions).await
}

/// Two minutes awake in every three.
fn schedule(now: Timestamp) -> Value {
    let clock = |minutes: usize| (now + SignedDuration::from_mins(minutes as i64)).strftime("%H:%M").to_string();
    let days = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
    let window = |minute| json!({"days": days, "from": clock(minute), "to": clock(minute + 2)});
    json!({"timeZone": "UTC", "windows": Vec::from_iter((0..=MINUTES).step_by(3).map(window))})
}

/// What Azure was asked about one VM and what it answered, with its evictions, in seconds from the first.
fn history(sandbox: &Sandbox, name: &str, evictions: &[(Instant, String)]) -> String {
    let requests = sandbox.azure.log().into_iter().filter(|request| request.vm.as_deref() == Some(name));
    let mut all = Vec::from_iter(requests.map(|it| (it.at, format!("{:?} {}", it.call, it.status.unwrap_or(0)))));
    all.extend(evictions.iter().filter(|(_, vm)| vm == name).map(|(at, _)| (*at, "evicted".to_owned())));
    all.sort();
    Vec::from_iter(all.iter().map(|(at, what)| format!("{:.1} {what}", (*at - all[0].0).as_secs_f64()))).join(", ")
}

async fn audit(sandbox: &Sandbox, evictions: &[(Instant, String)]) -> anyhow::Result<()> {
    let all = "/apis/creditgate.dev/v1/namespaces/default/azurevms";
    sandbox.api.delete(all).await.ok();
    let none = async || {
        Some(sandbox.api.get(all).await.ok()["items"].take()).filter(|items| *items != json!([])).map_or(Ok(()), Err)
    };
    within(Duration::from_secs(300), "every object to go", none).await;
    let owner = |put: &Request| Some(put.body["tags"]["creditgate-name"].as_str()?.to_owned());
    let names: BTreeMap<_, _> =
        sandbox.azure.requests(Call::Create).into_iter().filter_map(|put| owner(&put).zip(put.vm)).collect();
    let billed = names.values().map(|name| sandbox.azure.billed_time(name)).sum::<Duration>().as_secs_f64();
    let usage = sandbox.ledger_cli(&["usage", "-o", "json"]).await.json();
    let (metered, runs) = (usage["total"]["durationMs"].as_f64().unwrap_or_default() / 1e3, &usage["total"]["jobs"]);
    report(
        "soak, left in Azure",
        format!("{} VMs, {} other resources", sandbox.azure.vm_count(), sandbox.azure.leftovers().len()),
    );
    let starts = || names.values().map(|name| sandbox.azure.starts(name));
    let (boots, cut) = (starts().map(|it| it.booted).sum::<u64>(), starts().map(|it| it.cut_short).sum::<u64>());
    report("soak, runs", format!("{runs} in the ledger; {boots} booted in Azure, and {cut} more were cut short"));
    for line in usage["namespaces"][0]["vms"].as_array().into_iter().flatten() {
        let name = line["name"].as_str().unwrap_or_default();
        let starts = names.get(name).map(|name| sandbox.azure.starts(name)).unwrap_or_default();
        if line["jobs"] != starts.booted {
            report(&format!("soak, runs of {name}"), format!("{} in the ledger, {starts:?} in Azure", line["jobs"]));
            names.get(name).inspect(|name| report("its history", history(sandbox, name, evictions)));
        }
    }
    let difference = (metered / billed - 1.0) * 100.0;
    report("soak, VM-seconds", format!("{metered:.0} in the ledger, {billed:.0} billed, {difference:+.3}%"));
    Ok(())
}
