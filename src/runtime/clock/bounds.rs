//! What causality alone says of the GPU's clock.

use super::line::{Drift, Rate};

/// The counter read `tick` at some time from `earliest` to `latest`.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    tick: u64,
    earliest: i64,
    latest: i64,
    /// Fences were last polled at this time.
    seen: i64,
    /// `latest` rests on this many polls in close succession.
    polls: u32,
}

impl Bounds {
    /// A starved worker sees a fence late, but hardly this many times running.
    const ENOUGH_POLLS: u32 = 32;
    const SUCCESSION_NS: i64 = 250_000_000;
    /// The best of those polls is at most this late.
    const POLLING_NS: i64 = 4_000_000;

    /// Returns the bounds that one submission gives, whose fence was `seen` to have signalled.
    pub fn new(tick: u64, earliest: i64, seen: i64) -> Self {
        Self {
            tick,
            earliest: earliest.min(seen),
            latest: seen,
            seen,
            polls: 1,
        }
    }

    /// Adds what earlier submissions showed, unless they contradict this one: then the counter
    /// has jumped, and they no longer count.
    pub fn narrowed_by(self, earlier: Option<Self>, rate: Rate, bits: u32) -> Self {
        let Some(earlier) = earlier else {
            return self;
        };
        let about = self.latest - earlier.latest;
        let elapsed = rate.nanoseconds(rate.ticks_between(earlier.tick, self.tick, about, bits));
        let drift = Drift::UNMEASURED.over(elapsed) + 1;
        let narrowed = Self {
            earliest: self.earliest.max(earlier.earliest + elapsed - drift),
            latest: self.latest.min(earlier.latest + elapsed + drift),
            polls: match self.seen - earlier.seen {
                Self::SUCCESSION_NS.. => 1,
                since => earlier.polls.saturating_add((since > 0).into()),
            },
            ..self
        };
        if narrowed.earliest <= narrowed.latest {
            narrowed
        } else {
            self
        }
    }

    pub fn admit(self, time: i64, slack: i64) -> bool {
        (self.earliest - slack..=self.latest + slack).contains(&time)
    }

    /// Returns a time and its error bound. It errs early, so that no stage seems to end after its
    /// fence.
    ///
    /// A GPU that is sometimes idle makes `earliest` tight. One that never is leaves only `latest`.
    pub fn estimate(self) -> (i64, i64) {
        let time = if self.polls >= Self::ENOUGH_POLLS {
            self.earliest.max(self.latest - Self::POLLING_NS)
        } else {
            self.earliest
        };
        // A fence that is seen long after means a starved worker, or else the counter stood still.
        let latest = if self.seen - self.latest > Self::POLLING_NS {
            self.seen
        } else {
            self.latest
        };
        (time, (time - self.earliest).max(latest - time))
    }
}
