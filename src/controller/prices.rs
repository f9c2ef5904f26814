//! Walks each location's price list and publishes it as a book. A failed walk keeps the previous book.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use jiff::SignedDuration;
use tokio::time::Instant;

use super::account::Board;
use super::{Context, published};
use crate::api::billing::{PriceBookStatus, REFRESH_PRICES};
use crate::azure::Patience;
use crate::cluster::price_book;
use crate::gate::book::PriceBook;
use crate::gate::text::seconds;

const WALK_EVERY: SignedDuration = SignedDuration::from_hours(6);
const LONGEST_RETRY: Duration = Duration::from_secs(900);

/// What is known of one location between walks.
#[derive(Default)]
struct Walks {
    /// The earliest time for the next walk. It also covers the moment before the watch shows a new book.
    not_before: Option<Instant>,
    /// The pauses that are left, while walks keep failing.
    retries: Option<ExponentialBackoff>,
}

pub async fn run(cx: &Context, board: &Board) {
    let operator = &cx.config.operator;
    let (mut walks, mut snapshot, mut kept) = (HashMap::<String, Walks>::new(), cx.view.snapshot.clone(), None);
    loop {
        let placements = snapshot.borrow_and_update().placements.clone();
        let mut locations = operator.locations.clone();
        let placed = BTreeSet::from_iter(placements.usable().flat_map(|(_, placement)| &placement.policy.locations));
        locations.extend(placed.into_iter().filter(|location| !operator.locations.contains(location)).cloned());
        if kept.as_ref() != Some(&locations) && placements.unlisted.is_none() {
            drop_unconfigured(cx, board, &locations).await;
            walks.retain(|location, _| locations.contains(location));
            kept = Some(locations.clone());
        }
        let handled = board.read(|posted| posted.handled_price_refresh.clone());
        let asked = cx.view.request(REFRESH_PRICES).filter(|token| Some(token) != handled.as_ref());
        for location in &locations {
            let walks = walks.entry(location.clone()).or_default();
            if asked.is_none() && walks.not_before.is_some_and(|at| Instant::now() < at) {
                continue;
            }
            let held = price_book::read(&cx.view.price_books.borrow(), &operator.namespace, location);
            let is_old = |time| cx.clock.now().duration_since(time) > WALK_EVERY;
            let stale = held.as_ref().is_none_or(|book| is_old(book.time) || book.items_time.is_none_or(is_old));
            let (book, error) = match asked.is_some() || stale {
                true => walk(cx, location, held.as_ref()).await.unwrap_or_else(|error| (held, Some(error))),
                false => (held, None),
            };
            let retries = ExponentialBuilder::new().with_min_delay(cx.config.sync).with_max_delay(LONGEST_RETRY);
            walks.retries = error.as_ref().map(|_| walks.retries.take().unwrap_or(retries.without_max_times().build()));
            let pause = walks.retries.as_mut().and_then(Iterator::next).unwrap_or(cx.config.sync);
            walks.not_before = Some(Instant::now() + pause);
            note(cx, board, location, book.as_ref(), error);
        }
        if asked.is_some() {
            board.post(|posted| posted.handled_price_refresh = asked);
        }
        _ = tokio::time::timeout(cx.config.sync, snapshot.changed()).await;
    }
}

/// Sizes are published even if disks and addresses cannot be read, which the book then comes with the reason for.
async fn walk(
    cx: &Context,
    location: &str,
    held: Option<&PriceBook>,
) -> Result<(Option<PriceBook>, Option<String>), String> {
    let waiting = |wait: Duration| tracing::info!(location, seconds = wait.as_secs(), "the price list asks for a wait");
    let book = cx.prices.book(location, cx.clock.now(), Patience::Waits(&waiting)).await;
    let mut book = book.map_err(|error| error.to_string())?;
    let items = cx.prices.add_items(&mut book, Patience::Waits(&waiting)).await;
    held.inspect(|held| book.inherit(held));
    let published = published::publish(cx, &price_book::write(&book)).await;
    published.map_err(|error| format!("the price book cannot be published: {error}"))?;
    tracing::info!(location, sizes = book.quotes.len(), "the price list is read");
    Ok((Some(book), items.err().map(|error| error.to_string())))
}

fn note(cx: &Context, board: &Board, location: &str, book: Option<&PriceBook>, error: Option<String>) {
    if let Some(error) = &error {
        cx.metrics.failed("prices");
        tracing::warn!(location, error, "the price list is not read");
    }
    let entry = PriceBookStatus {
        location: location.to_owned(),
        sizes: book.map_or(0, |book| book.quotes.len() as i64),
        last_read_time: book.map(|book| seconds(book.time)),
        error,
    };
    board.post(|posted| match posted.price_books.iter_mut().find(|held| held.location == location) {
        Some(held) => *held = entry,
        None => posted.price_books.push(entry),
    });
}

async fn drop_unconfigured(cx: &Context, board: &Board, locations: &[String]) {
    board.post(|posted| posted.price_books.retain(|book| locations.contains(&book.location)));
    let wanted: Vec<String> = locations.iter().map(|location| price_book::name(location)).collect();
    published::keep_only(cx, &cx.view.price_books, |name| wanted.contains(name)).await;
}
