//! The shipped controller in two clusters on one ledger, under seeded faults and on a virtual clock. See
//! docs/simulation.md.

mod apiserver;
mod budgets;
mod comparison;
mod contract;
mod events;
mod gear;
mod history;
mod model;
mod owners;
mod places;
mod planted;
mod quotas;
mod runway;
mod script;
mod seams;
mod seeds;
mod site;
mod time;
mod waking;
mod world;

use std::collections::BTreeMap;

use self::script::Setup;

/// A history spends much of its time allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What the seeds must have met between them, or the promises were kept for want of a test.
const MET: &[&str] = &[
    "start",
    "start without the ledger",
    "edit to a running VM",
    "stated balance",
    "foreign VM",
    "act in the portal",
    "BelowFloor",
    "Frozen",
    "NoFloor",
    "RegisterUnreadable",
    "BalanceUnread",
    "CommittedUnknown",
    "PriceUnknown",
    "SizeUnknown",
    "QuotaExceeded",
    "size that is not allowed",
    "run that is too long",
    "rate that is too high",
    "cap on credits",
    "stop by its owner",
    "stop by maxRunDuration",
    "stop by a ruling",
    "stop by a freeze",
    "stop by a budget",
    "stop by the default quota",
    "stop by a cap on credits",
    "stop by its quota's maxRunDuration",
    "stop by its schedule",
    "start by its schedule",
    "eviction",
    "start after an eviction",
    "no Spot capacity",
    "added disk",
    "grown disk",
    "disk of a stopped VM",
    "disk of a retained VM",
    "create in a placement",
    "stop of a VM whose tenant has moved",
    "stop beside a failing subscription",
    "failing subscription",
    "deleted placement",
    "PlacementUnready",
    "kill",
    "frozen leader",
    "leader cut off",
    "lost Lease",
    "changed setting",
    "failing list",
    "lost answer of the API server",
    "ledger busy",
    "ledger down",
    "lost answer of the ledger",
    "lost or restored ledger",
    "failing read",
    "failing fleet list",
    "stale reads",
    "delete lock",
    "failure that lasts",
    "throttled write",
    "write that fails and lands",
    "write that fails and never lands",
    "write that lands late",
    "write that lands twice",
    "write that times out",
];

/// A way to draw a history from a seed, with its name.
type Kind = (&'static str, fn(u64) -> Setup);

const WHOLE: Kind = ("whole", Setup::whole);
/// Seeds that have broken a promise, in the kind of history in which they did.
const ONCE_BROKEN: &[(Kind, &[u64])] = &[
    (("faulty", Setup::faulty), &[6, 23, 44, 629, 1208, 1371, 2010]),
    (("stormy", Setup::stormy), &[6, 23, 44, 629, 1208, 1371, 2010]),
    (("placed", Setup::placed), &[352, 507, 589, 663, 665, 962, 1371, 2040, 2050, 2165, 2351]),
    (WHOLE, &[1006, 1142, 1166, 1385, 1519, 1554, 1733, 3292, 3596, 3624, 3667]),
];

/// How often each situation came up, if no seed broke a promise.
fn assert_kept(seeds: impl Iterator<Item = u64> + Send, (kind, setup): Kind) -> BTreeMap<&'static str, u64> {
    let (mut met, mut broken) = (BTreeMap::new(), Vec::new());
    let outcomes = seeds::each(seeds, |seed| {
        let mut outcome = history::run(setup(seed));
        outcome.trace.retain(|_| outcome.breach.is_some() || seeds::is_replay());
        outcome
    });
    for (seed, outcome) in outcomes {
        outcome.met.into_iter().for_each(|(what, times)| *met.entry(what).or_default() += times);
        if broken.is_empty() && !outcome.trace.is_empty() {
            println!("Seed {seed}:\n{}", outcome.trace.join("\n"));
        }
        let name = if kind == WHOLE.0 { format!("{}={seed}", seeds::REPLAY) } else { format!("Setup::{kind}({seed})") };
        broken.extend(outcome.breach.map(|breach| format!("{name}: {breach}")));
    }
    assert!(broken.is_empty(), "{} seeds broke a promise:\n{}", broken.len(), broken.join("\n"));
    met
}

#[test]
fn the_promises_hold() {
    let chosen = seeds::chosen(seeds::USUAL);
    let met = assert_kept(chosen.clone(), WHOLE);
    println!("{met:#?}");
    let missed: Vec<_> = MET.iter().filter(|what| !met.contains_key(*what)).collect();
    assert!(missed.is_empty() || chosen.start > 0 || chosen.end < seeds::USUAL, "no seed met {missed:?}");
}

#[test]
fn seeds_that_once_failed_pass() {
    for (kind, seeds) in ONCE_BROKEN {
        assert!(assert_kept(seeds.iter().copied(), *kind).contains_key("start"));
    }
}

#[test]
fn a_seed_replays_exactly() {
    let twice = seeds::each(seeds::chosen(6), |seed| [(); 2].map(|()| history::run(Setup::whole(seed))));
    for (seed, [first, second]) in twice {
        let apart = first.trace.iter().zip(&second.trace).find(|(one, other)| one != other);
        assert!(first == second, "seed {seed} goes two ways: {apart:#?}");
    }
}
