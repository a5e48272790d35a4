//! Whether stages changed between two sets of runs by more than noise.
//!
//! Executions within one run share that run's luck with clocks, caches and neighbours, so the unit
//! of evidence is the run. Each run gives one typical time per stage, and the logarithms of those
//! are compared by Student's t, with Bonferroni's correction for the number of stages.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::{Filter, Queue, Stage, StageName, Trace};

/// The chance that unchanged runs show any change at all.
const FALSE_ALARMS: f64 = 0.03;
/// With fewer runs on both sides together, how much runs differ is assumed and not measured.
const ENOUGH_RUNS: usize = 6;
/// Runs are never taken to agree better than this.
const LEAST_NOISE: f64 = 0.002;
const BLOCKS: usize = 20;

/// What one run says of one stage.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Sample {
    count: u64,
    /// The median of the means of consecutive blocks of executions. A mean counts rare, long
    /// executions, and the median ignores a warm-up or a burst of interference.
    typical_ns: u64,
    /// The relative spread of those means.
    spread: f64,
}

impl Sample {
    fn of(durations: &[u64]) -> Self {
        let (count, blocks) = (durations.len(), durations.len().min(BLOCKS));
        let mean = |block: usize| {
            let block = &durations[block * count / blocks..(block + 1) * count / blocks];
            (block.iter().map(|&it| it as f64).sum::<f64>() / block.len() as f64).max(1.0)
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

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len().max(1) as f64;
    values.sum::<f64>() / count
}

/// The stages of one or more runs of one build. It is small, so traces need not be kept.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub(super) runs: usize,
    /// A sample from each run that has the stage.
    pub(super) stages: BTreeMap<StageName, Vec<Sample>>,
}

impl Profile {
    /// Adds the stages of one run that pass `filter`.
    pub fn add_run(&mut self, trace: &Trace, filter: &Filter) {
        self.add_stages(trace, &filter.stages(trace));
    }

    pub(super) fn add_stages(&mut self, trace: &Trace, stages: &[(&Queue, Stage)]) {
        let mut by_name = vec![Vec::new(); trace.names().len()];
        for (_, stage) in stages {
            by_name[stage.name as usize].push(stage.duration());
        }
        for (name, durations) in trace
            .names()
            .iter()
            .zip(by_name)
            .filter(|it| !it.1.is_empty())
        {
            self.stages
                .entry(name.clone())
                .or_default()
                .push(Sample::of(&durations));
        }
        self.runs += 1;
    }

    /// Per run: the number of executions, and the typical time of one.
    fn figures(&self, stage: &StageName) -> (f64, f64) {
        let Some(samples) = self.stages.get(stage) else {
            return (0.0, 0.0);
        };
        let count = samples.iter().map(|it| it.count as f64).sum::<f64>() / self.runs as f64;
        (count, mean(logarithms(samples)).exp())
    }
}

fn logarithms(samples: &[Sample]) -> impl ExactSizeIterator<Item = f64> {
    samples.iter().map(|it| (it.typical_ns.max(1) as f64).ln())
}

/// A value and its confidence interval. All intervals of a comparison hold together 97 times in 100.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Estimate {
    fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self {
            value: change(self.value),
            low: change(self.low),
            high: change(self.high),
        }
    }
}

/// What became of the time of one execution of a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// By more than noise.
    Slower,
    /// By more than noise.
    Faster,
    /// No change that can be told from noise.
    WithinNoise,
    /// Only the new runs have the stage.
    New,
    /// Only the old runs have the stage.
    Vanished,
}

/// One stage in a comparison. Counts and totals are per run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageChange {
    /// Its name and kind.
    #[serde(flatten)]
    pub stage: StageName,
    /// The verdict.
    pub change: Change,
    /// Executions in the old runs.
    pub old_count: f64,
    /// Executions in the new runs.
    pub new_count: f64,
    /// The typical time of one execution in the old runs.
    pub old_ns: u64,
    /// The typical time of one execution in the new runs.
    pub new_ns: u64,
    /// The change of that time, where 0.1 is 10% slower. `None` unless both sides have the stage.
    pub relative: Option<Estimate>,
    /// The change of count times typical time.
    pub total_change_ns: Estimate,
}

/// How each stage changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The number of old runs.
    pub old_runs: usize,
    /// The number of new runs.
    pub new_runs: usize,
    /// How much runs were assumed to differ at least, if there were too few to measure it.
    pub assumed_noise: Option<f64>,
    /// By how much they changed the total, most first.
    pub stages: Vec<StageChange>,
}

impl Comparison {
    /// How much runs are assumed to differ, as a standard deviation, unless the user knows better.
    pub const DEFAULT_NOISE: f64 = 0.02;

    /// `noise` matters only with fewer than six runs in all.
    pub fn new(old: &Profile, new: &Profile, noise: f64) -> Self {
        Self::among(Self::size(old, new), old, new, noise)
    }

    /// The number of stages that get an interval.
    pub(super) fn size(old: &Profile, new: &Profile) -> usize {
        old.stages
            .keys()
            .filter(|stage| new.stages.contains_key(stage))
            .count()
    }

    /// For a comparison that is part of a larger one, of `family` stages.
    pub(super) fn among(family: usize, old: &Profile, new: &Profile, noise: f64) -> Self {
        let compare = |stage: &StageName| {
            let ((old_count, old_ns), (new_count, new_ns)) =
                (old.figures(stage), new.figures(stage));
            let both = old.stages.get(stage).zip(new.stages.get(stage));
            let relative = both.map(|(old, new)| relative_change(old, new, family, noise));
            let unsure = |relative: Estimate| relative.map(|it| old_ns * (1.0 + it));
            let exact = Estimate {
                value: new_ns,
                low: new_ns,
                high: new_ns,
            };
            StageChange {
                stage: stage.clone(),
                change: match relative {
                    Some(it) if it.low > 0.0 => Change::Slower,
                    Some(it) if it.high < 0.0 => Change::Faster,
                    Some(_) => Change::WithinNoise,
                    None if new.stages.contains_key(stage) => Change::New,
                    None => Change::Vanished,
                },
                old_count,
                new_count,
                old_ns: old_ns.round() as u64,
                new_ns: new_ns.round() as u64,
                relative,
                total_change_ns: relative
                    .map_or(exact, unsure)
                    .map(|it| (it * new_count - old_ns * old_count).round()),
            }
        };
        let all: BTreeSet<_> = old.stages.keys().chain(new.stages.keys()).collect();
        let mut stages: Vec<_> = all.into_iter().map(compare).collect();
        stages.sort_by(|a, b| {
            b.total_change_ns
                .value
                .abs()
                .total_cmp(&a.total_change_ns.value.abs())
        });
        Self {
            old_runs: old.runs,
            new_runs: new.runs,
            assumed_noise: (old.runs + new.runs < ENOUGH_RUNS).then_some(noise),
            stages,
        }
    }
}

fn relative_change(old: &[Sample], new: &[Sample], family: usize, noise: f64) -> Estimate {
    let squares = |side| {
        let centre = mean(logarithms(side));
        logarithms(side)
            .map(|it| (it - centre).powi(2))
            .sum::<f64>()
    };
    let runs = old.len() + new.len();
    let between_runs = ((squares(old) + squares(new)) / (runs - 2).max(1) as f64).sqrt();
    let quantile = 1.0 - FALSE_ALARMS / 2.0 / family.max(1) as f64;
    let margin = match StudentsT::new(0.0, 1.0, runs as f64 - 2.0) {
        Ok(student) if runs >= ENOUGH_RUNS => {
            student.inverse_cdf(quantile) * between_runs.max(LEAST_NOISE)
        }
        // Runs differ at least as much as the stretches of one run do.
        _ => {
            let spreads: Vec<_> = old.iter().chain(new).map(|it| it.spread.powi(2)).collect();
            let within_runs = mean(spreads.into_iter()).sqrt();
            Normal::standard().inverse_cdf(quantile)
                * between_runs.max(within_runs).max(noise).max(LEAST_NOISE)
        }
    };
    let margin = margin * (1.0 / old.len() as f64 + 1.0 / new.len() as f64).sqrt();
    let value = mean(logarithms(new)) - mean(logarithms(old));
    let logarithmic = Estimate {
        value,
        low: value - margin,
        high: value + margin,
    };
    // Beyond a billionfold, the interval says nothing more, and must stay a number.
    logarithmic.map(|it| it.min(21.0).exp_m1())
}
