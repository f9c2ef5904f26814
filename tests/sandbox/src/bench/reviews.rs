//! The webhook beside OPA, directly and through the API server, and the time from an apply to Azure.

use std::process::Command;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::company::{add_rulings, add_tenants, team};
use super::load::{LONG, Target, interleave, webhook_url};
use super::{Samples, bare, footprint, report, started};
use crate::azure::Call;
use crate::manifests::{HUGE, Manifest, SMALL, vm};
use crate::process::{Process, free_port};
use crate::{Sandbox, programs, until_true};

/// The gate's sum and nothing else. creditgate also validates the manifest, and applies the rulings and the quota.
const RULE: &str = r#"package system
left := (data.gate.balance - data.gate.committed) - data.gate.prices[input.request.object.spec.size]
default verdict := {"allowed": false, "status": {"code": 403, "message": "not above the floor"}}
verdict := {"allowed": true} if left > data.gate.floor
main := {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": object.union(verdict, {"uid": input.request.uid})}
"#;

pub const RULINGS: usize = 200;
/// After this long, the operator reads the balance anew before it spends.
const REST: Duration = Duration::from_secs(11);

pub async fn run(binary: &str) -> anyhow::Result<()> {
    let sandbox = started(binary, "60s").await?;
    sandbox.set_balance("150").await;
    report("memory, idle", footprint(&sandbox)?);
    let (_opa, opa_url) = start_opa(&sandbox).await?;
    add_tenants(&sandbox, 1).await;
    add_rulings(&sandbox, RULINGS).await;
    let (url, small) = (webhook_url(&sandbox), vm("a").within(&team(0)));
    let huge = vm("b").within(&team(0)).with(json!({"size": HUGE}));
    let admitting = Target::new(&sandbox, &url, &small, true).await?;
    let bare = Target::new(&sandbox, &bare::start(&sandbox.cluster.authority).await?, &small, true).await?;
    let refusing = Target::new(&sandbox, &url, &huge, false).await?;
    Target::new(&sandbox, &opa_url, &huge, false).await?;
    let [ours, bare, opa, storm] =
        interleave([&admitting, &bare, &Target::new(&sandbox, &opa_url, &small, true).await?, &refusing], LONG).await?;
    report("reviews, creditgate", &ours);
    report("reviews, OPA", &opa);
    report(
        "reviews, no logic",
        format!("{bare}; creditgate has {:.0}% of that", ours.per_second / bare.per_second * 100.0),
    );
    report(
        "reviews, against OPA",
        format!("{:.2}× the rate, {:.2}× the p99", ours.per_second / opa.per_second, ours.p99_ms / opa.p99_ms),
    );
    report(
        "a storm of refusals",
        format!("{storm}, {:.0}% of the admitting rate", storm.per_second / ours.per_second * 100.0),
    );
    let events = sandbox.api.get("/api/v1/namespaces/team-0/events?fieldSelector=type=Warning").await.ok();
    report(
        "after the storm",
        format!("{} Events, {}", events["items"].as_array().map_or(0, Vec::len), footprint(&sandbox)?),
    );
    applies(&sandbox, [("creditgate", url), ("OPA", opa_url)]).await;
    sandbox.set_balance("1000000").await;
    report("from an apply to the PUT, one after another", puts(&sandbox, 0..200, Duration::ZERO).await);
    report("from an apply to the PUT, after a rest", puts(&sandbox, 200..206, REST).await);
    Ok(())
}

async fn start_opa(sandbox: &Sandbox) -> anyhow::Result<(Process, String)> {
    let (folder, address) = (sandbox.cluster.folder(), format!("127.0.0.1:{}", free_port()));
    let gate = json!({"gate": {"balance": 150, "committed": 0, "floor": 100, "prices": {SMALL: 0.192, HUGE: 98.32}}});
    std::fs::write(folder.join("gate.json"), gate.to_string())?;
    std::fs::write(folder.join("gate.rego"), RULE)?;
    let mut command = Command::new(programs::find("opa").await?);
    command.current_dir(folder).args([
        "run",
        "--server",
        "--skip-version-check",
        "--log-level=error",
        "--addr",
        &address,
    ]);
    command.args(["--tls-cert-file=tls/tls.crt", "--tls-private-key-file=tls/tls.key", "gate.rego", "gate.json"]);
    let (mut opa, url) = (Process::spawn(&mut command, &folder.join("opa.log"))?, format!("https://{address}/"));
    let client = sandbox.cluster.authority.client().build()?;
    opa.started("OPA", async || client.get(format!("{url}health")).send().await.is_ok()).await?;
    Ok((opa, url))
}

/// Dry-run creates by one client, in turns. Each judge has the chart's first entry, by URL and for its own label.
async fn applies(sandbox: &Sandbox, judges: [(&str, String); 2]) {
    let path = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/creditgate";
    let first = sandbox.api.get(path).await.ok()["webhooks"][0].take();
    let entry = |(judge, url): &(&str, String)| {
        let mut entry = first.clone();
        entry["name"] = json!(format!("{}.creditgate.dev", judge.to_lowercase()));
        entry["clientConfig"] = json!({"url": url, "caBundle": STANDARD.encode(sandbox.cluster.authority.pem())});
        entry["objectSelector"] = json!({"matchLabels": {"judge": judge}});
        entry
    };
    sandbox.api.patch(path, &json!({"webhooks": judges.each_ref().map(entry)})).await.ok();
    let labelled = |judge: &str, mut manifest: Value| {
        manifest["metadata"]["labels"] = json!({"judge": judge});
        manifest
    };
    sandbox.api.until_verdict(&vm("a").with(json!({"size": HUGE})), 201).await;
    let mut took = [Samples::default(), Samples::default()];
    for _ in 0..2_000 {
        for ((judge, _), took) in judges.iter().zip(&mut took) {
            let (manifest, began) = (labelled(judge, vm("a")), Instant::now());
            sandbox.api.post("/apis/creditgate.dev/v1/namespaces/default/azurevms?dryRun=All", &manifest).await.ok();
            took.push(began.elapsed());
        }
    }
    for ((judge, _), took) in judges.iter().zip(took) {
        sandbox.api.dry_run(&labelled(judge, vm("a").with(json!({"size": HUGE})))).await.refused(403, &["the floor"]);
        report(&format!("an apply through the API server, judged by {judge}"), took);
    }
    sandbox.api.patch(path, &json!({"webhooks": [first]})).await.ok();
}

/// Each is applied `rest` after the last has reached Azure.
async fn puts(sandbox: &Sandbox, numbers: std::ops::Range<u64>, rest: Duration) -> Samples {
    let mut took = Samples::default();
    for n in numbers {
        tokio::time::sleep(rest).await;
        let began = Instant::now();
        sandbox.api.apply(&vm(&format!("vm-{n}"))).await.ok();
        until_true("the PUT", || sandbox.azure.count(Call::Create) > n).await;
        took.push(sandbox.azure.requests(Call::Create)[n as usize].at - began);
    }
    took
}
