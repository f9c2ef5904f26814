//! Puts back what a release left behind: the objects, the VMs in Azure and the ledger.

use jiff::Timestamp;
use sandbox::Sandbox;
use sandbox::api::collection_of;
use sandbox::azure::{Grant, Plant, Power};
use sandbox::manifests::{Manifest, SMALL, namespace, vm};
use serde_json::{Value, json};

use crate::clock::Shift;
use crate::compare::has_values;
use crate::fixtures::Folder;
use crate::ledger::Ledger;
use crate::{items, text};

const WEBHOOK: &str = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/creditgate";
const STRICT: &str = "?fieldValidation=Strict";

pub struct Restored {
    /// As the release left them, but for times and uids.
    pub objects: Vec<Value>,
    /// When the release stopped, after the shift.
    pub time: Timestamp,
}

/// The credit, in the recording and in the test alike.
pub fn fund(s: &Sandbox) {
    s.azure.set_balance("1000");
    s.azure.set_grants(vec![Grant::active("5000", 30)]);
}

/// Prices for disks, addresses and Spot.
pub fn sell(s: &Sandbox) {
    s.azure.sell_storage();
    s.azure.set_spot_price(SMALL, "0.04");
}

/// Whether the release metered disks, which go on costing while their VMs are stopped.
pub fn has_upkeep(state: &Folder) -> bool {
    items(&state.json("resources.json")).iter().any(|object| object["status"]["upkeep"].is_array())
}

pub async fn restore(s: &Sandbox, ledger: &Ledger, state: &Folder) -> Restored {
    let shift = Shift::new(state.read("time.txt").trim().parse().unwrap(), Timestamp::now());
    let (mut objects, mut dump) = (Vec::new(), shift.sql(&state.read("ledger.sql")));

    // These objects were admitted long ago, and no operator is there to admit them again.
    let mut webhook = s.api.get(WEBHOOK).await.ok();
    s.api.delete(WEBHOOK).await.ok();
    s.api.until_verdict(&vm("probe"), 201).await;
    for object in items(&shift.json(&state.json("resources.json"))) {
        // The API server chooses the uid, which is also in the ledger and in the ids of runs.
        let (old, new) = (text(&object["metadata"]["uid"]), create(s, object).await);
        dump = dump.replace(old, &new);
        let object: Value = serde_json::from_str(&object.to_string().replace(old, &new)).unwrap();
        let path = object.path();
        let stored = s.api.patch(&format!("{path}/status{STRICT}"), &json!({"status": object["status"]})).await.ok();
        has_values(&object, &stored).unwrap_or_else(|fault| panic!("{path} is not stored whole: {fault}"));
        objects.push(object);
    }
    webhook["metadata"] = json!({"name": webhook["metadata"]["name"]});
    s.api.apply(&webhook).await.ok();

    ledger.load(&dump).await;
    fund(s);
    if has_upkeep(state) {
        sell(s);
    }
    s.azure.seed(items(&state.json("azure.json")).iter().map(plant));
    Restored { objects, time: shift.to }
}

/// Brings it to its generation, which its status and the ledger refer to, and gives its uid.
async fn create(s: &Sandbox, object: &Value) -> String {
    if let Some(name) = object["metadata"]["namespace"].as_str() {
        s.api.apply(&namespace(name)).await.ok();
    }
    let (field, other) = match text(&object["kind"]) {
        "AzureVM" => ("maxRunDuration", json!("77h")),
        "CreditFloor" => ("bound", json!(object["spec"]["bound"] == false)),
        "TenantQuota" => ("maxComputeCredits", json!(77)),
        _ => ("statedBalance", Value::Null),
    };
    let edits = object["metadata"]["generation"].as_u64().unwrap() - 1;
    let mut values = (0..=edits).rev().map(|left| if left % 2 == 0 { &object["spec"][field] } else { &other });
    let mut first = object.with(json!({field: values.next()}));
    first["spec"].as_object_mut().unwrap().retain(|_, member| !member.is_null());
    first["metadata"].as_object_mut().unwrap().retain(|name, _| name != "uid" && name != "generation");
    let created = s.api.post(&format!("{}{STRICT}", collection_of(object)), &first).await.ok();
    for value in values {
        s.api.patch(&format!("{}{STRICT}", object.path()), &json!({"spec": {field: value}})).await.ok();
    }
    text(&created["metadata"]["uid"]).to_owned()
}

fn plant(vm: &Value) -> Plant {
    let power = if vm["running"] == true { Power::Running } else { Power::Deallocated };
    let plant = Plant::new(text(&vm["name"])).location(text(&vm["location"])).size(text(&vm["size"])).power(power);
    let plant = vm["group"].as_str().into_iter().fold(plant, Plant::group);
    let plant = if vm["spot"] == true { plant.spot(None) } else { plant };
    let plant = vm["disks"].as_array().into_iter().flatten().enumerate().fold(plant, |plant, (nth, disk)| {
        let (gb, kind) = (disk["gb"].as_u64().unwrap() as u32, text(&disk["kind"]));
        if nth == 0 { plant.os_disk(gb, kind) } else { plant.data_disk(text(&disk["name"]), gb, kind) }
    });
    vm["tags"].as_object().unwrap().iter().fold(plant, |plant, (name, value)| plant.tag(name, text(value)))
}
