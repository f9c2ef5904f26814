//! A virtual machine as Azure shows it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Number;

use crate::api::vm::location_name;
use crate::gate::money::{Money, Round};
use crate::gate::shape::Bid;
use crate::gate::text::excerpt;

/// The OS disk, and the most data disks of any size.
const MOST_DISKS: usize = 65;

/// Its own JSON is for the leader's memory. Azure's is `WireMachine`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    pub id: String,
    pub name: String,
    pub location: String,
    pub size: String,
    pub tags: Vec<(String, String)>,
    /// It is listed apart from the rest, and so kept apart.
    #[serde(skip)]
    pub power: Power,
    pub provisioning: Provisioning,
    /// The code and message of the operation that left it `Failed`, where its instance view tells.
    pub failure: Option<Box<(String, String)>>,
    pub windows: bool,
    pub etag: Option<String>,
    /// The ARM id of its first network interface.
    pub nic: Option<String>,
    pub spot: Option<Bid>,
    pub disks: Box<[AttachedDisk]>,
}

/// Azure leaves out the size and the kind while the VM is deallocated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AttachedDisk {
    pub name: String,
    /// Absent for the OS disk.
    pub lun: Option<i64>,
    pub size_gb: Option<i64>,
    pub kind: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Power {
    Starting,
    Running,
    Stopping,
    /// Shut down, but still allocated and still billed.
    Stopped,
    Deallocating,
    Deallocated,
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Provisioning {
    #[default]
    Succeeded,
    Failed,
    Deleting,
    /// Creating, updating or migrating.
    Working,
}

impl Power {
    pub fn is_billed(self) -> bool {
        matches!(self, Power::Starting | Power::Running | Power::Stopping | Power::Stopped)
    }
}

impl Machine {
    /// Whether Azure is in the middle of something, for whomever.
    pub fn is_busy(&self) -> bool {
        matches!(self.provisioning, Provisioning::Working | Provisioning::Deleting)
            || matches!(self.power, Power::Starting | Power::Stopping | Power::Deallocating)
    }

    /// Azure ignores letter case in the names of tags.
    pub fn tag(&self, name: &str) -> Option<&str> {
        self.tags.iter().find(|(own, _)| same_tag(own, name)).map(|(_, value)| value.as_str())
    }
}

pub fn vm_id(subscription: &str, group: &str, name: &str) -> String {
    format!("/subscriptions/{subscription}/resourceGroups/{group}/providers/Microsoft.Compute/virtualMachines/{name}")
}

/// The subscription and resource group in an ARM id.
pub fn group_of(id: &str) -> Option<(&str, &str)> {
    let mut segments = id.split('/');
    segments.nth(2).zip(segments.nth(1))
}

pub fn same_tag(one: &str, other: &str) -> bool {
    if one.is_ascii() && other.is_ascii() {
        return one.eq_ignore_ascii_case(other);
    }
    one.chars().flat_map(char::to_lowercase).eq(other.chars().flat_map(char::to_lowercase))
}

#[derive(Deserialize)]
pub(super) struct WireMachine {
    id: String,
    name: String,
    #[serde(default)]
    location: String,
    tags: Option<BTreeMap<String, String>>,
    etag: Option<String>,
    #[serde(default)]
    properties: Properties,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Properties {
    provisioning_state: Option<String>,
    hardware_profile: Hardware,
    storage_profile: Storage,
    network_profile: Network,
    instance_view: Option<InstanceView>,
    priority: Option<String>,
    billing_profile: Option<Billing>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Billing {
    max_price: Option<Number>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Hardware {
    vm_size: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Storage {
    os_disk: Disk,
    data_disks: Vec<Disk>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Disk {
    os_type: Option<String>,
    name: String,
    lun: Option<i64>,
    #[serde(rename = "diskSizeGB")]
    size_gb: Option<i64>,
    managed_disk: Option<ManagedDisk>,
    /// Present for a disk that lives on the host, and is not billed.
    diff_disk_settings: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ManagedDisk {
    storage_account_type: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Network {
    network_interfaces: Vec<Reference>,
}

#[derive(Deserialize)]
struct Reference {
    pub id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct InstanceView {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    code: String,
    message: Option<String>,
}

impl From<WireMachine> for Machine {
    fn from(wire: WireMachine) -> Machine {
        let properties = wire.properties;
        let statuses = properties.instance_view.unwrap_or_default().statuses;
        let state = |prefix: &str| statuses.iter().find_map(|s| s.code.strip_prefix(prefix)?.split('/').next());
        let power = match state("PowerState/") {
            Some("starting") => Power::Starting,
            Some("running") => Power::Running,
            Some("stopping") => Power::Stopping,
            Some("stopped") => Power::Stopped,
            Some("deallocating") => Power::Deallocating,
            Some("deallocated") => Power::Deallocated,
            _ => Power::Unknown,
        };
        let provisioning = properties.provisioning_state.as_deref().or(state("ProvisioningState/"));
        let provisioning = match provisioning.map(str::to_ascii_lowercase).as_deref() {
            None | Some("succeeded") => Provisioning::Succeeded,
            Some("failed" | "canceled") => Provisioning::Failed,
            Some("deleting") => Provisioning::Deleting,
            Some(_) => Provisioning::Working,
        };
        let failure = statuses.iter().find_map(|status| {
            let code = status.code.strip_prefix("ProvisioningState/failed/")?;
            Some(Box::new((excerpt(code, 80), excerpt(status.message.as_deref().unwrap_or_default(), 500))))
        });
        // The -1 that stands for the on-demand rate is no price.
        let most = properties.billing_profile.and_then(|billing| billing.max_price);
        let most = most.and_then(|most| Money::parse_named(&most.to_string(), Round::Up).ok());
        let is_spot = properties.priority.is_some_and(|priority| priority.eq_ignore_ascii_case("spot"));
        let Storage { os_disk, data_disks } = properties.storage_profile;
        let windows = os_disk.os_type.as_ref().is_some_and(|os| os.eq_ignore_ascii_case("windows"));
        let data_disks = data_disks.into_iter().filter(|disk| disk.lun.is_some());
        let disks = [os_disk].into_iter().filter(|disk| disk.diff_disk_settings.is_none()).chain(data_disks);
        Machine {
            failure,
            spot: is_spot.then_some(Bid { most }),
            disks: disks.take(MOST_DISKS).map(AttachedDisk::from).collect(),
            id: wire.id,
            name: wire.name,
            location: location_name(&wire.location),
            size: properties.hardware_profile.vm_size,
            tags: Vec::from_iter(wire.tags.unwrap_or_default()),
            power,
            provisioning,
            windows,
            etag: wire.etag,
            nic: properties.network_profile.network_interfaces.into_iter().next().map(|nic| nic.id),
        }
    }
}

impl From<Disk> for AttachedDisk {
    fn from(Disk { name, lun, size_gb, managed_disk, .. }: Disk) -> AttachedDisk {
        let kind = managed_disk.and_then(|disk| disk.storage_account_type).map(|kind| excerpt(&kind, 32));
        // The name that Azure makes for an OS disk is the VM's and 42 characters more.
        AttachedDisk { name: excerpt(&name, 128), lun, size_gb, kind }
    }
}
