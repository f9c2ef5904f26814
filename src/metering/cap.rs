//! A tenant's two caps: whether a write or a start fits under them, and when its runs reach one.

use std::fmt;

use jiff::{SignedDuration, Timestamp};

use super::period::Period;
use super::tenant::{Enforcement, Tenant};
use super::usage::{Spending, Usage, by_month};
use crate::gate::committed::HOUR;
use crate::gate::{Money, span};

/// From this share of a cap, writes carry a warning.
const WARN_PERCENT: i128 = 80;

/// A run that is about to begin.
#[derive(Clone, Copy, Debug)]
pub struct Start {
    pub rate: Money,
    pub max_run: Option<SignedDuration>,
}

/// A refusal. Its text is the whole message.
#[derive(Clone, Debug, PartialEq)]
pub struct Exceeded {
    period: Period,
    /// What the write would bring the usage to.
    figure: String,
    /// The cap and the way out, which stay the same while usage grows.
    pub gist: String,
}

/// The caps that stop a tenant's VMs in one month.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HardCaps {
    pub period: Period,
    pub usd: Option<Money>,
    pub credits: Option<i64>,
}

impl HardCaps {
    /// Whether there is more to spend under these than under the `earlier` ones.
    pub fn exceed(&self, earlier: &HardCaps) -> bool {
        fn is_raised<T: Ord>(now: Option<T>, was: Option<T>) -> bool {
            was.is_some_and(|was| now.is_none_or(|now| now > was))
        }
        self.period > earlier.period || is_raised(self.usd, earlier.usd) || is_raised(self.credits, earlier.credits)
    }

    /// The cap that `spending` has reached, with the figures. Another month's spending reaches none.
    pub fn reached_by(&self, spending: &Spending) -> Option<String> {
        let (usd, credits, period) = (spending.usd, spending.credits, self.period);
        let dollars =
            self.usd.filter(|cap| usd >= *cap).map(|cap| format!("{} of its {cap} USD", usd.cents().max(cap)));
        let credits =
            self.credits.filter(|cap| credits >= *cap).map(|cap| format!("{credits} of its {cap} compute credits"));
        dollars.or(credits).filter(|_| Period::of(spending.time) == period).map(|used| format!("{used} for {period}"))
    }
}

impl Tenant {
    /// Whether `credits` more fit, and the start if there is one. It passes, with a warning, on unknown usage.
    pub fn check(&self, credits: i64, start: Option<Start>, now: Timestamp) -> Result<Option<String>, Exceeded> {
        let used = match &self.usage {
            Ok(usage) => usage.at(now),
            Err(cause) => return Ok(Some(format!("the quota is not checked, because {cause}"))),
        };
        match self.excess(&used, credits, start, now) {
            Some(exceeded) if self.enforcement == Enforcement::Warn => Ok(Some(exceeded.as_warning())),
            Some(exceeded) => Err(exceeded),
            None => Ok(start.and_then(|start| self.outruns(&used, start, now)).or(self.nearness(&used, credits, now))),
        }
    }

    /// The cap that leaves room for no write, whether or not that refuses anything.
    pub fn exceeded(&self, now: Timestamp) -> Option<Exceeded> {
        self.excess(&self.usage.as_ref().ok()?.at(now), self.tariff.write(0), None, now)
    }

    /// The refusal that every write would get, if there is one.
    pub fn read_only(&self, now: Timestamp) -> Option<Exceeded> {
        self.exceeded(now).filter(|_| self.enforcement != Enforcement::Warn)
    }

    /// A licence that cannot be checked leaves the cap on credits unknown, which stops nothing.
    pub fn hard_caps(&self, now: Timestamp) -> Option<HardCaps> {
        let (period, credits) = (Period::of(now), self.cap(now).filter(|_| !matches!(self.license, Some(Err(_)))));
        (self.enforcement == Enforcement::Stop).then(|| HardCaps { period, usd: self.budget(period), credits })
    }

    /// When a cap is reached if the billed runs go on, unless the month ends first. Each run's credits come whole, so
    /// for those it is the earliest that it can be.
    pub fn cap_reached(&self, spending: &Spending) -> Option<Timestamp> {
        let (period, billed) = (Period::of(spending.time), || spending.open.iter().filter(|run| run.billed));
        let dollars =
            self.budget(period).and_then(|cap| (cap - spending.usd).lasts(billed().map(|run| run.rate).sum()));
        let credits = self.cap(spending.time).and_then(|cap| {
            let runs = billed().filter(|run| run.is_compute).count() as i64;
            let left = cap.saturating_sub(spending.credits).saturating_sub(runs).max(0);
            Some(SignedDuration::from_millis(left.saturating_mul(self.tariff.ms_per_credit).checked_div(runs)?))
        });
        spending.time.checked_add(dollars.into_iter().chain(credits).min()?).ok().filter(|time| *time < period.end())
    }

    fn excess(&self, used: &Usage, credits: i64, start: Option<Start>, now: Timestamp) -> Option<Exceeded> {
        let (period, total) = (used.period, i128::from(used.credits) + i128::from(credits));
        // A run that begins with no credit to spare would be stopped as it starts.
        let total = total + i128::from(start.is_some() && self.enforcement == Enforcement::Stop);
        if let Some(cap) = self.cap(now).filter(|cap| *cap == 0 || total > i128::from(*cap)) {
            let gist = format!(" > {cap}. {}", self.way_out(period, now));
            return Some(Exceeded { period, figure: total.max(1).to_string(), gist });
        }
        let has_more_next_month = self.budget(period.plus(1)) > Some(Money::ZERO);
        let resets = || if has_more_next_month { resets(period) + " " } else { String::new() };
        let ask = || self.origin.ask_to_change("maxUSD");
        let Some(Start { rate, max_run }) = start else {
            let cap = self.budget(period).filter(|cap| used.usd >= *cap)?;
            let (resets, ask) = (resets(), ask());
            let gist = format!(
                " of {cap} USD is used, at list prices. {resets}To raise the cap, {ask}. Stops and deletes still pass."
            );
            return Some(Exceeded { period, figure: format!("{} USD", used.usd.cents().max(cap)), gist });
        };
        let time = self.counted_time(max_run);
        let (period, cost, cap) = self.overrun(used, rate, time, now)?;
        let (total, spent) = (used.taken(period) + cost, used.taken(period) - used.committed(period));
        let figure = format!(
            "{} USD > {cap} USD at list prices, short by {} USD. That is {} USD used, {} USD committed to running VMs \
             and {} USD",
            total.apart_from(cap),
            (total - cap).cents(),
            spent.cents(),
            used.committed(period).cents(),
            cost.cents(),
        );
        let (time, shorten) = match time {
            HOUR => ("one hour".to_owned(), ""),
            whole => (format!("that month's part of {}", span::show(whole)), " or shorten maxRunDuration"),
        };
        let stop_others = if used.committed(period) > Money::ZERO { " or stop other VMs" } else { "" };
        let advice = if spent < cap { format!("Choose a smaller size{shorten}{stop_others}. ") } else { String::new() };
        let gist = format!(" for {time} of this VM. {advice}{}To raise the cap of {cap} USD, {}.", resets(), ask());
        Some(Exceeded { period, figure, gist })
    }

    /// The first month in which this run does not fit, with the run's part of it and its cap.
    fn overrun(
        &self,
        used: &Usage,
        rate: Money,
        time: SignedDuration,
        now: Timestamp,
    ) -> Option<(Period, Money, Money)> {
        let mut months = by_month(rate, time, now).filter_map(|(month, cost)| Some((month, cost, self.budget(month)?)));
        months.find(|(month, cost, cap)| used.taken(*month) + *cost > *cap)
    }

    /// For a declared run that counts only for its next hour.
    fn outruns(&self, used: &Usage, start: Start, now: Timestamp) -> Option<String> {
        let (period, cost, cap) = self.overrun(used, start.rate, start.max_run?, now)?;
        let total = (used.taken(period) + cost).apart_from(cap);
        Some(format!(
            "if this VM runs for its whole maxRunDuration, namespace {} comes to {total} of its {cap} USD for {period}, \
             and nothing stops it at the cap",
            self.namespace
        ))
    }

    fn nearness(&self, used: &Usage, credits: i64, now: Timestamp) -> Option<String> {
        let (period, total) = (used.period, i128::from(used.credits) + i128::from(credits));
        let near = |used: i128, cap: i64| cap > 0 && used * 100 >= i128::from(cap) * WARN_PERCENT;
        let credits = self.cap(now).filter(|cap| near(total, *cap));
        let credits = credits.map(|cap| format!("{total} of its {cap} compute credits for {period}"));
        let usd = self.budget(period).filter(|cap| near(used.taken(period).micros().into(), cap.micros())).map(|cap| {
            let more = Some(used.committed(period).cents()).filter(|more| *more > Money::ZERO);
            let more = more.map(|more| format!(", and has {more} USD more committed to running VMs"));
            format!("{} of its {cap} USD for {period}{}", used.usd.apart_from(cap), more.unwrap_or_default())
        });
        credits.or(usd).map(|nearly| format!("namespace {} has used {nearly}", self.namespace))
    }

    fn way_out(&self, period: Period, now: Timestamp) -> String {
        let resets = resets(period);
        let install = "ask the platform team to run `creditgate license install` with a new one";
        match &self.license {
            None => format!(
                "{resets} To raise the cap, {}. Stops and deletes still pass.",
                self.origin.ask_to_change("maxComputeCredits")
            ),
            Some(Ok(claims)) if claims.has_expired(now) => {
                format!("The licence expired at {}; {install}. Stops and deletes still pass.", claims.expiry())
            }
            Some(Ok(_)) => format!("{resets} A licence sets the cap; to raise it, {install}."),
            Some(Err(fault)) => format!("{resets} The licence lifts no cap, because {fault}; {install}."),
        }
    }
}

fn resets(period: Period) -> String {
    format!("Usage resets on {}-01 (UTC).", period.plus(1))
}

impl Exceeded {
    pub const OPENING: &str = "compute quota exceeded";

    pub fn as_warning(&self) -> String {
        format!("{self} Nothing is refused, because whenExceeded is Warn.")
    }
}

impl fmt::Display for Exceeded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} for {}: {}{}", Exceeded::OPENING, self.period, self.figure, self.gist)
    }
}
