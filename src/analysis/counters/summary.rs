//! The statistics of one counter's values.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::gaps::Expected;
use crate::json;
use crate::trace::{CounterInfo, Frame, Queue, Stage, Trace};

/// Summarises one counter over some executions or frames. The figures are `None` if none of them
/// has a value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CounterSummary {
    /// So many have a value.
    pub count: u64,
    /// So many should have a value, and have none.
    pub missing: u64,
    /// The values add up to this. It is `None` for a counter that may not be added up.
    #[serde(serialize_with = "json::optional_number")]
    pub total: Option<f64>,
    /// Each value counts alike in the mean, however long its execution took.
    #[serde(serialize_with = "json::optional_number")]
    pub mean: Option<f64>,
    /// No value is lower than this one.
    #[serde(serialize_with = "json::optional_number")]
    pub min: Option<f64>,
    /// No value is higher than this one.
    #[serde(serialize_with = "json::optional_number")]
    pub max: Option<f64>,
}

/// Collects values for a [`CounterSummary`].
#[derive(Clone, Copy, Default)]
pub struct Tally {
    count: u64,
    missing: u64,
    sum: f64,
    extremes: Option<(f64, f64)>,
}

impl Tally {
    /// Adds a value, or a gap for `None`.
    pub fn add(&mut self, value: Option<f64>) {
        let Some(value) = value else {
            self.missing += 1;
            return;
        };
        let (min, max) = self.extremes.unwrap_or((value, value));
        self.extremes = Some((min.min(value), max.max(value)));
        self.sum = (self.sum + value).clamp(f64::MIN, f64::MAX);
        self.count += 1;
    }

    /// Returns a summary without a total, which suits any counter.
    pub fn summary(self) -> CounterSummary {
        CounterSummary {
            count: self.count,
            missing: self.missing,
            total: None,
            // The mean is clamped, so that rounding cannot make equal values differ from it.
            mean: self
                .extremes
                .map(|(min, max)| (self.sum / self.count as f64).clamp(min, max)),
            min: self.extremes.map(|(min, _)| min),
            max: self.extremes.map(|(_, max)| max),
        }
    }

    /// Returns a summary that has a total if this counter may be added up.
    pub fn summary_of(self, counter: &CounterInfo) -> CounterSummary {
        CounterSummary {
            total: (counter.sums && self.count > 0).then_some(self.sum),
            ..self.summary()
        }
    }
}

impl FromIterator<Option<f64>> for Tally {
    fn from_iter<I: IntoIterator<Item = Option<f64>>>(values: I) -> Self {
        let mut tally = Self::default();
        for value in values {
            tally.add(value);
        }
        tally
    }
}

/// Summaries are kept by the counter's name.
type Summaries = BTreeMap<String, CounterSummary>;

fn summaries(trace: &Trace, tallies: impl IntoIterator<Item = (usize, Tally)>) -> Summaries {
    let summary = |(index, tally): (usize, Tally)| {
        let counter = &trace.counter_notes().collected[index];
        (counter.name.clone(), tally.summary_of(counter))
    };
    tallies.into_iter().map(summary).collect()
}

/// Summarises the stages that pass, by the index of their name. `passes` is given every stage of
/// the queue, in order.
pub fn summarise_queue(
    trace: &Trace,
    queue: &Queue,
    mut passes: impl FnMut(Stage) -> bool,
) -> FxHashMap<u32, Summaries> {
    if !trace.has_counters() {
        return FxHashMap::default();
    }
    let expected = Expected::on(queue, trace);
    let mut tallies_by_name = FxHashMap::<u32, BTreeMap<usize, Tally>>::default();
    for (stage, values) in trace
        .stages_with_values(queue)
        .filter(|&(stage, _)| passes(stage))
    {
        let tallies = tallies_by_name.entry(stage.name).or_default();
        for reading in expected.readings(stage, values) {
            tallies
                .entry(reading.counter)
                .or_default()
                .add(reading.value);
        }
    }
    let summarise = |(name, tallies)| (name, summaries(trace, tallies));
    tallies_by_name.into_iter().map(summarise).collect()
}

pub fn summarise_frames(trace: &Trace, frames: &[Frame]) -> Summaries {
    let tally = |counter| {
        let values = frames
            .iter()
            .filter(|frame| !frame.is_partial())
            .map(|frame| trace.values_of_frame(frame).get(counter));
        (counter, values.collect())
    };
    summaries(trace, trace.counter_notes().counters_of_frames().map(tally))
}
