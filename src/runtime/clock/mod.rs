//! Puts GPU ticks on the host's `CLOCK_BOOTTIME`.
//!
//! Two kinds of evidence say when a tick happened. A *calibration* reads both clocks at once: it
//! is precise, but some drivers have none and some get it wrong. *Causality* is coarse and always
//! holds: work runs after its submit and before its fence is seen. So calibration is used
//! wherever causality agrees with it, and causality alone otherwise.
//!
//! One submission gets one mapping, so that stages which share a timestamp share a nanosecond.

mod bounds;
mod line;
#[cfg(test)]
mod tests;
mod ticks;

use std::ops::Range;

use bounds::Bounds;
pub use line::Calibration;
use line::{Drift, Line, Rate, Tracker};
use ticks::{TickSpan, signed};

/// A calibration that misses causality by more than this is taken to be wrong. This is also the
/// most that a submission is moved to keep it behind the one before.
const TOLERANCE_NS: i64 = 1_000_000;

/// When a submission was made, and when it was seen to be finished.
#[derive(Clone, Copy, Debug)]
pub struct Lifetime {
    pub submitted: u64,
    pub finished: u64,
}

/// What one queue remembers, to keep its submissions in order when the mapping changes.
#[derive(Debug)]
pub struct QueueClock {
    valid_bits: u32,
    /// This is the queue's latest timestamp, in ticks and in nanoseconds.
    last: Option<(u64, i64)>,
}

impl QueueClock {
    pub fn new(valid_bits: u32) -> Self {
        Self {
            valid_bits: valid_bits.clamp(1, 64),
            last: None,
        }
    }
}

/// One device's timestamp counter, and all that is known of when it read what.
#[derive(Debug)]
pub struct GpuClock {
    nominal: Rate,
    /// No queue has fewer valid bits, so any two readings can be compared in this many.
    common_bits: u32,
    calibrations: Tracker,
    bounds: Option<Bounds>,
    /// Whether the diagnostics have been told that calibrations contradict causality.
    has_told_of_contradiction: bool,
}

impl GpuClock {
    pub fn new(period_ns: f32, common_bits: u32) -> Self {
        Self {
            nominal: Rate::from_period(period_ns),
            common_bits: common_bits.clamp(1, 64),
            calibrations: Tracker::default(),
            bounds: None,
            has_told_of_contradiction: false,
        }
    }

    pub fn calibrate(&mut self, sample: Calibration) {
        let continuous = self
            .calibrations
            .add(sample, self.nominal, self.common_bits);
        if !continuous {
            tracing::debug!(?sample, "the GPU's clock has jumped");
            self.bounds = None;
        }
    }

    /// Replaces one submission's ticks by nanoseconds, or by 0 where a value cannot be right.
    /// Returns how far the times may be off, or `None` if no value was good.
    pub fn convert(
        &mut self,
        values: &mut [u64],
        life: Lifetime,
        queue: &mut QueueClock,
    ) -> Option<u64> {
        let (submitted, finished) = (life.submitted as i64, life.finished as i64);
        let longest = (finished - submitted).max(0);
        let window = self.nominal.ticks(longest + longest / 256 + TOLERANCE_NS);
        let Some(span) = TickSpan::of(values, queue.valid_bits, window) else {
            values.fill(0);
            return None;
        };

        let placed = self.place(span, submitted, finished);
        let (mut end, mut rate) = (placed.end, placed.rate);
        let mut length = rate.nanoseconds(span.length as i64);
        // Long work on a fast counter seems to start before its submit. Its end is the better
        // known, so it is shortened rather than moved.
        let too_long = submitted - (end.min(finished) - length);
        let doubt = placed.drift.over(length);
        if too_long > placed.end_error && doubt > 0 {
            rate = Rate::of(length - too_long.min(doubt), span.length as i64);
            length = rate.nanoseconds(span.length as i64);
        }
        let error = placed.end_error + doubt;
        if let Some((last_tick, last_time)) = queue.last {
            let gap = signed(span.first.wrapping_sub(last_tick), queue.valid_bits);
            let overlap = last_time - (end - length);
            if gap >= 0 && overlap > 0 && overlap <= error.max(TOLERANCE_NS) {
                end += overlap;
            }
        }
        let start = (end.min(finished) - length).max(submitted);
        queue.last = Some((span.last(), start + length));

        for value in values {
            let offset = span.offset_of(*value, queue.valid_bits);
            *value = offset.map_or(0, |ticks| (start + rate.nanoseconds(ticks as i64)) as u64);
        }
        Some(error as u64 + placed.end.abs_diff(start + length))
    }

    /// Whether a query's value is from within `life`, and later than all that the queue has read.
    pub fn is_new(&self, tick: u64, life: &Range<u64>, queue: &QueueClock) -> bool {
        let (start, now) = (life.start as i64, life.end as i64);
        let time = match (queue.last, self.calibrations.current) {
            (Some((last_tick, last_time)), _) => {
                let (elapsed, bits) = (now - last_time, self.common_bits);
                let ticks = self.nominal.ticks_between(last_tick, tick, elapsed, bits);
                (ticks > 0).then(|| last_time + self.nominal.nanoseconds(ticks))
            }
            (None, line) => line.map(|line| line.time_of(tick, now, self.common_bits)),
        };
        let latest = now + TOLERANCE_NS + Drift::UNMEASURED.over(now - start);
        tick != 0 && time.is_some_and(|time| (start..=latest).contains(&time))
    }

    fn place(&mut self, span: TickSpan, submitted: i64, finished: i64) -> Placement {
        let length = self.nominal.nanoseconds(span.length as i64);
        let own = Bounds::new(span.last(), submitted + length, finished);
        let bounds = own.narrowed_by(self.bounds, self.nominal, self.common_bits);
        // Such work may have read the counter of before, and says nothing of the present one.
        let near_jump = submitted < self.calibrations.jumped;
        if !near_jump {
            self.bounds = Some(bounds);
        }

        let slack = TOLERANCE_NS + Drift::UNMEASURED.over(length);
        let fitting = |line: Line| {
            let end = line.time_of(span.last(), finished, self.common_bits);
            bounds.admit(end, slack + line.error).then(|| Placement {
                end,
                end_error: line.error + line.drift.over(end - line.checked),
                rate: line.rate,
                drift: line.drift,
            })
        };
        let lines = [self.calibrations.current, self.calibrations.previous];
        match lines.map(|line| line.and_then(fitting)) {
            [Some(after), Some(before)] if near_jump => after.or_if_earlier(before),
            [Some(placement), _] | [None, Some(placement)] => placement,
            [None, None] => {
                if self.calibrations.current.is_some() && !self.has_told_of_contradiction {
                    self.has_told_of_contradiction = true;
                    tracing::info!(
                        calibration = ?self.calibrations.current,
                        ?bounds,
                        "calibrated timestamps contradict a submit or its fence, which place the work instead"
                    );
                }
                let (end, end_error) = bounds.estimate();
                Placement {
                    end,
                    end_error,
                    rate: self.nominal,
                    drift: Drift::UNMEASURED,
                }
            }
        }
    }
}

/// When a submission's last tick happened, and how long the ticks before it were.
#[derive(Clone, Copy, Debug)]
struct Placement {
    end: i64,
    end_error: i64,
    rate: Rate,
    drift: Drift,
}

impl Placement {
    /// Chooses between two that may both be right. The earlier cannot put a stage after its fence.
    fn or_if_earlier(self, other: Self) -> Self {
        Self {
            end_error: self.end_error.max(other.end_error) + (self.end - other.end).abs(),
            ..std::cmp::min_by_key(self, other, |placement| placement.end)
        }
    }
}
