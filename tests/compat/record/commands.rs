//! The command lines whose JSON is kept. They run in this order, on what `scene` has left.

use sandbox::Sandbox;
use sandbox::manifests::{HUGE, Manifest, vm};
use serde_json::json;

use crate::commands::{csv_header, lay_out, outcome};
use crate::compare::without;
use crate::fixtures::Folder;

const LINES: [&str; 29] = [
    "crds",
    "doctor",
    "billing show",
    "billing refresh",
    "price Standard_D4s_v5",
    "sizes",
    "adopt Legacy-02 --size Standard_D4s_v5",
    "rulings list",
    "rulings show dev-stops",
    "rulings record later --amount 200 --said Later. --stops tier=test",
    "rulings supersede later latest --amount 150 --said Latest.",
    "rulings unbind latest",
    "metering record -n batch --id build --kind job --duration 12s --database-url LEDGER",
    "metering record -n batch --id lint --kind job --duration 2s --database-url LEDGER",
    "metering recommend -n batch",
    "metering recommend -n batch --database-url LEDGER",
    "usage --database-url LEDGER",
    "usage --by size --database-url LEDGER",
    "ledger status --database-url LEDGER",
    "license verify license.jwt --public-key license.pub",
    "license verify license.jwt -n default",
    "license install license.jwt",
    "license keygen --out new.key",
    "start stopped -n batch",
    "stop stopped -n batch",
    "metering apply-recommendation -n batch",
    "stop --all -n lab",
    "freeze --said Hold.",
    "thaw",
];

pub async fn record(s: &Sandbox, release: &Folder) {
    let costly = vm("costly").with(json!({"size": HUGE, "maxRunDuration": "10h"}));
    let ruling = json!({"id": "imported", "said": "Keep 120 USD."});
    let oko = json!([{"standing": true, "subject": "capability:cloud@credits-floor:azure:120:USD", "ruling": ruling}]);
    let last = [
        ("license sign -n batch --key new.key --max-compute-credits 1 --expires 1d", String::new()),
        ("check -f -", vm("fits").to_string()),
        ("check -f -", costly.to_string()),
        ("rulings import -f -", oko.to_string()),
    ];
    lay_out(s, release);
    let mut outcomes = Vec::new();
    for (line, input) in LINES.map(|line| (line, String::new())).into_iter().chain(last) {
        let outcome = outcome(s, line, &input).await;
        // The schemas are in fields.txt.
        outcomes.push(if line == "crds" { without(&outcome, &["versions"]) } else { outcome });
    }
    release.write_json("commands.json", &json!(outcomes));
    release.write("usage.csv", &format!("{}\n", csv_header(s).await));
}
