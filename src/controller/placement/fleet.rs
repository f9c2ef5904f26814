//! The VMs in the resource group as Azure last showed them. A settled fleet is watched by these lists alone.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::azure::compute::Inventory;
use crate::azure::machine::{Machine, Power};
use crate::controller::compressed::{Compressed, Compressor};

/// A list now and then lacks a power state. The last one stands in for this many lists.
const BLANK_LISTS: u8 = 3;
/// After this many failed lists in a row, and as many again, each VM is asked for by itself.
const FAILED_LISTS: u32 = 5;

#[derive(Default)]
pub struct Fleet {
    /// By name in lower case.
    entries: Mutex<BTreeMap<String, Entry>>,
    compressor: Compressor,
    /// How many lists in a row have failed.
    failures: AtomicU32,
    state: Mutex<Listed>,
    time: Mutex<Option<Instant>>,
    /// Why the latest list failed.
    cause: Mutex<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Listed {
    #[default]
    NotYet,
    /// The first list keeps failing, for this reason.
    Never(String),
    Done,
}

struct Entry {
    /// Absent where a direct GET found nothing, which a list that began earlier must not undo.
    machine: Option<Held>,
    seen: Instant,
    blank_lists: u8,
}

#[derive(Clone, PartialEq)]
struct Held(Compressed<Machine>, Power);

impl Held {
    fn expand(&self) -> Option<Machine> {
        Some(Machine { power: self.1, ..self.0.expand()? })
    }
}

impl Fleet {
    pub fn is_listed(&self) -> bool {
        self.listed() == Listed::Done
    }

    pub fn listed(&self) -> Listed {
        self.state.lock().clone()
    }

    /// Whether the latest list succeeded.
    pub fn is_current(&self) -> bool {
        self.is_listed() && self.failures.load(Ordering::Relaxed) == 0
    }

    /// Why it has never been listed, or not for long.
    pub fn fault(&self) -> Option<String> {
        (self.is_stale() || matches!(self.listed(), Listed::Never(_))).then(|| self.cause.lock().clone())
    }

    /// When the latest list that succeeded was asked for.
    pub fn time(&self) -> Option<Instant> {
        *self.time.lock()
    }

    /// Whether no list has even been tried.
    pub fn is_unasked(&self) -> bool {
        self.listed() == Listed::NotYet
    }

    /// Notes a list that failed, and tells whether every VM should now be asked for by itself.
    pub(super) fn failed(&self, cause: String) -> bool {
        let is_first = self.is_unasked();
        if !self.is_listed() {
            *self.state.lock() = Listed::Never(cause.clone());
        }
        *self.cause.lock() = cause;
        (self.failures.fetch_add(1, Ordering::Relaxed) + 1).is_multiple_of(FAILED_LISTS) || is_first
    }

    pub fn is_stale(&self) -> bool {
        self.failures.load(Ordering::Relaxed) >= FAILED_LISTS
    }

    pub fn get(&self, name: &str) -> Option<Machine> {
        let held = self.entries.lock().get(&name.to_ascii_lowercase())?.machine.clone()?;
        held.expand()
    }

    pub fn all(&self) -> impl Iterator<Item = Machine> + use<> {
        self.all_but(&|_| false)
    }

    /// It leaves out by name in lower case, which costs far less than expanding.
    pub fn all_but(&self, is_left_out: &dyn Fn(&str) -> bool) -> impl Iterator<Item = Machine> + use<> {
        let entries = self.entries.lock();
        let wanted = entries.iter().filter(|(name, _)| !is_left_out(name)).filter_map(|(_, it)| it.machine.clone());
        Vec::from_iter(wanted).into_iter().filter_map(|held| held.expand())
    }

    /// A VM that is as it was is not in memory twice.
    pub(super) fn compress(&self, machine: &Machine) -> Compressed<Machine> {
        let (new, entries) = (self.compressor.compress(machine, true), self.entries.lock());
        let held = entries.get(&machine.name.to_ascii_lowercase()).and_then(|entry| entry.machine.as_ref());
        held.map(|Held(held, _)| held).filter(|held| **held == new).cloned().unwrap_or(new)
    }

    /// Takes in the answer to a direct GET.
    pub fn saw(&self, name: &str, machine: Option<&Machine>) {
        let machine = machine.map(|machine| Held(self.compress(machine), machine.power));
        self.entries.lock().insert(name.to_ascii_lowercase(), Entry { machine, seen: Instant::now(), blank_lists: 0 });
    }

    /// Takes in a list that was asked for at `began`, and returns the VMs that differ, as they were and as they are.
    pub(super) fn absorb(
        &self,
        listed: Inventory<Compressed<Machine>>,
        began: Instant,
    ) -> impl Iterator<Item = Machine> + use<> {
        let mut entries = self.entries.lock();
        let gone = entries.extract_if(.., |name, entry| entry.seen <= began && !listed.contains_key(name));
        let mut changed = Vec::from_iter(gone.filter_map(|(_, entry)| entry.machine));
        for (name, (rest, power)) in listed {
            let entry = entries.entry(name).or_insert(Entry { machine: None, seen: began, blank_lists: 0 });
            if entry.seen > began {
                continue;
            }
            entry.blank_lists = if power == Power::Unknown { entry.blank_lists.saturating_add(1) } else { 0 };
            let machine = match (&entry.machine, entry.blank_lists) {
                (Some(Held(_, last)), 1..=BLANK_LISTS) => Held(rest, *last),
                _ => Held(rest, power),
            };
            if entry.machine.as_ref() != Some(&machine) || entry.blank_lists > BLANK_LISTS {
                changed.extend(entry.machine.replace(machine.clone()).into_iter().chain([machine]));
            }
        }
        self.failures.store(0, Ordering::Relaxed);
        (*self.state.lock(), *self.time.lock()) = (Listed::Done, Some(began));
        changed.into_iter().filter_map(|held| held.expand())
    }
}
