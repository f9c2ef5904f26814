//! The price of a size or an item, from the books of a placement's locations.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::book::{PriceBook, QUOTE_LIFE, Quote};
use super::money::Money;
use super::refusal::Refusal;
use super::text::{excerpt, seconds};

/// The quote that the gate uses for a size: the highest in any location of the VM's placement.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Price<'a> {
    pub quote: &'a Quote,
    pub region: &'a str,
}

/// The book of each location of one placement, or the reason why it is missing.
#[derive(Clone, Debug, Default)]
pub struct Prices {
    books: Vec<(String, Result<Arc<PriceBook>, String>)>,
    /// The default placement's holds the others', so that a location of one prices or blocks no start in another.
    placed: BTreeMap<String, Prices>,
}

impl Prices {
    pub fn new(books: Vec<(String, Result<Arc<PriceBook>, String>)>) -> Prices {
        Prices { books, placed: BTreeMap::new() }
    }

    pub fn with_placements(self, placed: BTreeMap<String, Prices>) -> Prices {
        Prices { placed, ..self }
    }

    /// Those that gate a start in this placement.
    pub fn of(&self, placement: Option<&str>) -> &Prices {
        placement.and_then(|name| self.placed.get(name)).unwrap_or(self)
    }

    /// One missing book leaves every price unknown: the highest of half the locations is not the highest.
    pub fn highest(&self, size: &str, now: Timestamp) -> Result<Price<'_>, Refusal> {
        let key = key_of(size);
        let unknown = |cause: String| Refusal::PriceUnknown { size: excerpt(size, 64), cause };
        if self.books.is_empty() {
            return Err(unknown("the operator has published no locations".to_owned()));
        }
        let mut highest: Option<Price<'_>> = None;
        for (region, book) in &self.books {
            let book = book.as_ref().map_err(|why| unknown(format!("there is no price list for {region}: {why}")))?;
            if now.duration_since(book.time) > QUOTE_LIFE {
                return Err(unknown(format!("the price list for {region} was last read at {}", seconds(book.time))));
            }
            let quote = book.quotes.get(&key).filter(|quote| quote.is_live(now));
            if let Some(quote) = quote.filter(|quote| highest.is_none_or(|best| quote.rate > best.quote.rate)) {
                highest = Some(Price { quote, region });
            }
        }
        highest.ok_or_else(|| Refusal::SizeUnknown {
            size: excerpt(size, 64),
            locations: self.books.iter().map(|(region, _)| region.clone()).collect(),
            nearest: self.nearest(&key),
        })
    }

    /// The last quote for a size in each location that has one, however old.
    pub fn quotes(&self, size: &str) -> Vec<Price<'_>> {
        let key = key_of(size);
        self.read().filter_map(|book| Some(Price { quote: book.quotes.get(&key)?, region: &book.location })).collect()
    }

    /// What a machine that runs anyway costs: its own location's quote, or else the highest.
    pub fn local_rate(&self, size: &str, location: &str) -> Option<Money> {
        let key = key_of(size);
        self.local(Some(location), |book| Some(book.quotes.get(&key)?.rate))
    }

    /// The same for Spot. With no location, the highest.
    pub fn spot(&self, size: &str, location: Option<&str>) -> Option<Money> {
        let key = key_of(size);
        self.local(location, |book| book.spot.get(&key).copied())
    }

    pub(super) fn local_item(&self, item: &str, location: &str) -> Option<Money> {
        self.local(Some(location), |book| Some(book.items.get(item)?.rate))
    }

    /// As for a size, it is unknown while any location's list is.
    pub(super) fn highest_item(&self, item: &str, now: Timestamp) -> Option<Money> {
        let is_read = |book: &PriceBook| book.items_time.is_some_and(|time| now.duration_since(time) <= QUOTE_LIFE);
        let live = |book: &PriceBook| Some(book.items.get(item).filter(|quote| quote.is_live(now))?.rate);
        self.local(None, live).filter(|_| self.books.iter().all(|(_, book)| book.as_deref().is_ok_and(is_read)))
    }

    fn local(&self, location: Option<&str>, price: impl Fn(&PriceBook) -> Option<Money>) -> Option<Money> {
        let Some(location) = location else { return self.read().filter_map(price).max() };
        let local = self.anywhere().find(|book| book.location == location).and_then(&price);
        local.or_else(|| self.anywhere().filter_map(price).max())
    }

    /// Every size that some location quotes, in Compute's spelling.
    pub fn sizes(&self) -> Vec<&str> {
        let all = self.read().flat_map(|book| &book.quotes).map(|(key, quote)| (key, quote.size.as_str()));
        BTreeMap::from_iter(all).into_values().collect()
    }

    /// Compute's own spelling of a size that some location quotes.
    pub fn spelling(&self, size: &str) -> Option<&str> {
        let key = key_of(size);
        self.anywhere().find_map(|book| Some(book.quotes.get(&key)?.size.as_str()))
    }

    fn anywhere(&self) -> impl Iterator<Item = &PriceBook> {
        self.read().chain(self.placed.values().flat_map(Prices::read))
    }

    fn read(&self) -> impl Iterator<Item = &PriceBook> {
        self.books.iter().filter_map(|(_, book)| book.as_deref().ok())
    }

    fn nearest(&self, key: &str) -> Option<String> {
        const MAX_EDITS: usize = 4;
        let bare = |key: &'_ str| key.strip_prefix("standard_").unwrap_or(key).to_owned();
        let wanted = bare(key);
        let near = self.read().flat_map(|book| &book.quotes).filter_map(|(known, quote)| {
            let known = bare(known);
            let edits =
                (known.len().abs_diff(wanted.len()) <= MAX_EDITS).then(|| strsim::osa_distance(&wanted, &known))?;
            (edits <= MAX_EDITS).then_some((edits, &quote.size))
        });
        near.min().map(|(_, size)| size.clone())
    }
}

/// What a book holds a size under.
fn key_of(size: &str) -> String {
    size.trim().to_ascii_lowercase()
}
