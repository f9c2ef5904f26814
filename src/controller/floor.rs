//! Writes on each ruling where it stands in the register.

use std::time::Duration;

use jiff::Timestamp;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::Context;
use crate::api::conditions::{Health, Stamp};
use crate::api::floor::{CAN_STOP, CreditFloor, CreditFloorStatus};
use crate::cluster::calls::{Precondition, put_status};
use crate::cluster::register_after;
use crate::decision::Snapshot;
use crate::gate::floor::{FloorFault, Register, USD};
use crate::gate::text::{names, seconds};

const RETRY: Duration = Duration::from_secs(15);

pub async fn run(cx: &Context) {
    let api = Api::<CreditFloor>::all(cx.client.clone());
    let (mut listing, mut snapshot) = (cx.view.floors.clone(), cx.view.snapshot.clone());
    loop {
        let (register, floors) = {
            let (earlier, listing) = (cx.view.current().register.clone(), listing.borrow_and_update());
            (register_after(&earlier, &listing, cx.clock.now()), Vec::from_iter(listing.objects().cloned()))
        };
        let (circle, unread) = (register.circle(), unread(&cx.view.current(), cx.clock.now()));
        for floor in floors.iter().filter(|_| register.is_readable()) {
            let status = status_of(floor, &register, &circle, unread.as_deref(), cx.clock.now());
            if floor.status.as_ref() != Some(&status)
                && let Err(error) = put_status(&api, floor, json!(status), Precondition::Object).await
            {
                cx.metrics.failed("floor");
                tracing::warn!(ruling = floor.name_any(), %error, "a ruling's status was not written");
            }
        }
        tokio::select! {
            biased;
            _ = listing.changed() => (),
            _ = snapshot.wait_for(|now| self::unread(now, cx.clock.now()).is_some() != unread.is_some()) => (),
            () = tokio::time::sleep(register.next_expiry().map_or(RETRY, |time| RETRY.min(cx.clock.until(time)))) => (),
        }
    }
}

/// Why the balance cannot be compared with a floor.
fn unread(snapshot: &Snapshot, now: Timestamp) -> Option<String> {
    match snapshot.balance.at(now) {
        Ok(reading) => (reading.currency != USD).then(|| "the balance is not in USD".to_owned()),
        Err(_) => Some("the balance is unread".to_owned()),
    }
}

fn status_of(
    floor: &CreditFloor,
    register: &Register,
    circle: &[String],
    unread: Option<&str>,
    now: Timestamp,
) -> CreditFloorStatus {
    let ruling = register.get(&floor.name_any()).cloned().unwrap_or_else(|| floor.spec.ruling(&floor.name_any()));
    let (stands, superseded_by) = (register.stands(&ruling), register.superseded_by(&ruling.id).to_vec());
    let fault = match circle.contains(&ruling.id) {
        true => Some(FloorFault::Circle(circle.to_vec())),
        false => ruling.floor().err().filter(|_| stands && !ruling.freeze),
    };
    let those = if ruling.scope.is_general() { "" } else { " that it applies to" };
    let (health, reason, mut message) = match (fault, register.floor()) {
        (Some(fault), _) => {
            (Health::Stalled, "InvalidFloor", format!("Every create and start{those} is refused, because {fault}."))
        }
        _ if stands && floor.spec.selector().is_some_and(|selector| selector.is_err()) => (
            Health::Stalled,
            "InvalidStops",
            "The floor stands, but spec.stops is no selector and stops nothing.".into(),
        ),
        _ if floor.spec.bound && !ruling.bound => {
            (Health::Ready, "Expired", format!("It expired at {}.", seconds(ruling.valid_until.unwrap_or(now))))
        }
        _ if !ruling.bound => (Health::Ready, "Unbound", "The ruling is kept as a record and sets no floor.".into()),
        _ if !stands => (Health::Ready, "Superseded", format!("Superseded by {}.", names(&superseded_by))),
        _ if ruling.freeze && !superseded_by.is_empty() => {
            (Health::Ready, "Frozen", format!("It refuses starts, except under {}.", names(&superseded_by)))
        }
        _ if ruling.freeze => (Health::Ready, "Frozen", format!("Every create and start{those} is refused.")),
        _ if !ruling.scope.is_general() => {
            (Health::Ready, "Standing", "It stands for the VMs that it applies to.".into())
        }
        (_, Ok(highest)) if highest.ruling == ruling.id => {
            (Health::Ready, "InForce", "This is the highest standing floor, and decides.".into())
        }
        (_, Ok(highest)) => (Health::Ready, "Standing", format!("It stands, but {} decides.", highest.ruling)),
        (_, Err(_)) => (Health::Ready, "Standing", "It stands, but another ruling is invalid.".into()),
    };
    let generation = floor.metadata.generation;
    let mut conditions = floor.status.as_ref().map(|status| status.conditions.clone()).unwrap_or_default();
    let stamp = Stamp { generation, now };
    match (stands && ruling.stops.is_some() && health == Health::Ready, unread.filter(|_| !ruling.freeze)) {
        (false, _) => conditions.remove(CAN_STOP),
        (true, None) => conditions.set(CAN_STOP, true, "Armed", "It stops the VMs that it names.", stamp),
        (true, Some(cause)) => {
            let blind = format!("It stops nothing while {cause}; `creditgate freeze --stop` needs no balance.");
            conditions.set(CAN_STOP, false, "BalanceUnread", &blind, stamp);
            message = format!("{message} {blind}");
        }
    }
    conditions.set_health(health, reason, &message, stamp);
    CreditFloorStatus { observed_generation: generation, standing: Some(stands), superseded_by, conditions }
}
