//! The statistics of a set of durations.

use serde::Serialize;

/// Exact statistics of some durations, in nanoseconds. A percentile is the smallest duration that
/// at least that share of them does not exceed, so it is always one that occurred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Distribution {
    pub count: u64,
    #[serde(rename = "total_ns")]
    pub total: u64,
    #[serde(rename = "mean_ns")]
    pub mean: u64,
    #[serde(rename = "p50_ns")]
    pub p50: u64,
    #[serde(rename = "p95_ns")]
    pub p95: u64,
    #[serde(rename = "p99_ns")]
    pub p99: u64,
    #[serde(rename = "max_ns")]
    pub max: u64,
}

impl Distribution {
    /// Reorders `durations`. All is 0 if there are none.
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
            let value = *front.select_nth_unstable(rank - 1).1;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let mut durations: Vec<u64> = (0..200).map(|index| index * 77 % 200 + 1).collect();
        let it = Distribution::of(&mut durations);
        assert_eq!(
            [it.count, it.total, it.mean, it.p50, it.p95, it.p99, it.max],
            [200, 20100, 101, 100, 190, 198, 200]
        );
        let it = Distribution::of(&mut [7, 3]);
        assert_eq!([it.p50, it.p95, it.max], [3, 7, 7]);
    }
}
