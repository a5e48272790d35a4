//! Tells a stage that lacks a value from one that is not meant to have any.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use stagelight_format::counters::statistics::is_statistic;
use stagelight_format::level::Kind;

use crate::trace::{Queue, Stage, Trace, Values};

/// Holds one value that a stage should have.
#[derive(Clone, Copy)]
pub struct Reading {
    pub counter: usize,
    /// `None` is a gap.
    pub value: Option<f64>,
}

/// Knows which counters the stages of one queue should have.
pub struct Expected<'a> {
    trace: &'a Trace,
    counters_by_kind: FxHashMap<Kind, BTreeSet<usize>>,
    /// Only primary command buffers are counted, and secondary ones share their kind.
    primaries: Vec<Stage>,
}

impl<'a> Expected<'a> {
    pub fn on(queue: &Queue, trace: &'a Trace) -> Self {
        let mut counters_by_kind = FxHashMap::<Kind, BTreeSet<usize>>::default();
        for counted in &queue.counted {
            let values = trace.counters.values(&counted.values);
            let expected = counters_by_kind
                .entry(trace.kind_of(counted.stage))
                .or_default();
            expected.extend(values.iter().map(|(counter, _)| counter));
        }
        let notes = trace.counter_notes();
        for &kind in notes.counted_kinds() {
            let applies = |&counter: &usize| applies_to(&notes.collected[counter].name, kind);
            let expected = counters_by_kind.entry(kind).or_default();
            expected.extend((0..notes.collected.len()).filter(applies));
        }

        let mut primaries = Vec::<Stage>::new();
        if counters_by_kind.contains_key(&Kind::CommandBuffer) {
            for &stage in &queue.work {
                let is_nested = primaries
                    .last()
                    .is_some_and(|last| stage.end() <= last.end());
                if trace.kind_of(stage) == Kind::CommandBuffer && !is_nested {
                    primaries.push(stage);
                }
            }
        }
        Self {
            trace,
            counters_by_kind,
            primaries,
        }
    }

    /// Returns a reading for each counter that the stage should have.
    pub fn readings(&self, stage: Stage, values: Values) -> impl Iterator<Item = Reading> {
        let kind = self.trace.kind_of(stage);
        let is_due = kind != Kind::CommandBuffer || !values.is_empty() || self.is_primary(stage);
        let counters = self.counters_by_kind.get(&kind).filter(|_| is_due);
        counters.into_iter().flatten().map(move |&counter| Reading {
            counter,
            value: values.get(counter),
        })
    }

    fn is_primary(&self, stage: Stage) -> bool {
        let index = self
            .primaries
            .partition_point(|primary| primary.end() < stage.end());
        self.primaries.get(index) == Some(&stage)
    }
}

/// Visits the readings of stages that may be on any of the trace's queues.
pub fn for_each_reading(
    trace: &Trace,
    stages: &[(&Queue, Stage, Values)],
    mut visit: impl FnMut(Stage, Reading),
) {
    let mut expected_by_queue = FxHashMap::default();
    for &(queue, stage, values) in stages {
        let expected = expected_by_queue
            .entry(std::ptr::from_ref(queue))
            .or_insert_with(|| Expected::on(queue, trace));
        for reading in expected.readings(stage, values) {
            visit(stage, reading);
        }
    }
}

/// A dispatch has only its own pipeline statistic, and draws have all the others.
pub fn applies_to(counter: &str, kind: Kind) -> bool {
    !is_statistic(counter) || (counter == "compute_invocations") == (kind == Kind::Dispatch)
}

/// Counts the gaps that no stage shows. The layer also counts gaps in work that has no slice, such
/// as a buffer that was recorded before the session began.
pub fn count_unplaced(trace: &mut Trace) {
    let notes = trace.counter_notes();
    let reported = notes.missing.values().copied().fold(0, u64::saturating_add);
    // Where values are read around frames, a frame with such work has no value itself.
    if reported == 0 || notes.are_of_frames() {
        return;
    }
    let mut visible = 0;
    for queue in trace.queues() {
        let expected = Expected::on(queue, trace);
        for (stage, values) in trace.stages_with_values(queue) {
            let has_gap = expected
                .readings(stage, values)
                .any(|reading| reading.value.is_none());
            visible += u64::from(has_gap);
        }
    }
    trace.counters.notes.unplaced = reported.saturating_sub(visible);
}
