//! Requests that got no definite answer. Until the doubt ends, each keeps its run and the object's finalizer.

use jiff::{SignedDuration, Timestamp};

use crate::api::vm::{AzureVmStatus, Doubt, Operation, PowerState, Verb};
use crate::azure::machine::Machine;

/// For this long after it is noted, a request may still take effect or fail to show. A token and the request take
/// up to 30 s each, Resource Manager gives the provider 60 s, and as much again is left for reads that lag.
pub const DOUBT: SignedDuration = SignedDuration::from_secs(180);

/// Stops following the outstanding request. One that was never answered stays in doubt. So does a create, a start or a
/// disk that has yet to show: it may come all the same, if what displaces it fails.
pub(super) fn set_aside(status: &mut AzureVmStatus) {
    let is_unbilled = status.open_run().is_some_and(|run| !run.billed);
    // Azure can report that a create or a start has succeeded before any read shows that.
    let is_unshown = is_unbilled || status.id.is_none() || status.power_state == Some(PowerState::Stopped);
    let may_land = |op: &Operation| !op.accepted || op.verb.grows() || (op.verb.spends() && is_unshown);
    if let Some(operation) = status.operation.take().filter(may_land) {
        keep(status, &operation);
    }
}

pub(super) fn keep(status: &mut AzureVmStatus, operation: &Operation) {
    // An update names the version that it is for, so it cannot land on top of anything later.
    if !matches!(operation.verb, Verb::Resize | Verb::Tag) {
        status.doubts.retain(|doubt| doubt.verb != operation.verb);
        status.doubts.push(Doubt { verb: operation.verb, until: operation.start_time + DOUBT });
    }
}

/// The VM shows the effect of the outstanding request. If an earlier one like it went unanswered too, that may be the
/// one that shows.
pub(super) fn shows(status: &mut AzureVmStatus) {
    let unanswered = status.operation.clone().filter(|operation| !operation.accepted);
    if let Some(operation) = unanswered.filter(|operation| is_about(status, |verb| verb == operation.verb)) {
        keep(status, &operation);
    }
}

pub(super) fn is_about(status: &AzureVmStatus, is_it: impl Fn(Verb) -> bool) -> bool {
    status.doubts.iter().any(|doubt| is_it(doubt.verb))
}

/// When the latest such request that is in doubt was sent.
pub(super) fn last_sent(status: &AzureVmStatus, verb: Verb) -> Option<Timestamp> {
    status.doubts.iter().find(|doubt| doubt.verb == verb)?.until.checked_sub(DOUBT).ok()
}

/// Whether a request of ours could yet have Azure bill this VM. A create does nothing to a VM that exists.
pub(super) fn may_start(status: &AzureVmStatus, machine: Option<&Machine>) -> bool {
    let starter = if machine.is_some() { Verb::Start } else { Verb::Create };
    status.operation.as_ref().is_some_and(|operation| operation.verb.spends()) || is_about(status, |v| v == starter)
}

/// When the next doubt ends.
pub fn next_end(status: &AzureVmStatus) -> Option<Timestamp> {
    status.doubts.iter().map(|doubt| doubt.until).min()
}
