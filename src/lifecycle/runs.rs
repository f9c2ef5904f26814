//! Keeps a VM's runs true to what Azure bills, and notes why a VM that should run has stopped.

use jiff::{SignedDuration, Timestamp};

use super::intent::{Goal, Intent};
use super::{doubt, halt};
use crate::api::vm::{AzureVmStatus, HaltReason, Run, Verb};
use crate::azure::machine::{Machine, Power, Provisioning};
use crate::gate::Money;
use crate::gate::price::Prices;
use crate::gate::shape::{Bid, Shape};

/// What the gate reserves for a VM, at the prices of its own location.
pub struct Reservation {
    pub start: Run,
    /// An hour of the disk that is added.
    pub growth: Run,
}

impl Reservation {
    /// `kept` is an hour of the disks and address that the VM has.
    pub fn of(
        uid: &str,
        (shape, location): (&Shape, &str),
        kept: Money,
        run_time: Option<SignedDuration>,
        prices: &Prices,
        now: Timestamp,
    ) -> Reservation {
        let upkeep = prices.local_upkeep(shape, location).upkeep.hourly(now).max(kept);
        let blank = new_run(uid, &shape.size, now);
        let growth = Run { id: format!("{}-growth", blank.id), hourly_usd: Some(upkeep - kept), ..blank.clone() };
        let upkeep_usd = Some(upkeep).filter(|upkeep| *upkeep > Money::ZERO);
        let mut start = Run { deadline: run_time.map(|run_time| now + run_time), upkeep_usd, ..blank };
        price(&mut start, prices, shape.spot, location);
        Reservation { start, growth }
    }
}

fn new_run(uid: &str, size: &str, now: Timestamp) -> Run {
    Run {
        id: format!("{uid}-{}", now.as_millisecond()),
        size: size.to_owned(),
        start_time: now,
        hourly_usd: None,
        bound_usd: None,
        upkeep_usd: None,
        deadline: None,
        end_time: None,
        billed: false,
        found: false,
        reserved: false,
        stop_time: None,
    }
}

/// Ends the open run. Azure stops billing when it begins to deallocate, and a run that was never billed is empty.
pub(super) fn close(status: &mut AzureVmStatus, now: Timestamp) {
    if let Some(run) = status.open_run_mut() {
        let end = if run.billed { run.stop_time.unwrap_or(now) } else { run.start_time };
        run.end_time = Some(end.max(run.start_time));
    }
}

/// Opens a run for a billed VM that has none, or marks the open one as billed.
pub(super) fn bill(intent: &Intent, status: &mut AzureVmStatus, machine: &Machine, now: Timestamp) {
    // Somebody has resized it, so the rest of its time has another price.
    if status.open_run().is_some_and(|run| !run.size.eq_ignore_ascii_case(&machine.size)) {
        close(status, now);
    }
    match status.open_run_mut() {
        Some(run) => run.billed = true,
        None => status.runs.push(Run { billed: true, found: true, ..new_run(&intent.uid, &machine.size, now) }),
    }
}

/// For a VM with no operation of ours at work. `existed` is whether it was in Azure when last seen.
pub(super) fn account(
    intent: &Intent,
    status: &mut AzureVmStatus,
    machine: Option<&Machine>,
    existed: bool,
    now: Timestamp,
) {
    let power = machine.map(|machine| machine.power);
    let stopped_by_us =
        status.open_run().is_some_and(|run| run.stop_time.is_some()) || doubt::is_about(status, Verb::ends_spend);
    let was_billed = status.open_run().is_some_and(|run| run.billed);
    let began = status.open_run().map_or(now, |run| run.start_time);
    let elsewhere = match machine {
        Some(machine) if machine.power.is_billed() => {
            bill(intent, status, machine, now);
            status.open_run_mut().into_iter().for_each(|run| run.stop_time = None);
            if matches!(machine.power, Power::Starting | Power::Running) {
                status.halt.take_if(|halt| halt.reason.is_elsewhere());
            }
            (machine.power == Power::Stopped && !machine.is_busy()).then_some(HaltReason::StoppedElsewhere)
        }
        _ if status.operation.is_some() || !matches!(power, None | Some(Power::Deallocated)) => None,
        // A delete has displaced a start that reads may have yet to show, so the run ends with the VM.
        Some(_) if was_billed && !stopped_by_us && intent.goal == Goal::Delete && doubt::may_start(status, machine) => {
            None
        }
        Some(off) => {
            wind_up(intent, status, machine, now);
            // A start of ours that fails leaves the VM deallocated, and nobody has stopped it.
            let fell_back = off.provisioning == Provisioning::Failed && doubt::may_start(status, machine);
            // Azure leaves no mark of an eviction.
            let reason = if off.spot.is_some() { HaltReason::Evicted } else { HaltReason::StoppedElsewhere };
            (was_billed && !stopped_by_us && !fell_back).then_some(reason)
        }
        // Azure has said that the create succeeded, and its reads have yet to show the VM.
        None if was_billed && !existed && doubt::may_start(status, machine) => None,
        None => {
            wind_up(intent, status, machine, now);
            let is_elsewhere = existed && !std::mem::take(&mut status.unproven);
            (is_elsewhere && !doubt::is_about(status, |verb| verb == Verb::Delete))
                .then_some(HaltReason::DeletedElsewhere)
        }
    };
    // A VM that was deleted while it was meant to be stopped is simply created by its next start.
    let was_meant_to_run = was_billed || status.halt.is_some();
    if let Some(reason) = elsewhere.filter(|reason| was_meant_to_run || *reason == HaltReason::StoppedElsewhere) {
        halt::note_elsewhere(intent, status, reason, began, now);
    }
}

/// Ends the billing of a VM that is off. While a request of ours may yet start it, a reservation stays open.
fn wind_up(intent: &Intent, status: &mut AzureVmStatus, machine: Option<&Machine>, now: Timestamp) {
    let may_start = doubt::may_start(status, machine);
    if !may_start || status.open_run().is_some_and(|run| run.billed) {
        close(status, now);
    }
    if may_start && status.open_run().is_none() {
        status.runs.push(new_run(&intent.uid, machine.map_or(intent.size(), |machine| &machine.size), now));
    }
}

/// Gives a run the price that it keeps from then on.
fn price(run: &mut Run, prices: &Prices, spot: Option<Bid>, location: &str) {
    let rate = prices.local_compute(&run.size, spot, location);
    (run.hourly_usd, run.bound_usd) = (rate.map(|rate| rate.quoted), spot.and(rate).map(|rate| rate.bound));
}

/// Gives each run that did not come through the gate its price and its deadline. `spot` is what the VM bids.
pub fn freeze(intent: &Intent, status: &mut AzureVmStatus, spot: Option<Bid>) {
    for run in status.runs.iter_mut().filter(|run| run.hourly_usd.is_none()) {
        price(run, &intent.prices, spot, status.location.as_deref().unwrap_or_default());
        run.deadline = intent.terms.max_run.filter(|_| !run.found).map(|max_run| run.start_time + max_run);
    }
}
