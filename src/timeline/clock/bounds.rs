//! What causality alone says of the GPU's clock.

use super::line::Rate;

/// The counter read `tick` at some time from `earliest` to `latest`.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub tick: u64,
    pub earliest: i64,
    pub latest: i64,
}

impl Bounds {
    /// The clocks are taken to drift by at most one part in this many.
    const DRIFT: i64 = 1000;
    /// A fence is seen at most about this long after it signals.
    const POLLING_NS: i64 = 4_000_000;

    /// Adds what earlier submissions showed, unless they contradict this one: then the counter
    /// has jumped, and they no longer count.
    pub fn narrowed_by(self, earlier: Option<Self>, rate: Rate, bits: u32) -> Self {
        let Some(earlier) = earlier else {
            return self;
        };
        let about = self.latest - earlier.latest;
        let elapsed = rate.nanoseconds(rate.ticks_between(earlier.tick, self.tick, about, bits));
        let drift = elapsed.abs() / Self::DRIFT + 1;
        let narrowed = Self {
            tick: self.tick,
            earliest: self.earliest.max(earlier.earliest + elapsed - drift),
            latest: self.latest.min(earlier.latest + elapsed + drift),
        };
        match narrowed.earliest <= narrowed.latest {
            true => narrowed,
            false => self,
        }
    }

    pub fn admit(self, time: i64, slack: i64) -> bool {
        (self.earliest - slack..=self.latest + slack).contains(&time)
    }

    /// A time and its error bound. It errs early, so that no stage seems to end after its fence:
    /// an idle GPU makes `earliest` tight, and a busy one leaves only `latest` to go by.
    pub fn estimate(self) -> (i64, i64) {
        let time = self.earliest.max(self.latest - Self::POLLING_NS);
        (time, (time - self.earliest).max(self.latest - time))
    }
}
