//! Whether stages changed between two sets of runs by more than noise.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::Serialize;

use super::counters::{self, CounterKey, CounterSample, Readings};
use super::frames;
use super::noise::{ENOUGH_PAIRS, ENOUGH_RUNS, Method, Sample, logarithms, mean};
use super::{
    CounterChange, Filter, FrameChange, FrameFigure, FrameTrack, Queue, Stage, StageName, Trace,
    Values,
};

/// The stages of one or more runs of one build. It is small, so traces need not be kept.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub(super) runs: usize,
    /// When each run began. A saved baseline does not say.
    pub(super) starts: Vec<u64>,
    /// A sample from each run that has the stage.
    pub(super) stages: BTreeMap<StageName, Vec<Sample>>,
    /// The same for frames, by their track's name.
    pub(super) frames: BTreeMap<(String, FrameFigure), Vec<Sample>>,
    /// The same for the counters of stages and frames.
    pub(super) counters: BTreeMap<CounterKey, Vec<CounterSample>>,
}

impl Profile {
    /// Adds the stages of one run that pass `filter`, and the frames of its process and time.
    pub fn add_run(&mut self, trace: &Trace, filter: &Filter) {
        self.add_stages(trace, &filter.stages(trace));
        if !trace.counter_notes().collected.is_empty() {
            self.add_counters(trace, &filter.stages_with_values(trace));
        }
        self.add_frames(trace, &filter.frames(trace));
    }

    /// To go with [`Self::add_stages`], which counts the run.
    pub(super) fn add_counters(&mut self, trace: &Trace, stages: &[(&Queue, Stage, Values)]) {
        Readings::of_stages(trace, stages).add_to(trace, &mut self.counters);
    }

    /// The same. Tracks of one name are taken together, as stages are.
    pub(super) fn add_frames(&mut self, trace: &Trace, tracks: &[(&FrameTrack, Range<usize>)]) {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for (track, indices) in tracks.iter().filter(|it| !it.1.is_empty()) {
            (by_name.entry(&track.name).or_default()).extend(&track.frames()[indices.clone()]);
        }
        for (name, frames) in by_name {
            let durations = Vec::from_iter(frames.iter().map(|it| it.duration()));
            for figure in FrameFigure::ALL {
                let samples = self.frames.entry((name.clone(), figure)).or_default();
                samples.push(figure.sample(&durations));
            }
            Readings::of_frames(trace, name, &frames).add_to(trace, &mut self.counters);
        }
    }

    pub(super) fn add_stages(&mut self, trace: &Trace, stages: &[(&Queue, Stage)]) {
        for (name, durations) in trace.durations_by_name(stages.iter().map(|it| it.1)) {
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
    pub(super) fn exactly(value: f64) -> Self {
        Self {
            value,
            low: value,
            high: value,
        }
    }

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

impl Change {
    /// There is an estimate if both sides have what is compared.
    pub(super) fn judge(relative: Option<Estimate>, is_in_new: bool) -> Self {
        match relative {
            Some(it) if it.low > 0.0 => Self::Slower,
            Some(it) if it.high < 0.0 => Self::Faster,
            Some(_) => Self::WithinNoise,
            None if is_in_new => Self::New,
            None => Self::Vanished,
        }
    }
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
    /// By track and figure.
    pub frames: Vec<FrameChange>,
    /// By stage and counter.
    pub counters: Vec<CounterChange>,
}

impl Comparison {
    /// How much runs are assumed to differ, as a standard deviation, unless the user knows better.
    pub const DEFAULT_NOISE: f64 = 0.02;

    /// `noise` matters only with fewer than six runs in all.
    pub fn new(old: &Profile, new: &Profile, noise: f64) -> Self {
        Self::among(Self::size(old, new), old, new, noise)
    }

    /// The number of figures that get an interval.
    pub(super) fn size(old: &Profile, new: &Profile) -> usize {
        on_both_sides(&old.stages, &new.stages).count()
            + on_both_sides(&old.frames, &new.frames).count()
            + counters::inexact(&old.counters, &new.counters)
    }

    /// For a comparison that is part of a larger one, of `family` figures.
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
            let exact = Estimate::exactly(new_ns);
            StageChange {
                stage: stage.clone(),
                change: Change::judge(relative, new.stages.contains_key(stage)),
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
        let mut stages: Vec<_> = on_either_side(&old.stages, &new.stages)
            .map(compare)
            .collect();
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
            frames: frames::compare(old, new, method),
            counters: counters::compare(&old.counters, &new.counters, method),
        }
    }
}

pub(super) fn on_either_side<'a, K: Ord, V>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = &'a K> {
    BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter()
}

pub(super) fn on_both_sides<'a, K: Ord, V>(
    old: &'a BTreeMap<K, V>,
    new: &'a BTreeMap<K, V>,
) -> impl Iterator<Item = &'a K> {
    old.keys().filter(|key| new.contains_key(key))
}
