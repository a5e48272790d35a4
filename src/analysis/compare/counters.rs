//! Compares counters: exactly where they do not vary, and otherwise in the same way as times.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use stagelight_format::counters::statistics::is_statistic;
use stagelight_format::level::Kind;

use super::noise::{
    Change, Estimate, Method, Observation, Shift, mean, on_both_sides, on_either_side,
};
use super::sample::{Sample, assumed_noise};
use crate::counters::{Tally, for_each_reading};
use crate::trace::{Frame, Queue, Stage, StageName, Trace, Values};

/// Values are scaled so that the largest is this, and can then be compared as if they were times.
const SCALE: f64 = 1e12;
/// A number may lose this share of itself on its way through a saved baseline.
const ROUNDING: f64 = 1e-14;

/// Says what became of a counter's value for one execution or frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CounterVerdict {
    /// The value rose: by any amount if the comparison is exact, and otherwise by more than noise.
    Higher,
    /// The value fell: by any amount if the comparison is exact, and otherwise by more than noise.
    Lower,
    /// The value is exactly as it was.
    Same,
    /// The values vary, and no change can be told from that.
    WithinNoise,
    /// Only the new runs have values.
    New,
    /// Only the old runs have values.
    Vanished,
    /// Neither side has values, though both should.
    NoValue,
}

/// Says how one counter of one stage changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CounterChange {
    /// The stage has this name and kind. A track of frames stands here with the kind `frame`.
    #[serde(flatten)]
    pub stage: StageName,
    /// The counter has this name.
    pub counter: String,
    /// This is the verdict on the counter's mean.
    pub change: CounterVerdict,
    /// This is true if the counter does not vary from run to run, so any difference is a change.
    pub exact: bool,
    /// An execution or frame had this mean value in the old runs.
    pub old: Option<f64>,
    /// An execution or frame had this mean value in the new runs.
    pub new: Option<f64>,
    /// The mean changed by this share, where 0.1 is 10% more. It is `None` if a side has no value,
    /// or if only the old one is 0.
    pub relative: Option<Estimate>,
    /// So many executions or frames of the old runs should have a value and have none.
    pub old_missing: u64,
    /// So many executions or frames of the new runs should have a value and have none.
    pub new_missing: u64,
    /// A comparison that is not exact has this.
    #[serde(skip)]
    pub(crate) shift: Option<Shift>,
    /// The comparison is exact only if the program does the same work in every run, which one run
    /// of each side has not shown.
    #[serde(skip)]
    pub(crate) needs_a_second_run: bool,
}

/// A track of frames stands here as a stage of the kind [`Kind::Frame`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CounterKey {
    pub stage: StageName,
    pub counter: String,
}

/// Holds what one run says about one counter on one stage. Saved baselines have these fields.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CounterSample {
    count: u64,
    missing: u64,
    mean: f64,
    /// This is true if the executions differ from each other.
    varies: bool,
    /// The spread is measured as that of a [`Sample`] is.
    spread: f64,
}

impl CounterSample {
    fn of(readings: &[Option<f64>]) -> Self {
        let summary = readings.iter().copied().collect::<Tally>().summary();
        let varies = summary.min != summary.max;
        let spread = if varies {
            let largest = summary.max.unwrap_or(0.0).max(f64::MIN_POSITIVE);
            let values = readings.iter().flatten();
            let scaled: Vec<_> = values
                .map(|value| (value / largest * SCALE) as u64)
                .collect();
            Sample::of(&scaled).spread
        } else {
            0.0
        };
        Self {
            count: summary.count,
            missing: summary.missing,
            mean: summary.mean.unwrap_or(0.0),
            varies,
            spread,
        }
    }
}

pub type CounterSamples = BTreeMap<CounterKey, Vec<CounterSample>>;

/// Adds one run's sample of each counter of each of these stages.
pub fn sample_stages(
    samples: &mut CounterSamples,
    trace: &Trace,
    stages: &[(&Queue, Stage, Values)],
) {
    let mut readings = FxHashMap::<(&StageName, usize), Vec<Option<f64>>>::default();
    for_each_reading(trace, stages, |stage, reading| {
        let key = (trace.name_of(stage), reading.counter);
        readings.entry(key).or_default().push(reading.value);
    });
    add_run(samples, trace, readings);
}

/// Adds one run's sample of each counter of these frames.
pub fn sample_frames(samples: &mut CounterSamples, trace: &Trace, track: &str, frames: &[&Frame]) {
    let track = StageName::new(track, Kind::Frame);
    let readings = trace.counter_notes().counters_of_frames().map(|counter| {
        let values = frames
            .iter()
            .map(|frame| trace.values_of_frame(frame).get(counter));
        ((&track, counter), values.collect())
    });
    add_run(samples, trace, readings);
}

fn add_run<'a>(
    samples: &mut CounterSamples,
    trace: &Trace,
    readings: impl IntoIterator<Item = ((&'a StageName, usize), Vec<Option<f64>>)>,
) {
    // Two counters of a damaged trace may have one name, and a run must give it one sample only.
    let mut of_this_run = BTreeMap::new();
    for ((stage, counter), values) in readings {
        let key = CounterKey {
            stage: stage.clone(),
            counter: trace.counter_notes().collected[counter].name.clone(),
        };
        of_this_run.insert(key, CounterSample::of(&values));
    }
    for (key, sample) in of_this_run {
        samples.entry(key).or_default().push(sample);
    }
}

/// Holds what the old or the new runs say about one counter on one stage.
struct Side {
    /// Runs without any value are left out.
    runs: Vec<CounterSample>,
    missing: u64,
}

impl Side {
    fn of(key: &CounterKey, samples: &CounterSamples) -> Self {
        let runs = samples.get(key).into_iter().flatten();
        Self {
            missing: runs
                .clone()
                .map(|run| run.missing)
                .fold(0, u64::saturating_add),
            runs: runs.filter(|run| run.count > 0).copied().collect(),
        }
    }

    fn mean(&self) -> Option<f64> {
        (!self.runs.is_empty()).then(|| mean(self.runs.iter().map(|run| run.mean)))
    }

    fn runs_agree(&self) -> bool {
        self.runs
            .iter()
            .all(|run| are_equal(run.mean, self.runs[0].mean))
    }

    /// Tells whether the side alone shows that the counter does not vary from run to run.
    fn proves_determinism(&self) -> bool {
        self.runs.len() > 1 || self.runs.iter().all(|run| !run.varies && run.count > 1)
    }

    fn as_times(&self, largest_mean: f64) -> Vec<Observation> {
        let as_time = |run: &CounterSample| Observation {
            value: (run.mean / largest_mean * SCALE).max(0.0),
            assumed_noise: assumed_noise(run.count, run.spread),
        };
        self.runs.iter().map(as_time).collect()
    }
}

fn are_equal(a: f64, b: f64) -> bool {
    (a - b).abs() <= a.abs().max(b.abs()) * ROUNDING
}

/// The runs of each side must agree, and that must be no accident of having seen one value only.
fn is_exact(counter: &str, old: &Side, new: &Side) -> bool {
    let is_proven = is_statistic(counter) || old.proves_determinism() || new.proves_determinism();
    old.runs_agree() && new.runs_agree() && is_proven
}

/// Returns how many counters get a confidence interval.
pub fn count_inexact(old: &CounterSamples, new: &CounterSamples) -> usize {
    on_both_sides(old, new)
        .filter(|key| !is_exact(&key.counter, &Side::of(key, old), &Side::of(key, new)))
        .count()
}

pub fn compare(old: &CounterSamples, new: &CounterSamples, method: Method) -> Vec<CounterChange> {
    let compare = |key: &CounterKey| {
        let old = Side::of(key, old);
        let new = Side::of(key, new);
        let has_both = old.mean().and(new.mean()).is_some();
        let exact = has_both && is_exact(&key.counter, &old, &new);
        let shift = (has_both && !exact).then(|| noisy_shift(&old, &new, method));
        let (change, relative) = match (old.mean(), new.mean()) {
            (Some(old_mean), Some(new_mean)) => match shift {
                Some(shift) => (verdict_on(shift), shift.relative),
                None => exact_change(old_mean, new_mean),
            },
            (None, Some(_)) => (CounterVerdict::New, None),
            (Some(_), None) => (CounterVerdict::Vanished, None),
            (None, None) => (CounterVerdict::NoValue, None),
        };
        CounterChange {
            stage: key.stage.clone(),
            counter: key.counter.clone(),
            change,
            exact,
            old: old.mean(),
            new: new.mean(),
            relative,
            old_missing: old.missing,
            new_missing: new.missing,
            shift,
            needs_a_second_run: exact && !old.proves_determinism() && !new.proves_determinism(),
        }
    };
    on_either_side(old, new).map(compare).collect()
}

fn exact_change(old: f64, new: f64) -> (CounterVerdict, Option<Estimate>) {
    let relative = (old != 0.0).then(|| Estimate::exactly((new - old) / old.abs()));
    if are_equal(old, new) {
        (CounterVerdict::Same, Some(Estimate::exactly(0.0)))
    } else if new > old {
        (CounterVerdict::Higher, relative)
    } else {
        (CounterVerdict::Lower, relative)
    }
}

fn noisy_shift(old: &Side, new: &Side, method: Method) -> Shift {
    let means = old.runs.iter().chain(&new.runs).map(|run| run.mean);
    let largest = means.fold(f64::MIN_POSITIVE, f64::max);
    method.shift(&old.as_times(largest), &new.as_times(largest))
}

fn verdict_on(shift: Shift) -> CounterVerdict {
    match shift.change() {
        Change::Slower => CounterVerdict::Higher,
        Change::Faster => CounterVerdict::Lower,
        _ => CounterVerdict::WithinNoise,
    }
}
