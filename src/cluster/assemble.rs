//! Turns listings into the parts of a snapshot. A listing that cannot be trusted makes its part unknown.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::ConfigMap;

use super::listing::Listing;
use super::{price_book, size_list};
use crate::api::Key;
use crate::api::billing::{self, AzureBilling, AzureBillingStatus, OperatorStatus};
use crate::api::floor::{CreditFloor, CreditFloorSpec};
use crate::api::placement::{AzurePlacement, MAX_PLACEMENTS};
use crate::api::problem::Findings;
use crate::api::quota::TenantQuota;
use crate::decision::Placements;
use crate::gate::balance::{Balance, Unread};
use crate::gate::floor::{Register, Ruling};
use crate::gate::price::Prices;
use crate::gate::sizes::Catalog;
use crate::metering::license::Keys;
use crate::metering::tenant::{Tenant, Tenants};

pub fn register(floors: &Listing<CreditFloor>, now: Timestamp) -> Arc<Register> {
    register_after(&Register::new([]), floors, now)
}

/// It shares with the `earlier` one the rulings that have not changed.
pub fn register_after(earlier: &Register, floors: &Listing<CreditFloor>, now: Timestamp) -> Arc<Register> {
    if let Some(cause) = floors.fault() {
        return Arc::new(Register::unreadable(cause));
    }
    let rulings = floors.entries.iter().map(|(key, entry)| match entry {
        Ok(floor) => floor.spec.ruling(&key.name),
        // It may be the highest floor of all, so it stands, and refuses.
        Err(cause) => Ruling {
            amount: Err(format!("it cannot be parsed ({cause})")),
            ..CreditFloorSpec::saying("").ruling(&key.name)
        },
    });
    Arc::new(earlier.renewed(rulings)).at(now)
}

pub(super) fn billing_key() -> Key {
    Key::new("", billing::NAME)
}

pub(super) fn published(billings: &Listing<AzureBilling>) -> Option<&AzureBillingStatus> {
    billings.get(&billing_key())?.status.as_ref()
}

pub(super) fn balance(billings: &Listing<AzureBilling>) -> Balance {
    match (billings.fault(), published(billings)) {
        (Some(cause), _) => Balance::Unread(cause),
        (None, Some(status)) => status.balance(),
        (None, None) => Balance::Unread(Unread::NeverRead.to_string()),
    }
}

/// While the listing fails, the last known ones stay within reach, and none admits a start.
pub(super) fn placements(listing: &Listing<AzurePlacement>) -> Placements {
    let mut oldest = Vec::from_iter(&listing.entries);
    oldest.sort_by_key(|(_, entry)| entry.as_ref().ok().and_then(|it| it.metadata.creation_timestamp.clone()));
    let named = oldest.into_iter().enumerate().map(|(nth, (key, entry))| {
        let placement = match entry {
            _ if nth >= MAX_PLACEMENTS => Err(format!("it is past the limit of {MAX_PLACEMENTS} placements")),
            Ok(object) => object.placement(),
            Err(cause) => Err(format!("it cannot be parsed ({cause})")),
        };
        (key.name.clone(), placement)
    });
    Placements { named: named.collect(), unlisted: listing.fault() }
}

/// A book carries its own dates, so one that was read before its watch failed stays good until it is too old.
pub(super) fn prices(
    maps: &Listing<ConfigMap>,
    (operator, placements): (&OperatorStatus, &Placements),
    status: Option<&AzureBillingStatus>,
) -> Prices {
    let book = |location: &String| {
        let failed_walk = || status?.price_books.iter().find(|book| book.location == *location)?.error.clone();
        let missing = || maps.fault().or_else(failed_walk).unwrap_or_else(|| "it has not been read yet".to_owned());
        price_book::read(maps, &operator.namespace, location).map(Arc::new).ok_or_else(missing)
    };
    let mut books = BTreeMap::new();
    let mut of = |locations: &[String]| {
        let mut shared = |location: &String| books.entry(location.clone()).or_insert_with(|| book(location)).clone();
        Prices::new(locations.iter().map(|location| (location.clone(), shared(location))).collect())
    };
    let placed = placements.usable().map(|(name, placement)| (name.clone(), of(&placement.policy.locations))).collect();
    of(&operator.locations).with_placements(placed)
}

/// A list that is missing or cannot be read refuses nothing, and one that outlives its watch carries its own date.
pub(super) fn catalog(maps: &Listing<ConfigMap>, operator: &OperatorStatus, placements: &Placements) -> Arc<Catalog> {
    let mut lists = BTreeMap::new();
    let mut of = |subscription: &str, locations: &[String]| {
        Catalog::new(locations.iter().filter_map(|location| {
            let name = size_list::name(operator, subscription, location);
            let read = |name: &String| size_list::read(maps, &Key::new(&operator.namespace, name), location);
            lists.entry(name).or_insert_with_key(|name| read(name).map(Arc::new)).clone()
        }))
    };
    let placed = placements.usable().map(|(name, it)| (name.clone(), of(&it.subscription, &it.policy.locations)));
    let placed = placed.collect();
    Arc::new(of(&operator.subscription_id, &operator.locations).with_placements(placed))
}

/// The TenantQuota that governs a namespace, which is its oldest. A stand-in comes last.
pub fn governing<'a>(quotas: &'a Listing<TenantQuota>, namespace: &'a str) -> Option<&'a Arc<TenantQuota>> {
    let all = quotas.within(namespace).filter_map(|(_, quota)| quota);
    all.min_by_key(|quota| (quota.is_stand_in(), &quota.metadata.creation_timestamp))
}

/// The terms of a namespace that has no TenantQuota. While the listing fails, the last known ones hold.
pub(super) fn default_tenant(billings: &Listing<AzureBilling>) -> Option<Tenant> {
    Some(billings.get(&billing_key())?.spec.default_quota.as_ref()?.read(&mut Findings::default()))
}

/// The tenants, from `held` and the listing that it was made from. Only the namespaces that have changed are read.
///
/// Only an unreadable ledger opens a cap, so while the listing fails, the last known quotas hold.
pub(super) fn tenants(
    (held, earlier): (&Tenants, &Listing<TenantQuota>),
    quotas: &Listing<TenantQuota>,
    keys: &Keys,
    default: Option<Tenant>,
) -> Tenants {
    let (mut listed, mut stale) = (held.listed.clone(), quotas.namespaces_changed(earlier));
    if default != held.default {
        stale.extend(listed.keys().cloned());
    }
    for namespace in stale {
        match governing(quotas, &namespace).map(|quota| quota.tenant(keys, default.as_ref())) {
            Some(tenant) => listed.insert(namespace, Arc::new(tenant)),
            None => listed.remove(&namespace),
        };
    }
    Tenants { listed, default }
}
