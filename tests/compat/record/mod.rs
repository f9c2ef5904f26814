//! Makes a release's fixtures with its binary, and with the chart of this checkout.

mod commands;
mod scene;

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sandbox::Sandbox;
use serde_json::{Value, json};

use crate::clock::month;
use crate::fixtures::Folder;
use crate::ledger::{Ledger, POSTGRES, SQLITE};
use crate::names::offline;
use crate::{chart, items, names, text, totals};

#[tokio::test]
#[ignore = "writes fixtures; needs CREDITGATE_RELEASE and CREDITGATE_RELEASE_BINARY"]
async fn a_release() {
    let variable = |name: &str| std::env::var(name).unwrap_or_else(|_| panic!("set {name}"));
    let binary = PathBuf::from(variable("CREDITGATE_RELEASE_BINARY")).canonicalize().unwrap();
    let target = Folder::root().folder(&variable("CREDITGATE_RELEASE"));
    assert!(!target.0.exists(), "{} exists, and a release's fixtures never change", target.0.display());
    let crds = offline(&binary, &["crds"]).await.ok();
    for file in std::fs::read_dir(sandbox::repository().join("charts/creditgate/files/crds")).unwrap() {
        let crd = std::fs::read_to_string(file.unwrap().path()).unwrap();
        assert!(crds.contains(&crd), "the chart is not this binary's; check out the release's commit");
    }

    // It gets its name only when it is whole.
    std::fs::create_dir_all(Folder::root().0).unwrap();
    let draft = tempfile::tempdir_in(Folder::root().0).unwrap();
    let release = Folder(draft.path().join("release"));
    release.write_lines("settings.txt", &names::settings(&binary).await);
    release.write_lines("fields.txt", &names::fields(&binary).await);
    license(&binary, &release).await;
    values(&release).await;
    for database in [SQLITE, POSTGRES] {
        let mut s = Sandbox::prepare(&binary).await.unwrap();
        let (ledger, began) = (Ledger::empty(&mut s, database).await, Timestamp::now());
        s.set("CREDITGATE_LICENSE_KEYS", &release.read("license.pub"));
        scene::play(&mut s, release.read("license.jwt").trim()).await;
        s.kill_operators();
        state(&s, &ledger, &release.folder(database)).await;
        assert_eq!(month(began), month(Timestamp::now()), "the month has ended meanwhile; record again");
        if database == SQLITE {
            s.start_operator().await;
            s.refresh().await;
            commands::record(&s, &release).await;
            names::stir_counters(&s).await;
            release.write_lines("metrics.txt", &names::metrics(&s).await);
        }
    }
    std::fs::rename(release.0, target.0).unwrap();
}

/// The private key goes with its temporary folder.
async fn license(binary: &Path, release: &Folder) {
    let folder = tempfile::tempdir().unwrap();
    let key = folder.path().join("license.key").display().to_string();
    release.write("license.pub", &offline(binary, &["license", "keygen", "--out", &key]).await.ok());
    let sign = "license sign -n batch --max-compute-credits 500000 --expires 2999-01-01 --key".split(' ');
    release.write("license.jwt", &offline(binary, &Vec::from_iter(sign.chain([&*key]))).await.ok());
}

async fn values(release: &Folder) {
    let mut rich: Value = serde_saphyr::from_str(include_str!("rich-values.yaml")).unwrap();
    rich["licenseKeys"] = json!(release.read("license.pub"));
    let folder = release.folder("chart");
    for (set, values) in chart::SETS.into_iter().zip([sandbox::chart::values("prod"), rich]) {
        folder.write_json(&format!("{set}.json"), &values);
        folder.write_lines(&format!("{set}.txt"), &chart::rendered(&values).await);
    }
}

/// All that outlasts the operator.
async fn state(s: &Sandbox, ledger: &Ledger, folder: &Folder) {
    let began = Timestamp::now();
    let (report, time) = (totals::usage(s, &month(began)).await, Timestamp::now());
    assert!(totals::REPORT_MS > (time.as_millisecond() - began.as_millisecond()).into(), "too slow; record again");
    folder.write_json("usage.json", &report);
    folder.write("time.txt", &format!("{time}\n"));
    folder.write("ledger.sql", &ledger.dump().await);

    let mut objects = Vec::new();
    for plural in ["azurebillings", "creditfloors", "azureplacements", "tenantquotas", "azurevms"] {
        objects.extend_from_slice(items(&s.api.get(&format!("/apis/creditgate.dev/v1/{plural}")).await.ok()["items"]));
    }
    for object in &mut objects {
        assert!(object["status"].is_object(), "{} has no status", text(&object["metadata"]["name"]));
        let is_the_servers = |name: &str| ["managedFields", "resourceVersion", "creationTimestamp"].contains(&name);
        object["metadata"].as_object_mut().unwrap().retain(|name, _| !is_the_servers(name));
    }
    folder.write_json("resources.json", &json!(objects));

    let vms = s.azure.vms().into_iter().map(|vm| {
        let disks =
            Vec::from_iter(vm.disks.iter().map(|it| json!({"name": it.name, "gb": it.size_gb, "kind": it.kind})));
        json!({
            "name": vm.name, "group": vm.id.split('/').nth(4), "location": vm.location, "size": vm.size,
            "running": vm.power.is_billed(), "tags": vm.tags, "spot": vm.spot.is_some(), "disks": disks,
        })
    });
    folder.write_json("azure.json", &vms.collect());
}
