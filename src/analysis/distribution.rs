//! The statistics of a set of durations.

use serde::Serialize;

/// Holds the exact statistics of some durations, in nanoseconds.
///
/// A percentile is the smallest duration that at least that share of them does not exceed, so it is
/// always one that occurred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Distribution {
    /// There are so many durations.
    pub count: u64,
    /// The durations add up to this, or to more than 64 bits hold if it is `u64::MAX`.
    #[serde(rename = "total_ns")]
    pub total: u64,
    /// The mean is rounded to the nearest nanosecond.
    #[serde(rename = "mean_ns")]
    pub mean: u64,
    /// Half of the durations are at most this long.
    #[serde(rename = "p50_ns")]
    pub p50: u64,
    /// 95% of the durations are at most this long.
    #[serde(rename = "p95_ns")]
    pub p95: u64,
    /// 99% of the durations are at most this long.
    #[serde(rename = "p99_ns")]
    pub p99: u64,
    /// No duration is longer than this one.
    #[serde(rename = "max_ns")]
    pub max: u64,
}

impl Distribution {
    /// Measures `durations`, and reorders them in doing so. Every figure is 0 if there are none.
    pub fn of(durations: &mut [u64]) -> Self {
        let count = durations.len();
        if count == 0 {
            return Self::default();
        }
        let total: u128 = durations.iter().copied().map(u128::from).sum();
        // Each selection leaves the smaller values in front, for the next to choose from.
        let mut front = durations;
        let [max, p99, p95, p50] = [100, 99, 95, 50].map(|percent| {
            let rank = (count * percent).div_ceil(100);
            let (_, &mut value, _) = front.select_nth_unstable(rank - 1);
            front = &mut std::mem::take(&mut front)[..rank];
            value
        });
        Self {
            count: count as u64,
            total: total.try_into().unwrap_or(u64::MAX),
            mean: ((total + count as u128 / 2) / count as u128) as u64,
            p50,
            p95,
            p99,
            max,
        }
    }
}

/// Returns the median. That is the lower one where there are two, and 0 where there are no values.
pub fn median(values: impl Iterator<Item = u64>) -> u64 {
    let mut values: Vec<_> = values.collect();
    let Some(last) = values.len().checked_sub(1) else {
        return 0;
    };
    let (_, &mut median, _) = values.select_nth_unstable(last / 2);
    median
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let mut durations: Vec<u64> = (0..200).map(|index| index * 77 % 200 + 1).collect();
        let times = Distribution::of(&mut durations);
        assert_eq!(
            [
                times.count,
                times.total,
                times.mean,
                times.p50,
                times.p95,
                times.p99,
                times.max
            ],
            [200, 20100, 101, 100, 190, 198, 200]
        );
        let times = Distribution::of(&mut [7, 3]);
        assert_eq!([times.p50, times.p95, times.max], [3, 7, 7]);
    }
}
