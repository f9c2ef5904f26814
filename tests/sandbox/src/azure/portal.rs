//! What other people do to VMs behind the operator's back. Each act is done at once and is not a logged request.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde_json::{Value, json};

use super::disks::Disk;
use super::fleet::{self, Blueprint, Power};
use super::spot::Spot;
use super::storage::IMAGE_GB;
use super::{Azure, LOCATIONS, RESOURCE_GROUP, World, images, wire};

/// A VM to put in Azure directly: unless changed, a running, untagged `Standard_D4s_v5` in the first location,
/// with an OS disk of 30 GiB of `StandardSSD_LRS`. Its disks are deleted with it.
#[derive(Clone, Debug)]
pub struct Plant {
    name: String,
    group: String,
    location: String,
    size: String,
    power: Power,
    tags: BTreeMap<String, String>,
    disks: Vec<Disk>,
    spot: Option<Spot>,
}

impl Plant {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            group: RESOURCE_GROUP.into(),
            location: LOCATIONS[0].into(),
            size: "Standard_D4s_v5".into(),
            power: Power::Running,
            tags: BTreeMap::new(),
            disks: vec![Disk::wanted("", None, IMAGE_GB, "StandardSSD_LRS", true)],
            spot: None,
        }
    }

    /// Puts it in another resource group, where the subscription's lists still show it.
    pub fn group(self, group: &str) -> Self {
        Self { group: group.into(), ..self }
    }

    pub fn location(self, location: &str) -> Self {
        Self { location: location.into(), ..self }
    }

    pub fn size(self, size: &str) -> Self {
        Self { size: size.into(), ..self }
    }

    pub fn power(self, power: Power) -> Self {
        Self { power, ..self }
    }

    pub fn tag(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.into(), value.into());
        self
    }

    pub fn os_disk(mut self, size_gb: u32, kind: &str) -> Self {
        self.disks[0] = Disk::wanted("", None, size_gb, kind, true);
        self
    }

    /// Adds a disk at the next LUN, counting from 0. `name` is its whole name in Azure.
    pub fn data_disk(mut self, name: &str, size_gb: u32, kind: &str) -> Self {
        self.disks.push(Disk::wanted(name, Some(self.disks.len() as u32 - 1), size_gb, kind, true));
        self
    }

    /// Makes it a Spot VM that an eviction deallocates. With no price it pays up to the on-demand rate.
    pub fn spot(self, max_price: Option<&str>) -> Self {
        Self { spot: Some(Spot { max_price: max_price.map(wire::amount), ..Spot::default() }), ..self }
    }

    /// Adds the tags that mark it as this AzureVM's.
    pub fn owned_by(self, cluster: &str, namespace: &str, name: &str) -> Self {
        self.tag("creditgate-cluster", cluster).tag("creditgate-namespace", namespace).tag("creditgate-name", name)
    }
}

fn model(size: &str, spot: Option<Spot>) -> Arc<Value> {
    let sku = images::ubuntu_for(size);
    let image = json!({"publisher": "Canonical", "offer": "ubuntu-24_04-lts", "sku": sku, "version": "latest"});
    Arc::new(json!({"properties": {
        "priority": spot.map(|_| "Spot"),
        "storageProfile": {"imageReference": image, "osDisk": {"createOption": "FromImage"}},
        "osProfile": {"adminUsername": "azureuser"},
        "networkProfile": {"networkInterfaceConfigurations": [{"properties": {"deleteOption": "Delete"}}]},
    }}))
}

impl Azure {
    pub fn plant(&self, vm: Plant) {
        self.seed([vm]);
    }

    /// Plants many VMs. Those of one size and priority share a model.
    pub fn seed(&self, vms: impl IntoIterator<Item = Plant>) {
        let mut models = HashMap::new();
        for Plant { name, group, location, size, power, tags, disks, spot } in vms {
            let model = models.entry((size.clone(), spot.is_some())).or_insert_with(|| model(&size, spot)).clone();
            let mut world = self.world();
            let key = world.add_vm(Blueprint {
                group,
                name,
                location,
                size,
                tags,
                disks,
                spot,
                identities: Vec::new(),
                model,
            });
            world.settle_disks(&key, true);
            world.set_power(&key, power);
        }
    }

    pub fn portal_start(&self, name: &str) {
        self.interfere(name, |world, key| world.set_power(key, Power::Running));
    }

    pub fn portal_deallocate(&self, name: &str) {
        self.interfere(name, |world, key| world.set_power(key, Power::Deallocated));
    }

    /// Shuts the VM down from inside, which leaves it allocated and billed.
    pub fn guest_shutdown(&self, name: &str) {
        self.interfere(name, |world, key| world.set_power(key, Power::Stopped));
    }

    pub fn portal_delete(&self, name: &str) {
        self.interfere(name, World::remove_vm);
    }

    pub fn portal_resize(&self, name: &str, size: &str) {
        self.interfere(name, |world, key| {
            world.fleet.machine(key).vm.size = size.into();
            world.reallocate(key);
        });
    }

    /// Puts a `CanNotDelete` lock on the VM, or takes it off.
    pub fn portal_lock(&self, name: &str, is_locked: bool) {
        let fleet = &mut self.world().fleet;
        fleet.machine(&fleet.key_named(name)).is_locked = is_locked;
    }

    /// Sets one tag, as a policy or a colleague would, and leaves any operation running.
    pub fn portal_tag(&self, name: &str, key: &str, value: &str) {
        let mut world = self.world();
        let vm = &mut world.fleet.machine(&fleet::key(RESOURCE_GROUP, name)).vm;
        vm.tags.retain(|existing, _| !existing.eq_ignore_ascii_case(key));
        vm.tags.insert(key.into(), value.into());
        vm.etag += 1;
    }

    fn interfere(&self, name: &str, act: impl FnOnce(&mut World, &str)) {
        let mut world = self.world();
        let key = world.fleet.key_named(name);
        world.interfere(&key, act);
    }
}

impl World {
    /// Displaces the VM's operation with one that is over at once.
    pub(super) fn interfere(&mut self, key: &str, act: impl FnOnce(&mut World, &str)) {
        self.preempt_operation(key);
        let machine = self.fleet.machine(key);
        machine.failure = None;
        machine.vm.provisioning = "Succeeded";
        machine.vm.etag += 1;
        match machine.vm.power {
            Power::Starting => self.set_power(key, Power::Running),
            Power::Deallocating => self.set_power(key, Power::Deallocated),
            _ => {}
        }
        self.settle_disks(key, true);
        act(self, key);
        if self.fleet.machines.contains_key(key) {
            self.settle_extensions(key, None);
        }
    }
}
