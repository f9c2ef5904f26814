//! The running operator, given large reviews and large answers from Azure.

use futures::future::join_all;

use super::{assert_fits, unfinished};
use crate::prelude::*;

fn review(new: &Value, old: Option<&Value>) -> Value {
    let operation = if old.is_some() { "UPDATE" } else { "CREATE" };
    json!({"request": {
        "uid": "u", "kind": {"kind": new["kind"]}, "namespace": "default", "operation": operation,
        "object": new, "oldObject": old,
    }})
}

fn validate_url(s: &Sandbox) -> String {
    format!("https://127.0.0.1:{}/validate", s.operators[0].webhook_port)
}

/// The status and body of the webhook's answer, which is always small.
async fn ask(s: &Sandbox, review: &Value) -> (u16, String) {
    let client = s.cluster.authority.client().build().unwrap();
    let answer = client.post(validate_url(s)).json(review).send().await.unwrap();
    let (status, body) = (answer.status().as_u16(), answer.text().await.unwrap());
    assert!(body.len() < 64 << 10, "the answer has {} bytes", body.len());
    (status, body)
}

fn many_keys(count: usize) -> Value {
    vm("a").with(json!({"sshPublicKeys": vec![""; count]}))
}

#[tokio::test]
async fn a_spec_of_any_kind_with_too_many_values_is_refused_unread() {
    let s = opened().await;
    let nested = json!(vec![json!({"": {"": 0}}); 150_000]);
    let stated = json!({"statedBalance": {"amount": nested}});
    for manifest in [
        many_keys(150_000),
        floor("f", "1").with(json!({"amount": nested})),
        floor("f", "1").with(json!({"supersedes": vec!["a"; 150_000]})),
        quota(json!({"maxUSD": nested})),
        json!({"kind": "AzureBilling", "metadata": {"name": "azure"}, "spec": stated}),
    ] {
        assert_has(&ask(&s, &review(&manifest, None)).await.1, &[r#""allowed":false"#, "limit of 50,000 values"]);
    }
    let long = vm("a").with(json!({"image": ":".repeat(3 << 20)}));
    assert_has(&ask(&s, &review(&long, None)).await.1, &[r#""allowed":false"#, "limit of 2 MiB"]);
    assert_fits(&s);
}

#[tokio::test]
async fn an_answer_is_small_whatever_the_review_holds() {
    let s = opened().await;
    let answer: Value = serde_json::from_str(&ask(&s, &review(&many_keys(40_000), None)).await.1).unwrap();
    let status = &answer["response"]["status"];
    assert_eq!(status["details"]["causes"].as_array().unwrap().len(), 101);
    assert_has(text(&status["message"]), &["spec.sshPublicKeys[99]", "39900 more problems", "limit of 100"]);

    let (long, blank) = ("x".repeat(1 << 20), " ".repeat(1 << 20));
    for manifest in [
        floor("f", "1").with(json!({"currency": long})),
        floor("f", "1").with(json!({"supersedes": Vec::from_iter((0..40_000).map(|n| format!("r{n}")))})),
        quota(json!({"license": long})),
        vm("a").with(json!({"size": format!("Standard_None{blank}")})),
        vm("a").waiting().with(json!({"size": format!("{HUGE}{blank}"), "maxRunDuration": "300d"})),
    ] {
        assert_eq!(ask(&s, &review(&manifest, None)).await.0, 200);
    }
    for field in ["uid", "namespace", "kind/kind", "object/metadata/name", "operation"] {
        let mut review = review(&many_keys(1), None);
        *review.pointer_mut(&format!("/request/{field}")).unwrap() = json!(long);
        assert_eq!(ask(&s, &review).await.0, 400, "{field}");
    }
    assert_fits(&s);
}

#[tokio::test]
async fn no_limit_refuses_a_stop_a_delete_or_an_unbinding() {
    let s = opened().await;
    s.reach(&quota(json!({"maxComputeCredits": 0})), "QuotaExceeded").await;
    let (huge, wide) = (many_keys(150_000), floor("f", "1").with(json!({"supersedes": vec!["a"; 150_000]})));
    let mut delete = review(&huge, Some(&huge));
    delete["request"]["operation"] = json!("DELETE");
    for allowed in [
        review(&huge.stopped(), Some(&huge)),
        review(&huge.stopped(), Some(&vm("a"))),
        review(&vm("a").stopped(), Some(&huge)),
        review(&huge, Some(&huge)),
        review(&wide.with(json!({"bound": false})), Some(&wide)),
        delete,
    ] {
        assert_has(&ask(&s, &allowed).await.1, &[r#""allowed":true"#]);
    }
    assert_has(&ask(&s, &review(&huge, Some(&huge.stopped()))).await.1, &[r#""allowed":false"#]);
}

#[tokio::test]
async fn large_reviews_share_one_allowance_and_leave_small_ones_alone() {
    let s = opened().await;
    let mut large = review(&vm("a"), None);
    large["padding"] = json!("x".repeat(4_000_000));
    let (client, source) = (s.cluster.authority.client().http1_only().build().unwrap(), unfinished(4_000_000).await);
    let send = async |_| {
        let request = client.post(validate_url(&s)).body(client.get(&source).send().await.unwrap());
        // The server may hang up before the client has sent it all.
        let Ok(answer) = request.send().await else { return };
        if answer.status() == 429
            && let Ok(words) = answer.text().await
        {
            assert_has(&words, &["limit of 32 MiB"]);
        }
    };
    let small = async { assert_has(&ask(&s, &review(&vm("a"), None)).await.1, &[r#""allowed":true"#]) };
    tokio::join!(join_all((0..60).map(send)), small);
    assert_fits(&s);
    until("the allowance to be free", async || Some(ask(&s, &large).await).filter(|a| a.0 == 200).ok_or("full")).await;
}

#[tokio::test]
async fn an_oversized_error_from_azure_keeps_its_status_and_fits() {
    let s = opened().await;
    let body = json!({"error": {"code": "Big", "details": vec![json!({"": 0}); 500_000]}});
    s.azure.inject(Call::List, Fault::json(403, body));
    until_true("the list to fail", || s.operators[0].process.log().contains("HTTP 403")).await;
    assert_fits(&s);
    assert_has(&s.operators[0].process.log(), &["limit of 256 KiB"]);
}

#[tokio::test]
async fn the_costliest_input_within_the_limits_fits() {
    let s = opened().await;
    let deep = (0..100).fold(json!(0), |inner, _| json!({"": inner}));
    let ruling = |said| floor("f", said).with(json!({"amount": vec![&deep; 240]}));
    assert_has(&ask(&s, &review(&ruling("1"), Some(&ruling("2")))).await.1, &["not a finite number"]);

    let rows = json!({"value": vec![json!({"id": "", "name": ""}); 190_000]});
    s.azure.inject(Call::List, Fault::json(200, rows).times(1));
    s.azure.inject(Call::List, Fault::json(403, json!({"error": {"code": "Deep", "x": vec![&deep; 500]}})).times(1));
    s.lists_pass(2).await;
    let log = s.operators[0].process.log();
    assert!(log.contains("HTTP 403 (Deep)") && !log.contains("limit of"), "{log}");
    assert_fits(&s);
}

#[tokio::test]
async fn a_connection_past_the_limit_is_closed_and_the_webhook_recovers() {
    let s = opened().await;
    let (url, body) = (validate_url(&s), review(&vm("a"), None));
    let connected = async || {
        let client = s.cluster.authority.client().pool_idle_timeout(None).build().unwrap();
        client.post(&url).json(&body).send().await?.bytes().await.map(|_| client)
    };
    let mut held = Vec::new();
    while let Ok(client) = connected().await {
        held.push(client);
        assert!(held.len() <= 1_024, "the webhook takes more connections than its limit");
    }
    // The API server has some of its own.
    assert!(held.len() > 1_000, "it took only {}", held.len());
    assert_fits(&s);
    drop(held);
    until("room for a connection", async || connected().await.map_err(|error| error.to_string())).await;
}
