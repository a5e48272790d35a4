//! Estimates how far a figure has changed between two sets of runs, give or take their noise.
//!
//! Executions within one run share that run's luck with clocks, caches and neighbours, so the unit
//! of evidence is the run. Each run gives one value of each figure, and the logarithms of those are
//! compared by Student's t, with Bonferroni's correction for the number of figures.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

/// Unchanged runs show any change at all with this probability.
const FALSE_ALARMS: f64 = 0.03;
/// With fewer runs on both sides together, how much runs differ is assumed and not measured.
pub const ENOUGH_RUNS: usize = 6;
/// With fewer pairs, pairing the runs would cost more certainty than it gains.
pub const ENOUGH_PAIRS: usize = 10;
/// Runs are never taken to agree better than this.
const LEAST_NOISE: f64 = 0.002;
/// Beyond this logarithm, a billionfold, an interval says nothing more and must stay finite.
const LARGEST_LOGARITHM: f64 = 21.0;
/// A time of 0 has no logarithm, and counts as this many nanoseconds.
const LEAST_VALUE: f64 = 1e-3;
/// Nobody would record more runs of each side than this.
const MOST_RUNS: usize = 1000;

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

/// Says what became of the time of a stage or of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// The time grew by more than noise.
    Slower,
    /// The time shrank by more than noise.
    Faster,
    /// No change can be told from noise, or the stage is too small to get a verdict.
    WithinNoise,
    /// Only the new runs have the stage.
    New,
    /// Only the old runs have the stage.
    Vanished,
}

/// Holds one run's value of a figure.
#[derive(Clone, Copy)]
pub struct Observation {
    pub value: f64,
    /// Going by this run alone, runs differ by this share.
    pub assumed_noise: f64,
}

/// Says how a figure differs between the old runs and the new.
#[derive(Clone, Copy, Debug)]
pub struct Shift {
    /// These are the geometric means of the runs' values.
    pub old: f64,
    pub new: f64,
    /// Growth from 0 is no share of anything, and has `None` here.
    pub relative: Option<Estimate>,
    /// Whether the runs' differences were measured, and not assumed.
    pub is_measured: bool,
    /// So many runs of each side would tell a change of this size from noise, if any number would.
    pub runs_needed: Option<usize>,
}

impl Shift {
    pub fn change(&self) -> Change {
        match self.relative {
            None => Change::Slower,
            Some(relative) if relative.low > 0.0 => Change::Slower,
            Some(relative) if relative.high < 0.0 => Change::Faster,
            Some(_) => Change::WithinNoise,
        }
    }
}

/// Says how the runs of one comparison are compared.
#[derive(Clone, Copy)]
pub struct Method {
    /// So many intervals must hold together.
    pub family: usize,
    /// Runs differ by at least this much, if there are too few to measure it.
    pub noise: f64,
    /// Each side has so many runs, if the nth old one ran next to the nth new one.
    pub pairs: Option<usize>,
    /// Whether to work out [`Shift::runs_needed`], which takes longer than all the rest.
    pub plans_ahead: bool,
}

impl Method {
    /// Each side must have at least one observation.
    pub fn shift(self, old: &[Observation], new: &[Observation]) -> Shift {
        let difference = if self.pairs == Some(old.len()) && old.len() == new.len() {
            pair_by_pair(old, new)
        } else {
            side_by_side(old, new, self.noise)
        };
        let runs = 1.0 / old.len() as f64 + 1.0 / new.len() as f64;
        let margin =
            self.quantile(difference.degrees_of_freedom) * difference.deviation * runs.sqrt();
        let logarithms = Estimate {
            value: difference.value,
            low: difference.value - margin,
            high: difference.value + margin,
        };
        let relative = logarithms.map(|logarithm| logarithm.min(LARGEST_LOGARITHM).exp_m1());
        let [old_value, new_value] = [old, new].map(geometric_mean);
        let is_unsettled = self.plans_ahead && difference.value.abs() <= margin;
        Shift {
            old: old_value,
            new: new_value,
            relative: (old_value > 0.0 || new_value == 0.0).then_some(relative),
            is_measured: difference.degrees_of_freedom.is_some(),
            runs_needed: is_unsettled
                .then(|| self.runs_needed(&difference, old.len().min(new.len())))
                .flatten(),
        }
    }

    fn quantile(self, degrees_of_freedom: Option<usize>) -> f64 {
        let share = 1.0 - FALSE_ALARMS / 2.0 / self.family.max(1) as f64;
        let student =
            degrees_of_freedom.and_then(|degrees| StudentsT::new(0.0, 1.0, degrees as f64).ok());
        match student {
            Some(student) => student.inverse_cdf(share),
            None => Normal::standard().inverse_cdf(share),
        }
    }

    /// Takes the change and the noise to stay as they are.
    fn runs_needed(self, difference: &Difference, runs_so_far: usize) -> Option<usize> {
        let is_too_few = |&runs: &usize| {
            let error = difference.deviation * (2.0 / runs as f64).sqrt();
            self.quantile(Some(2 * runs - 2)) * error >= difference.value.abs()
        };
        let candidates: Vec<_> = ((runs_so_far + 1).max(ENOUGH_RUNS / 2)..=MOST_RUNS).collect();
        if candidates.last().is_none_or(is_too_few) {
            return None;
        }
        Some(candidates[candidates.partition_point(is_too_few)])
    }
}

/// Holds the difference between the logarithms of the new and the old values.
struct Difference {
    value: f64,
    /// The logarithm of one run has this standard deviation.
    deviation: f64,
    /// This is `None` where the deviation is assumed and not measured.
    degrees_of_freedom: Option<usize>,
}

fn side_by_side(old: &[Observation], new: &[Observation], noise: f64) -> Difference {
    let runs = old.len() + new.len();
    let degrees_of_freedom = runs - 2;
    let is_measured = runs >= ENOUGH_RUNS;
    let squares_of = |side| sum_of_squares(&logarithms(side).collect::<Vec<_>>());
    let pooled_variance = (squares_of(old) + squares_of(new)) / degrees_of_freedom.max(1) as f64;
    let mut deviation = pooled_variance.sqrt().max(LEAST_NOISE);
    if !is_measured {
        let variances = old.iter().chain(new).map(|run| run.assumed_noise.powi(2));
        let assumed = (variances.sum::<f64>() / runs as f64).sqrt();
        deviation = deviation.max(assumed).max(noise);
    }
    Difference {
        value: mean(logarithms(new)) - mean(logarithms(old)),
        deviation,
        degrees_of_freedom: is_measured.then_some(degrees_of_freedom),
    }
}

/// Neighbouring runs share the machine's load, which pairing cancels.
fn pair_by_pair(old: &[Observation], new: &[Observation]) -> Difference {
    let pairs = logarithms(old).zip(logarithms(new));
    let differences: Vec<_> = pairs.map(|(old, new)| new - old).collect();
    let degrees_of_freedom = differences.len() - 1;
    let variance_of_a_run = sum_of_squares(&differences) / degrees_of_freedom as f64 / 2.0;
    Difference {
        value: mean(differences.iter().copied()),
        deviation: variance_of_a_run.sqrt().max(LEAST_NOISE),
        degrees_of_freedom: Some(degrees_of_freedom),
    }
}

pub fn geometric_mean(runs: &[Observation]) -> f64 {
    if runs.iter().all(|run| run.value == 0.0) {
        return 0.0;
    }
    mean(logarithms(runs)).exp()
}

fn logarithms(runs: &[Observation]) -> impl ExactSizeIterator<Item = f64> {
    runs.iter().map(|run| run.value.max(LEAST_VALUE).ln())
}

/// Adds up the squared deviations from the mean.
fn sum_of_squares(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    values.iter().map(|value| (value - centre).powi(2)).sum()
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
