//! What waits for the ledger, and what the ledger is known to have.
//!
//! It is not the only copy. Runs wait in their objects' status and generations in their metadata, so a restart fills
//! it again.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use arcstr::ArcStr;
use jiff::Timestamp;

use super::{Batch, RunRecord, Write};
use crate::metering::Tariff;

/// The most runs, and the most writes, in one transaction, which holds the lock that every cluster needs.
const BATCH: usize = 200;
/// The most entries of one kind that wait. Beyond it, new ones stay with their objects.
const MAX_WAITING: usize = 200_000;

#[derive(Default)]
pub(super) struct Outbox {
    /// By id: every open run, and ended ones until they are known to be taken.
    runs: BTreeMap<ArcStr, Arc<RunRecord>>,
    /// One copy of each of their texts, which other runs and the objects have too.
    texts: HashSet<ArcStr>,
    /// The ids of those that are reservations.
    reservations: BTreeSet<ArcStr>,
    /// In order of start, so that a VM's runs arrive in order.
    waiting_runs: BTreeSet<(Timestamp, ArcStr)>,
    /// The runs that the database will not take. They are committed from here instead.
    rejected: BTreeSet<ArcStr>,
    waiting_writes: BTreeMap<String, Write>,
    counted: HashMap<String, i64>,
    waiting_tariffs: Vec<(String, Tariff, Timestamp)>,
    tariffs: BTreeMap<String, Tariff>,
    /// How often the tariffs have been replaced by a ledger's.
    pub openings: u64,
    pub flushed: Flushed,
}

/// What has become of the entries, since somebody last asked.
#[derive(Default)]
pub struct Flushed {
    /// The namespaces and names of the objects.
    pub objects: BTreeSet<(String, String)>,
    /// The Azure names of the VMs that the ledger had not known to be billed.
    pub found: Vec<String>,
    /// What the database would not take, and why.
    pub rejected: Vec<String>,
    /// Whether the ledger has turned out to be another than it was, or an older copy.
    pub is_lost: bool,
}

impl Outbox {
    /// True if the ledger has this run as it is given.
    pub fn note_run(&mut self, mut run: RunRecord) -> bool {
        if let Some(held) = self.runs.get(&run.id).filter(|held| !held.labels.is_empty()) {
            run.labels.clone_from(&held.labels);
        }
        match self.runs.get(&run.id) {
            Some(held) if **held == run || held.end.is_some() => return !self.waits(held),
            None if self.waiting_runs.len() >= MAX_WAITING => return false,
            Some(held) => _ = self.waiting_runs.remove(&place(held)),
            None => (),
        }
        let place = self.hold(run);
        self.waiting_runs.insert(place);
        false
    }

    pub fn share(&mut self, text: &str) -> ArcStr {
        self.texts.get(text).cloned().unwrap_or_else(|| {
            let text = ArcStr::from(text);
            self.texts.insert(text.clone());
            text
        })
    }

    /// It gives the place that the run would have among those that wait.
    fn hold(&mut self, mut run: RunRecord) -> (Timestamp, ArcStr) {
        let RunRecord { id, namespace, name, azure_name, arm_id, size, labels, .. } = &mut run;
        for text in [id, namespace, name, azure_name, arm_id, size, labels] {
            *text = self.share(text);
        }
        _ = if run.is_reservation() {
            self.reservations.insert(run.id.clone())
        } else {
            self.reservations.remove(&run.id)
        };
        let place = place(&run);
        self.runs.insert(run.id.clone(), Arc::new(run));
        place
    }

    /// True if the ledger has counted this generation.
    pub fn note_write(&mut self, write: Write) -> bool {
        if self.counted.get(&write.uid) >= Some(&write.generation) {
            return true;
        }
        let waiting = &mut self.waiting_writes;
        if waiting.get(&write.uid).map_or(waiting.len() < MAX_WAITING, |held| held.generation < write.generation) {
            waiting.insert(write.uid.clone(), write);
        }
        false
    }

    pub fn note_tariff(&mut self, namespace: &str, tariff: Tariff, time: Timestamp) {
        if self.tariffs.get(namespace) != Some(&tariff) && self.waiting_tariffs.len() < MAX_WAITING {
            self.tariffs.insert(namespace.to_owned(), tariff);
            self.waiting_tariffs.push((namespace.to_owned(), tariff, time));
        }
    }

    /// Takes in a reservation that the ledger has just stored, unless something newer waits.
    pub fn reserved(&mut self, run: RunRecord) {
        if self.runs.get(&run.id).is_none_or(|held| !self.waits(held)) {
            self.hold(run);
        }
    }

    pub fn run(&self, id: &str) -> Option<&RunRecord> {
        self.runs.get(id).map(Arc::as_ref)
    }

    pub fn runs(&self) -> impl Iterator<Item = &RunRecord> {
        self.runs.values().map(Arc::as_ref)
    }

    pub fn open_runs(&self) -> Vec<Arc<RunRecord>> {
        self.runs.values().filter(|run| run.end.is_none()).cloned().collect()
    }

    pub fn reservations(&self) -> impl Iterator<Item = &RunRecord> {
        self.reservations.iter().filter_map(|id| self.run(id))
    }

    pub fn waits(&self, run: &RunRecord) -> bool {
        self.waiting_runs.contains(&place(run))
    }

    pub fn waiting_runs(&self) -> impl Iterator<Item = &RunRecord> {
        self.waiting_runs.iter().filter_map(|(_, id)| self.run(id))
    }

    /// Those that still count from `since` on. The rest are forgotten.
    pub fn rejected_runs(&mut self, since: Timestamp) -> impl Iterator<Item = &RunRecord> {
        self.rejected.retain(|id| self.runs.get(id).is_some_and(|run| run.end.is_none_or(|end| end > since)));
        self.rejected.iter().filter_map(|id| self.run(id))
    }

    /// The namespaces whose latest tariff is not the default one.
    pub fn namespaces_with_tariffs(&self) -> Vec<String> {
        self.tariffs.iter().filter(|(_, tariff)| **tariff != Tariff::default()).map(|(name, _)| name.clone()).collect()
    }

    /// Takes in the tariffs of a ledger that has just been opened, which may be another than the last.
    pub fn opened(&mut self, stored: BTreeMap<String, Tariff>) {
        (self.tariffs, self.openings) = (stored, self.openings + 1);
        self.tariffs.extend(self.waiting_tariffs.iter().map(|(namespace, tariff, _)| (namespace.clone(), *tariff)));
    }

    /// Has every run wait again, for a ledger that has been lost. What it held besides is made up for in one sum, so
    /// the ended ones need no backdating.
    pub fn send_again(&mut self) {
        for run in self.runs.values_mut().filter(|run| !run.found && run.end.is_some()) {
            Arc::make_mut(run).committed_from = run.start;
        }
        self.waiting_runs = self.runs().map(place).collect();
        self.counted.clear();
        self.opened(BTreeMap::new());
        self.flushed.is_lost = true;
    }

    /// Takes in one of the ledger's open runs, unless it has been noted meanwhile.
    pub fn learn(&mut self, run: RunRecord) {
        if !self.runs.contains_key(&run.id) {
            self.hold(run);
        }
    }

    /// Of the runs that were `known` when the ledger was asked, it forgets what that has closed or lost, so that noting
    /// one again sends it again.
    pub fn square(&mut self, known: &HashSet<ArcStr>, open: &HashSet<ArcStr>) {
        self.runs.retain(|id, run| {
            let waits = || self.waiting_runs.contains(&place(run));
            open.contains(id) || !known.contains(id) || self.rejected.contains(id) || waits()
        });
        self.reservations.retain(|id| self.runs.contains_key(id));
    }

    /// Forgets the generations of objects that have gone, and the texts that nobody has.
    pub fn keep_only(&mut self, live: &HashSet<String>) {
        self.texts.retain(|text| ArcStr::strong_count(text) > Some(1));
        self.counted.retain(|uid, _| live.contains(uid));
    }

    /// How many batches all that waits would fill.
    pub fn batches(&self) -> usize {
        self.waiting_runs.len().max(self.waiting_writes.len()).max(self.waiting_tariffs.len()).div_ceil(BATCH)
    }

    pub fn batch(&self) -> Batch {
        Batch {
            tariffs: self.waiting_tariffs.clone(),
            writes: self.waiting_writes.values().take(BATCH).cloned().collect(),
            runs: self.waiting_runs().take(BATCH).cloned().collect(),
            ..Batch::default()
        }
    }

    /// Ends the wait of a batch's entries, except of those that have changed since.
    pub fn sent(&mut self, batch: Batch, is_rejected: bool) {
        self.waiting_tariffs.drain(..batch.tariffs.len());
        for write in batch.writes {
            if self.waiting_writes.get(&write.uid) == Some(&write) {
                self.waiting_writes.remove(&write.uid);
            }
            self.counted.insert(write.uid, write.generation);
            self.flushed.objects.insert((write.namespace, write.name));
        }
        for run in batch.runs {
            if self.run(&run.id) == Some(&run) {
                self.waiting_runs.remove(&place(&run));
            }
            _ = if is_rejected { self.rejected.insert(run.id) } else { self.rejected.remove(&run.id) };
            self.flushed.objects.insert((run.namespace.to_string(), run.name.to_string()));
        }
    }
}

fn place(run: &RunRecord) -> (Timestamp, ArcStr) {
    (run.start, run.id.clone())
}

impl Batch {
    /// A batch for each entry, in the same order, with what the entry is about.
    pub(super) fn split(self) -> impl Iterator<Item = (String, Batch)> {
        let none = Batch::default;
        let tariffs = self.tariffs.into_iter().map(move |t| (t.0.clone(), Batch { tariffs: vec![t], ..none() }));
        let writes = self.writes.into_iter().map(move |w| (w.name.clone(), Batch { writes: vec![w], ..none() }));
        let runs = self.runs.into_iter().map(move |r| (r.azure_name.to_string(), Batch { runs: vec![r], ..none() }));
        tariffs.chain(writes).chain(runs)
    }
}
