//! Whether counters changed between two sets of runs: exactly where they do not vary, and
//! otherwise by the method that times are compared by.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use stagelight_format::counters::statistics::is_statistic;

use super::{Gaps, Tally, Values};
use crate::compare::{on_both_sides, on_either_side};
use crate::frames::FRAME;
use crate::noise::{Method, Sample, mean};
use crate::{Estimate, Frame, Queue, Stage, StageName, Trace};

/// The largest value is scaled to this, to be compared as a time.
const SCALE: f64 = 1e12;
/// What a number may lose on its way through a saved baseline.
const ROUNDING: f64 = 1e-14;

/// A track of frames stands here as a stage of the kind `frame`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CounterKey {
    pub stage: StageName,
    pub counter: String,
}

/// What one run says of one counter on one stage.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CounterSample {
    count: u64,
    missing: u64,
    mean: f64,
    /// Whether the executions differ.
    varies: bool,
    /// As for times.
    spread: f64,
}

impl CounterSample {
    fn of(readings: &[Option<f64>]) -> Self {
        let mut tally = Tally::default();
        readings.iter().for_each(|&it| tally.add(it));
        let summary = tally.summary(false);
        let largest = summary.max.unwrap_or(0.0).max(f64::MIN_POSITIVE);
        let scaled = (readings.iter().flatten()).map(|it| (it / largest * SCALE) as u64);
        let varies = summary.min != summary.max;
        Self {
            count: summary.count,
            missing: summary.missing,
            mean: summary.mean.unwrap_or(0.0),
            varies,
            spread: match varies {
                true => Sample::of(&Vec::from_iter(scaled)).spread(),
                false => 0.0,
            },
        }
    }
}

pub type Samples = BTreeMap<CounterKey, Vec<CounterSample>>;

/// One run's values and gaps, by the stage's name and kind, and the counter.
pub struct Readings<'a>(FxHashMap<(&'a str, &'static str, usize), Vec<Option<f64>>>);

impl<'a> Readings<'a> {
    pub fn of_stages(trace: &'a Trace, stages: &[(&Queue, Stage, Values)]) -> Self {
        let mut readings = FxHashMap::<_, Vec<_>>::default();
        Gaps::for_each_reading(trace, stages, |stage, counter, value| {
            let StageName { name, kind } = trace.name_of(stage);
            readings
                .entry((&**name, *kind, counter))
                .or_default()
                .push(value);
        });
        Self(readings)
    }

    pub fn of_frames(trace: &Trace, track: &'a str, frames: &[&Frame]) -> Self {
        let readings = |(counter, _)| {
            let values = frames
                .iter()
                .map(|it| trace.values_of_frame(it).get(counter));
            ((track, FRAME, counter), values.collect())
        };
        Self(trace.counters_of_frames().map(readings).collect())
    }

    pub fn add_to(self, trace: &Trace, samples: &mut Samples) {
        let mut own = BTreeMap::new();
        for ((name, kind, counter), readings) in self.0 {
            let name = name.to_owned();
            let key = CounterKey {
                stage: StageName { name, kind },
                counter: trace.counter_notes().collected[counter].name.clone(),
            };
            own.insert(key, CounterSample::of(&readings));
        }
        for (key, sample) in own {
            samples.entry(key).or_default().push(sample);
        }
    }
}

/// What became of a counter's value for one execution or frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CounterVerdict {
    /// By any amount if the comparison is exact, and otherwise by more than noise.
    Higher,
    /// Likewise.
    Lower,
    /// Exactly.
    Same,
    /// The values vary, and no change can be told from that.
    WithinNoise,
    /// Only the new runs have values.
    New,
    /// Only the old runs have values.
    Vanished,
    /// Neither side has values, though it should.
    NoValue,
}

/// One counter of one stage in a comparison.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CounterChange {
    /// The stage's name and kind, or the name of a track of frames and `frame`.
    #[serde(flatten)]
    pub stage: StageName,
    /// The counter's name.
    pub counter: String,
    /// The verdict.
    pub change: CounterVerdict,
    /// Whether the counter does not vary from run to run, so that any difference is a change.
    pub exact: bool,
    /// The mean of one execution or frame in the old runs.
    pub old: Option<f64>,
    /// The same in the new runs.
    pub new: Option<f64>,
    /// Where 0.1 is 10% more. `None` if a side has no value, or only the old one is 0.
    pub relative: Option<Estimate>,
    /// Executions or frames of the old runs that should have a value and have none.
    pub old_missing: u64,
    /// The same of the new runs.
    pub new_missing: u64,
}

fn are_equal(a: f64, b: f64) -> bool {
    (a - b).abs() <= a.abs().max(b.abs()) * ROUNDING
}

fn with_values(samples: Option<&Vec<CounterSample>>) -> Vec<CounterSample> {
    let samples = samples.into_iter().flatten().copied();
    samples.filter(|it| it.count > 0).collect()
}

/// The runs of each side must agree, and that must be no accident of having seen one value only.
fn is_exact(counter: &str, old: &[CounterSample], new: &[CounterSample]) -> bool {
    let all = || old.iter().chain(new);
    let agree = |side: &[CounterSample]| side.iter().all(|it| are_equal(it.mean, side[0].mean));
    let is_constant = all().all(|it| !it.varies);
    let same_counts = all().map(|it| it.count).min() == all().map(|it| it.count).max();
    let is_proven = is_statistic(counter)
        || old.len().max(new.len()) > 1
        || (is_constant && all().all(|it| it.count > 1));
    agree(old) && agree(new) && is_proven && (is_constant || same_counts)
}

/// The number of counters that get an interval.
pub fn inexact(old: &Samples, new: &Samples) -> usize {
    let is_inexact = |key: &&CounterKey| {
        let (old, new) = (with_values(old.get(key)), with_values(new.get(key)));
        !is_exact(&key.counter, &old, &new)
    };
    on_both_sides(old, new).filter(is_inexact).count()
}

pub fn compare(old: &Samples, new: &Samples, method: Method) -> Vec<CounterChange> {
    let compare = |key: &CounterKey| {
        let sides = [old.get(key), new.get(key)];
        let [old_missing, new_missing] = sides.map(|side| {
            let missing = side.into_iter().flatten().map(|it| it.missing);
            missing.fold(0, u64::saturating_add)
        });
        let samples = sides.map(with_values);
        let [old, new] = (samples.each_ref())
            .map(|side| (!side.is_empty()).then(|| mean(side.iter().map(|it| it.mean))));
        let exact = old.and(new).is_some() && is_exact(&key.counter, &samples[0], &samples[1]);
        let (change, relative) = match (old, new) {
            (Some(old), Some(new)) if exact => exact_change(old, new),
            (Some(old), Some(_)) => {
                let (change, relative) = noisy_change(&samples, method);
                (
                    change,
                    (old != 0.0 || relative.value == 0.0).then_some(relative),
                )
            }
            (None, Some(_)) => (CounterVerdict::New, None),
            (Some(_), None) => (CounterVerdict::Vanished, None),
            (None, None) => (CounterVerdict::NoValue, None),
        };
        CounterChange {
            stage: key.stage.clone(),
            counter: key.counter.clone(),
            change,
            exact,
            old,
            new,
            relative,
            old_missing,
            new_missing,
        }
    };
    on_either_side(old, new).map(compare).collect()
}

fn exact_change(old: f64, new: f64) -> (CounterVerdict, Option<Estimate>) {
    let relative = (old != 0.0).then(|| Estimate::exactly((new - old) / old.abs()));
    match are_equal(old, new) {
        true => (CounterVerdict::Same, Some(Estimate::exactly(0.0))),
        false if new > old => (CounterVerdict::Higher, relative),
        false => (CounterVerdict::Lower, relative),
    }
}

fn noisy_change(sides: &[Vec<CounterSample>; 2], method: Method) -> (CounterVerdict, Estimate) {
    let largest = (sides.iter().flatten()).fold(f64::MIN_POSITIVE, |most, it| most.max(it.mean));
    let scaled =
        |it: &CounterSample| Sample::scaled(it.count, it.mean / largest * SCALE, it.spread);
    let [old, new] = (sides.each_ref()).map(|side| Vec::from_iter(side.iter().map(scaled)));
    match method.relative_change(&old, &new) {
        it if it.low > 0.0 => (CounterVerdict::Higher, it),
        it if it.high < 0.0 => (CounterVerdict::Lower, it),
        it => (CounterVerdict::WithinNoise, it),
    }
}
