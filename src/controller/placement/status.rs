//! Says on each placement whether VMs can start in it, and holds it while it has any.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use arcstr::ArcStr;
use kube::{Api, Resource, ResourceExt};
use serde_json::json;

use super::subscription::{Checks, Payer};
use super::{Group, Placements, is_ours};
use crate::api::conditions::{Health, READY, Stamp, Tone};
use crate::api::placement::{AzurePlacement, AzurePlacementStatus, FINALIZER, in_use};
use crate::api::problem::Findings;
use crate::cluster::calls::{CallError, Precondition, has_finalizer, put_status, set_finalizer};
use crate::controller::Context;
use crate::controller::account::Account;
use crate::controller::vm::{Place, Vms};
use crate::lifecycle::address::Address;

/// A count visits every VM, so changes gather for this long, and longer for each VM that there is.
const PACE: Duration = Duration::from_millis(200);
const PACE_FOR_A_VM: Duration = Duration::from_micros(400);
const RETRY: Duration = Duration::from_secs(15);
const CHECKING: &str = "Checking";

pub struct Reporter<'a> {
    pub cx: &'a Context,
    pub account: &'a Account,
    pub placements: &'a Placements,
    pub vms: &'a Vms,
}

struct Census {
    /// The ARM ids of each placement's VMs. The default's are under no name.
    ids: BTreeMap<Option<String>, BTreeSet<ArcStr>>,
    /// The groups whose retained VMs are among them: from a list or, where that fails, from the ledger.
    covered: Vec<Arc<Group>>,
    /// The placements with a VM that has gone while its run is open. Only their principal can see that it has ended.
    unsettled: BTreeSet<Option<String>>,
}

impl Census {
    fn covers(&self, group: &Arc<Group>) -> bool {
        self.covered.iter().any(|covered| Arc::ptr_eq(covered, group))
    }
}

type Diagnosis = (Health, &'static str, String);

impl Reporter<'_> {
    pub async fn run(&self) {
        let (mut listing, mut news, mut vms) =
            (self.cx.view.placements.clone(), self.placements.news(), self.vms.changes());
        let mut earlier: Option<Census> = None;
        loop {
            self.vms.listed().await;
            news.mark_unchanged();
            vms.mark_unchanged();
            let objects = Vec::from_iter(listing.borrow_and_update().objects().cloned());
            let census = self.census();
            self.post_default(&census);
            for object in &objects {
                if let Err(error) = self.report(object, &census, earlier.as_ref()).await
                    && !error.is_stale()
                {
                    self.cx.metrics.failed("placement");
                    tracing::warn!(placement = object.name_any(), %error, "a placement's status was not written");
                }
            }
            let counted = census.ids.values().map(BTreeSet::len).sum::<usize>();
            let is_leaving = |object: &Arc<AzurePlacement>| object.metadata.deletion_timestamp.is_some();
            earlier = objects.iter().any(is_leaving).then_some(census);
            tokio::time::sleep(PACE + PACE_FOR_A_VM * counted as u32).await;
            tokio::select! {
                biased;
                _ = listing.changed() => (),
                _ = news.changed() => (),
                _ = vms.changed() => (),
                () = tokio::time::sleep(if earlier.is_some() { PACE * 5 } else { RETRY }), if !objects.is_empty() => (),
            }
        }
    }

    /// A VM that no object answers for counts where it is, unless another placement reaches it as well.
    fn census(&self) -> Census {
        let (cx, mut census) = (self.cx, BTreeMap::<_, BTreeSet<ArcStr>>::new());
        let (mut covered, is_ledger_read) = (self.placements.groups(cx), self.placements.are_known());
        covered.retain(|group| group.fleet.is_listed() || (is_ledger_read && !group.fleet.is_unasked()));
        for (key, vm) in self.vms.all().entries.iter().filter_map(|(key, vm)| Some((key, vm.as_ref().ok()?))) {
            let permitted = || {
                let vm = self.account.waiters().is_permitted(key).then(|| vm.unpack())??;
                let status = vm.status.as_ref()?;
                Some(Place::of(&Address::of(&vm, status, &cx.config.operator, |_| status.placement.clone())))
            };
            if let Some(Place { placement, arm_id }) = vm.place.clone().or_else(permitted) {
                census.entry(placement.map(String::from)).or_default().insert(arm_id);
            }
        }
        let (named, strays) = (self.placements.layout(cx).named.clone(), self.placements.strays.lock().clone());
        let mut reached: Vec<String> = Vec::new();
        let (metered, mut unsettled) = (self.placements.metered.lock().clone(), BTreeSet::new());
        let all = named.into_iter().map(|(name, group)| (Some(name), group));
        for (name, group) in [(None, self.placements.default.clone())].into_iter().chain(all) {
            if !reached.iter().any(|id| group.compute.holds(id)) {
                let is_counted = |id: &str| census.values().any(|held| held.contains(id));
                let listed = group.fleet.all_but(&|name| is_counted(&group.compute.path(name).to_lowercase()));
                let listed = listed.filter(|machine| is_ours(cx, machine)).map(|machine| machine.id.to_lowercase());
                let ids = listed.chain(strays.values().filter(|id| group.compute.holds(id)).cloned());
                let unclaimed = Vec::from_iter(ids.filter(|id| !is_counted(id)).map(ArcStr::from));
                census.entry(name.clone()).or_default().extend(unclaimed);
                if metered
                    .iter()
                    .map(|run| &run.arm_id)
                    .any(|id| group.compute.holds(id) && !census.values().any(|held| held.contains(id)))
                {
                    unsettled.insert(name);
                }
                reached.push(group.compute.group());
            }
        }
        Census { ids: census, covered, unsettled }
    }

    fn post_default(&self, census: &Census) {
        let group = &self.placements.default;
        let credentials = group.subscription.checks.lock().credentials.clone();
        let is_tried = credentials.is_some() && !group.fleet.is_unasked();
        let fault = trouble(group, credentials).map(|(_, reason, message)| (reason.to_owned(), message));
        self.account.board().post(|posted| {
            if group.is_swept() {
                posted.vms = Some(census.ids.get(&None).map_or(0, BTreeSet::len) as i64);
            }
            if is_tried || fault.is_some() {
                posted.placement_fault = fault;
            }
        });
    }

    async fn report(
        &self,
        object: &AzurePlacement,
        census: &Census,
        earlier: Option<&Census>,
    ) -> Result<(), CallError> {
        let (cx, name) = (self.cx, Some(object.name_any()));
        let (api, is_leaving) = (Api::all(cx.client.clone()), object.metadata.deletion_timestamp.is_some());
        let (group, ids) =
            (self.placements.named(cx, name.as_deref()), census.ids.get(&name).cloned().unwrap_or_default());
        let is_counted = group.as_ref().is_none_or(|group| census.covers(group));
        // A create that was permitted just before the deletion shows in its object's status by the second count.
        let is_empty =
            ids.is_empty() && earlier.is_some_and(|earlier| earlier.ids.get(&name).is_none_or(BTreeSet::is_empty));
        let is_empty = is_empty && !census.unsettled.contains(&name);
        match (has_finalizer(object, FINALIZER), is_leaving) {
            (false, true) => return Ok(()),
            (true, true) if is_empty && is_counted => return set_finalizer(&api, object, FINALIZER, false).await,
            (false, false) => set_finalizer(&api, object, FINALIZER, true).await?,
            (true, _) => (),
        }
        let (held, generation) = (object.status.clone().unwrap_or_default(), object.metadata.generation);
        let subscription = object.spec.subscription_id.trim().to_lowercase();
        let checks = group.as_ref().map(|group| group.subscription.checks.lock().clone()).unwrap_or_default();
        let is_on_credit = match checks.payer {
            Some(Payer::Same) => true,
            Some(Payer::Other(_)) => false,
            _ => held.subscription_on_credit.as_ref() == Some(&subscription),
        };
        let mut status = AzurePlacementStatus {
            observed_generation: generation,
            vms: Some(ids.len() as i64).max(held.vms.filter(|_| !is_counted)),
            subscription_on_credit: is_on_credit.then_some(subscription),
            conditions: held.conditions.clone(),
        };
        let (health, reason, message) = self.verdict(object, group.as_deref(), &ids, checks, is_on_credit);
        // A new leader leaves what the last one found, until it knows better.
        if reason != CHECKING || held.observed_generation != generation {
            status.conditions.set_health(health, reason, &message, Stamp { generation, now: cx.clock.now() });
        }
        if status == held {
            return Ok(());
        }
        put_status(&api, object, json!(status), Precondition::Spec).await?;
        let was = held.conditions.get(READY).map_or(CHECKING, |ready| &ready.reason);
        if ![CHECKING, was].contains(&reason) && (health != Health::Ready || was != CHECKING) {
            let tone = if health == Health::Ready { Tone::Normal } else { Tone::Warning };
            cx.events.emit(object.object_ref(&()), tone, reason, &message);
        }
        Ok(())
    }

    fn verdict(
        &self,
        object: &AzurePlacement,
        group: Option<&Group>,
        ids: &BTreeSet<ArcStr>,
        checks: Checks,
        is_on_credit: bool,
    ) -> Diagnosis {
        let (mut findings, checking) = (Findings::default(), "It is being checked.".to_owned());
        let stalled = |reason, words: String| (Health::Stalled, reason, format!("{}.", sentence(&words)));
        object.spec.read(&mut findings);
        if let Some(Err(fault)) = self.cx.view.current().placements.named.get(&object.name_any()) {
            return stalled("InvalidSpec", fault.clone());
        }
        let is_it = |group: &&Group| group.subscription.id.eq_ignore_ascii_case(object.spec.subscription_id.trim());
        let Some(group) = group.filter(is_it) else { return (Health::Reconciling, CHECKING, checking) };
        let is_signed_in = checks.credentials == Some(Ok(()));
        match (ids.iter().find(|id| !group.compute.holds(id)), checks.payer) {
            _ if !findings.is_valid() => stalled("InvalidSpec", findings.to_string()),
            _ if object.metadata.deletion_timestamp.is_some() && !ids.is_empty() => {
                stalled("Deleting", in_use(ids.len() as i64))
            }
            (Some(id), _) => stalled("VMsElsewhere", format!("it was pointed away from its VM {id}; delete that VM")),
            (_, Some(Payer::Other(words))) => stalled(
                "OtherBillingProfile",
                format!("{words}. Move the subscription to that profile, or give it an installation of its own"),
            ),
            (_, payer) => match (trouble(group, checks.credentials), payer) {
                (Some(verdict), _) => verdict,
                (_, Some(Payer::Unknown(cause))) if !is_on_credit && !group.fleet.is_unasked() => {
                    let fix =
                        "Give its principal, or the billing principal, Cost Management Reader on the subscription";
                    let message = format!("Whose credit it spends is unknown, because {cause}. {fix}.");
                    (Health::Reconciling, "BillingProfileUnread", message)
                }
                _ if is_on_credit && is_signed_in && group.is_swept() => {
                    (Health::Ready, "Ready", "VMs can start in it.".to_owned())
                }
                _ => (Health::Reconciling, CHECKING, checking),
            },
        }
    }
}

/// What can befall any placement, the default too.
fn trouble(group: &Group, credentials: Option<Result<(), String>>) -> Option<Diagnosis> {
    match credentials {
        Some(Err(fault)) => Some((Health::Stalled, "BadCredentials", format!("{}.", sentence(&fault)))),
        None if group.subscription.secret.is_some() && group.fleet.is_unasked() => None,
        _ => group.fleet.fault().map(|cause| (Health::Reconciling, "FleetUnlisted", format!("{}.", sentence(&cause)))),
    }
}

/// With a capital, unless it begins with the path of a field.
fn sentence(words: &str) -> String {
    let mut letters = words.chars();
    let first = letters.next().map(|first| if words.starts_with("spec.") { first } else { first.to_ascii_uppercase() });
    first.into_iter().chain(letters).collect()
}
