//! The mapping that calibrations give: a point and a rate.

use super::signed;

/// Both clocks, read at the same moment give or take `deviation` nanoseconds.
#[derive(Clone, Copy, Debug)]
pub struct Calibration {
    pub ticks: u64,
    pub time: u64,
    pub deviation: u64,
}

/// Nanoseconds per tick, with 32 bits of fraction. Floats would lose nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate(i128);

impl Rate {
    pub fn from_period(period_ns: f32) -> Self {
        Self(((f64::from(period_ns) * 2f64.powi(32)) as i128).clamp(1, i64::MAX.into()))
    }

    /// `ticks` is above 0.
    pub fn of(nanoseconds: i64, ticks: i64) -> Self {
        Self(((i128::from(nanoseconds) << 32) / i128::from(ticks)).max(1))
    }

    pub fn nanoseconds(self, ticks: i64) -> i64 {
        saturate((i128::from(ticks) * self.0 + (1 << 31)) >> 32)
    }

    pub fn ticks(self, nanoseconds: i64) -> i64 {
        saturate((i128::from(nanoseconds) << 32) / self.0)
    }

    /// The ticks from `from` to `to`, on a counter that may have wrapped any number of times in
    /// about `elapsed` nanoseconds.
    pub fn ticks_between(self, from: u64, to: u64, elapsed: i64, bits: u32) -> i64 {
        let expected = self.ticks(elapsed);
        let surplus = to.wrapping_sub(from).wrapping_sub(expected as u64);
        expected.saturating_add(signed(surplus, bits))
    }
}

/// Leaves room to add and subtract times, however wild a driver's values are.
fn saturate(value: i128) -> i64 {
    const LIMIT: i128 = 1 << 60;
    value.clamp(-LIMIT, LIMIT) as i64
}

/// How far a rate may be off: by one part in this many.
#[derive(Clone, Copy, Debug)]
pub struct Drift(i64);

impl Drift {
    /// What is assumed of a rate that has not been measured.
    pub const UNMEASURED: Self = Self(1000);
    /// Clocks that differ by more have jumped, not drifted.
    const MOST: Self = Self(400);

    fn of(error: i64, elapsed: i64) -> Self {
        Self((elapsed / error.max(1)).max(Self::UNMEASURED.0))
    }

    pub fn over(self, elapsed: i64) -> i64 {
        elapsed.abs() / self.0
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Line {
    ticks: u64,
    time: i64,
    pub rate: Rate,
    /// Of the calibration that it goes through.
    deviation: i64,
    /// When it was last held against a calibration, and how far off it may have been then.
    pub checked: i64,
    pub error: i64,
    pub drift: Drift,
}

impl Line {
    fn through(sample: Calibration, rate: Rate) -> Self {
        let deviation = saturate(sample.deviation.into()) + rate.nanoseconds(1);
        Self {
            ticks: sample.ticks,
            time: sample.time as i64,
            rate,
            deviation,
            checked: sample.time as i64,
            error: deviation,
            drift: Drift::UNMEASURED,
        }
    }

    /// When the counter read `tick`, taking the wrap that is nearest to the time `near`.
    pub fn time_of(self, tick: u64, near: i64, bits: u32) -> i64 {
        let elapsed = near - self.time;
        let ticks = self.rate.ticks_between(self.ticks, tick, elapsed, bits);
        self.time + self.rate.nanoseconds(ticks)
    }
}

/// Follows a series of calibrations.
#[derive(Debug, Default)]
pub struct Tracker {
    pub current: Option<Line>,
    /// The line before the counter last jumped, for work that ran before the jump.
    pub previous: Option<Line>,
    /// When that jump was noticed.
    pub jumped: i64,
    /// Earlier points to measure the rate from: the older is used, the newer will replace it.
    baselines: Option<[Line; 2]>,
}

impl Tracker {
    const BASELINE_NS: i64 = 5_000_000_000;
    /// Reading the host's own clocks is about this exact.
    const NOISE_NS: i64 = 500;

    /// Returns false if the counter has jumped.
    pub fn add(&mut self, sample: Calibration, nominal: Rate, bits: u32) -> bool {
        let point = Line::through(sample, nominal);
        let (Some(line), Some([older, newer])) = (self.current, self.baselines) else {
            (self.current, self.baselines) = (Some(point), Some([point; 2]));
            return true;
        };
        let since = point.time - line.checked;
        let error = (line.time_of(point.ticks, point.time, bits) - point.time).abs();
        let noise = line.deviation + point.deviation + Self::NOISE_NS;
        if error > 2 * noise + Drift::MOST.over(since) {
            self.previous = self.current.replace(Line::through(sample, line.rate));
            (self.baselines, self.jumped) = (Some([point; 2]), point.time);
            return false;
        }
        if since > Self::BASELINE_NS {
            // A short suspend in a long gap passes for drift, and must not bend later rates.
            self.baselines = Some([point; 2]);
        } else if point.time - newer.time > Self::BASELINE_NS {
            self.baselines = Some([newer, point]);
        }
        // A line that still fits is kept, so that noise in the samples does not reach the trace.
        let fitted = match error > noise || point.deviation * 4 < line.deviation {
            true => Line::through(sample, Self::rate_between(older, point, nominal, bits)),
            false => Line {
                error: error + point.deviation,
                ..line
            },
        };
        self.current = Some(Line {
            checked: point.time,
            drift: Drift::of(error + noise, point.time - line.time),
            ..fitted
        });
        true
    }

    /// The measured rate, where it differs from the nominal one by more than noise explains.
    fn rate_between(from: Line, to: Line, nominal: Rate, bits: u32) -> Rate {
        let elapsed = to.time - from.time;
        let ticks = nominal.ticks_between(from.ticks, to.ticks, elapsed, bits);
        let drift = (nominal.nanoseconds(ticks) - elapsed).abs();
        if ticks <= 0 || drift <= from.deviation + to.deviation + Self::NOISE_NS {
            return nominal;
        }
        let limit = nominal.0 / i128::from(Drift::MOST.0);
        let Rate(measured) = Rate::of(elapsed, ticks);
        Rate(measured.clamp(nominal.0 - limit, nominal.0 + limit))
    }
}
