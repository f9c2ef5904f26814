//! Reads each location's list of sizes and publishes it. A failed read keeps the previous list.
//!
//! Nothing waits for this loop, and a role on one resource group may not read the list at all. So a failure is told
//! once, in the log, and is not counted among the errors that raise an alert.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use tokio::time::Instant;

use super::placement::{Group, Placements};
use super::{Context, published};
use crate::api::Key;
use crate::api::billing::REFRESH_PRICES;
use crate::azure::{Fault, skus};
use crate::cluster::listing::Freshness;
use crate::cluster::size_list;
use crate::decision::Snapshot;

/// Half of a list's life, so that retries have hours in which to renew it.
const READ_EVERY: Duration = Duration::from_secs(6 * 3600);
const LONGEST_RETRY: Duration = Duration::from_secs(3600);
/// Every new leader reads the lists, but leaves one that is this young and has not changed.
const REWRITE_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// What is known of one location of one subscription between reads.
struct Reads {
    due: Instant,
    /// While reads keep failing: the last cause, and the pause that followed it.
    failing: Option<(String, Duration)>,
}

struct Failure {
    cause: String,
    /// How long Azure asks to be left.
    wait: Duration,
}

pub async fn run(cx: &Context, placements: &Placements) {
    _ = cx.view.size_lists.clone().wait_for(|lists| lists.freshness != Freshness::NotYetListed).await;
    let (mut snapshot, mut handled) = (cx.view.snapshot.clone(), cx.view.request(REFRESH_PRICES));
    let mut all = BTreeMap::<String, Reads>::new();
    loop {
        let known = snapshot.borrow_and_update().clone();
        let wanted = wanted(cx, placements, &known);
        if !all.keys().eq(wanted.keys()) {
            all.retain(|name, _| wanted.contains_key(name));
            if known.placements.unlisted.is_none() {
                published::keep_only(cx, &cx.view.size_lists, |name| wanted.contains_key(name)).await;
            }
        }
        drop(known);
        let asked = cx.view.request(REFRESH_PRICES).filter(|token| Some(token) != handled.as_ref());
        for (name, source) in &wanted {
            let reads = all.entry(name.clone()).or_insert(Reads { due: Instant::now(), failing: None });
            if asked.is_some() || reads.due <= Instant::now() {
                reads.note(name, read(cx, name, source, asked.is_some()).await, cx.config.sync);
            }
        }
        handled = asked.or(handled);
        let due = all.values().map(|reads| reads.due).min().unwrap_or_else(|| Instant::now() + READ_EVERY);
        _ = tokio::time::timeout_at(due, snapshot.changed()).await;
    }
}

/// The way to one list, and its location.
type Source = (Arc<Group>, String);

/// By the names of their ConfigMaps. A subscription on another credit is asked for none.
fn wanted(cx: &Context, placements: &Placements, snapshot: &Snapshot) -> BTreeMap<String, Source> {
    let named = snapshot.placements.usable().filter(|(_, placement)| placement.is_on_credit);
    let mut wanted = BTreeMap::new();
    for name in named.map(|(name, _)| Some(name.as_str())).chain([None]) {
        let Some(group) = placements.named(cx, name) else { continue };
        for location in &snapshot.policy_in(name).locations {
            let name = size_list::name(&cx.config.operator, &group.subscription.id, location);
            wanted.insert(name, (group.clone(), location.clone()));
        }
    }
    wanted
}

async fn read(cx: &Context, name: &str, source: &Source, is_asked: bool) -> Result<(), Failure> {
    let (group, location) = source;
    let list = skus::list(&group.compute, location, cx.clock.now()).await.map_err(|error| Failure {
        wait: if let Fault::Throttled(wait) = error.fault { wait } else { Duration::ZERO },
        cause: error.to_string(),
    })?;
    let held = size_list::read(&cx.view.size_lists.borrow(), &Key::new(&cx.config.operator.namespace, name), location);
    let is_held = held
        .is_some_and(|held| held.sizes() == list.sizes() && list.time.duration_since(held.time).abs() < REWRITE_AFTER);
    // Whoever asked is to see the time of this read in the next refusal.
    if is_asked || !is_held {
        let unpublished =
            |why: String| Failure { cause: format!("it cannot be published: {why}"), wait: Duration::ZERO };
        let map = size_list::write(name, &list).map_err(unpublished)?;
        published::publish(cx, &map).await.map_err(|error| unpublished(error.to_string()))?;
    }
    tracing::info!(location, sizes = list.sizes().len(), "the list of sizes is read");
    Ok(())
}

impl Reads {
    fn note(&mut self, list: &str, outcome: Result<(), Failure>, first_retry: Duration) {
        let before = self.failing.take();
        let Err(Failure { cause, wait }) = outcome else {
            self.due = Instant::now() + READ_EVERY;
            return;
        };
        if before.as_ref().is_none_or(|(told, _)| *told != cause) {
            tracing::warn!(list, cause, "the list of sizes is not read; without one, only Azure refuses a size");
        }
        let pause = before.map_or(first_retry, |(_, pause)| pause.saturating_mul(2)).min(LONGEST_RETRY);
        (self.due, self.failing) = (Instant::now() + pause.max(wait), Some((cause, pause)));
    }
}
