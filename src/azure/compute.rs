//! The virtual machines of one resource group. Nothing here waits for an operation: the caller comes back.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::{CONTENT_LENGTH, IF_MATCH, IF_NONE_MATCH};
use reqwest::{Method, RequestBuilder, Url};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::arm::Arm;
use super::error::{Error, Fault};
use super::http::{Patience, Reply, longest_wait, parse};
use super::machine::{Machine, Power, WireMachine, group_of, same_tag, vm_id};
use super::pages::{LARGE_PAGE_VALUES, Limits, Pages};

pub(super) const API_VERSION: &str = "2024-11-01";
const NETWORK_API_VERSION: &str = "2022-11-01";
const LIST_LIMITS: Limits = Limits { pages: 5_000, kept_mib: 80 };

#[derive(Clone)]
pub struct Compute {
    pub arm: Arm,
    pub subscription: String,
    pub resource_group: String,
}

/// One resource group's VMs and their power states, by name in lower case.
pub type Inventory<T> = BTreeMap<String, (T, Power)>;

/// A long-running operation that can be asked about.
#[derive(Clone)]
pub struct Ticket {
    url: Url,
    /// Whether the answer has a body with a status, rather than only an HTTP status.
    has_status: bool,
    /// How long Azure asks us to leave it.
    pub wait: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Going(Option<Duration>),
    Succeeded,
    Failed(Fault),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Addresses {
    pub private: Option<String>,
    pub public: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<'a> {
    /// Parsed one at a time, since a row of a few bytes makes a whole `Machine`.
    #[serde(borrow)]
    value: Vec<&'a RawValue>,
    next_link: Option<String>,
}

impl Compute {
    /// The model and the state of one VM, or nothing if there is none.
    pub async fn get(&self, name: &str) -> Result<Option<Machine>, Error> {
        let url = self.arm.origin.at(&self.path(name), &[("$expand", "instanceView"), ("api-version", API_VERSION)]);
        match self.arm.get_json::<WireMachine>("reading the VM", &url, Patience::None).await {
            Ok(machine) => Ok(Some(machine.into())),
            // A 404 from a proxy, or for the subscription, does not show that the VM is gone.
            Err(Error { fault: Fault::Answered { status: 404, code, .. }, .. })
                if ["ResourceNotFound", "NotFound", "ResourceGroupNotFound"].contains(&code.as_str()) =>
            {
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Every VM in the resource group.
    pub async fn list(&self, patience: Patience<'_>) -> Result<Vec<Machine>, Error> {
        let all = self.list_in(std::slice::from_ref(&self.resource_group), patience, |_, vm| vm).await?;
        Ok(all.into_iter().flatten().map(|(_, (vm, power))| Machine { power, ..vm }).collect())
    }

    /// Every VM in each of these groups of the subscription, in the form that `keep` gives it for the nth group. One
    /// list has the tags and another the power states, so both are read.
    pub async fn list_in<T>(
        &self,
        groups: &[String],
        patience: Patience<'_>,
        keep: impl Fn(usize, Machine) -> T,
    ) -> Result<Vec<Inventory<T>>, Error> {
        let mut all = Vec::from_iter(groups.iter().map(|_| Inventory::new()));
        let failed = |fault: Fault| fault.during("listing the VMs");
        let take = |nth: usize, vm: Machine| {
            all[nth].insert(vm.name.to_ascii_lowercase(), (keep(nth, vm), Power::Unknown));
        };
        self.walk(groups, &[], patience, take).await.map_err(failed)?;
        let note = |nth: usize, vm: Machine| {
            all[nth].entry(vm.name.to_ascii_lowercase()).and_modify(|(_, power)| *power = vm.power);
        };
        self.walk(groups, &[("statusOnly", "true")], patience, note).await.map_err(failed)?;
        Ok(all)
    }

    /// Fails with HTTP 412 if the name is taken: a plain PUT would alter the VM that has it.
    pub async fn create(&self, name: &str, body: &Value) -> Result<Option<Ticket>, Error> {
        let fill = |request: RequestBuilder| request.header(IF_NONE_MATCH, "*").json(body);
        self.write("creating the VM", Method::PUT, &self.url(name), fill).await
    }

    /// Changes the VM only if it is still as `machine` shows it.
    pub async fn update(&self, machine: &Machine, body: &Value) -> Result<Option<Ticket>, Error> {
        let fill = |request: RequestBuilder| match &machine.etag {
            Some(etag) => request.header(IF_MATCH, etag).json(body),
            None => request.json(body),
        };
        self.write("updating the VM", Method::PATCH, &self.url(&machine.name), fill).await
    }

    pub async fn start(&self, name: &str) -> Result<Option<Ticket>, Error> {
        self.write("starting the VM", Method::POST, &self.url(&format!("{name}/start")), empty).await
    }

    pub async fn deallocate(&self, name: &str) -> Result<Option<Ticket>, Error> {
        self.write("deallocating the VM", Method::POST, &self.url(&format!("{name}/deallocate")), empty).await
    }

    /// Has Azure take a Spot VM back, as it would for lack of room.
    pub async fn simulate_eviction(&self, name: &str) -> Result<Option<Ticket>, Error> {
        self.write("evicting the VM", Method::POST, &self.url(&format!("{name}/simulateEviction")), empty).await
    }

    pub async fn delete(&self, name: &str) -> Result<Option<Ticket>, Error> {
        self.write("deleting the VM", Method::DELETE, &self.url(name), |request| request).await
    }

    pub async fn progress(&self, ticket: &Ticket) -> Result<Progress, Error> {
        let progress = self.arm.get(&ticket.url, Patience::None).await.and_then(|reply| {
            let going = Progress::Going(longest_wait(&reply.headers));
            if !ticket.has_status {
                return Ok(if reply.status == 202 { going } else { Progress::Succeeded });
            }
            let body: Value = reply.json()?;
            match body["status"].as_str() {
                Some("Succeeded") => Ok(Progress::Succeeded),
                Some("Failed" | "Canceled") => Ok(Progress::Failed(Fault::operation(&body["error"]))),
                Some(_) => Ok(going),
                None => Err(Fault::Garbled("it has no status".to_owned())),
            }
        });
        progress.map_err(|fault| fault.during("following an operation"))
    }

    /// The addresses of a network interface's first configuration.
    pub async fn addresses(&self, nic: &str) -> Result<Addresses, Error> {
        let ip = |value: &Value| Some(value.as_str()?.parse::<std::net::IpAddr>().ok()?.to_string());
        let configuration = self.configuration(nic).await?;
        let public = match configuration["publicIPAddress"]["id"].as_str() {
            Some(id) => ip(&self.network(id).await?["properties"]["ipAddress"]),
            None => None,
        };
        Ok(Addresses { private: ip(&configuration["privateIPAddress"]), public })
    }

    /// The ARM id of that configuration's public address.
    pub async fn address_of(&self, nic: &str) -> Result<Option<String>, Error> {
        Ok(self.configuration(nic).await?["publicIPAddress"]["id"].as_str().map(str::to_owned))
    }

    async fn configuration(&self, nic: &str) -> Result<Value, Error> {
        Ok(self.network(nic).await?["properties"]["ipConfigurations"][0]["properties"].clone())
    }

    async fn network(&self, id: &str) -> Result<Value, Error> {
        self.arm.get_json("reading the VM's addresses", &self.arm.url(id, NETWORK_API_VERSION), Patience::None).await
    }

    /// The ARM id of the resource group.
    pub fn group(&self) -> String {
        format!("/subscriptions/{}/resourceGroups/{}", self.subscription, self.resource_group)
    }

    /// Whether an ARM id is that of the resource group, or of something in it.
    pub fn holds(&self, id: &str) -> bool {
        group_of(id).is_some_and(|(subscription, group)| {
            subscription.eq_ignore_ascii_case(&self.subscription) && same_tag(group, &self.resource_group)
        })
    }

    /// The same principal's access to another resource group.
    pub fn within(&self, subscription: &str, resource_group: &str) -> Compute {
        let (subscription, resource_group) = (subscription.to_owned(), resource_group.to_owned());
        Compute { arm: self.arm.clone(), subscription, resource_group }
    }

    /// The ARM id of a VM.
    pub fn path(&self, name: &str) -> String {
        vm_id(&self.subscription, &self.resource_group, name)
    }

    /// For a VM, or for something under it.
    pub(super) fn url(&self, name: &str) -> Url {
        self.arm.url(&self.path(name), API_VERSION)
    }

    /// Power states are listed only for the whole subscription, which spells the group in upper case.
    async fn walk(
        &self,
        groups: &[String],
        query: &[(&str, &str)],
        patience: Patience<'_>,
        mut take: impl FnMut(usize, Machine),
    ) -> Result<(), Fault> {
        let path = format!("/subscriptions/{}/providers/Microsoft.Compute/virtualMachines", self.subscription);
        let first = self.arm.origin.at(&path, &[&[("api-version", API_VERSION)], query].concat());
        let groups = Vec::from_iter(groups.iter().map(|group| self.within(&self.subscription, group)));
        let mut pages = Pages::new(&self.arm.origin, first, LIST_LIMITS);
        while let Some(url) = pages.next() {
            let reply = self.arm.get(&url, patience).await?;
            let page: Page<'_> = reply.json_within(LARGE_PAGE_VALUES)?;
            for row in page.value {
                let vm = Machine::from(parse::<WireMachine>(row.get().as_bytes())?);
                let Some(nth) = groups.iter().position(|group| group.holds(&vm.id)) else { continue };
                let texts = [&vm.id, &vm.name, &vm.location, &vm.size].into_iter().chain(&vm.etag).chain(&vm.nic);
                let texts = texts.chain(vm.disks.iter().flat_map(|disk| disk.kind.iter().chain([&disk.name])));
                pages.keep::<Machine>(texts.chain(vm.tags.iter().flat_map(|(name, value)| [name, value])))?;
                take(nth, vm);
            }
            pages.follow(page.next_link)?;
        }
        Ok(())
    }

    pub(super) async fn write(
        &self,
        call: &'static str,
        method: Method,
        url: &Url,
        fill: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Option<Ticket>, Error> {
        let reply = self.arm.send(method, url, fill).await;
        reply.map(|reply| self.ticket(&reply)).map_err(|fault| fault.during(call))
    }

    /// Even a 200 can be an operation that is still running. Without a usable link, the VM's own state tells.
    fn ticket(&self, reply: &Reply) -> Option<Ticket> {
        let status_link = reply.header("azure-asyncoperation");
        let url = self.arm.origin.follow(status_link.or(reply.header("location"))?).ok()?;
        Some(Ticket { url, has_status: status_link.is_some(), wait: longest_wait(&reply.headers) })
    }
}

fn empty(request: RequestBuilder) -> RequestBuilder {
    request.header(CONTENT_LENGTH, 0)
}
