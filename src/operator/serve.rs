//! The two servers: the webhook over TLS, and the probes and metrics over plain HTTP.

use std::future::{Ready, ready};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::get;
use axum_server::accept::Accept;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use axum_server::{Handle, Server};
use hyper_util::rt::TokioTimer;
use tokio::net::TcpStream;
use tokio::sync::{oneshot, watch};

use crate::report::metrics::Metrics;

const FIRST_REQUEST: Duration = Duration::from_secs(10);
/// Longer than the API server keeps an idle connection, so that it is never we who close one under a request.
const IDLE: Duration = Duration::from_secs(120);
/// For each connection. hyper's own grows to six times that.
const BUFFER: usize = 64 << 10;
/// More than an API server has requests in flight.
const MAX_CONNECTIONS: usize = 1_024;

/// `[::]` is every address that the host has, which on a kernel without IPv6 is `0.0.0.0`.
pub fn listen(address: SocketAddr, variable: &str) -> anyhow::Result<TcpListener> {
    let every = [address, (Ipv4Addr::UNSPECIFIED, address.port()).into()];
    let choices = if address.ip() == Ipv6Addr::UNSPECIFIED { &every[..] } else { &[address] };
    let listener = TcpListener::bind(choices).with_context(|| format!("{variable}: cannot listen on {address}"))?;
    listener.set_nonblocking(true)?;
    Ok(listener)
}

/// Serves on a thread of its own, where no controller's work can hold up a review.
pub async fn tls(
    listener: TcpListener,
    tls: RustlsConfig,
    app: Router,
    stop: Handle<SocketAddr>,
) -> anyhow::Result<()> {
    let (acceptor, (end, ended)) = (RustlsAcceptor::new(tls).acceptor(Capped(stop.clone())), oneshot::channel());
    let serving = async { bounded(listener)?.acceptor(acceptor).handle(stop).serve(app.into_make_service()).await };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::Builder::new().name("webhook".to_owned()).spawn(move || end.send(runtime.block_on(serving)))?;
    Ok(ended.await??)
}

/// Each connection serves one request. A cap on their number would let any Pod fail the liveness probe.
pub async fn plain(listener: TcpListener, app: Router) -> std::io::Result<()> {
    let mut server = bounded(listener)?.http1_only();
    server.http_builder().http1().keep_alive(false);
    server.serve(app.into_make_service()).await
}

fn bounded(listener: TcpListener) -> std::io::Result<Server<SocketAddr>> {
    let mut server = axum_server::from_tcp(listener)?.first_request_timeout(FIRST_REQUEST);
    server.http_builder().http1().timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(BUFFER);
    server.http_builder().http2().timer(TokioTimer::new()).keep_alive_interval(IDLE);
    Ok(server)
}

/// Closes a connection at once if its server has too many. The API server then refuses that create or start.
#[derive(Clone)]
struct Capped(Handle<SocketAddr>);

impl<S> Accept<TcpStream, S> for Capped {
    type Stream = TcpStream;
    type Service = S;
    type Future = Ready<std::io::Result<(TcpStream, S)>>;

    fn accept(&self, stream: TcpStream, service: S) -> Self::Future {
        ready(match self.0.connection_count() {
            ..=MAX_CONNECTIONS => stream.set_nodelay(true).map(|()| (stream, service)),
            _ => Err(std::io::ErrorKind::ConnectionRefused.into()),
        })
    }
}

/// Ready means able to decide or to say why not. Neither probe looks at Azure or the ledger.
pub fn probes(ready: watch::Receiver<bool>, metrics: Arc<Metrics>) -> Router {
    let readiness = move || async move {
        if *ready.borrow() { (StatusCode::OK, "ok\n") } else { (StatusCode::SERVICE_UNAVAILABLE, "not ready\n") }
    };
    let scrape = move || async move {
        let mut text = String::new();
        let status = metrics.encode(&mut text).map_or(StatusCode::INTERNAL_SERVER_ERROR, |()| StatusCode::OK);
        (status, [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(readiness))
        .route("/metrics", get(scrape))
}
