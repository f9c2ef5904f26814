//! What a release stored reports in every grouping, and so does an export of it in a new ledger.

use jiff::{SignedDuration, Timestamp};
use rust_decimal::Decimal;
use sandbox::Sandbox;
use sandbox::process::run;
use serde_json::Value;

use crate::clock::month;
use crate::fixtures::Folder;
use crate::items;
use crate::totals::{assert_still, decimal, upkeep_since};

/// The tenant whose runs have all ended, so that only its disks go on costing.
const TENANT: &str = "batch";

fn figures(row: &Value) -> [Decimal; 5] {
    ["writes", "jobs", "credits", "durationMs", "usd"].map(|name| decimal(&row[name]))
}

pub async fn assert_kept(s: &Sandbox, state: &Folder, stopped: Timestamp) {
    let (folder, export) = (tempfile::tempdir().unwrap(), s.ledger_cli(&["ledger", "export"]).await.ok());
    let copy = format!("sqlite://{}", folder.path().join("copy.db").display());
    run(s.command(&["ledger", "import", "-f", "-", "--database-url", &copy]), &export).await.ok();

    let (recorded, hour) = (state.json("usage.json"), SignedDuration::from_hours(1));
    let recorded = items(&recorded["namespaces"]).iter().find(|own| own["namespace"] == TENANT).unwrap();
    let (from, to, mut open) = (month(stopped - hour), month(stopped + hour), Vec::new());
    for url in [&s.settings["CREDITGATE_DATABASE_URL"], &copy] {
        let json = async |words: &[&str]| s.cli(&[words, &["-o", "json", "--database-url", url]].concat()).await.json();
        for by in ["namespace", "vm", "size", "day", "label:project"] {
            let report =
                json(&["usage", "-n", TENANT, "--cluster-id", "", "--from", &from, "--to", &to, "--by", by]).await;
            let total = figures(&report["total"]);
            assert_still(figures(recorded), total, upkeep_since(state, stopped), &format!("{TENANT} by {by} in {url}"));
            // What no run accounts for would keep the total, in the row with no name.
            if ["size", "day"].contains(&by) {
                let named = items(&report["groups"]).iter().filter(|group| group["name"].is_string());
                let compute = |row: &Value| decimal(&row["computeUSD"]);
                assert_eq!(named.map(compute).sum::<Decimal>(), compute(&report["total"]));
            }
        }
        open.push(json(&["ledger", "status"]).await["clusters"][0]["openRuns"].as_u64().unwrap());
    }
    assert!(open[0] > 0 && open[0] == open[1], "{open:?}");
}
