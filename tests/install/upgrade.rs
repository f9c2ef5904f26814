//! The upgrade from 0.1.0 and the way back, by docs/operations.md, with real Pods. `.ci/run` leaves it out, since it
//! needs a second image.
//!
//! It needs `CREDITGATE_OLD_IMAGE=REPOSITORY:TAG` and `CREDITGATE_OLD_CHART=FOLDER` besides, from commit 90f8095, and the
//! image `busybox:1.37` in the cluster.

use rust_decimal::Decimal;
use sandbox::azure::{Call, Power};
use sandbox::manifests::{Manifest, floor, quota};
use sandbox::{assert_has, until, until_true};
use serde_json::{Value, json};

use crate::release::{Release, TENANT, image, required, vm};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a cluster, and the images and charts of two releases"]
async fn an_upgrade_and_a_rollback_keep_usage_and_write_nothing_to_azure() {
    let (mut old_image, mut old_chart) = (image("CREDITGATE_OLD_IMAGE"), required("CREDITGATE_OLD_CHART").into());
    let (mut release, folder) = (Release::prepare().await, tempfile::tempdir().unwrap());
    release.azure.sell_storage();
    let mut swap = |release: &mut Release| {
        std::mem::swap(&mut release.values["image"], &mut old_image);
        std::mem::swap(&mut release.chart, &mut old_chart);
    };
    swap(&mut release);
    release.helm("install").await;
    swap(&mut release);

    release.apply(&floor("keep", "100")).await.ok();
    release.reach(&quota(json!({"maxUSD": 500})).within(TENANT), "WithinQuota").await;
    release.until_admitting().await;
    // Only the ledger knows of a VM that has gone.
    release.reach(&vm("gone"), "Running").await;
    release.kubectl(&format!("delete --namespace {TENANT} azurevm gone --timeout=90s")).await.ok();
    release.reach(&vm("parked"), "Running").await;
    release.reach(&vm("parked").stopped(), "Stopped").await;
    let run = release.reach(&vm("kept"), "Running").await["status"]["runs"][0]["id"].clone();
    let gone = release.until_charged("gone", 2).await;
    let (writes, mut used) = (release.azure.writes(), usd(&release.until_charged("kept", 1).await["usd"]));
    assert!(run.is_string() && usd(&gone["usd"]) > Decimal::ZERO, "{run} {gone}");

    let mut assert_intact = async |version: &str| {
        release.until_pods(1).await;
        assert_has(&release.kubectl("exec deployment/creditgate -- creditgate --version").await.ok(), &[version]);
        release.until_admitting().await;
        let lists = release.azure.count(Call::List);
        until_true("the fleet to be listed", || release.azure.count(Call::List) > lists + 2).await;
        let (now_gone, kept) = (release.until_charged("gone", 2).await, release.until_charged("kept", 1).await);
        for (field, value) in gone.as_object().unwrap() {
            assert_eq!(&now_gone[field], value, "{field} under {version}");
        }
        assert!(kept["jobs"] == 1 && usd(&kept["usd"]) > used, "{kept} after {used} USD");
        used = usd(&kept["usd"]);
        assert_eq!(release.reach(&vm("kept"), "Running").await["status"]["runs"][0]["id"], run);
        let power = |name| release.azure.vm_of(TENANT, name).unwrap().power;
        assert_eq!((power("kept"), power("parked")), (Power::Running, Power::Deallocated));
        assert_eq!(release.azure.writes(), writes);
        println!("Under {version}: {now_gone} and {kept}");
    };
    assert_intact("0.1.0").await;

    let printed = release.follow("From 0.1.0 to 0.2.0", folder.path()).await;
    println!("{printed}");
    assert_intact(env!("CARGO_PKG_VERSION")).await;
    until_disks_count(&release).await;

    println!("{}", release.follow("Back to 0.1.0", folder.path()).await);
    assert_intact("0.1.0").await;

    release.follow("From 0.1.0 to 0.2.0", folder.path()).await;
    assert_intact(env!("CARGO_PKG_VERSION")).await;
    until_disks_count(&release).await;
    release.remove().await;
}

fn usd(amount: &Value) -> Decimal {
    amount.as_str().and_then(|amount| amount.parse().ok()).unwrap_or_else(|| panic!("{amount} is no amount"))
}

async fn until_disks_count(release: &Release) {
    for name in ["kept", "parked"] {
        let look = async || {
            let status = release.kubectl(&format!("get --raw {}", vm(name).path())).await.json()["status"].take();
            if status["upkeep"][0]["disksMonthlyUSD"].is_string() { Ok(()) } else { Err(status) }
        };
        until(&format!("the disk of {name} to count"), look).await;
    }
}
