//! One run's typical time or percentile, and how unsure that run alone is of it.

use serde::{Deserialize, Serialize};

use super::noise::{Observation, mean};
use crate::distribution::Distribution;

/// Runs are assumed to differ by this many times the spread within a run, which is what lavapipe
/// needs.
const RUNS_OVER_SPREAD: f64 = 4.0;
/// If more noise than this were assumed from the spread, a stage could double within noise.
pub const MOST_ASSUMED_NOISE: f64 = 0.12;
/// The executions of a run are split into so many consecutive blocks.
const BLOCKS: usize = 20;
/// A stage with fewer executions has no spread to measure, and is taken to be very noisy.
pub const ENOUGH_EXECUTIONS: u64 = 5;
pub const NOISE_OF_RARE_STAGES: f64 = 0.3;
/// For normal noise, the standard deviation is this many times the median deviation.
const DEVIATION_OVER_MEDIAN: f64 = 1.4826;

/// Holds what one run says about one figure. Saved baselines have these fields.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    pub count: u64,
    /// This is the percentile, or else the median of the means of the blocks.
    pub typical_ns: u64,
    /// The figures of the blocks have this relative spread.
    pub spread: f64,
}

impl Sample {
    /// There must be at least one duration.
    pub fn of(durations: &[u64]) -> Self {
        Self::of_blocks(durations, |block| {
            mean(block.iter().map(|&time| time as f64))
        })
    }

    /// Samples a percentile of the whole run. A percentile rests on the durations at or above it,
    /// so only those are counted: the p99 of a hundred frames is as unsure as a stage that ran
    /// once.
    pub fn of_percentile(durations: &[u64], pick: fn(Distribution) -> u64) -> Self {
        let percentile = |durations: &[u64]| pick(Distribution::of(&mut durations.to_vec()));
        let typical_ns = percentile(durations);
        Self {
            count: durations.iter().filter(|&&time| time >= typical_ns).count() as u64,
            typical_ns,
            ..Self::of_blocks(durations, |block| percentile(block) as f64)
        }
    }

    fn of_blocks(durations: &[u64], figure_of: impl Fn(&[u64]) -> f64) -> Self {
        let count = durations.len();
        let blocks = count.min(BLOCKS);
        let block = |index: usize| &durations[index * count / blocks..(index + 1) * count / blocks];
        let mut figures: Vec<_> = (0..blocks).map(|index| figure_of(block(index))).collect();
        let typical = median(&mut figures);
        let mut deviations: Vec<_> = figures
            .iter()
            .map(|figure| (figure.max(1.0) / typical.max(1.0)).ln().abs())
            .collect();
        Self {
            count: count as u64,
            typical_ns: typical.round() as u64,
            spread: rounded(DEVIATION_OVER_MEDIAN * median(&mut deviations)),
        }
    }

    pub fn observation(&self) -> Observation {
        Observation {
            value: self.typical_ns as f64,
            assumed_noise: assumed_noise(self.count, self.spread),
        }
    }
}

/// Returns how much runs are taken to differ, going by one run of so many executions.
pub fn assumed_noise(executions: u64, spread: f64) -> f64 {
    if executions < ENOUGH_EXECUTIONS {
        return NOISE_OF_RARE_STAGES;
    }
    // Runs cannot agree better than one of them knows its own figure.
    let standard_error = spread / (executions.min(BLOCKS as u64) as f64).sqrt();
    (RUNS_OVER_SPREAD * spread)
        .min(MOST_ASSUMED_NOISE)
        .max(standard_error)
}

/// Keeps a share short in a saved baseline.
pub fn rounded(share: f64) -> f64 {
    (share * 1e4).round() / 1e4
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}
