//! Estimates for how long a thread ran within any stretch of time.
//!
//! The layer reads the thread's running time where a call begins or ends, at most once a
//! millisecond. Between two readings, the running time goes evenly to the moments at which the
//! thread is not known to have been waiting.

use std::ops::Range;

use crate::stretch::{length, overlapping, shared};

#[derive(Default)]
pub struct ThreadClock {
    /// The thread had run for so long in all at each time. Both rise.
    readings: Vec<(u64, u64)>,
    /// These are in order, and each has the sum of those before it.
    waits: Vec<(Range<u64>, u64)>,
}

/// Says for how long a thread ran, within the time that its readings cover.
#[derive(Clone, Copy, Default)]
pub struct Ran {
    pub running: u64,
    pub covered: u64,
}

impl ThreadClock {
    /// The `waits` must be in order, and must not overlap.
    pub fn new(mut readings: Vec<(u64, u64)>, waits: impl Iterator<Item = Range<u64>>) -> Self {
        readings.sort_unstable();
        readings.dedup_by_key(|&mut (time, _)| time);
        let mut sum = 0;
        let waits = waits.map(|wait| {
            sum += length(&wait);
            (wait.clone(), sum - length(&wait))
        });
        Self {
            readings,
            waits: waits.collect(),
        }
    }

    fn waiting_in(&self, time: &Range<u64>) -> u64 {
        match overlapping(&self.waits, |(wait, _)| wait, time) {
            [] => 0,
            [(only, _)] => shared(only, time),
            [(first, before_first), .., (last, before_last)] => {
                before_last - before_first - length(first)
                    + shared(first, time)
                    + shared(last, time)
            }
        }
    }

    pub fn ran_in(&self, time: &Range<u64>) -> Ran {
        let first = self.readings.partition_point(|&(at, _)| at <= time.start);
        let mut ran = Ran::default();
        for pair in self.readings[first.saturating_sub(1)..].windows(2) {
            let ((start, ran_before), (end, ran_after)) = (pair[0], pair[1]);
            if start >= time.end {
                break;
            }
            let part = start.max(time.start)..end.min(time.end);
            let (waiting, part_waiting) = (self.waiting_in(&(start..end)), self.waiting_in(&part));
            let free = end - start - waiting;
            let running = ran_after.saturating_sub(ran_before).min(end - start);
            // What does not fit outside the waits was spent in them, as by a driver that spins.
            ran.running += portion(running.min(free), length(&part) - part_waiting, free)
                + portion(running.saturating_sub(free), part_waiting, waiting);
            ran.covered += length(&part);
        }
        ran
    }
}

fn portion(amount: u64, part: u64, whole: u64) -> u64 {
    (u128::from(amount) * u128::from(part) / u128::from(whole.max(1))) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn running_time_goes_first_to_the_moments_outside_waits() {
        let readings = vec![(100, 5), (200, 35), (300, 125)];
        let clock = ThreadClock::new(
            readings,
            [110..130, 140..150, 160..170, 250..290].into_iter(),
        );
        let running = |time| clock.ran_in(&time).running;
        assert_eq!(
            [100..200, 170..200, 110..130, 120..165].map(running),
            [30, 15, 0, 10]
        );
        // The second interval has 90 of running, and room for only 60 outside its wait.
        assert_eq!([200..250, 250..290, 0..1000].map(running), [50, 30, 120]);
        assert_eq!(
            [0..150, 290..400, 300..400].map(|time| clock.ran_in(&time).covered),
            [50, 10, 0]
        );
    }
}
