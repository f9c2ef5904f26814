//! An estimate of what is left of Resource Manager's rate limits, so that bulk work leaves room for stops.
//!
//! It holds nothing back until Azure has shown that it is counting, and it never sleeps: the caller comes back.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// How long Azure's last word on a limit is heeded.
const HEEDED_FOR: Duration = Duration::from_secs(120);

/// One of the subscription's token buckets.
pub struct Allowance {
    /// The header in which Azure says what is left.
    pub(super) header: &'static str,
    burst: f64,
    per_second: f64,
    /// What bulk work leaves untouched.
    reserve: f64,
    estimate: Mutex<Estimate>,
}

struct Estimate {
    tokens: f64,
    at: Instant,
    /// When Azure last said what is left, and how much that was.
    told: Option<(Instant, f64)>,
}

impl Estimate {
    fn heeded(&self) -> Option<f64> {
        self.told.filter(|(at, _)| at.elapsed() < HEEDED_FOR).map(|(_, left)| left)
    }
}

impl Allowance {
    pub(super) fn reads() -> Allowance {
        Allowance::new("x-ms-ratelimit-remaining-subscription-reads", 250.0, 25.0, 50.0)
    }

    pub(super) fn writes() -> Allowance {
        Allowance::new("x-ms-ratelimit-remaining-subscription-writes", 200.0, 10.0, 25.0)
    }

    fn new(header: &'static str, burst: f64, per_second: f64, reserve: f64) -> Allowance {
        let estimate = Mutex::new(Estimate { tokens: burst, at: Instant::now(), told: None });
        Allowance { header, burst, per_second, reserve, estimate }
    }

    /// Takes leave for one call that can wait, or says how long to wait.
    pub fn take(&self) -> Result<(), Duration> {
        let mut estimate = self.refilled();
        let short = self.reserve + 1.0 - estimate.tokens;
        if short > 0.0 && estimate.heeded().is_some() {
            return Err(Duration::from_secs_f64(short / self.per_second));
        }
        estimate.tokens = (estimate.tokens - 1.0).max(0.0);
        Ok(())
    }

    /// Takes leave for a call that cannot wait, and says how long it is until Azure would take that. Only many at once
    /// use up the reserve, and they would otherwise be throttled over and over.
    pub fn take_next(&self) -> Duration {
        let mut estimate = self.refilled();
        if estimate.heeded().is_none_or(|left| left >= self.reserve) {
            return Duration::ZERO;
        }
        estimate.tokens -= 1.0;
        Duration::from_secs_f64((-estimate.tokens).max(0.0) / self.per_second)
    }

    /// Azure's figure never raises the estimate, since it does not know of leave that has yet to be used.
    pub(super) fn told(&self, left: u32) {
        let mut estimate = self.refilled();
        (estimate.tokens, estimate.told) = (estimate.tokens.min(left.into()), Some((Instant::now(), left.into())));
    }

    fn refilled(&self) -> parking_lot::MutexGuard<'_, Estimate> {
        let (mut estimate, now) = (self.estimate.lock(), Instant::now());
        let refill = now.duration_since(estimate.at).as_secs_f64() * self.per_second;
        (estimate.tokens, estimate.at) = (self.burst.min(estimate.tokens + refill), now);
        estimate
    }
}
