//! Reads the gate's state from the cluster.

use anyhow::{Context, anyhow, bail};
use kube::{Api, Client};

use super::output::tell;
use super::pulse::Pulse;
use super::roles::with_role;
use crate::api::Key;
use crate::api::billing::{self, AzureBilling, AzureBillingStatus};
use crate::api::vm::AzureVm;
use crate::clock::Clock;
use crate::cluster::ClusterRead;
use crate::cluster::calls::{CallError, call};

/// The snapshot, or an error if this user cannot see what it is made from.
pub async fn read(client: &Client) -> anyhow::Result<ClusterRead> {
    whole(ClusterRead::read(client, Clock::SYSTEM.now()).await)
}

fn whole(listed: ClusterRead) -> anyhow::Result<ClusterRead> {
    match listed.billings.fault().or_else(|| listed.floors.fault()) {
        Some(fault) => bail!(fault),
        None => Ok(listed),
    }
}

/// The AzureVM of this name in the client's namespace.
pub async fn vm(client: &Client, name: &str) -> anyhow::Result<AzureVm> {
    if let Some(vm) = call(Api::default_namespaced(client.clone()).get_opt(name)).await? {
        return Ok(vm);
    }
    // The read tells a missing CRD from a missing VM, and a tenant may not be allowed it.
    let listed = ClusterRead::read(client, Clock::SYSTEM.now()).await;
    if !(listed.billings.is_forbidden() || listed.floors.is_forbidden()) {
        whole(listed)?;
    }
    Err(no_vm(&Key::new(client.default_namespace(), name)))
}

pub fn no_vm(Key { namespace, name }: &Key) -> anyhow::Error {
    anyhow!("there is no AzureVM {name} in {namespace}; `kubectl get azurevms -A` lists them")
}

pub async fn billing(client: &Client) -> Result<Option<AzureBilling>, CallError> {
    call(Api::all(client.clone()).get_opt(billing::NAME)).await
}

pub fn reading(listed: &ClusterRead) -> anyhow::Result<&AzureBillingStatus> {
    let status = listed.status().filter(|status| status.last_read_time.is_some());
    status.context("there is no reading yet; check that the operator runs, then run `creditgate billing refresh`")
}

pub async fn pulse(client: &Client, status: &AzureBillingStatus) -> Pulse {
    Pulse::take(client, status.operator.as_ref().map(|operator| &*operator.namespace)).await
}

/// The reading, for a command that says what would fit. It warns of whatever may make that answer old or partial.
pub async fn reading_to_judge_by<'a>(
    client: &Client,
    listed: &'a ClusterRead,
) -> anyhow::Result<&'a AzureBillingStatus> {
    let status = reading(listed)?;
    let unbudgeted = listed.quotas.fault().map(|fault| with_role(format!("no budget is counted, because {fault}")));
    for caveat in pulse(client, status).await.caveat().into_iter().chain(unbudgeted) {
        tell(&format!("Warning: {caveat}"));
    }
    Ok(status)
}

/// The words with which our webhook refused a request, if it did.
pub fn denial(error: &CallError) -> Option<String> {
    Some(error.to_string().split_once(".creditgate.dev\" denied the request: ")?.1.to_owned())
}
