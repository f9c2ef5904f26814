//! A read that lags behind Azure's word that a start has succeeded.

use std::time::Duration;

use creditgate::api::vm::{AzureVm, AzureVmStatus, Verb};
use creditgate::azure::machine::{Machine, Power};
use creditgate::decision::Grounds;
use creditgate::lifecycle::intent::{Goal, Intent};
use creditgate::lifecycle::operation;
use creditgate::lifecycle::plan::{Seen, Step, plan};
use jiff::SignedDuration;
use serde_json::json;

use crate::fixtures::*;

#[test]
fn a_delete_ends_the_run_when_the_vm_goes_and_not_on_such_a_read() {
    let at = |seconds| now() + SignedDuration::from_secs(seconds);
    let run = json!({"id": "run", "size": SIZE, "startTime": at(0), "billed": true});
    let start = json!({"verb": "Start", "startTime": at(0), "accepted": true});
    let mut status: AzureVmStatus =
        serde_json::from_value(json!({"id": "/vms/one", "runs": [run], "operation": start})).unwrap();
    let (snapshot, vm) = (snapshot("1000", "100"), AzureVm::new("one", vm_spec(json!({}))));
    let intent = Intent::of(&vm, &status, &snapshot, Grounds::of(&snapshot), Duration::from_secs(60), now());
    let intent = Intent { goal: Goal::Delete, ..intent };
    let machine = |power| Machine { size: SIZE.into(), power, ..Machine::default() };

    assert_eq!(plan(&intent, &mut status, Seen::Ours(&machine(Power::Deallocated)), at(30)), Step::Act(Verb::Delete));
    operation::begin(&mut status, Verb::Delete, None, at(30));
    operation::accepted(&intent, &mut status);
    assert_eq!(plan(&intent, &mut status, Seen::Ours(&machine(Power::Running)), at(60)), Step::Wait);
    plan(&intent, &mut status, Seen::Absent, at(70));

    assert_eq!(Vec::from_iter(status.runs.iter().map(|run| (&*run.id, run.end_time))), [("run", Some(at(60)))]);
}
