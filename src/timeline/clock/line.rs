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

#[derive(Clone, Copy, Debug)]
pub struct Line {
    ticks: u64,
    time: i64,
    pub rate: Rate,
    /// Of the calibration that it goes through.
    deviation: i64,
    /// How far off it may be, going by the latest calibration.
    pub error: i64,
}

impl Line {
    fn through(sample: Calibration, rate: Rate) -> Self {
        let deviation = saturate(sample.deviation.into()) + rate.nanoseconds(1);
        Self {
            ticks: sample.ticks,
            time: sample.time as i64,
            rate,
            deviation,
            error: deviation,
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
    current: Option<Line>,
    /// The line before the counter last jumped, for work that ran before the jump.
    previous: Option<Line>,
    /// Earlier points to measure the rate from: the older is used, the newer will replace it.
    baselines: Option<[Line; 2]>,
    last_sample_time: i64,
}

impl Tracker {
    /// Clocks that differ by more than one part in this many have jumped, not drifted.
    const DRIFT: i64 = 400;
    const BASELINE_NS: i64 = 5_000_000_000;
    /// Reading the host's own clocks is about this exact.
    const NOISE_NS: i64 = 500;

    pub fn lines(&self) -> impl Iterator<Item = Line> {
        self.current.into_iter().chain(self.previous)
    }

    /// Returns false if the counter has jumped.
    pub fn add(&mut self, sample: Calibration, nominal: Rate, bits: u32) -> bool {
        let point = Line::through(sample, nominal);
        let since = point.time - std::mem::replace(&mut self.last_sample_time, point.time);
        let (Some(line), Some([older, newer])) = (self.current, self.baselines) else {
            (self.current, self.baselines) = (Some(point), Some([point; 2]));
            return true;
        };
        let error = (line.time_of(point.ticks, point.time, bits) - point.time).abs();
        let noise = line.deviation + point.deviation + Self::NOISE_NS;
        if error > 2 * noise + since.abs() / Self::DRIFT {
            self.previous = self.current.replace(Line::through(sample, line.rate));
            self.baselines = Some([point; 2]);
            return false;
        }
        if point.time - newer.time > Self::BASELINE_NS {
            self.baselines = Some([newer, point]);
        }
        // A line that still fits is kept, so that noise in the samples does not reach the trace.
        if error > noise || point.deviation * 4 < line.deviation {
            let rate = Self::rate_between(older, point, nominal, bits);
            self.current = Some(Line::through(sample, rate));
        } else {
            let error = error + point.deviation;
            self.current = Some(Line { error, ..line });
        }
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
        let limit = nominal.0 / i128::from(Self::DRIFT);
        let measured = (i128::from(elapsed) << 32) / i128::from(ticks);
        Rate(measured.clamp(nominal.0 - limit, nominal.0 + limit))
    }
}
