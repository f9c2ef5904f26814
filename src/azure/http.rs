//! One HTTP exchange with Azure, bounded in time and size, and the rules for asking again.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::error::Fault;
use super::transport::{self, Transport};
use crate::bounds::{Excess, Held, Room, has_more_values};

const TIMEOUT: Duration = Duration::from_secs(30);
/// Any error, and any answer about one VM, is within this.
const SMALL_BODY: usize = 256 << 10;
const MAX_BODY: usize = 32 << 20;
const MAX_LARGE_BODIES: usize = 48 << 20;
const MAX_VALUES: usize = 100_000;
const MAX_WAIT: Duration = Duration::from_secs(3600);
const MAX_WAITS: usize = 8;

#[derive(Clone)]
pub struct Http {
    /// Builds the requests.
    client: reqwest::Client,
    transport: Arc<dyn Transport>,
    listener: Arc<Listener>,
    room: Room,
}

/// Told of each request: which API it was for, and `ok`, `throttled` or `error`.
type Listener = dyn Fn(&'static str, &'static str) + Send + Sync;

/// A successful answer.
pub(super) struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// A body past a limit fails only the caller that reads it. A write that Azure accepted stays accepted.
    body: Result<Held, Excess>,
}

/// How long a caller is prepared to go on asking.
#[derive(Clone, Copy)]
pub enum Patience<'a> {
    /// One try. The caller has its own way to come back, or a person is waiting.
    None,
    /// Retries passing faults, and waits as long as a 429 says, telling the listener of each wait.
    Waits(&'a (dyn Fn(Duration) + Sync)),
}

impl Http {
    pub fn new() -> Result<Http, reqwest::Error> {
        let builder = reqwest::Client::builder()
            .user_agent(concat!("creditgate/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10));
        let room = Room::new(SMALL_BODY, MAX_BODY, MAX_LARGE_BODIES);
        builder.build().map(|client| Http {
            transport: Arc::new(client.clone()),
            client,
            listener: Arc::new(|_, _| ()),
            room,
        })
    }

    /// Sends over `transport`, and never over the network.
    pub fn over(self, transport: impl Transport + 'static) -> Http {
        Http { transport: Arc::new(transport), ..self }
    }

    pub fn telling(self, listener: impl Fn(&'static str, &'static str) + Send + Sync + 'static) -> Http {
        Http { listener: Arc::new(listener), ..self }
    }

    pub(super) async fn send(&self, api: &'static str, request: RequestBuilder) -> Result<Reply, Fault> {
        let late = |_| Err(Fault::Unanswered("the request timed out".to_owned()));
        let reply =
            tokio::time::timeout(TIMEOUT, exchange(&*self.transport, request, &self.room)).await.unwrap_or_else(late);
        let outcome = match &reply {
            Ok(Reply { body: Err(_), .. }) => "error",
            Ok(_) => "ok",
            // That a VM does not exist is an answer.
            Err(fault) if api == "compute" && fault.status() == Some(404) => "ok",
            Err(Fault::Throttled(_) | Fault::ThrottledBlindly) => "throttled",
            Err(_) => "error",
        };
        (self.listener)(api, outcome);
        reply
    }

    /// Posts to somebody other than Azure, and gives the status alone. The caller sets the deadline.
    pub async fn post_elsewhere(&self, url: Url, body: &serde_json::Value) -> Result<u16, Fault> {
        let request = self.client.post(url).json(body).build().map_err(transport::fault)?;
        Ok(self.transport.exchange(request).await?.status().as_u16())
    }

    pub(super) fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.client.request(method, url)
    }
}

async fn exchange(transport: &dyn Transport, request: RequestBuilder, room: &Room) -> Result<Reply, Fault> {
    let mut response = transport.exchange(request.build().map_err(transport::fault)?).await?;
    let (status, headers) = (response.status().as_u16(), std::mem::take(response.headers_mut()));
    match status {
        200..300 => Ok(Reply { status, headers, body: receive(response, room).await? }),
        429 => Err(longest_wait(&headers).map_or(Fault::ThrottledBlindly, Fault::Throttled)),
        _ => Err(match receive(response, &Room::new(SMALL_BODY, SMALL_BODY, 0)).await? {
            Ok(body) => Fault::answered(status, body.bytes()),
            Err(_) => Fault::answered(status, b"its body is over the limit of 256 KiB"),
        }),
    }
}

/// Stops reading at the first chunk that does not fit.
async fn receive(mut response: Response, room: &Room) -> Result<Result<Held, Excess>, Fault> {
    let mut body = room.hold();
    while let Some(chunk) = response.chunk().await.map_err(transport::fault)? {
        if let Err(excess) = body.push(&chunk) {
            return Ok(Err(excess));
        }
    }
    Ok(Ok(body))
}

/// Azure has seven headers for a wait, and may send several. All end alike.
pub(super) fn longest_wait(headers: &HeaderMap) -> Option<Duration> {
    let waits = headers.iter().filter(|(name, _)| name.as_str().ends_with("retry-after"));
    let seconds = waits.filter_map(|(_, value)| value.to_str().ok()?.trim().parse::<u64>().ok()).max()?;
    Some(Duration::from_secs(seconds.max(1)).min(MAX_WAIT))
}

impl Patience<'_> {
    pub(super) async fn ask<F: Future<Output = Result<Reply, Fault>>>(
        self,
        attempt: impl Fn() -> F,
    ) -> Result<Reply, Fault> {
        let Patience::Waits(listener) = self else { return attempt().await };
        let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_max_times(2);
        let (mut pauses, mut waits) = (pauses.with_jitter().build(), 0..MAX_WAITS);
        loop {
            let fault = match attempt().await {
                Ok(reply) => return Ok(reply),
                Err(fault) => fault,
            };
            let pause = match fault {
                Fault::Throttled(wait) => waits.next().map(|_| wait).inspect(|wait| listener(*wait)),
                _ => pauses.next().filter(|_| fault.is_transient()),
            };
            tokio::time::sleep(pause.ok_or(fault)?).await;
        }
    }
}

impl Reply {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Fault> {
        self.json_within(MAX_VALUES)
    }

    pub fn json_within<'a, T: Deserialize<'a>>(&'a self, values: usize) -> Result<T, Fault> {
        let over = |words: &str| Err(Fault::Garbled(words.to_owned()));
        let body = match &self.body {
            Ok(body) => body.bytes(),
            Err(Excess::Alone) => return over("it is over 32 MiB"),
            Err(Excess::Together) => return over("it and the other large answers are over the limit of 48 MiB"),
        };
        if has_more_values(body, values) {
            return over(&format!("it is over the limit of {values} values"));
        }
        parse(body)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Fault> {
    serde_json::from_slice(json).map_err(|error| {
        let what = if error.is_data() { "it is not of the documented shape" } else { "it is not JSON" };
        // serde's own text would quote the body, which may hold a token.
        Fault::Garbled(format!("{what} (line {}, column {})", error.line(), error.column()))
    })
}
