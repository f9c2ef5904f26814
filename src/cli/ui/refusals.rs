//! Recent refusals. Those of namespaces without a TenantQuota are only in Events.

use std::cmp::Reverse;
use std::collections::HashSet;

use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use kube::{Api, Client};
use serde_json::{Value, json};

use super::picture::Picture;
use crate::api::quota::RecentRefusal;
use crate::cluster::calls::{CallError, call};
use crate::decision::Refused;

const SHOWN: usize = 8;
const EVENTS_PER_PAGE: u32 = 500;
const EVENT_PAGES: usize = 10;

/// What the Events hold.
#[derive(Default)]
pub struct Noted {
    /// With their namespaces.
    refusals: Vec<(String, RecentRefusal)>,
    /// Whether the list was read to its end.
    is_whole: bool,
    /// The namespace, if it was the list of only one.
    only: Option<String>,
}

pub async fn in_events(client: &Client, namespace: &str, is_wide: bool) -> Noted {
    if is_wide {
        match listed(Api::all(client.clone())).await {
            Err(error) if error.is(403) => (),
            noted => return noted.unwrap_or_default(),
        }
    }
    let own = listed(Api::namespaced(client.clone(), namespace)).await.unwrap_or_default();
    Noted { only: Some(namespace.to_owned()), ..own }
}

/// They are listed by name, so the newest may be on any page.
async fn listed(api: Api<Event>) -> Result<Noted, CallError> {
    let ours = "reportingComponent=creditgate,type=Warning,involvedObject.kind=AzureVM";
    let (mut params, mut noted) = (ListParams::default().fields(ours).limit(EVENTS_PER_PAGE), Noted::default());
    for _ in 0..EVENT_PAGES {
        let page = call(api.list(&params)).await?;
        noted.refusals.extend(page.items.into_iter().filter_map(refusal));
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(Noted { is_whole: true, ..noted });
        }
    }
    Ok(noted)
}

fn refusal(event: Event) -> Option<(String, RecentRefusal)> {
    let message = event.message.filter(|note| Refused::is_text_of_one(note))?;
    let (time, name) = (event.event_time?.0, event.involved_object.name?);
    Some((event.metadata.namespace?, RecentRefusal { time, name, reason: event.reason?, message }))
}

/// The latest of each VM, newest first.
pub fn recent(picture: &Picture, events: &Noted, only: Option<&str>) -> Value {
    let mut all = Vec::from_iter(events.refusals.iter().map(|(namespace, refusal)| (namespace, refusal)));
    for (namespace, quota) in &picture.quotas {
        all.extend(quota.status.iter().flat_map(|status| &status.recent_refusals).map(|it| (namespace, it)));
    }
    all.retain(|(namespace, _)| only.is_none_or(|only| only == *namespace));
    all.sort_by_key(|(_, refusal)| Reverse(refusal.time));
    let mut seen = HashSet::new();
    let latest = all.into_iter().filter(|&(namespace, refusal)| seen.insert((namespace, &refusal.name))).take(SHOWN);
    json!({
        "latest": Vec::from_iter(latest.map(|(namespace, refusal)| json!({"namespace": namespace, "refusal": refusal}))),
        "isWhole": events.is_whole && (events.only.is_none() || events.only.as_deref() == only),
    })
}
