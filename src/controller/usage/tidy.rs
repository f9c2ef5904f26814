//! Forgets objects that have gone, and once a month drops what is older than the retention.

use std::collections::HashSet;
use std::time::Duration;

use super::UsageFeed;
use crate::controller::Context;
use crate::controller::vm::Vms;
use crate::ledger::{Error, Purge};
use crate::metering::Period;

/// The time between two batches, in which others get the ledger's lock.
const BATCH_PACE: Duration = Duration::from_millis(200);

pub async fn tidy(cx: &Context, vms: &Vms, feed: &UsageFeed) {
    let mut purged = None;
    loop {
        vms.listed().await;
        feed.ledger.keep_only(&live(vms));
        let period = Period::of(cx.clock.now());
        if purged != Some(period) && purge(cx, vms, feed, period).await.is_ok() {
            purged = Some(period);
        }
        tokio::time::sleep(cx.config.sync).await;
    }
}

fn live(vms: &Vms) -> HashSet<String> {
    vms.all().objects().map(|vm| vm.uid.to_string()).collect()
}

async fn purge(cx: &Context, vms: &Vms, feed: &UsageFeed, period: Period) -> Result<(), Error> {
    let first = period.plus(-cx.config.retention_months);
    let stated = cx.view.billing().and_then(|billing| Some(billing.spec.stated_balance.as_ref()?.time));
    let purge = Purge { first, runs_after: stated.unwrap_or(first.start()), live: live(vms) };
    while !feed.ledger.purge(&purge).await? {
        tokio::time::sleep(BATCH_PACE).await;
    }
    Ok(())
}
