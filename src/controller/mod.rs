//! The leader's work. The webhook is the early answer; these loops are the authority.
//!
//! ```text
//! Azure ─► billing, prices ─► cluster ─► view ─► reservation ─► permit ─► vm ─► Azure
//!                                                    ▲                     │
//!                                                    └────── waiter ───────┘
//! ```
//!
//! All of it is one future, so dropping that future stops every loop at once.

mod account;
mod compressed;
mod floor;
mod placement;
mod prices;
mod published;
mod sizes;
mod usage;
mod vm;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use jiff::SignedDuration;
use kube::{Client, Resource};

pub use self::account::billing::{CostScope, Others, Reader};
use self::account::reservation::Reserver;
use self::account::{Account, billing, commitments, other_spend};
use self::placement::{Placements, Reporter, Sweeper};
use self::usage::UsageFeed;
pub use self::vm::body;
use self::vm::{VmController, Vms};
use crate::api::billing::OperatorStatus;
use crate::api::conditions::Tone;
use crate::azure::compute::Compute;
use crate::azure::prices::PriceList;
use crate::azure::{Arm, Principal};
use crate::clock::Clock;
use crate::cluster::View;
use crate::decision::Networks;
use crate::ledger::{Store, WhenDown};
use crate::report::events::Events;
use crate::report::metrics::Metrics;
use crate::woken::when_woken;

/// What the platform team has chosen.
#[derive(Clone, Debug)]
pub struct Config {
    pub operator: OperatorStatus,
    /// Those of the default placement.
    pub networks: Networks,
    /// The Secrets that keep the principals of the settings current.
    pub secrets: Vec<String>,
    pub cost_scope: CostScope,
    /// Absent for the default of the subscription's agreement.
    pub billing_lag: Option<SignedDuration>,
    pub count_committed: bool,
    pub count_other_spend: bool,
    pub sync: Duration,
    pub when_ledger_down: WhenDown,
    pub retention_months: i32,
}

/// What the loops work with. It outlives any one term as leader.
pub struct Context {
    pub config: Config,
    pub clock: Clock,
    pub client: Client,
    pub view: View,
    pub events: Events,
    pub metrics: Arc<Metrics>,
    /// The operator's own and any for billing, as the settings give them.
    pub principals: (Principal, Option<Principal>),
    pub compute: Compute,
    pub billing: Arm,
    pub prices: PriceList,
    pub store: Arc<dyn Store>,
}

impl Context {
    /// Tells the platform team, with an Event on the AzureBilling.
    fn announce(&self, tone: Tone, reason: &str, note: &str) {
        tracing::info!(reason, "{note}");
        self.view.billing().inspect(|billing| self.events.emit(billing.object_ref(&()), tone, reason, note));
    }
}

/// Clears the gauges that only a leader sets, when its term ends.
struct Term<'a>(&'a Metrics);

impl Drop for Term<'_> {
    fn drop(&mut self) {
        for gauge in [&self.0.leader, &self.0.ledger_down, &self.0.waiting_vms] {
            gauge.set(0);
        }
    }
}

/// Runs every controller until it is dropped.
pub async fn lead(cx: &Context) {
    _ = cx.view.settled.clone().wait_for(|settled| *settled).await;
    let _term = Term(&cx.metrics);
    cx.metrics.leader.set(1);
    let (account, placements, vms) = (&Account::new(cx), &Placements::new(cx), &Vms::default());
    let feed = &UsageFeed::new(cx, account.board().read(|posted| posted.last_count().cloned()));
    let (reserver, sweeper) =
        (Reserver { cx, account, placements, vms, feed }, Sweeper { cx, account, placements, vms, feed });
    let controller = VmController::new(cx, account, placements, vms, feed);
    let reporter = Reporter { cx, account, placements, vms };
    let loops = [
        billing::collect(cx, account, placements, feed.ledger()).boxed(),
        billing::publish(cx, account.board()).boxed(),
        prices::run(cx, account.board()).boxed(),
        floor::run(cx).boxed(),
        placements.run(cx, vms).boxed(),
        reserver.run().boxed(),
        sweeper.run().boxed(),
        commitments::run(cx, account, feed).boxed(),
        other_spend::run(cx, account.board(), feed.ledger()).boxed(),
        usage::meter(cx, account, vms, feed).boxed(),
        usage::publish(cx, feed).boxed(),
        usage::stand_ins(cx, vms, feed).boxed(),
        usage::tidy(cx, vms, feed).boxed(),
        usage::attend(cx, feed).boxed(),
        controller.run().boxed(),
        sizes::run(cx, placements).boxed(),
        reporter.run().boxed(),
    ];
    // They are polled in this order whatever woke them, so that a history can be replayed.
    futures::future::select_all(loops.map(when_woken)).await;
}

/// Between nine and eleven tenths of `period`, so that periodic work spreads out.
fn jittered(period: Duration) -> Duration {
    period.mul_f64(0.9 + fastrand::f64() / 5.0)
}
