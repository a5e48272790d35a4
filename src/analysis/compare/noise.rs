//! Estimates how far a time has changed between two sets of runs, give or take their noise.
//!
//! Executions within one run share that run's luck with clocks, caches and neighbours, so the unit
//! of evidence is the run. Each run gives one typical time per stage, and the logarithms of those
//! are compared by Student's t, with Bonferroni's correction for the number of stages.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::distribution::Distribution;

/// Unchanged runs show any change at all with this probability.
const FALSE_ALARMS: f64 = 0.03;
/// With fewer runs on both sides together, how much runs differ is assumed and not measured.
pub const ENOUGH_RUNS: usize = 6;
/// Runs are then assumed to differ by this many times the spread within a run, which is what
/// lavapipe needs.
const RUNS_OVER_SPREAD: f64 = 4.0;
/// If more noise than this were assumed, a stage could double in silence.
const MOST_ASSUMED_NOISE: f64 = 0.12;
/// With fewer pairs, pairing the runs would cost more certainty than it gains.
pub const ENOUGH_PAIRS: usize = 10;
/// Runs are never taken to agree better than this.
const LEAST_NOISE: f64 = 0.002;
/// The executions of a run are split into so many consecutive blocks.
const BLOCKS: usize = 20;
/// A stage with fewer executions has no spread to measure, and is taken to be very noisy.
const ENOUGH_EXECUTIONS: u64 = 5;
const NOISE_OF_RARE_STAGES: f64 = 0.3;
/// For normal noise, the standard deviation is this many times the median deviation.
const DEVIATION_OVER_MEDIAN: f64 = 1.4826;
/// Beyond this logarithm, a billionfold, an interval says nothing more and must stay finite.
const LARGEST_LOGARITHM: f64 = 21.0;

/// Holds a value and its confidence interval. All intervals of a comparison hold together 97 times
/// in 100.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// This value is the most likely.
    pub value: f64,
    /// The interval begins here.
    pub low: f64,
    /// The interval ends here.
    pub high: f64,
}

impl Estimate {
    pub(super) fn exactly(value: f64) -> Self {
        Self {
            value,
            low: value,
            high: value,
        }
    }

    pub(crate) fn is_exact(self) -> bool {
        self.low == self.high
    }

    pub(super) fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self {
            value: change(self.value),
            low: change(self.low),
            high: change(self.high),
        }
    }
}

/// Says what became of the time of one execution of a stage, or of one frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// The time grew by more than noise.
    Slower,
    /// The time shrank by more than noise.
    Faster,
    /// No change can be told from noise.
    WithinNoise,
    /// Only the new runs have the stage.
    New,
    /// Only the old runs have the stage.
    Vanished,
}

/// Holds what one run says about one stage. Saved baselines have these fields.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sample {
    pub count: u64,
    /// The typical time is the median of the means of the blocks. A mean counts rare, long
    /// executions, and the median ignores a warm-up or a burst of interference.
    pub typical_ns: u64,
    /// The means of the blocks have this relative spread.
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
        let mut figures: Vec<_> = (0..blocks)
            .map(|index| figure_of(block(index)).max(1.0))
            .collect();
        let typical = median(&mut figures);
        let mut deviations: Vec<_> = figures
            .iter()
            .map(|figure| (figure / typical).ln().abs())
            .collect();
        let spread = DEVIATION_OVER_MEDIAN * median(&mut deviations);
        Self {
            count: count as u64,
            typical_ns: typical.round() as u64,
            spread: (spread * 1e4).round() / 1e4,
        }
    }

    /// Returns how much runs are taken to differ, going by this run alone.
    fn assumed_noise(&self) -> f64 {
        if self.count < ENOUGH_EXECUTIONS {
            NOISE_OF_RARE_STAGES
        } else {
            (RUNS_OVER_SPREAD * self.spread).min(MOST_ASSUMED_NOISE)
        }
    }
}

/// Returns the geometric mean of the runs' typical times.
pub fn typical_time(samples: &[Sample]) -> f64 {
    mean(logarithms(samples)).exp()
}

/// Says how the samples of one comparison are compared.
#[derive(Clone, Copy)]
pub struct Method {
    /// So many figures are compared at once.
    pub family: usize,
    /// Runs differ by at least this much, if there are too few to measure it.
    pub noise: f64,
    /// Each side has so many runs, if the nth old one ran next to the nth new one.
    pub pairs: Option<usize>,
}

impl Method {
    /// Returns the verdict, and an estimate if both sides have samples.
    pub fn judge(
        self,
        old: Option<&Vec<Sample>>,
        new: Option<&Vec<Sample>>,
    ) -> (Change, Option<Estimate>) {
        let Some(new) = new else {
            return (Change::Vanished, None);
        };
        let Some(old) = old else {
            return (Change::New, None);
        };
        let relative = self.relative_change(old, new);
        let change = if relative.low > 0.0 {
            Change::Slower
        } else if relative.high < 0.0 {
            Change::Faster
        } else {
            Change::WithinNoise
        };
        (change, Some(relative))
    }

    /// Each side must have at least one sample.
    pub fn relative_change(self, old: &[Sample], new: &[Sample]) -> Estimate {
        let difference = if self.pairs == Some(old.len()) && old.len() == new.len() {
            pair_by_pair(old, new)
        } else {
            side_by_side(old, new, self.noise)
        };
        let quantile = 1.0 - FALSE_ALARMS / 2.0 / self.family.max(1) as f64;
        let student = difference
            .degrees_of_freedom
            .and_then(|degrees| StudentsT::new(0.0, 1.0, degrees as f64).ok());
        let factor = match student {
            Some(student) => student.inverse_cdf(quantile),
            None => Normal::standard().inverse_cdf(quantile),
        };
        let margin = factor * difference.standard_error;
        let logarithms = Estimate {
            value: difference.value,
            low: difference.value - margin,
            high: difference.value + margin,
        };
        logarithms.map(|logarithm| logarithm.min(LARGEST_LOGARITHM).exp_m1())
    }
}

/// Holds the difference between the logarithms of the new and the old times.
struct Difference {
    value: f64,
    standard_error: f64,
    /// This is `None` where the error is assumed and not measured.
    degrees_of_freedom: Option<usize>,
}

fn side_by_side(old: &[Sample], new: &[Sample], noise: f64) -> Difference {
    let runs = old.len() + new.len();
    let degrees_of_freedom = runs - 2;
    let is_measured = runs >= ENOUGH_RUNS;
    let squares_of = |side| sum_of_squares(&logarithms(side).collect::<Vec<_>>());
    let pooled_variance = (squares_of(old) + squares_of(new)) / degrees_of_freedom.max(1) as f64;
    let mut deviation = pooled_variance.sqrt().max(LEAST_NOISE);
    if !is_measured {
        let variances = old.iter().chain(new).map(|run| run.assumed_noise().powi(2));
        let assumed = (variances.sum::<f64>() / runs as f64).sqrt();
        deviation = deviation.max(assumed).max(noise);
    }
    Difference {
        value: mean(logarithms(new)) - mean(logarithms(old)),
        standard_error: deviation * (1.0 / old.len() as f64 + 1.0 / new.len() as f64).sqrt(),
        degrees_of_freedom: is_measured.then_some(degrees_of_freedom),
    }
}

/// Neighbouring runs share the machine's load, which pairing cancels. Where the load changed within
/// a pair, trimming a fifth at each end sets that pair aside (the test of Tukey and McLaughlin).
fn pair_by_pair(old: &[Sample], new: &[Sample]) -> Difference {
    let pairs = logarithms(old).zip(logarithms(new));
    let mut differences: Vec<_> = pairs.map(|(old, new)| new - old).collect();
    differences.sort_by(f64::total_cmp);
    let trimmed = differences.len() / 5;
    let kept = &differences[trimmed..differences.len() - trimmed];
    let winsorised: Vec<_> = differences
        .iter()
        .map(|difference| difference.clamp(kept[0], kept[kept.len() - 1]))
        .collect();
    let error = (sum_of_squares(&winsorised) / (kept.len() * (kept.len() - 1)) as f64).sqrt();
    let least_error = LEAST_NOISE * (2.0 / differences.len() as f64).sqrt();
    Difference {
        value: mean(kept.iter().copied()),
        standard_error: error.max(least_error),
        degrees_of_freedom: Some(kept.len() - 1),
    }
}

fn logarithms(samples: &[Sample]) -> impl ExactSizeIterator<Item = f64> {
    samples
        .iter()
        .map(|sample| (sample.typical_ns.max(1) as f64).ln())
}

/// Adds up the squared deviations from the mean.
fn sum_of_squares(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    values.iter().map(|value| (value - centre).powi(2)).sum()
}

fn median(values: &mut [f64]) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

pub fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1) as f64;
    values.sum::<f64>() / count
}

pub fn on_either_side<'a, K: Ord, V>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = &'a K> {
    BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter()
}

pub fn on_both_sides<'a, K: Ord, V>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = &'a K> {
    old.keys().filter(|key| new.contains_key(key))
}
