//! 1,000 VMs at once under Azure's documented rate limits, with stops in between, and then a freeze that stops them.

use std::time::{Duration, Instant};

use super::fleet::until_addressed;
use super::{Samples, apply_all, report, started};
use crate::azure::Call;
use crate::manifests::{Manifest, vm};
use crate::{Sandbox, until_true, within};

const VMS: usize = 1_000;
const STOPS: usize = 10;
/// Resource Manager allows 200 writes at once and then ten a second.
const LEAST: f64 = (VMS + STOPS - 200) as f64 / 10.0;
/// In this time its allowance fills again.
const REFILL: Duration = Duration::from_secs(20);

pub async fn run(binary: &str) -> anyhow::Result<()> {
    let sandbox = started(binary, "60s").await?;
    let old = |n| vm(&format!("old-{n}"));
    apply_all(&sandbox, (0..STOPS).map(old)).await;
    until_addressed(&sandbox, STOPS).await;
    sandbox.azure.enforce_limits(true);
    let began = Instant::now();
    let creates = async {
        apply_all(&sandbox, (0..VMS).map(|n| vm(&format!("vm-{n}")))).await;
        until_addressed(&sandbox, STOPS + VMS).await;
        // Some of those requests may have been throttled.
        let answered = || sandbox.azure.requests(Call::Nic).iter().filter(|nic| nic.status == Some(200)).count();
        until_true("every address", || answered() >= STOPS + VMS).await;
        began.elapsed().as_secs_f64()
    };
    let stops = async {
        let [mut took, mut applied, mut noticed] = <[Samples; 3]>::default();
        let mut pace = tokio::time::interval(Duration::from_secs(7));
        for n in 0..STOPS {
            pace.tick().await;
            let asked = Instant::now();
            let stored = sandbox.api.apply(&old(n).stopped()).await.ok();
            applied.push(asked.elapsed());
            // This read waits until the cache that feeds every watch has the change.
            let version = stored["metadata"]["resourceVersion"].as_str().unwrap_or_default();
            let cached = format!("{}?resourceVersion={version}", old(n).path());
            let has_it =
                async || Some(sandbox.api.get(&cached).await.code).filter(|code| *code != 200).map_or(Ok(()), Err);
            within(Duration::from_secs(120), "the API server's cache", has_it).await;
            noticed.push(asked.elapsed());
            let accepted = async || {
                let mut all = sandbox.azure.requests(Call::Deallocate).into_iter();
                all.find(|stop| stop.at > asked && stop.status == Some(202)).ok_or("not yet")
            };
            took.push(within(Duration::from_secs(120), "the stop", accepted).await.at - asked);
        }
        (took, applied, noticed)
    };
    let (running, (stops, applied, noticed)) = tokio::join!(creates, stops);
    let last_put = sandbox.azure.requests(Call::Create).last().map_or(0.0, |put| (put.at - began).as_secs_f64());
    report(
        "1,000 at once, until the last PUT",
        format!("{last_put:.1} s, {:.2}× the least of {LEAST} s", last_put / LEAST),
    );
    report("1,000 at once, until all run", format!("{running:.1} s, {:.3}× the least", running / LEAST));
    report("1,000 at once, answers of 429", sandbox.azure.log().iter().filter(|call| call.status == Some(429)).count());
    report("a stop meanwhile, until Azure accepts it", stops);
    report("of which the API server took to store it", applied);
    report("and to offer it to watches", noticed);
    freeze(&sandbox).await;
    Ok(())
}

async fn freeze(sandbox: &Sandbox) {
    tokio::time::sleep(REFILL).await;
    let (began, least) = (Instant::now(), (VMS - 200) as f64 / 10.0);
    sandbox.cli(&["freeze", "--stop", "--said", "Stop everything."]).await.ok();
    let last = async || {
        let mut stops = sandbox.azure.requests(Call::Deallocate);
        stops.retain(|stop| stop.at > began && stop.status == Some(202));
        stops.get(VMS - 1).map(|last| (last.at - began).as_secs_f64()).ok_or(stops.len())
    };
    let took = within(Duration::from_secs(600), "every stop", last).await;
    let times = took / least;
    report("freeze --stop, until Azure accepts the last", format!("{took:.1} s, {times:.2}× the least of {least} s"));
    let throttled = sandbox.azure.log().into_iter().filter(|call| call.at > began && call.status == Some(429));
    report("freeze --stop, answers of 429", throttled.count());
}
