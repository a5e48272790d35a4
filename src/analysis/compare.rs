//! Whether stages changed between two sets of runs by more than noise.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::noise::{ENOUGH_PAIRS, ENOUGH_RUNS, Method, Sample, logarithms, mean};
use super::{Filter, Queue, Stage, StageName, Trace};

/// The stages of one or more runs of one build. It is small, so traces need not be kept.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub(super) runs: usize,
    /// When each run began. A saved baseline does not say.
    pub(super) starts: Vec<u64>,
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
        self.starts.push(trace.span().start);
    }

    /// Whether there are enough runs to pair, and no other ran between the nth of each side.
    fn alternates_with(&self, other: &Self) -> bool {
        let pairs = self.starts.iter().zip(&other.starts);
        let mut pairs: Vec<_> = pairs.map(|(&a, &b)| (a.min(b), a.max(b))).collect();
        pairs.sort_unstable();
        [self.runs, other.runs] == [pairs.len(); 2]
            && pairs.len() >= ENOUGH_PAIRS
            && pairs.windows(2).all(|two| two[0].1 < two[1].0)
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
    /// Whether the runs alternated, and so were compared pair by pair.
    pub paired: bool,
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
        let pairs = old.alternates_with(new).then_some(old.runs);
        let method = Method {
            family,
            noise,
            pairs,
        };
        let compare = |stage: &StageName| {
            let ((old_count, old_ns), (new_count, new_ns)) =
                (old.figures(stage), new.figures(stage));
            let both = old.stages.get(stage).zip(new.stages.get(stage));
            let relative = both.map(|(old, new)| method.relative_change(old, new));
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
            paired: pairs.is_some(),
            stages,
        }
    }
}
