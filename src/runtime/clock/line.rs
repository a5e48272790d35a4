//! The mapping that calibrations give: a point and a rate.

use super::ticks::signed;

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

    /// Returns the rate at which `ticks`, which is above 0, take this many nanoseconds.
    pub fn of(nanoseconds: i64, ticks: i64) -> Self {
        Self(((i128::from(nanoseconds) << 32) / i128::from(ticks)).max(1))
    }

    pub fn nanoseconds(self, ticks: i64) -> i64 {
        saturate((i128::from(ticks) * self.0 + (1 << 31)) >> 32)
    }

    pub fn ticks(self, nanoseconds: i64) -> i64 {
        saturate((i128::from(nanoseconds) << 32) / self.0)
    }

    /// Counts the ticks from `from` to `to`, on a counter that may have wrapped any number of times
    /// in about `elapsed` nanoseconds.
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
    /// A rate that has not been measured is assumed to be this good.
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

/// A mapping from ticks to time: the counter read `ticks` at `time`, and runs at `rate`.
#[derive(Clone, Copy, Debug)]
pub struct Line {
    ticks: u64,
    time: i64,
    pub rate: Rate,
    /// This is the deviation of the calibration that the line goes through.
    deviation: i64,
    /// The line was last compared with a calibration at this time.
    pub checked: i64,
    /// The line may have been this far off then.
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

    /// Returns when the counter read `tick`, taking the wrap that is nearest to the time `near`.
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
    /// This was the line before the counter last jumped, and serves work that ran before the jump.
    pub previous: Option<Line>,
    /// That jump was noticed at this time.
    pub jumped: i64,
    /// The rate is measured from the older of these points, which the newer will replace.
    baselines: Option<[Line; 2]>,
}

impl Tracker {
    const BASELINE_NS: i64 = 5_000_000_000;
    /// Reading the host's own clocks is about this exact.
    const NOISE_NS: i64 = 500;

    /// Takes a calibration in, and returns false if it shows that the counter has jumped.
    pub fn add(&mut self, sample: Calibration, nominal: Rate, bits: u32) -> bool {
        let point = Line::through(sample, nominal);
        let (Some(line), Some([older, newer])) = (self.current, self.baselines) else {
            self.current = Some(point);
            self.baselines = Some([point; 2]);
            return true;
        };
        let since = point.time - line.checked;
        let error = (line.time_of(point.ticks, point.time, bits) - point.time).abs();
        let noise = line.deviation + point.deviation + Self::NOISE_NS;
        if error > 2 * noise + Drift::MOST.over(since) {
            self.previous = self.current.replace(Line::through(sample, line.rate));
            self.baselines = Some([point; 2]);
            self.jumped = point.time;
            return false;
        }
        if since > Self::BASELINE_NS {
            // A short suspend in a long gap passes for drift, and must not bend later rates.
            self.baselines = Some([point; 2]);
        } else if point.time - newer.time > Self::BASELINE_NS {
            self.baselines = Some([newer, point]);
        }
        // A line that still fits is kept, so that noise in the samples does not reach the trace.
        let fitted = if error > noise || point.deviation * 4 < line.deviation {
            Line::through(sample, Self::rate_between(older, point, nominal, bits))
        } else {
            Line {
                error: error + point.deviation,
                ..line
            }
        };
        self.current = Some(Line {
            checked: point.time,
            drift: Drift::of(error + noise, point.time - line.time),
            ..fitted
        });
        true
    }

    /// Returns the measured rate, or the nominal one where noise explains the difference.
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
