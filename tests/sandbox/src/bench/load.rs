//! Reviews over TLS from wrk, in interleaved rounds.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, ensure};
use serde_json::{Value, json};

use crate::process::run;
use crate::{Sandbox, programs};

/// How many rounds, and the seconds of each.
#[derive(Clone, Copy)]
pub struct Rounds(usize, u32);

/// In a shorter round, wrk's own 32 handshakes make up the slowest hundredth.
pub const LONG: Rounds = Rounds(3, 10);
/// For rates alone. Work that comes once a minute then falls on every target alike.
pub const SHORT: Rounds = Rounds(15, 2);

/// Each review names another of 2,000 VMs, since refusals of one VM would be reported once.
const SCRIPT: &str = r#"
wrk.method, wrk.headers["Content-Type"] = "POST", "application/json"
local requests, last = {}, 0
function init()
  for n = 1, 2000 do
    requests[n] = wrk.format(nil, nil, nil, (string.gsub([==[BODY]==], '"name":"%a"', '"name":"vm-' .. n .. '"')))
  end
end
function request()
  last = last % #requests + 1
  return requests[last]
end
function done(summary, latency)
  local e = summary.errors
  print("RESULT", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e3, e.status + e.read + e.timeout)
end
"#;

pub struct Target {
    url: String,
    script: PathBuf,
}

/// The medians of the rounds.
pub struct Rate {
    pub per_second: f64,
    pub p99_ms: f64,
}

/// The create of `vm`, as the API server would send it, less its managed fields.
pub fn review(vm: &Value) -> Value {
    let request = json!({
        "uid": "5b1e0c9a-7d42-4f6e-9a31-2c8d4e6f7a10", "operation": "CREATE", "dryRun": false,
        "kind": {"group": "creditgate.dev", "version": "v1", "kind": "AzureVM"},
        "namespace": vm["metadata"]["namespace"], "name": vm["metadata"]["name"],
        "userInfo": {"username": "tenant"}, "object": vm, "oldObject": null,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

pub fn webhook_url(sandbox: &Sandbox) -> String {
    format!("https://127.0.0.1:{}/validate", sandbox.operators[0].webhook_port)
}

impl Target {
    /// Fails unless the server gives the verdict that is meant to be measured.
    pub async fn new(sandbox: &Sandbox, url: &str, vm: &Value, allowed: bool) -> anyhow::Result<Target> {
        let (review, client) = (review(vm), sandbox.cluster.authority.client().build()?);
        let answer: Value = client.post(url).json(&review).send().await?.json().await?;
        ensure!(answer["response"]["allowed"] == allowed, "{url} answered {answer}");
        let script = sandbox.cluster.folder().join(format!("load-{}.lua", fastrand::u32(..)));
        std::fs::write(&script, SCRIPT.replace("BODY", &review.to_string()))?;
        Ok(Target { url: url.to_owned(), script })
    }

    async fn round(&self, seconds: u32) -> anyhow::Result<Rate> {
        let mut wrk = Command::new(programs::find("wrk").await?);
        wrk.args(["-t1", "-c32", &format!("-d{seconds}s"), "-s"]).arg(&self.script).arg(&self.url);
        let printed = run(wrk, "").await.ok();
        let figures = printed.split_once("RESULT").context("wrk gave no result")?.1.split_whitespace();
        match figures.map(str::parse).collect::<Result<Vec<f64>, _>>()?[..] {
            [per_second, p99_ms, 0.0] => Ok(Rate { per_second, p99_ms }),
            _ => anyhow::bail!("requests failed: {printed}"),
        }
    }
}

pub async fn interleave<const N: usize>(
    targets: [&Target; N],
    Rounds(count, seconds): Rounds,
) -> anyhow::Result<[Rate; N]> {
    let mut rounds = targets.map(|_| Vec::new());
    for _ in 0..count {
        for (target, rates) in targets.iter().zip(&mut rounds) {
            rates.push(target.round(seconds).await?);
        }
    }
    Ok(rounds.map(|rates| {
        let median = |figure: fn(&Rate) -> f64| {
            let mut figures: Vec<f64> = rates.iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures[count / 2]
        };
        Rate { per_second: median(|rate| rate.per_second), p99_ms: median(|rate| rate.p99_ms) }
    }))
}

impl std::fmt::Display for Rate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:.0} a second, p99 {:.2} ms", self.per_second, self.p99_ms)
    }
}
