//! The values of GPU counters on stages and frames.

mod compare;
mod summary;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;
use stagelight_format::counters::statistics::is_statistic;
use stagelight_format::timeline::Boundary;
use stagelight_format::trace_names::notice;

pub use compare::{CounterChange, CounterVerdict};
pub(super) use compare::{CounterKey, CounterSample, Readings, compare, inexact};
pub use summary::CounterSummary;
pub(super) use summary::{
    Gaps, Tally, concerns, count_unplaced, sum_over_frames, summarise_frames, summarise_queue,
};

use super::format::count;
use super::{Filter, Frame, Queue, Stage, Trace};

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
    pub left_out: Vec<String>,
    /// Stages that should have had values and have none, by cause.
    pub missing: BTreeMap<String, u64>,
    /// How many of those have no slice either, so that no figure shows them as missing.
    pub unplaced: u64,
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
        let left_out = self.left_out.join(", ");
        let left_out = (!left_out.is_empty()).then(|| format!("counters left out: {left_out}"));
        let missing = (self.missing.iter()).map(|(cause, &stages)| {
            format!("{} without counters: {cause}", count(stages, "stage"))
        });
        let first = self.disturbance().into_iter().chain(left_out);
        first.chain(missing).collect()
    }

    /// The index of a collected counter, in any letter case.
    pub fn find(&self, name: &str) -> Option<usize> {
        (self.collected.iter()).position(|it| is_named(&it.name, name))
    }

    /// Whether the values were read around whole frames.
    pub(super) fn are_of_frames(&self) -> bool {
        self.boundary.as_deref() == Some(Boundary::Frame.name())
    }

    /// The kinds of stage that the values were read around.
    #[doc(hidden)]
    pub fn counted_kinds(&self) -> &'static [&'static str] {
        match self.boundary.as_deref() {
            Some(it) if it == Boundary::Pass.name() => &["render_pass", "dispatch"],
            Some(it) if it == Boundary::Draw.name() => &["draw", "dispatch"],
            _ => &[],
        }
    }
}

/// Counters' names are the same in any letter case.
pub(super) fn is_named(counter: &str, name: &str) -> bool {
    counter.to_lowercase() == name.to_lowercase()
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

/// The layer's lists of names, as it writes them. It repeats them often.
#[derive(Clone, Debug, Default)]
pub(super) struct Lists {
    pub collected: BTreeSet<String>,
    pub summable: BTreeSet<String>,
    pub left_out: BTreeSet<String>,
    pub with_commas: BTreeSet<String>,
}

/// All values of a trace.
#[derive(Clone, Debug, Default)]
pub(super) struct Counters {
    pub notes: CounterNotes,
    pub lists: Lists,
    numbers: FxHashMap<Vec<u8>, u32>,
    values: Vec<Value>,
}

impl Counters {
    fn number(&mut self, name: &[u8]) -> u32 {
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

    /// Returns where the values went.
    pub fn keep<'a>(&mut self, values: impl Iterator<Item = (&'a [u8], f64)>) -> Range<u32> {
        let start = self.values.len() as u32;
        for (name, value) in values {
            let counter = self.number(name);
            self.values.push(Value { counter, value });
        }
        start..self.values.len() as u32
    }

    /// In an older trace, a name with a comma is known only if it has values.
    fn names_in(&self, lists: &BTreeSet<String>) -> Vec<String> {
        let with_values = self.notes.collected.iter().map(|it| it.name.as_str());
        let known = with_values.chain(self.lists.with_commas.iter().flat_map(|it| it.lines()));
        (lists
            .iter()
            .flat_map(|list| notice::split(list, known.clone())))
        .collect()
    }

    /// Numbers the counters anew, in the layer's order and not by which stage ran first.
    pub fn finished(mut self) -> Self {
        let [collected, summable, left_out] = [
            &self.lists.collected,
            &self.lists.summable,
            &self.lists.left_out,
        ]
        .map(|it| self.names_in(it));
        let found = std::mem::take(&mut self.notes.collected);
        self.numbers.clear();
        collected
            .iter()
            .for_each(|name| _ = self.number(name.as_bytes()));
        let numbers = Vec::from_iter(found.iter().map(|it| self.number(it.name.as_bytes())));
        (self.values.iter_mut()).for_each(|it| it.counter = numbers[it.counter as usize]);
        for name in summable {
            if let Some(&number) = self.numbers.get(name.as_bytes()) {
                self.notes.collected[number as usize].sums = true;
            }
        }
        // One run leaves out what another, joined to it, collects.
        for name in left_out {
            if !self.numbers.contains_key(name.as_bytes()) && !self.notes.left_out.contains(&name) {
                self.notes.left_out.push(name);
            }
        }
        self
    }

    fn values(&self, place: &Range<u32>) -> Values<'_> {
        Values(&self.values[place.start as usize..place.end as usize])
    }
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
