//! From 1,000 to 25,000 VMs with disks in 2,500 tenants: creating, sitting still, answering reviews and restarting.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::company::{add_rulings, add_tenants, machine, team};
use super::load::{SHORT, Target, interleave, webhook_url};
use super::{apply_all, footprint, report, reviews, started};
use crate::azure::Call;
use crate::manifests::{Manifest, vm};
use crate::{Sandbox, within};

const VMS: usize = 25_000;
const TENANTS: usize = 2_500;
/// With the general one, as many as there may be.
const RULINGS: usize = 1_999;
const STEP: usize = 1_000;
/// Each VM's periodic visit falls in it.
const STILL: Duration = Duration::from_secs(660);

pub async fn run(binary: &str) -> anyhow::Result<()> {
    let mut sandbox = started(binary, "60s").await?;
    add_tenants(&sandbox, TENANTS).await;
    for numbers in [0..STEP, STEP..2 * STEP, 2 * STEP..VMS - 2 * STEP, VMS - 2 * STEP..VMS] {
        create(&sandbox, numbers).await?;
    }
    add_rulings(&sandbox, RULINGS).await;
    until_quiet(&sandbox).await?;
    report("memory, with the rulings", footprint(&sandbox)?);
    sit_still(&sandbox).await?;
    compare_reviews(&sandbox, binary).await?;
    report("memory, before a restart", footprint(&sandbox)?);
    let began = Instant::now();
    sandbox.restart_operator().await;
    sandbox.reach(&machine("after", &team(0)), "Running").await;
    report("from a restart to a new VM running", format!("{:.1?}", began.elapsed()));
    // Two sync intervals are longer than one wait may be.
    sandbox.lists_pass(0).await;
    sandbox.lists_pass(0).await;
    until_quiet(&sandbox).await?;
    report("memory, after a restart", footprint(&sandbox)?);
    Ok(())
}

/// They come 500 at a time, so that every step has the same line of waiters.
async fn create(sandbox: &Sandbox, numbers: Range<usize>) -> anyhow::Result<()> {
    let (began, before) = (Instant::now(), footprint(sandbox)?);
    for from in numbers.clone().step_by(500) {
        apply_all(sandbox, (from..from + 500).map(|n| machine(&format!("vm-{n}"), &team(n % TENANTS)))).await;
        until_addressed(sandbox, from + 500).await;
    }
    let (each, after) = (1e3 / numbers.len() as f64, footprint(sandbox)?);
    let (wall, cpu) = (began.elapsed().as_secs_f64() * each, (after.cpu - before.cpu).as_secs_f64() * each);
    report(&format!("creating VMs {numbers:?}"), format!("{wall:.1} ms each, {cpu:.2} ms of it the operator's CPU"));
    report(&format!("memory, having created {}", numbers.end), after);
    Ok(())
}

/// A VM's address is the last thing that is asked of Azure.
pub async fn until_addressed(sandbox: &Sandbox, vms: usize) {
    let look = async || Some(sandbox.azure.count(Call::Nic)).filter(|asked| *asked < vms as u64).map_or(Ok(()), Err);
    within(Duration::from_secs(1_200), "every VM to run", look).await;
}

async fn until_quiet(sandbox: &Sandbox) -> anyhow::Result<()> {
    for _ in 0..120 {
        let before = footprint(sandbox)?.cpu;
        tokio::time::sleep(Duration::from_secs(1)).await;
        if footprint(sandbox)?.cpu - before <= Duration::from_millis(10) {
            return Ok(());
        }
    }
    anyhow::bail!("the operator does not come to rest")
}

async fn sit_still(sandbox: &Sandbox) -> anyhow::Result<()> {
    let counts = async || {
        let pages = sandbox.azure.count(Call::List) + sandbox.azure.count(Call::ListStatus);
        let others = [Call::Get, Call::Nic, Call::Operation].map(|call| sandbox.azure.count(call)).iter().sum();
        [sandbox.azure.writes(), sandbox.cluster.requests_for("azurevms", "PATCH").await, pages, others]
    };
    let (before, cpu) = (counts().await, footprint(sandbox)?.cpu);
    tokio::time::sleep(STILL).await;
    let (after, footprint) = (counts().await, footprint(sandbox)?);
    let [writes, statuses, pages, others] = std::array::from_fn(|n| after[n] - before[n]);
    let calls = format!("{writes} Azure writes, {statuses} AzureVM writes, {pages} list pages, {others} other reads");
    report("settled for eleven minutes", calls);
    report(
        "settled, the operator's share of a core",
        format!("{:.1}%", (footprint.cpu - cpu).div_duration_f64(STILL) * 100.0),
    );
    report("memory, settled", footprint);
    Ok(())
}

async fn compare_reviews(loaded: &Sandbox, binary: &str) -> anyhow::Result<()> {
    let (empty, manifest) = (started(binary, "60s").await?, vm("a").within(&team(0)));
    add_tenants(&empty, 1).await;
    add_rulings(&empty, reviews::RULINGS).await;
    let loaded = Target::new(loaded, &webhook_url(loaded), &manifest, true).await?;
    let [loaded, empty] =
        interleave([&loaded, &Target::new(&empty, &webhook_url(&empty), &manifest, true).await?], SHORT).await?;
    let (loaded, empty) = (loaded.per_second, empty.per_second);
    report("reviews, with one tenant", format!("{empty:.0} a second"));
    report("reviews, loaded", format!("{loaded:.0} a second, {:.0}% of that", loaded / empty * 100.0));
    Ok(())
}
