//! The values of GPU counters on stages and frames.

mod compare;
mod summary;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;

pub use compare::{CounterChange, CounterVerdict};
pub(super) use compare::{CounterKey, CounterSample, Readings, compare, inexact};
pub use summary::CounterSummary;
pub(super) use summary::{Gaps, Tally, sum_over_frames, summarise_frames, summarise_queue};

use super::format::count;
use super::{Filter, Frame, Queue, Stage, Trace};
use crate::counters::statistics;
use crate::protos::perfetto::counter_event::Spec;

/// A counter that a trace was recorded with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CounterInfo {
    /// Such as `compute_invocations`.
    pub name: String,
    /// Whether its values may be added up. Those of a rate or a percentage may not.
    pub sums: bool,
}

/// What a trace says of its counters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CounterNotes {
    /// In the order in which the trace names them.
    pub collected: Vec<CounterInfo>,
    /// What the values were read around: `frame`, `pass` or `draw`.
    pub boundary: Option<String>,
    /// Whether reading them changed how long the stages took.
    pub disturbs_timing: bool,
    /// Those that were asked for, and that need another run.
    pub left_out: BTreeSet<String>,
    /// Stages that should have had values and have none, by cause.
    pub missing: BTreeMap<String, u64>,
}

impl CounterNotes {
    /// A sentence that says so, if the counters disturb timings.
    pub fn disturbance(&self) -> Option<String> {
        let around = (self.boundary.iter()).map(|it| format!(" around each {it}"));
        self.disturbs_timing.then(|| {
            format!(
                "reading counters{} disturbs these timings; record without counters to judge times",
                String::from_iter(around)
            )
        })
    }

    /// A sentence for each thing that a reader of the values should know.
    pub fn sentences(&self) -> Vec<String> {
        let left_out = Vec::from_iter(self.left_out.iter().map(String::as_str)).join(", ");
        let left_out = (!left_out.is_empty()).then(|| format!("counters left out: {left_out}"));
        let missing = (self.missing.iter()).map(|(cause, &stages)| {
            format!("{} without counters: {cause}", count(stages, "stage"))
        });
        let first = self.disturbance().into_iter().chain(left_out);
        first.chain(missing).collect()
    }

    /// The index of a collected counter, in any letter case.
    pub fn find(&self, name: &str) -> Option<usize> {
        let name = name.to_lowercase();
        (self.collected.iter()).position(|it| it.name.to_lowercase() == name)
    }
}

/// Packed, because a trace may have a dozen for each stage. Whole numbers are exact up to 2⁵³.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
struct Value {
    counter: u32,
    value: f64,
}

/// The values of one stage or frame. Counters are known by their index in [`CounterNotes::collected`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Values<'a>(&'a [Value]);

impl Values<'_> {
    /// The value of one counter.
    pub fn get(self, counter: usize) -> Option<f64> {
        self.iter().find(|it| it.0 == counter).map(|it| it.1)
    }

    /// Each counter that has a value.
    pub fn iter(self) -> impl Iterator<Item = (usize, f64)> {
        self.0.iter().map(|it| (it.counter as usize, it.value))
    }

    /// Whether none has.
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }
}

/// A stage, and where its values are.
#[derive(Clone, Debug)]
pub(super) struct Counted {
    pub stage: Stage,
    pub values: Range<u32>,
}

/// All values of a trace.
#[derive(Clone, Debug, Default)]
pub(super) struct Counters {
    pub notes: CounterNotes,
    numbers: FxHashMap<Vec<u8>, u32>,
    /// Whether each counter that the trace describes sums. It may be another producer's.
    declared: FxHashMap<Vec<u8>, bool>,
    values: Vec<Value>,
}

impl Counters {
    pub fn number(&mut self, name: &[u8]) -> u32 {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        let number = self.notes.collected.len() as u32;
        self.numbers.insert(name.to_vec(), number);
        let name = String::from_utf8_lossy(name).into_owned();
        let sums = is_statistic(&name);
        self.notes.collected.push(CounterInfo { name, sums });
        number
    }

    /// Only a counter whose unit is known to be an amount is added up.
    pub fn declare(&mut self, spec: &Spec) {
        // Perfetto's units: none, bits and bytes; times; things; joules.
        let is_amount = |unit: &u32| matches!(unit, 0..=12 | 19..=24 | 25..=27 | 38..=40 | 31);
        let sums = spec.denominator_units.is_empty() && spec.numerator_units.iter().all(is_amount);
        *self.declared.entry(spec.name().to_vec()).or_insert(sums) &= sums;
    }

    /// Returns where the values went.
    pub fn keep<'a>(&mut self, values: impl Iterator<Item = (&'a [u8], f64)>) -> Range<u32> {
        let start = self.values.len() as u32;
        for (name, value) in values {
            let counter = self.number(name);
            self.values.push(Value { counter, value });
        }
        start..self.values.len() as u32
    }

    pub fn finished(mut self) -> Self {
        for (name, sums) in std::mem::take(&mut self.declared) {
            if let Some(&number) = self.numbers.get(&name) {
                self.notes.collected[number as usize].sums |= sums;
            }
        }
        self
    }

    fn values(&self, place: &Range<u32>) -> Values<'_> {
        Values(&self.values[place.start as usize..place.end as usize])
    }
}

/// Pipeline statistics count work, and so do not vary with the machine's load.
pub(super) fn is_statistic(name: &str) -> bool {
    statistics::ALL.iter().any(|it| it.name == name)
}

impl Trace {
    /// Which counters it has, and what it lacks of them.
    pub fn counter_notes(&self) -> &CounterNotes {
        &self.counters.notes
    }

    /// Its own values, or else the sums over its stages. A sum that has a gap is left out.
    pub fn values_of_frame(&self, frame: &Frame) -> Values<'_> {
        self.counters.values(&frame.values)
    }

    /// As [`Queue::stages`], with the values of each.
    pub fn stages_with_values<'a>(
        &'a self,
        queue: &'a Queue,
    ) -> impl Iterator<Item = (Stage, Values<'a>)> {
        let mut counted = queue.counted.iter().peekable();
        queue.stages().map(move |stage| {
            let own = counted.next_if(|it| it.stage == stage);
            let values = own.map(|it| self.counters.values(&it.values));
            (stage, values.unwrap_or_default())
        })
    }
}

impl Filter {
    /// As [`Self::stages`], with the values of each.
    pub fn stages_with_values<'a>(&self, trace: &'a Trace) -> Vec<(&'a Queue, Stage, Values<'a>)> {
        let (selection, mut stages) = (self.on(trace), Vec::new());
        for queue in selection.queues() {
            let mut passes = selection.sieve();
            let passing = trace.stages_with_values(queue).filter(|it| passes(it.0));
            stages.extend(passing.map(|(stage, values)| (queue, stage, values)));
        }
        stages
    }
}
