//! The ConfigMaps in which the leader publishes prices and sizes.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::ResourceExt;
use kube::api::{DeleteParams, Patch};
use tokio::sync::watch;

use super::Context;
use crate::cluster::calls::{CallError, as_creditgate, call};
use crate::cluster::listing::Listing;

fn api(cx: &Context) -> Api<ConfigMap> {
    Api::namespaced(cx.client.clone(), &cx.config.operator.namespace)
}

pub async fn publish(cx: &Context, map: &ConfigMap) -> Result<(), CallError> {
    call(api(cx).patch(&map.name_any(), &as_creditgate().force(), &Patch::Apply(map))).await.map(drop)
}

pub async fn keep_only(cx: &Context, maps: &watch::Receiver<Listing<ConfigMap>>, is_wanted: impl Fn(&String) -> bool) {
    let names: Vec<String> = maps.borrow().entries.keys().map(|key| key.name.clone()).collect();
    for name in names.iter().filter(|name| !is_wanted(name)) {
        if let Err(error) = call(api(cx).delete(name, &DeleteParams::default())).await {
            tracing::warn!(name, %error, "an unused ConfigMap was not deleted");
        }
    }
}
