//! Admits or refuses one change.

use std::fmt;

use jiff::{SignedDuration, Timestamp};

use super::change::Change;
use super::snapshot::Snapshot;
use crate::gate::committed::{HOUR, Stretch, priced_time};
use crate::gate::disk::Disk;
use crate::gate::judge::Funds;
use crate::gate::scope::Subject;
use crate::gate::shape::{Shape, Whole};
use crate::gate::sizes::Wanted;
use crate::gate::{Money, Refusal};
use crate::metering::cap::{Exceeded, Start};
use crate::metering::limits::{OverLimit, identity, may_keep};
use crate::metering::tenant::Tenant;

const IS_REFUSED: &str = " is refused: ";

/// One change to one VM.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub vm: Subject<'a>,
    pub change: Change,
    pub terms: &'a Terms,
    /// What is stored, if anything. An edit answers only for what it changes.
    pub stored: Option<&'a Terms>,
    /// Absent unless the VM exists in Azure.
    pub existing: Option<&'a Existing>,
    /// Whether the write is stored, and so already part of the tenant's usage.
    pub counted: bool,
}

/// What a spec says that bears on its cost, or on whether it may run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    pub shape: Shape,
    pub max_run: Option<SignedDuration>,
    /// Absent for the default.
    pub placement: Option<String>,
    /// Absent for a VM that is adopted, wherever it is.
    pub location: Option<String>,
    pub zone: Option<String>,
    /// A key of the tenant's identities.
    pub identity: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Existing {
    /// An hour of its disks and address, which is committed already.
    pub upkeep: Money,
    /// The ARM id of the identity that it was given.
    pub identity: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Admitted<'a> {
    /// For a change that spends: the price that was used, and what is left above the floor.
    pub spend: Option<(Whole<'a>, Money)>,
    /// That the tenant is near a cap, or that its usage is unknown.
    pub warning: Option<String>,
    /// That the OS disk or the address has no price, and is not counted.
    pub unpriced: Option<String>,
}

/// A refusal, with what was refused.
#[derive(Clone, Debug, PartialEq)]
pub struct Refused {
    pub name: String,
    pub change: Change,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Gate(Refusal),
    Quota(Exceeded),
    Limit(OverLimit),
}

impl Refused {
    /// The public name of the cause, for conditions, Events and metrics.
    pub fn reason(&self) -> &'static str {
        match &self.cause {
            Cause::Gate(refusal) => refusal.reason(),
            Cause::Quota(_) => "QuotaExceeded",
            Cause::Limit(_) => "LimitExceeded",
        }
    }

    /// An Event's reason cannot tell, since a VM's health has some of the same.
    pub fn is_text_of_one(note: &str) -> bool {
        note.contains(IS_REFUSED) || note.starts_with(Exceeded::OPENING)
    }

    /// The part of the text that stays the same while figures merely drift.
    pub fn gist(&self) -> String {
        match &self.cause {
            Cause::Gate(refusal) => refusal.gist(),
            Cause::Quota(exceeded) => exceeded.gist.clone(),
            Cause::Limit(over) => over.gist.clone(),
        }
    }
}

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.change {
            Change::Create | Change::CreateStopped => "creating",
            Change::Start => "starting",
            Change::Grow => "adding to the disks of",
            Change::Edit | Change::Harmless => "editing",
        };
        match &self.cause {
            Cause::Gate(refusal) => write!(f, "{verb} Azure VM {}{IS_REFUSED}{refusal}", self.name),
            Cause::Limit(over) => write!(f, "{verb} Azure VM {}{IS_REFUSED}{over}", self.name),
            Cause::Quota(exceeded) => exceeded.fmt(f),
        }
    }
}

/// The limits first, then the placement and the floor, which fail closed, and then the caps, which fail open.
pub fn decide<'a>(snapshot: &'a Snapshot, request: &Request<'_>, now: Timestamp) -> Result<Admitted<'a>, Refused> {
    decide_for(snapshot.tenants.get(request.vm.namespace).as_deref(), snapshot, request, now)
}

/// The same, for a caller that knows more of the tenant than the snapshot does.
pub fn decide_for<'a>(
    tenant: Option<&Tenant>,
    snapshot: &'a Snapshot,
    request: &Request<'_>,
    now: Timestamp,
) -> Result<Admitted<'a>, Refused> {
    let Request { vm, change, terms, existing, .. } = *request;
    let refused = |cause| Refused { name: vm.name.to_owned(), change, cause };
    if change == Change::Harmless {
        return Ok(Admitted::default());
    }
    within_limits(tenant, request).map_err(|over| refused(Cause::Limit(over)))?;
    if change.spends() {
        snapshot.placements.admit(terms.placement.as_deref()).map_err(|refusal| refused(Cause::Gate(refusal)))?;
    }
    is_available(snapshot, request, now).map_err(|words| refused(Cause::Gate(Refusal::SizeUnavailable(words))))?;
    let max_run = tenant.map_or(terms.max_run, |tenant| tenant.limits.run_time(terms.max_run));
    let max_run = max_run.filter(|_| change.starts());
    let admitted = if change.spends() { afford(snapshot, request, max_run, now) } else { Ok(Admitted::default()) };
    let admitted = admitted.map_err(|refusal| refused(Cause::Gate(refusal)))?;
    let Some(tenant) = tenant.filter(|_| change != Change::CreateStopped && !shortens(request)) else {
        return Ok(admitted);
    };
    let start = admitted.spend.as_ref().map(|(whole, _)| Start { rate: whole.compute.quoted + whole.upkeep, max_run });
    // The whole machine is priced, so what it has committed already must not count twice.
    let kept = existing.filter(|_| start.is_some()).map(|existing| existing.upkeep);
    let kept = kept.map(|rate| Stretch { rate, from: now, end: None, deadline: None, kept: Money::ZERO });
    let others = kept.map(|kept| tenant.without_run(kept, now));
    let tenant = others.as_ref().unwrap_or(tenant);
    start.map_or(Ok(()), |start| tenant.allows_rate(start.rate)).map_err(|over| refused(Cause::Limit(over)))?;
    let warning = tenant.check(if request.counted { 0 } else { tenant.tariff.write(0) }, start, now);
    Ok(Admitted { warning: warning.map_err(|exceeded| refused(Cause::Quota(exceeded)))?, ..admitted })
}

/// The same check without the hour, on the rulings that apply to every VM.
pub fn provision_gate(snapshot: &Snapshot, now: Timestamp) -> Result<Money, Refusal> {
    let floor = snapshot.register.at(now).floor_for(None)?;
    Funds::of(floor, &snapshot.balance, &snapshot.committed, now)?.headroom(None)
}

/// Whether it is an edit that ends spend sooner, which no cap refuses.
fn shortens(Request { change, terms, stored, .. }: &Request<'_>) -> bool {
    let is_sooner = |(stored, time): (&Terms, SignedDuration)| stored.max_run.is_none_or(|was| time < was);
    *change == Change::Edit
        && stored.filter(|stored| stored.shape == terms.shape).zip(terms.max_run).is_some_and(is_sooner)
}

fn keeps_size(stored: &Terms, terms: &Terms) -> bool {
    stored.shape.size.eq_ignore_ascii_case(&terms.shape.size)
}

fn within_limits(tenant: Option<&Tenant>, request: &Request<'_>) -> Result<(), OverLimit> {
    let Request { change, terms, stored, existing, .. } = *request;
    let stored = stored.filter(|_| matches!(change, Change::Edit | Change::Grow));
    match (&terms.identity, existing.and_then(|existing| existing.identity.as_deref())) {
        (Some(key), held) if stored.is_none() => _ = identity(tenant, key, held)?,
        (None, Some(held)) if change.starts() => may_keep(tenant, held)?,
        _ => (),
    }
    let size = Some(&*terms.shape.size).filter(|_| !stored.is_some_and(|stored| keeps_size(stored, terms)));
    let is_no_longer = stored.is_some_and(|stored| terms.max_run <= stored.max_run);
    tenant.map_or(Ok(()), |tenant| tenant.allows(size, terms.max_run.filter(|_| !is_no_longer)))
}

/// Azure goes on starting VMs of sizes that it no longer sells, so only what is new is held against its list.
fn is_available(snapshot: &Snapshot, request: &Request<'_>, now: Timestamp) -> Result<(), String> {
    let Request { change, terms, stored, existing, .. } = *request;
    let Terms { shape, location, zone, .. } = terms;
    let is_changed =
        |stored: &Terms| !keeps_size(stored, terms) || stored.shape.data_disks.len() < shape.data_disks.len();
    let is_new = (existing.is_none() && change != Change::Edit) || stored.is_some_and(is_changed);
    let Some(location) = location.as_deref().filter(|_| is_new) else { return Ok(()) };
    let wanted = Wanted {
        size: &shape.size,
        location,
        zone: zone.as_deref(),
        premium: shape.disks().any(Disk::is_premium),
        spot: shape.spot.is_some(),
        data_disks: shape.data_disks.len(),
    };
    snapshot.catalog.of(terms.placement.as_deref()).check(&wanted, now)
}

fn afford<'a>(
    snapshot: &'a Snapshot,
    Request { vm, change, terms, existing, .. }: &Request<'_>,
    max_run: Option<SignedDuration>,
    now: Timestamp,
) -> Result<Admitted<'a>, Refusal> {
    let floor = snapshot.register.at(now).floor_for(Some(*vm))?;
    let mut funds = Funds::of(floor, &snapshot.balance, &snapshot.committed, now)?;
    let (mut whole, unpriced) =
        snapshot.prices.of(terms.placement.as_deref()).whole(&terms.shape, change.starts(), now)?;
    let kept = existing.map_or(Money::ZERO, |existing| existing.upkeep);
    // A VM may have disks that its spec does not name.
    whole.upkeep = whole.upkeep.max(kept);
    funds.committed = (funds.committed - kept.during(HOUR)).max(Money::ZERO);
    let headroom = funds.headroom(Some((&whole, priced_time(max_run))))?;
    Ok(Admitted { spend: Some((whole, headroom)), warning: None, unpriced })
}
