//! How far a stage's time has changed between two sets of runs, give or take their noise.
//!
//! Executions within one run share that run's luck with clocks, caches and neighbours, so the unit
//! of evidence is the run. Each run gives one typical time per stage, and the logarithms of those
//! are compared by Student's t, with Bonferroni's correction for the number of stages.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::{Distribution, Estimate};

/// The chance that unchanged runs show any change at all.
const FALSE_ALARMS: f64 = 0.03;
/// With fewer runs on both sides together, how much runs differ is assumed and not measured.
pub const ENOUGH_RUNS: usize = 6;
/// What is assumed then, as a multiple of the spread within a run. Lavapipe needs this much.
const RUNS_OVER_SPREAD: f64 = 4.0;
/// Any more, and a stage could double in silence.
const MOST_ASSUMED_NOISE: f64 = 0.12;
/// With fewer, pairing runs would cost more certainty than it gains.
pub const ENOUGH_PAIRS: usize = 10;
/// Runs are never taken to agree better than this.
const LEAST_NOISE: f64 = 0.002;
const BLOCKS: usize = 20;
/// A stage with fewer has no spread to measure, and is taken to be very noisy.
const ENOUGH_EXECUTIONS: u64 = 5;
const NOISE_OF_RARE_STAGES: f64 = 0.3;

/// What one run says of one stage.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    pub count: u64,
    /// The median of the means of consecutive blocks of executions. A mean counts rare, long
    /// executions, and the median ignores a warm-up or a burst of interference.
    typical_ns: u64,
    /// The relative spread of those means.
    spread: f64,
}

impl Sample {
    /// How much runs are taken to differ, going by this one alone.
    fn assumed_noise(&self) -> f64 {
        match self.count {
            ..ENOUGH_EXECUTIONS => NOISE_OF_RARE_STAGES,
            _ => (RUNS_OVER_SPREAD * self.spread).min(MOST_ASSUMED_NOISE),
        }
    }

    /// For a quantity that is no time, scaled so that it is a large whole number.
    pub fn scaled(count: u64, typical: f64, spread: f64) -> Self {
        Self {
            count,
            typical_ns: typical as u64,
            spread,
        }
    }

    pub fn spread(&self) -> f64 {
        self.spread
    }

    pub fn of(durations: &[u64]) -> Self {
        Self::of_blocks(durations, |block| mean(block.iter().map(|&it| it as f64)))
    }

    /// A percentile of the whole run. It rests on the durations at or above it, so these are
    /// what is counted, and a p99 of a hundred frames is as unsure as a stage that ran once.
    pub fn of_percentile(durations: &[u64], pick: fn(Distribution) -> u64) -> Self {
        let percentile = |durations: &[u64]| pick(Distribution::of(&mut durations.to_vec()));
        let typical_ns = percentile(durations);
        Self {
            count: durations.iter().filter(|&&it| it >= typical_ns).count() as u64,
            typical_ns,
            ..Self::of_blocks(durations, |block| percentile(block) as f64)
        }
    }

    fn of_blocks(durations: &[u64], figure: impl Fn(&[u64]) -> f64) -> Self {
        let (count, blocks) = (durations.len(), durations.len().min(BLOCKS));
        let mean = |block: usize| {
            figure(&durations[block * count / blocks..(block + 1) * count / blocks]).max(1.0)
        };
        let mut means: Vec<_> = (0..blocks).map(mean).collect();
        let typical = median(&mut means);
        let mut deviations: Vec<_> = means
            .iter()
            .map(|mean| (mean / typical).ln().abs())
            .collect();
        // For normal noise, this makes the median deviation a standard deviation.
        let spread = 1.4826 * median(&mut deviations);
        Self {
            count: count as u64,
            typical_ns: typical.round() as u64,
            spread: (spread * 1e4).round() / 1e4,
        }
    }
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

pub fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1) as f64;
    values.sum::<f64>() / count
}

pub fn logarithms(samples: &[Sample]) -> impl ExactSizeIterator<Item = f64> {
    samples.iter().map(|it| (it.typical_ns.max(1) as f64).ln())
}

/// How to compare one stage's samples.
#[derive(Clone, Copy)]
pub struct Method {
    /// The number of stages that are compared at once.
    pub family: usize,
    /// The least that runs differ, if there are too few to measure it.
    pub noise: f64,
    /// The number of runs a side, if the nth old one ran next to the nth new one.
    pub pairs: Option<usize>,
}

impl Method {
    pub fn relative_change(self, old: &[Sample], new: &[Sample]) -> Estimate {
        let paired = self.pairs == Some(old.len()) && old.len() == new.len();
        let (value, error, freedom) = match paired {
            true => pair_by_pair(old, new),
            false => side_by_side(old, new, self.noise),
        };
        let quantile = 1.0 - FALSE_ALARMS / 2.0 / self.family.max(1) as f64;
        let factor = match freedom.and_then(|it| StudentsT::new(0.0, 1.0, it as f64).ok()) {
            Some(student) => student.inverse_cdf(quantile),
            None => Normal::standard().inverse_cdf(quantile),
        };
        // Beyond a billionfold, the interval says nothing more, and must stay a number.
        let relative = |logarithm: f64| logarithm.min(21.0).exp_m1();
        Estimate {
            value: relative(value),
            low: relative(value - factor * error),
            high: relative(value + factor * error),
        }
    }
}

/// A difference of logarithms, its standard error, and the degrees of freedom of a measured error.
type Difference = (f64, f64, Option<usize>);

fn squares(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    values.iter().map(|it| (it - centre).powi(2)).sum()
}

fn side_by_side(old: &[Sample], new: &[Sample], noise: f64) -> Difference {
    let freedom = old.len() + new.len() - 2;
    let measured = (freedom + 2 >= ENOUGH_RUNS).then_some(freedom);
    let sides = [old, new].map(|side| squares(&Vec::from_iter(logarithms(side))));
    let mut deviation = ((sides[0] + sides[1]) / freedom.max(1) as f64)
        .sqrt()
        .max(LEAST_NOISE);
    if measured.is_none() {
        let variances: Vec<_> = old
            .iter()
            .chain(new)
            .map(|it| it.assumed_noise().powi(2))
            .collect();
        deviation = deviation.max(mean(variances.into_iter()).sqrt()).max(noise);
    }
    let error = deviation * (1.0 / old.len() as f64 + 1.0 / new.len() as f64).sqrt();
    (
        mean(logarithms(new)) - mean(logarithms(old)),
        error,
        measured,
    )
}

/// Neighbouring runs share the machine's mood, which pairing cancels. Where it changed within a
/// pair, trimming a fifth at each end sets that pair aside (the test of Tukey and McLaughlin).
fn pair_by_pair(old: &[Sample], new: &[Sample]) -> Difference {
    let mut differences: Vec<_> = logarithms(new)
        .zip(logarithms(old))
        .map(|(new, old)| new - old)
        .collect();
    differences.sort_by(f64::total_cmp);
    let trimmed = differences.len() / 5;
    let kept = &differences[trimmed..differences.len() - trimmed];
    let clamped: Vec<_> = differences
        .iter()
        .map(|it| it.clamp(kept[0], kept[kept.len() - 1]))
        .collect();
    let error = (squares(&clamped) / (kept.len() * (kept.len() - 1)) as f64).sqrt();
    let least = LEAST_NOISE * (2.0 / differences.len() as f64).sqrt();
    (
        mean(kept.iter().copied()),
        error.max(least),
        Some(kept.len() - 1),
    )
}
