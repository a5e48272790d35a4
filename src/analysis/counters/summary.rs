//! The statistics of counters' values, and the gaps among them.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};
use stagelight_format::counters::statistics::is_statistic;

use super::{Value, Values};
use crate::{Frame, FrameTrack, Queue, Stage, Trace};

const BUFFER: &str = "command_buffer";

/// One counter over some executions or frames. The figures are `None` if none of them has a value.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CounterSummary {
    /// How many have a value.
    pub count: u64,
    /// How many should have one, and have none.
    pub missing: u64,
    /// Of those that have one. `None` for a counter that does not sum.
    #[serde(serialize_with = "whole_if_it_is")]
    pub total: Option<f64>,
    /// Each value counts alike, however long it took.
    #[serde(serialize_with = "whole_if_it_is")]
    pub mean: Option<f64>,
    /// The lowest value.
    #[serde(serialize_with = "whole_if_it_is")]
    pub min: Option<f64>,
    /// The highest value.
    #[serde(serialize_with = "whole_if_it_is")]
    pub max: Option<f64>,
}

/// Scripts compare counts with integers.
fn whole_if_it_is<S: Serializer>(value: &Option<f64>, output: S) -> Result<S::Ok, S::Error> {
    match *value {
        Some(value) if value == value as i64 as f64 => output.serialize_i64(value as i64),
        value => value.serialize(output),
    }
}

/// A [`CounterSummary`] in the making.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    count: u64,
    missing: u64,
    sum: f64,
    extremes: Option<(f64, f64)>,
}

impl Tally {
    /// `None` is a gap.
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

    pub fn summary(self, sums: bool) -> CounterSummary {
        CounterSummary {
            count: self.count,
            missing: self.missing,
            total: self.extremes.filter(|_| sums).map(|_| self.sum),
            // Clamped, so that rounding cannot make equal values differ from their mean.
            mean: (self.extremes).map(|(min, max)| (self.sum / self.count as f64).clamp(min, max)),
            min: self.extremes.map(|it| it.0),
            max: self.extremes.map(|it| it.1),
        }
    }
}

/// Tells a stage of one queue that lacks a value from one that is not meant to have any.
pub struct Gaps<'a> {
    trace: &'a Trace,
    /// For each kind of stage that is counted, the counters that it should have.
    expected: BTreeMap<&'static str, BTreeSet<usize>>,
    /// If command buffers are counted, those that are: secondaries share their kind.
    primaries: Vec<Stage>,
}

impl<'a> Gaps<'a> {
    pub fn new(trace: &'a Trace, queue: &Queue) -> Self {
        let mut expected = BTreeMap::<_, BTreeSet<_>>::new();
        for counted in &queue.counted {
            let values = trace.counters.values(&counted.values).iter();
            let kind = trace.name_of(counted.stage).kind;
            (expected.entry(kind).or_default()).extend(values.map(|it| it.0));
        }
        let notes = trace.counter_notes();
        for &kind in notes.counted_kinds() {
            let due = (notes.collected.iter().enumerate()).filter(|it| concerns(&it.1.name, kind));
            (expected.entry(kind).or_default()).extend(due.map(|it| it.0));
        }
        let mut primaries = Vec::<Stage>::new();
        for &stage in queue
            .work
            .iter()
            .take_while(|_| expected.contains_key(BUFFER))
        {
            let is_nested = primaries.last().is_some_and(|it| stage.end() <= it.end());
            if trace.name_of(stage).kind == BUFFER && !is_nested {
                primaries.push(stage);
            }
        }
        Self {
            trace,
            expected,
            primaries,
        }
    }

    /// [`Self::readings`] for stages of any queues.
    pub fn for_each_reading(
        trace: &'a Trace,
        stages: &[(&Queue, Stage, Values)],
        mut visit: impl FnMut(Stage, usize, Option<f64>),
    ) {
        let mut queues = FxHashMap::default();
        for &(queue, stage, values) in stages {
            let gaps = queues.entry(std::ptr::from_ref(queue));
            let gaps = gaps.or_insert_with(|| Self::new(trace, queue));
            (gaps.readings(stage, values))
                .for_each(|(counter, value)| visit(stage, counter, value));
        }
    }

    /// Each counter that the stage should have, and its value if it has one.
    pub fn readings(
        &self,
        stage: Stage,
        values: Values,
    ) -> impl Iterator<Item = (usize, Option<f64>)> {
        let kind = self.trace.name_of(stage).kind;
        let is_primary = || {
            let index = self.primaries.partition_point(|it| it.end() < stage.end());
            self.primaries.get(index) == Some(&stage)
        };
        let is_due = kind != BUFFER || !values.is_empty() || is_primary();
        let expected = self.expected.get(kind).filter(|_| is_due);
        (expected.into_iter().flatten()).map(move |&counter| (counter, values.get(counter)))
    }
}

/// Of the pipeline statistics, a dispatch has only its own, and draws have the others.
pub fn concerns(counter: &str, kind: &str) -> bool {
    !is_statistic(counter) || (counter == "compute_invocations") == (kind == "dispatch")
}

/// The layer also counts gaps in work that has no slice, such as a buffer recorded before the session.
pub fn count_unplaced(trace: &mut Trace) {
    let notes = trace.counter_notes();
    let counted = notes.missing.values().copied().fold(0, u64::saturating_add);
    // There, a frame with such work has no value itself.
    if counted == 0 || notes.are_of_frames() {
        return;
    }
    let visible = trace.queues().iter().map(|queue| {
        let (gaps, stages) = (Gaps::new(trace, queue), trace.stages_with_values(queue));
        let lacking = stages.filter(|it| gaps.readings(it.0, it.1).any(|it| it.1.is_none()));
        lacking.count() as u64
    });
    trace.counters.notes.unplaced = counted.saturating_sub(visible.sum());
}

type Summaries = BTreeMap<String, CounterSummary>;

fn by_name(trace: &Trace, tallies: BTreeMap<usize, Tally>) -> Summaries {
    let summary = |(counter, tally): (usize, Tally)| {
        let info = &trace.counter_notes().collected[counter];
        (info.name.clone(), tally.summary(info.sums))
    };
    tallies.into_iter().map(summary).collect()
}

/// By the number of the stage's name. `passes` is given each stage in order.
pub fn summarise_queue(
    trace: &Trace,
    queue: &Queue,
    mut passes: impl FnMut(Stage) -> bool,
) -> FxHashMap<u32, Summaries> {
    let mut stages = FxHashMap::<u32, BTreeMap<usize, Tally>>::default();
    if !trace.counter_notes().collected.is_empty() {
        let gaps = Gaps::new(trace, queue);
        for (stage, values) in trace.stages_with_values(queue).filter(|it| passes(it.0)) {
            let tallies = stages.entry(stage.name).or_default();
            for (counter, value) in gaps.readings(stage, values) {
                tallies.entry(counter).or_default().add(value);
            }
        }
    }
    let summarise = |(name, tallies)| (name, by_name(trace, tallies));
    stages.into_iter().map(summarise).collect()
}

pub fn summarise_frames(trace: &Trace, frames: &[Frame]) -> Summaries {
    let mut tallies = BTreeMap::<usize, Tally>::new();
    for (counter, _) in trace.counters_of_frames() {
        let tally = tallies.entry(counter).or_default();
        (frames.iter()).for_each(|it| tally.add(trace.values_of_frame(it).get(counter)));
    }
    by_name(trace, tallies)
}

impl Trace {
    /// The counters that a frame should have: all if they were read around frames, and otherwise
    /// those that sum.
    pub(crate) fn counters_of_frames(&self) -> impl Iterator<Item = (usize, &str)> {
        let notes = self.counter_notes();
        let has_all = notes.are_of_frames();
        let counters = notes.collected.iter().enumerate();
        (counters.filter(move |it| it.1.sums || has_all)).map(|(index, it)| (index, &*it.name))
    }
}

/// Gives each frame that has no values of its own the sums over its stages.
pub fn sum_over_frames(trace: &mut Trace) {
    let notes = trace.counter_notes();
    if notes.collected.is_empty() || notes.are_of_frames() {
        return;
    }
    for track in 0..trace.frame_tracks.len() {
        let sums = sums_of(trace, &trace.frame_tracks[track]);
        let frames = trace.frame_tracks[track].frames.iter_mut().zip(sums);
        for (frame, sums) in frames.filter(|it| it.0.values.is_empty()) {
            let values = &mut trace.counters.values;
            let start = values.len() as u32;
            let whole = (0..).zip(sums).filter(|it| it.1.is_finite());
            values.extend(whole.map(|(counter, value)| Value { counter, value }));
            frame.values = start..values.len() as u32;
        }
    }
}

/// For each frame and counter. A sum is not a number if it has a gap or would mean nothing.
fn sums_of(trace: &Trace, track: &FrameTrack) -> Vec<Vec<f64>> {
    let frames = track.frames();
    let collected = trace.counter_notes().collected.iter();
    let nothing = Vec::from_iter(collected.map(|it| if it.sums { 0.0 } else { f64::NAN }));
    let mut sums = vec![nothing; frames.len()];
    // A program that makes its device anew counts its frames from 1 again.
    let mut numbered = FxHashMap::<u64, Vec<usize>>::default();
    for (index, frame) in frames.iter().enumerate() {
        numbered.entry(frame.number()).or_default().push(index);
    }
    let label_queue = track.queue_of_label();
    let frame_of = |queue: &Queue, stage: Stage| {
        if label_queue.is_some() {
            let begun = frames.partition_point(|it| it.start() <= stage.start());
            return (begun.checked_sub(1)).filter(|&it| stage.end() <= frames[it].end());
        }
        let namesakes = numbered.get(&queue.frame_of(stage)?)?;
        let past = namesakes.partition_point(|&it| frames[it].end() < stage.start());
        namesakes.get(past).or(namesakes.last()).copied()
    };
    for (index, queue) in (0..).zip(trace.queues()).filter(|it| track.has_queue(it.1)) {
        if label_queue.is_some_and(|it| it != index) {
            continue;
        }
        let gaps = Gaps::new(trace, queue);
        for (stage, values) in trace.stages_with_values(queue) {
            if let Some(frame) = frame_of(queue, stage) {
                for (counter, value) in gaps.readings(stage, values) {
                    sums[frame][counter] += value.unwrap_or(f64::NAN);
                }
            }
        }
    }
    sums
}
