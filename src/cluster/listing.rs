//! All the objects of one kind, from a list or kept current by a watch, and whether they can be trusted.

use std::collections::BTreeSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::StreamExt;
use imbl::OrdMap;
use kube::api::ListParams;
use kube::core::{DeserializeGuard, NamespaceResourceScope};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, Resource};
use tokio::sync::watch;

use super::calls::{CallError, Kind, call};
use crate::api::Key;
use crate::gate::changed::changed_keys;
use crate::gate::text::excerpt;

const PAGE: u32 = 500;
const MAX_PAGES: usize = 1_000;
/// A list that has been silent for this long is given up.
const LIST_SILENCE: Duration = Duration::from_secs(30);

/// Guarded, so that one unparsable object does not blind the rest.
pub type Source<K> = Api<DeserializeGuard<K>>;

pub fn everywhere<K: Kind>(client: &Client) -> Source<K> {
    Api::all(client.clone())
}

#[derive(Clone, Debug, PartialEq)]
pub enum Freshness {
    NotYetListed,
    Current,
    Failing(CallError),
}

#[derive(Debug)]
pub struct Listing<K> {
    /// Each object, or why it cannot be parsed. A copy is cheap, and shows later what has changed since.
    pub entries: OrdMap<Key, Result<Arc<K>, String>>,
    pub freshness: Freshness,
}

impl<K> Default for Listing<K> {
    fn default() -> Listing<K> {
        Listing { entries: OrdMap::new(), freshness: Freshness::NotYetListed }
    }
}

impl<K> Clone for Listing<K> {
    fn clone(&self) -> Listing<K> {
        Listing { entries: self.entries.clone(), freshness: self.freshness.clone() }
    }
}

impl<K> Listing<K> {
    pub fn get(&self, key: &Key) -> Option<&Arc<K>> {
        self.entries.get(key)?.as_ref().ok()
    }

    pub fn objects(&self) -> impl Iterator<Item = &Arc<K>> {
        self.entries.values().flatten()
    }

    pub fn is_current(&self) -> bool {
        self.freshness == Freshness::Current
    }

    pub fn is_forbidden(&self) -> bool {
        matches!(&self.freshness, Freshness::Failing(error) if error.is(401) || error.is(403))
    }

    pub fn within<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = (&'a Key, Option<&'a Arc<K>>)> {
        let from = self.entries.range(Key::new(namespace, "")..);
        from.take_while(move |(key, _)| key.namespace == namespace).map(|(key, entry)| (key, entry.as_ref().ok()))
    }

    /// Those that hold an object.
    pub fn namespaces(&self) -> BTreeSet<String> {
        let first = |from: Key| Some(self.entries.get_next(&from)?.0.namespace.clone());
        std::iter::successors(first(Key::new("", "")), |last| first(Key::new(&format!("{last}\0"), ""))).collect()
    }

    /// Those in which an object has come, gone or changed since this listing was `earlier`.
    pub fn namespaces_changed(&self, earlier: &Listing<K>) -> BTreeSet<String>
    where
        K: PartialEq,
    {
        changed_keys(&earlier.entries, &self.entries).map(|key| key.namespace.clone()).collect()
    }
}

impl<K: Kind> Listing<K> {
    /// Why the entries cannot be trusted, with the way out.
    pub fn fault(&self) -> Option<String> {
        let kind = K::kind(&());
        match &self.freshness {
            Freshness::Current => None,
            Freshness::NotYetListed => Some(format!("the {kind} objects have not been listed yet; try again shortly")),
            Freshness::Failing(error) if error.is(404) => Some(format!(
                "the {kind} CRD is not installed; install the chart, or run `creditgate crds | kubectl apply -f -`"
            )),
            Freshness::Failing(error) if self.is_forbidden() => {
                Some(format!("listing {kind} objects is not permitted; ask for a role that allows it ({error})"))
            }
            Freshness::Failing(error) => {
                Some(format!("{kind} objects cannot be listed: {error}; check the kubeconfig and the API server"))
            }
        }
    }

    /// One list, in pages. A failure shows in [`Listing::fault`].
    pub async fn read(source: &Source<K>, labels: Option<&str>) -> Listing<K> {
        let mut params = ListParams { label_selector: labels.map(str::to_owned), ..ListParams::default().limit(PAGE) };
        let mut listing = Listing::default();
        for _ in 0..MAX_PAGES {
            let page = match call(source.list(&params)).await {
                Ok(page) => page,
                Err(error) => return Listing { freshness: Freshness::Failing(error), ..Listing::default() },
            };
            listing.entries.extend(page.items.into_iter().map(|object| entry(object, K::clone)));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Listing { freshness: Freshness::Current, ..listing };
            }
        }
        Listing { freshness: Freshness::Failing(CallError::Unreachable("the list has no end".into())), ..listing }
    }
}

impl<K: Kind + Resource<Scope = NamespaceResourceScope>> Listing<K> {
    /// Those of every namespace or, for a user who may not list those, of the client's own.
    pub async fn visible(client: &Client) -> Listing<K> {
        match Listing::read(&everywhere(client), None).await {
            Listing { freshness: Freshness::Failing(error), .. } if error.is(403) => {
                Listing::read(&Api::default_namespaced(client.clone()), None).await
            }
            listing => listing,
        }
    }
}

/// Keeps `sink` current for ever, and tells `changed` of each object once `sink` holds the change.
///
/// A watch that resumes says nothing, so every error leads to a new list. Only a failed list marks the
/// listing as failing: watches expire in the normal course of things.
pub async fn mirror<K: Kind>(
    source: Source<K>,
    labels: Option<&str>,
    sink: &watch::Sender<Listing<K>>,
    changed: impl Fn(&Key),
) {
    // A copy has none of the spare capacity that parsing leaves.
    mirror_as(source, labels, sink, K::clone, changed).await
}

/// The same, with each object in the form that `keep` gives it.
pub async fn mirror_as<K: Kind, T>(
    source: Source<K>,
    labels: Option<&str>,
    sink: &watch::Sender<Listing<T>>,
    keep: impl Fn(&K) -> T,
    changed: impl Fn(&Key),
) {
    let config = watcher::Config { label_selector: labels.map(str::to_owned), ..Default::default() }.page_size(PAGE);
    let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_jitter();
    let pauses = pauses.with_max_delay(Duration::from_secs(5)).without_max_times();
    let mut pause = pauses.build();
    loop {
        let began = tokio::time::Instant::now();
        let mut events = pin!(watcher::watcher(source.clone(), config.clone()));
        let mut incoming = Some(OrdMap::new());
        let error = loop {
            let silence = if incoming.is_some() { LIST_SILENCE } else { Duration::from_secs(900) };
            let event = match tokio::time::timeout(silence, events.next()).await {
                Ok(Some(Ok(event))) => event,
                Ok(Some(Err(watcher::Error::InitialListFailed(error)))) => break Some(error.into()),
                Ok(Some(Err(watcher::Error::WatchStartFailed(error)))) => break Some(error.into()),
                _ => break incoming.map(|_| CallError::Unreachable("the list did not finish".to_owned())),
            };
            match event {
                Event::Init => incoming = Some(OrdMap::new()),
                Event::InitApply(object) => incoming.get_or_insert_default().extend([entry(object, &keep)]),
                Event::InitDone => {
                    let entries = incoming.take().unwrap_or_default();
                    let before = sink.send_replace(Listing { entries, freshness: Freshness::Current });
                    let after = sink.borrow().entries.clone();
                    after
                        .keys()
                        .chain(before.entries.keys().filter(|key| !after.contains_key(*key)))
                        .for_each(&changed);
                }
                Event::Apply(object) => {
                    let (key, parsed) = entry(object, &keep);
                    sink.send_modify(|listing| _ = listing.entries.insert(key.clone(), parsed));
                    changed(&key);
                }
                Event::Delete(object) => {
                    let key = Key::of(&object);
                    sink.send_modify(|listing| _ = listing.entries.remove(&key));
                    changed(&key);
                }
            }
        };
        if let Some(failing) = error.map(Freshness::Failing).filter(|failing| sink.borrow().freshness != *failing) {
            let cause = Listing::<K> { freshness: failing.clone(), ..Listing::default() }.fault();
            sink.send_modify(|listing| listing.freshness = failing);
            tracing::warn!(cause, "a watch is failing");
        }
        if began.elapsed() > LIST_SILENCE {
            pause = pauses.build();
        }
        tokio::time::sleep(pause.next().unwrap_or(LIST_SILENCE)).await;
    }
}

fn entry<K: Kind, T>(guard: DeserializeGuard<K>, keep: impl Fn(&K) -> T) -> (Key, Result<Arc<T>, String>) {
    let key = Key::of(&guard);
    let parsed = guard.0.map(|mut object| {
        // These two are most of an object's size, and nothing here reads them.
        let metadata = object.meta_mut();
        metadata.managed_fields = None;
        metadata.annotations.iter_mut().for_each(|all| all.retain(|name, _| name.starts_with("creditgate.dev/")));
        metadata.annotations.take_if(|all| all.is_empty());
        Arc::new(keep(&object))
    });
    let parsed = parsed.map_err(|invalid| excerpt(&invalid.error, 200));
    if let Err(cause) = &parsed {
        tracing::warn!(kind = %K::kind(&()), object = %key, cause, "an object cannot be parsed");
    }
    (key, parsed)
}
