//! The last judgement before money is spent, on a fresh list of rulings and a fresh balance.
//!
//! Each start is judged and reserved in one ledger transaction, which is committed before Azure is called.

mod judge;
mod waiters;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use self::judge::Pass;
pub use self::judge::again as judge_again;
pub use self::waiters::{Ask, Permit, WaitState, Waiters};
use super::{Account, commitments};
use crate::cluster::listing::{Listing, everywhere};
use crate::cluster::register_after;
use crate::controller::Context;
use crate::controller::placement::{Group, Listed, Placements};
use crate::controller::usage::UsageFeed;
use crate::controller::vm::Vms;
use crate::decision::{Change, Snapshot};
use crate::gate::balance::{Balance, Unread};
use crate::gate::floor::Register;
use crate::ledger::Error;
use crate::lifecycle::conditions::Delay;

/// Readings and quotes go stale with nothing to announce it.
const RECHECK: Duration = Duration::from_secs(5);
/// The least time between two passes, in which a burst gathers.
const PACE: Duration = Duration::from_millis(20);
/// The least time between two passes while Azure's rate limit is what holds them up.
const THROTTLED_PACE: Duration = Duration::from_millis(300);
/// The time between two passes while the ledger is neither usable nor down.
const BUSY_PACE: Duration = Duration::from_millis(500);
/// A long line is served in several passes, so that none spends on rulings and a balance that have grown old.
const LONGEST_PASS: Duration = Duration::from_secs(2);

pub struct Reserver<'a> {
    pub cx: &'a Context,
    pub account: &'a Account,
    pub placements: &'a Placements,
    pub vms: &'a Vms,
    pub feed: &'a UsageFeed,
}

impl Reserver<'_> {
    pub async fn run(&self) {
        let mut snapshot = self.cx.view.snapshot.clone();
        let mut news = self.placements.news();
        loop {
            snapshot.mark_unchanged();
            news.mark_unchanged();
            let mut fitting = self.screen();
            if let Some(delay) = self.unknown() {
                self.delay(&fitting, delay);
                fitting.clear();
            }
            fitting.retain(|ask| self.swept_group(ask).is_some());
            if !fitting.is_empty() {
                let pause = self.pass().await.unwrap_or_else(|error| {
                    let message = format!("A start is reserved in the ledger first, and {error}. It is tried again.");
                    self.delay(&self.screen(), Delay { reason: "LedgerBusy", message });
                    Some(BUSY_PACE)
                });
                if let Some(pause) = pause {
                    tokio::time::sleep(pause).await;
                    continue;
                }
            }
            tokio::time::sleep(PACE).await;
            tokio::select! {
                biased;
                () = self.account.waiters.joined.notified() => (),
                _ = snapshot.changed() => (),
                _ = news.changed() => (),
                () = tokio::time::sleep(RECHECK), if self.account.waiters.are_any() => (),
            }
        }
    }

    /// The group that the VM is in, once what runs there is known. A waiter whose list keeps failing is told so.
    fn swept_group(&self, ask: &Arc<Ask>) -> Option<Arc<Group>> {
        let group = self.placements.nearest(self.cx, ask.terms.placement.as_deref(), &ask.arm_id);
        if let Listed::Never(cause) = group.fleet.listed() {
            let message = format!("Nothing is spent before the running VMs are known, and {cause}.");
            self.delay(std::slice::from_ref(ask), Delay { reason: "FleetUnlisted", message });
        }
        let may_exist = ask.change == Change::Create && self.placements.have_newcomer(self.cx);
        Some(group).filter(|group| group.is_swept() && self.placements.are_known() && !may_exist)
    }

    /// What has to be read once before anything is spent, and has not been.
    fn unknown(&self) -> Option<Delay> {
        let view = &self.cx.view;
        let cause =
            (!*view.knows_quotas.borrow()).then(|| view.quotas.borrow().fault().or(view.billings.borrow().fault()))?;
        let cause = cause.unwrap_or_else(|| "they are being read".to_owned());
        Some(Delay {
            reason: "QuotasUnlisted",
            message: format!("Nothing is spent before the caps are known, and {cause}."),
        })
    }

    fn delay(&self, asks: &[Arc<Ask>], delay: Delay) {
        let delay = Arc::new(delay);
        asks.iter().for_each(|ask| self.tell(ask, WaitState::Delayed(delay.clone())));
    }

    /// Refuses those whom the snapshot refuses, and gives the rest.
    fn screen(&self) -> Vec<Arc<Ask>> {
        let (mut line, now) = (self.account.waiters.in_line(), self.cx.clock.now());
        self.cx.metrics.waiting_vms.set(line.len() as i64);
        if !line.is_empty() {
            let pass = Pass::new(self.feed.ledger(), self.account.known(self.cx), now, true);
            let refuse = |ask: &Arc<Ask>, refused| self.tell(ask, WaitState::Refused(Arc::new(refused)));
            line.retain(|ask| pass.screen(ask, now).map_err(|refused| refuse(ask, refused)).is_ok());
        }
        line
    }

    /// It passes over a subscription, and gives the time to wait, rather than reserve money for a request that Azure
    /// would not take yet.
    async fn pass(&self) -> Result<Option<Duration>, Error> {
        let Reserver { cx, account, feed, .. } = self;
        let (ledger, is_fresh) = (feed.ledger(), account.board.freshen(cx.clock.now()).await);
        if ledger.outage().is_none() {
            _ = ledger.connect().await;
        }
        let register = self.fresh_register().await;
        let line = account.waiters.in_line();
        let tenants = feed.freshened(cx, line.iter().map(|ask| ask.key.namespace.as_str()).collect()).await?;
        // Taken before the count, so that the count's window is never later than this balance's.
        let (balance, counts) = account.board.read(|posted| (posted.balance(), posted.counts()));
        let (count, since) = commitments::count(cx, account, feed).await;
        if !count.from_ledger && ledger.outage().is_none() {
            return Err(ledger.fault().unwrap_or(Error::Busy));
        }
        let snapshot = Snapshot {
            register,
            tenants: Arc::new(tenants),
            balance: if is_fresh { balance } else { Balance::Unread(Unread::Awaited.to_string()) },
            committed: count.committed.with_other(account.board.read(|posted| posted.committed().other)),
            ..account.known(cx)
        };
        let (mut pass, began) = (Pass::new(ledger, snapshot, since, counts), Instant::now());
        let mut throttled = BTreeMap::new();
        for ask in line {
            if began.elapsed() > LONGEST_PASS {
                return Ok(Some(Duration::ZERO));
            }
            let group = self.swept_group(&ask).filter(|group| !throttled.contains_key(&group.subscription.id));
            let (Some(group), now) = (group, cx.clock.now()) else { continue };
            if pass.screen(&ask, now).is_ok()
                && let Err(wait) = group.compute.arm.writes.take()
            {
                throttled.insert(group.subscription.id.clone(), wait.max(THROTTLED_PACE));
                continue;
            }
            let (state, count) = match pass.admit(&ask, || account.waiters.has(&ask), now).await {
                Err(error @ Error::Rejected(_)) => {
                    let message = format!("A start is reserved in the ledger first, and {error}.");
                    (WaitState::Delayed(Arc::new(Delay { reason: "LedgerRejected", message })), None)
                }
                outcome => outcome?,
            };
            count.inspect(|count| account.board.post(|posted| posted.counted(count, since)));
            self.tell(&ask, state);
        }
        Ok(throttled.into_values().min())
    }

    async fn fresh_register(&self) -> Arc<Register> {
        let floors = Listing::read(&everywhere(&self.cx.client), None).await;
        register_after(&self.cx.view.current().register, &floors, self.cx.clock.now())
    }

    fn tell(&self, ask: &Arc<Ask>, state: WaitState) {
        let (is_news, unwanted) = self.account.waiters.answer(ask, state);
        unwanted.inspect(|permit| permit.give_back(self.feed.ledger(), None));
        if is_news {
            self.vms.wake(&ask.key);
        }
    }
}
