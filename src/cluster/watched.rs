//! The snapshot that the operator keeps, rebuilt in part whenever a watch reports a change.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Client;
use tokio::sync::watch;
use tokio::time::Instant;

use super::listing::{Freshness, Listing, everywhere, mirror};
use super::{assemble, price_book, size_list};
use crate::api::billing::{AzureBilling, OperatorStatus};
use crate::api::floor::CreditFloor;
use crate::api::placement::AzurePlacement;
use crate::api::quota::TenantQuota;
use crate::clock::Clock;
use crate::decision::Snapshot;
use crate::woken::when_woken;

/// Every tenant's usage changes in each sync, and each snapshot wakes several loops, so changes gather for this long
/// for each tenant that there is, up to a limit.
const PACE_FOR_A_TENANT: Duration = Duration::from_micros(250);
const LONGEST_PACE: Duration = Duration::from_millis(250);
/// The wall clock can be set, so a wait for a ruling's expiry is cut into pieces of this length.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// The snapshot, and the objects that it was made from.
#[derive(Clone)]
pub struct View {
    pub snapshot: watch::Receiver<Arc<Snapshot>>,
    pub floors: watch::Receiver<Listing<CreditFloor>>,
    pub billings: watch::Receiver<Listing<AzureBilling>>,
    pub quotas: watch::Receiver<Listing<TenantQuota>>,
    pub placements: watch::Receiver<Listing<AzurePlacement>>,
    pub price_books: watch::Receiver<Listing<ConfigMap>>,
    pub size_lists: watch::Receiver<Listing<ConfigMap>>,
    /// True once the snapshot reflects a first list of every kind, or that list's failure. The sizes are not awaited.
    pub settled: watch::Receiver<bool>,
    /// True once the snapshot has had a whole list of the quotas, and has seen the default one or its absence.
    pub knows_quotas: watch::Receiver<bool>,
}

impl View {
    /// The view, and the work that keeps it current.
    pub fn watch(client: Client, operator: OperatorStatus, clock: Clock) -> (View, impl Future<Output = ()>) {
        let (floors, billings, price_books) =
            (watch::Sender::default(), watch::Sender::default(), watch::Sender::default());
        let (quotas, size_lists, placements) =
            (watch::Sender::default(), watch::Sender::default(), watch::Sender::default());
        let placed = assemble::placements(&placements.borrow());
        let snapshot = watch::Sender::new(Arc::new(Snapshot {
            tenants: Arc::default(),
            catalog: Arc::default(),
            committed: Default::default(),
            policy: Arc::new(operator.policy()),
            register: assemble::register(&floors.borrow(), clock.now()),
            balance: assemble::balance(&billings.borrow()),
            prices: Arc::new(assemble::prices(&price_books.borrow(), (&operator, &placed), None)),
            placements: Arc::new(placed),
        }));
        let (settled, knows_quotas) = (watch::Sender::new(false), watch::Sender::new(false));
        let view = View {
            snapshot: snapshot.subscribe(),
            floors: floors.subscribe(),
            billings: billings.subscribe(),
            quotas: quotas.subscribe(),
            placements: placements.subscribe(),
            price_books: price_books.subscribe(),
            size_lists: size_lists.subscribe(),
            settled: settled.subscribe(),
            knows_quotas: knows_quotas.subscribe(),
        };
        let parts = view.clone();
        let work = async move {
            let maps = || kube::Api::namespaced(client.clone(), &operator.namespace);
            let loops = [
                mirror(everywhere(&client), None, &floors, |_| ()).boxed(),
                mirror(everywhere(&client), None, &billings, |_| ()).boxed(),
                mirror(maps(), Some(price_book::LABEL), &price_books, |_| ()).boxed(),
                mirror(everywhere(&client), None, &quotas, |_| ()).boxed(),
                mirror(maps(), Some(size_list::LABEL), &size_lists, |_| ()).boxed(),
                mirror(everywhere(&client), None, &placements, |_| ()).boxed(),
                parts.rebuild(&operator, clock, &snapshot, &settled, &knows_quotas).boxed(),
            ];
            join_all(loops.map(when_woken)).await;
        };
        (view, work)
    }

    pub fn current(&self) -> Arc<Snapshot> {
        self.snapshot.borrow().clone()
    }

    pub fn billing(&self) -> Option<Arc<AzureBilling>> {
        self.billings.borrow().get(&assemble::billing_key()).cloned()
    }

    /// The value of one of the AzureBilling's annotations, by which people ask the leader for something.
    pub fn request(&self, annotation: &str) -> Option<String> {
        self.billing()?.metadata.annotations.as_ref()?.get(annotation).cloned()
    }

    async fn rebuild(
        mut self,
        operator: &OperatorStatus,
        clock: Clock,
        sink: &watch::Sender<Arc<Snapshot>>,
        settled: &watch::Sender<bool>,
        knows_quotas: &watch::Sender<bool>,
    ) {
        let (mut walks, mut earlier, mut has_quotas) = (Vec::new(), Listing::default(), false);
        loop {
            let mut next = Snapshot::clone(&sink.borrow());
            let floors = self
                .floors
                .borrow_and_update()
                .map_changed(|floors| next.register = assemble::register_after(&next.register, floors, clock.now()));
            next.register = next.register.at(clock.now());
            // Until the quotas have been listed, nobody is known to have none, and the default must stop no VM.
            has_quotas |= self.quotas.borrow().is_current();
            let default = assemble::default_tenant(&self.billings.borrow()).filter(|_| has_quotas);
            let keys = &next.policy.license_keys;
            let is_listed = self.quotas.borrow().is_current() && self.billings.borrow().is_current();
            if default != next.tenants.default {
                self.quotas.mark_changed();
            }
            let quotas = self.quotas.borrow_and_update().map_changed(|quotas| {
                next.tenants = Arc::new(assemble::tenants((&next.tenants, &earlier), quotas, keys, default));
                earlier = quotas.clone();
            });
            let placements = self.placements.borrow_and_update().map_changed(|listing| {
                let placements = assemble::placements(listing);
                if placements != *next.placements {
                    next.placements = Arc::new(placements);
                    self.price_books.mark_changed();
                    self.size_lists.mark_changed();
                }
            });
            let rest = {
                let billings = self.billings.borrow_and_update();
                next.balance = assemble::balance(&billings);
                let status = assemble::published(&billings);
                next.committed = status.map(|status| status.counted()).unwrap_or_default();
                // A missing book is explained by its walk's error, which the billing status holds.
                if let Some(status) = status.filter(|status| status.price_books != walks) {
                    walks.clone_from(&status.price_books);
                    self.price_books.mark_changed();
                }
                let price_books = self.price_books.borrow_and_update();
                let prices = |books: &_| Arc::new(assemble::prices(books, (operator, &next.placements), status));
                let price_books = price_books.map_changed(|books| next.prices = prices(books));
                price_books && billings.freshness != Freshness::NotYetListed
            };
            self.size_lists
                .borrow_and_update()
                .map_changed(|lists| next.catalog = assemble::catalog(lists, operator, &next.placements));
            let gathered = Instant::now() + LONGEST_PACE.min(PACE_FOR_A_TENANT * next.tenants.listed.len() as u32);
            let expiry = next.register.next_expiry().map(|time| clock.until(time).min(LONGEST_WAIT));
            sink.send_replace(Arc::new(next));
            knows_quotas.send_if_modified(|knows| is_listed && !std::mem::replace(knows, true));
            settled.send_if_modified(|was| std::mem::replace(was, floors && quotas && placements && rest) != *was);
            tokio::select! {
                biased;
                _ = self.floors.changed() => self.floors.mark_changed(),
                _ = tokio::time::sleep_until(gathered).then(|()| self.quotas.changed()) => self.quotas.mark_changed(),
                _ = self.billings.changed() => (),
                _ = self.placements.changed() => self.placements.mark_changed(),
                () = tokio::time::sleep(expiry.unwrap_or_default()), if expiry.is_some() => (),
                _ = self.price_books.changed() => self.price_books.mark_changed(),
                _ = self.size_lists.changed() => self.size_lists.mark_changed(),
            }
        }
    }
}

trait Part<K> {
    /// Runs `rebuild` if the listing has changed, and tells whether its first list has been tried.
    fn map_changed(&self, rebuild: impl FnOnce(&Listing<K>)) -> bool;
}

impl<K> Part<K> for watch::Ref<'_, Listing<K>> {
    fn map_changed(&self, rebuild: impl FnOnce(&Listing<K>)) -> bool {
        if self.has_changed() {
            rebuild(self);
        }
        self.freshness != Freshness::NotYetListed
    }
}
