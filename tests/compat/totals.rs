//! Whether usage adds up to what it did, but for the time that the running VMs have had since.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use rust_decimal::Decimal;
use sandbox::Sandbox;
use serde_json::Value;

use crate::clock::month;
use crate::fixtures::Folder;
use crate::restore::has_upkeep;
use crate::{items, text};

/// Writes, jobs, credits, milliseconds and USD, by namespace and VM.
type Lines = BTreeMap<(String, String), [Decimal; 5]>;

/// The most by which the recorded report is older than the recorded time.
pub const REPORT_MS: Decimal = Decimal::ONE_THOUSAND;

/// The most that the disks of one tenant's stopped VMs have cost since the release `stopped`, at 20 USD a month.
pub fn upkeep_since(state: &Folder, stopped: Timestamp) -> Decimal {
    let since = Decimal::from(Timestamp::now().as_millisecond() - stopped.as_millisecond()) + REPORT_MS;
    if has_upkeep(state) { since * Decimal::from(20) / Decimal::from(28 * 86_400_000_u32) } else { Decimal::ZERO }
}

/// Writes, jobs, credits and time are the same, and the USD have grown by `upkeep` at most.
#[track_caller]
pub fn assert_still(old: [Decimal; 5], new: [Decimal; 5], upkeep: Decimal, what: &str) {
    assert!(new[..4] == old[..4] && (old[4]..=old[4] + upkeep).contains(&new[4]), "{what} had {old:?} and has {new:?}");
}

pub fn decimal(value: &Value) -> Decimal {
    value.as_str().map_or_else(|| value.to_string(), String::from).parse().unwrap()
}

pub async fn usage(s: &Sandbox, period: &str) -> Value {
    s.ledger_cli(&["usage", "--period", period, "-o", "json"]).await.json()
}

fn add(lines: &mut Lines, report: &Value) {
    for tenant in items(&report["namespaces"]) {
        for vm in items(&tenant["vms"]) {
            let key = (text(&tenant["namespace"]).to_owned(), vm["name"].as_str().unwrap_or_default().to_owned());
            let figures = ["writes", "jobs", "credits", "durationMs", "usd"].map(|name| decimal(&vm[name]));
            lines.entry(key).or_default().iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure);
        }
    }
}

/// The running VMs' tenant pays a credit an hour, so only their time and USD have grown since `stopped`.
pub async fn assert_same(s: &Sandbox, state: &Folder, stopped: Timestamp) {
    let (mut old, mut new, began, hour) = (Lines::new(), Lines::new(), Timestamp::now(), SignedDuration::from_hours(1));
    add(&mut old, &state.json("usage.json"));
    // A month may end during a run, or during the test.
    for period in BTreeSet::from([month(stopped - hour), month(stopped + hour)]) {
        add(&mut new, &usage(s, &period).await);
    }
    let since = |time: Timestamp| Decimal::from(time.as_millisecond() - stopped.as_millisecond());
    let (least, most) = (since(began), since(Timestamp::now()) + REPORT_MS);
    assert_eq!(Vec::from_iter(new.keys()), Vec::from_iter(old.keys()));
    for (key, old) in &old {
        let new = &new[key];
        if s.azure.vm_of(&key.0, &key.1).is_some_and(|vm| vm.power.is_billed()) {
            assert_eq!(new[..3], old[..3], "{key:?}");
            assert!((least..=most).contains(&(new[3] - old[3])), "{key:?} had {old:?} and has {new:?}");
            let per_ms = old[4] / old[3];
            assert!((new[4] - per_ms * new[3]).abs() < Decimal::new(1, 2), "{key:?} had {old:?} and has {new:?}");
        } else {
            assert_still(*old, *new, upkeep_since(state, stopped), &format!("{key:?}"));
        }
    }
}
