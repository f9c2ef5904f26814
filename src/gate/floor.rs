//! The register of rulings, and the floor that it yields. The product has no number of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use jiff::Timestamp;

use super::money::Money;
use super::refusal::Refusal;
use super::scope::{Index, Scope, Selector, Subject};
use super::text::{excerpt, names, quoted};

/// The currency of prices, and so of every usable floor.
pub const USD: &str = "USD";
/// How much of a ruling's words a refusal quotes. An Event holds 1 kB in all.
const QUOTED_WORDS: usize = 300;

/// One decision about the floor, as it was recorded.
#[derive(Clone, Debug, PartialEq)]
pub struct Ruling {
    pub id: String,
    /// The amount, or a clause that says why it cannot be used.
    pub amount: Result<Money, String>,
    /// In upper case.
    pub currency: String,
    pub said: String,
    pub supersedes: Vec<String>,
    pub bound: bool,
    /// The VMs that it stops: at its floor, or for a freeze, at once.
    pub stops: Option<Selector>,
    pub scope: Scope,
    pub valid_until: Option<Timestamp>,
    /// A freeze refuses every start, and is no floor.
    pub freeze: bool,
}

/// A standing ruling that can be judged against.
#[derive(Clone, Debug, PartialEq)]
pub struct Floor {
    pub amount: Money,
    pub ruling: String,
    pub said: String,
    /// The floor, the ruling's id and its words, as refusals give them.
    pub citation: String,
}

/// Why the standing rulings yield no floor.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum FloorFault {
    #[error("ruling {ruling} cannot be used: {why}. Correct it, supersede it or unbind it")]
    Unusable { ruling: String, why: String },
    #[error("the standing floors differ in currency: {}. Supersede or unbind those that are not in USD", names(.0))]
    Currencies(Vec<String>),
    #[error("ruling {ruling} is in {}, but Azure's prices are in USD. Name the floor in USD", quoted(.currency))]
    NotUsd { ruling: String, currency: String },
    #[error("these rulings supersede each other in a circle: {}. Remove one of the links, or unbind one", names(.0))]
    Circle(Vec<String>),
}

impl Ruling {
    /// This ruling as a floor, whether or not it stands.
    pub fn floor(&self) -> Result<Floor, FloorFault> {
        let ruling = self.id.clone();
        let amount = match &self.amount {
            Ok(amount) => *amount,
            Err(why) => return Err(FloorFault::Unusable { ruling, why: why.clone() }),
        };
        if self.currency != USD {
            return Err(FloorFault::NotUsd { ruling, currency: self.currency.clone() });
        }
        Ok(Floor { amount, ruling, said: self.said.clone(), citation: format!("{amount} USD {}", self.citation()) })
    }

    /// The id and the words, in brackets.
    pub fn citation(&self) -> String {
        format!("(ruling {}: \"{}\")", self.id, excerpt(&self.said, QUOTED_WORDS))
    }

    /// With no VM, whether it applies to all.
    fn applies_to(&self, vm: Option<Subject<'_>>) -> bool {
        vm.map_or_else(|| self.scope.is_general(), |vm| self.scope.selects(vm))
    }
}

/// Every ruling, and what follows from them together.
#[derive(Clone, Debug)]
pub struct Register {
    /// Shared with the registers before and after this one, of which several are in use at once.
    rulings: BTreeMap<String, Arc<Ruling>>,
    superseded_by: BTreeMap<String, Vec<String>>,
    /// The rulings that stand or may supersede one that does, in order of id, and their scopes.
    live: Vec<Live>,
    index: Index,
    /// Those of them that stand and have `stops`.
    with_stops: Vec<usize>,
    /// What closes the gate to every VM, whichever rulings apply to it.
    fault: Option<Refusal>,
    general: Result<Arc<Floor>, Refusal>,
    next_expiry: Option<Timestamp>,
}

#[derive(Clone, Debug)]
struct Live {
    ruling: Arc<Ruling>,
    /// For some VMs or for all.
    stands: bool,
    floor: OnceLock<Result<Arc<Floor>, FloorFault>>,
}

impl Live {
    fn floor(&self) -> &Result<Arc<Floor>, FloorFault> {
        self.floor.get_or_init(|| self.ruling.floor().map(Arc::new))
    }
}

impl Register {
    /// No ruling has expired in it; see [`Register::at`].
    pub fn new(rulings: impl IntoIterator<Item = Ruling>) -> Register {
        Register::of(rulings.into_iter().map(Arc::new))
    }

    /// The same, with no second copy of a ruling that this register has too.
    pub fn renewed(&self, rulings: impl IntoIterator<Item = Ruling>) -> Register {
        let held = |ruling: &Ruling| self.rulings.get(&ruling.id).filter(|held| ***held == *ruling).cloned();
        Register::of(rulings.into_iter().map(|ruling| held(&ruling).unwrap_or_else(|| Arc::new(ruling))))
    }

    fn of(rulings: impl Iterator<Item = Arc<Ruling>>) -> Register {
        let rulings: BTreeMap<_, _> = rulings.map(|ruling| (ruling.id.clone(), ruling)).collect();
        let mut superseded_by = BTreeMap::<String, Vec<String>>::new();
        for ruling in rulings.values().filter(|ruling| ruling.bound) {
            for older in ruling.supersedes.iter().collect::<BTreeSet<_>>() {
                superseded_by.entry(older.clone()).or_default().push(ruling.id.clone());
            }
        }
        let next_expiry = rulings.values().filter(|ruling| ruling.bound).filter_map(|ruling| ruling.valid_until).min();
        let (live, index, general) = (Vec::new(), Index::default(), Err(Refusal::NoFloor { idle: Vec::new() }));
        let mut register =
            Register { rulings, superseded_by, live, index, with_stops: Vec::new(), fault: None, general, next_expiry };
        let live = register.rulings.values().filter(|ruling| ruling.bound).filter_map(|ruling| {
            let (stands, floor) = (register.stands(ruling), OnceLock::new());
            (stands || !ruling.scope.is_general()).then(|| Live { ruling: ruling.clone(), stands, floor })
        });
        register.live = live.collect();
        register.index = Index::new(register.live.iter().map(|live| &live.ruling.scope));
        let stops = |nth: &usize| register.live[*nth].stands && register.live[*nth].ruling.stops.is_some();
        register.with_stops = (0..register.live.len()).filter(stops).collect();
        let circle = Some(register.circle()).filter(|circle| !circle.is_empty());
        register.fault = circle.map(|circle| Refusal::InvalidFloor(FloorFault::Circle(circle)));
        register.general = register.highest(&register.standing_for(None), None);
        register
    }

    /// The register in which every ruling that has expired by `now` is unbound.
    pub fn at(self: &Arc<Self>, now: Timestamp) -> Arc<Register> {
        if self.next_expiry.is_none_or(|expiry| now < expiry) {
            return self.clone();
        }
        let current = |ruling: &Ruling| Ruling {
            bound: ruling.bound && ruling.valid_until.is_none_or(|until| now < until),
            ..ruling.clone()
        };
        Arc::new(self.renewed(self.rulings().map(current)))
    }

    pub fn next_expiry(&self) -> Option<Timestamp> {
        self.next_expiry
    }

    /// A register that is not installed or cannot be read, for the reason given.
    pub fn unreadable(cause: String) -> Register {
        let fault = Refusal::RegisterUnreadable(cause);
        Register { general: Err(fault.clone()), fault: Some(fault), ..Register::new([]) }
    }

    /// The register as it would be with `ruling` added or replaced.
    pub fn with(&self, ruling: Ruling) -> Register {
        Register::of(self.rulings.values().cloned().chain([Arc::new(ruling)]))
    }

    /// The highest of the standing floors that apply to every VM.
    pub fn floor(&self) -> Result<&Arc<Floor>, Refusal> {
        self.general.as_ref().map_err(Refusal::clone)
    }

    /// The floor that a start of this VM must stay above, unless it is frozen. With no VM, the general one.
    pub fn floor_for(&self, vm: Option<Subject<'_>>) -> Result<Arc<Floor>, Refusal> {
        let standing = self.standing_for(vm);
        match standing.iter().map(|live| &*live.ruling).find(|ruling| ruling.freeze) {
            Some(freeze) => Err(Refusal::Frozen { citation: freeze.citation(), until: freeze.valid_until }),
            None => self.highest(&standing, vm),
        }
    }

    /// The rulings that stand for this VM and whose `stops` names it.
    pub fn stopping<'a>(&'a self, vm: Subject<'a>) -> impl Iterator<Item = &'a Ruling> {
        let names_it = move |ruling: &&Ruling| ruling.stops.as_ref().is_some_and(|stops| stops.selects(vm.labels));
        self.standing_for(Some(vm)).into_iter().map(|live| &*live.ruling).filter(names_it)
    }

    pub fn is_readable(&self) -> bool {
        !matches!(self.fault, Some(Refusal::RegisterUnreadable(_)))
    }

    pub fn get(&self, id: &str) -> Option<&Ruling> {
        self.rulings.get(id).map(Arc::as_ref)
    }

    pub fn rulings(&self) -> impl Iterator<Item = &Ruling> {
        self.rulings.values().map(Arc::as_ref)
    }

    /// The bound rulings that supersede `id`.
    pub fn superseded_by(&self, id: &str) -> &[String] {
        self.superseded_by.get(id).map_or(&[], Vec::as_slice)
    }

    /// Whether it is bound, and no ruling supersedes it for every VM.
    pub fn stands(&self, ruling: &Ruling) -> bool {
        let mut newer = self.superseded_by(&ruling.id).iter().filter_map(|id| self.get(id));
        ruling.bound && !newer.any(|newer| newer.scope.is_general())
    }

    pub fn standing(&self) -> impl Iterator<Item = &Ruling> {
        self.live.iter().filter(|live| live.stands).map(|live| &*live.ruling)
    }

    /// The standing rulings that may stop a VM.
    pub fn with_stops(&self) -> impl Iterator<Item = &Ruling> {
        self.with_stops.iter().filter_map(|nth| self.live.get(*nth)).map(|live| &*live.ruling)
    }

    fn standing_for(&self, vm: Option<Subject<'_>>) -> Vec<&Live> {
        let candidates = self.index.candidates(vm).into_iter().filter_map(|nth| self.live.get(nth));
        let mut applying = Vec::from_iter(candidates.filter(|live| live.ruling.applies_to(vm)));
        let superseded = BTreeSet::from_iter(applying.iter().flat_map(|live| &live.ruling.supersedes));
        applying.retain(|live| live.stands && !superseded.contains(&live.ruling.id));
        applying
    }

    /// The bound rulings that lie on a circle of supersessions, or between two circles.
    pub fn circle(&self) -> Vec<String> {
        let mut left: BTreeSet<&str> = self.rulings().filter(|r| r.bound).map(|r| r.id.as_str()).collect();
        let mut doubtful: Vec<&str> = left.iter().copied().collect();
        // A ruling with no link coming in, or none going out, is on no circle; removing it may free its neighbours.
        while let Some(id) = doubtful.pop() {
            let older = self.get(id).map_or(&[][..], |ruling| &ruling.supersedes);
            let newer = self.superseded_by(id);
            let linked = |ids: &[String]| ids.iter().any(|other| left.contains(other.as_str()));
            if !(linked(older) && linked(newer)) && left.remove(id) {
                doubtful.extend(older.iter().chain(newer).map(String::as_str));
            }
        }
        left.into_iter().map(str::to_owned).collect()
    }

    fn highest(&self, standing: &[&Live], vm: Option<Subject<'_>>) -> Result<Arc<Floor>, Refusal> {
        self.fault.clone().map_or(Ok(()), Err)?;
        let floors = || standing.iter().filter(|live| !live.ruling.freeze);
        let priced = || floors().map(|live| &*live.ruling).filter(|ruling| ruling.amount.is_ok());
        if priced().zip(priced().skip(1)).any(|(one, next)| one.currency != next.currency) {
            let each = priced().map(|ruling| format!("{} in {}", ruling.id, excerpt(&ruling.currency, 8)));
            return Err(Refusal::InvalidFloor(FloorFault::Currencies(each.collect())));
        }
        if let Some(fault) = floors().find_map(|live| live.floor().as_ref().err()) {
            return Err(Refusal::InvalidFloor(fault.clone()));
        }
        let highest = floors().flat_map(|live| live.floor()).rev().max_by_key(|floor| floor.amount);
        // A ruling for other VMs may be named after another tenant.
        let idle = || self.rulings().filter(|ruling| !ruling.freeze && ruling.applies_to(vm));
        highest.cloned().ok_or_else(|| Refusal::NoFloor { idle: idle().map(|ruling| ruling.id.clone()).collect() })
    }
}
