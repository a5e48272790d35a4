//! The values of GPU counters on stages and frames, and what the trace says about them.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;
use stagelight_format::counters::statistics::is_statistic;
use stagelight_format::level::{Boundary, Kind};

use crate::text;

/// Describes a counter that a trace was recorded with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CounterInfo {
    /// A counter has a name such as `compute_invocations`.
    pub name: String,
    /// This is true if its values may be added up. Those of a rate or a percentage may not.
    pub sums: bool,
}

/// Holds what a trace says about its counters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CounterNotes {
    /// The collected counters are in the order in which the trace names them.
    pub collected: Vec<CounterInfo>,
    /// The values were read around each `frame`, `pass` or `draw`.
    pub boundary: Option<String>,
    /// This is true if reading the counters changed how long the stages took.
    pub disturbs_timing: bool,
    /// These counters were asked for, and need another run.
    pub left_out: Vec<String>,
    /// For each cause, so many stages should have had values and have none.
    pub missing: BTreeMap<String, u64>,
    /// So many of those stages have no slice either, and so no figure shows them as missing.
    pub unplaced: u64,
}

impl CounterNotes {
    /// Returns a sentence that warns of disturbed timings, if the counters disturb them.
    pub fn disturbance(&self) -> Option<String> {
        let around = match &self.boundary {
            Some(boundary) => format!(" around each {boundary}"),
            None => String::new(),
        };
        self.disturbs_timing.then(|| {
            format!(
                "reading counters{around} disturbs these timings; record without counters to judge times"
            )
        })
    }

    /// Returns a sentence for each thing that a reader of the values should know.
    pub fn sentences(&self) -> Vec<String> {
        let mut sentences = Vec::from_iter(self.disturbance());
        if !self.left_out.is_empty() {
            sentences.push(format!("counters left out: {}", self.left_out.join(", ")));
        }
        for (cause, &stages) in &self.missing {
            let stages = text::count(stages, "stage");
            sentences.push(format!("{stages} without counters: {cause}"));
        }
        sentences
    }

    /// Returns the index of a collected counter. The name may be in any letter case.
    pub fn find(&self, name: &str) -> Option<usize> {
        let mut counters = self.collected.iter();
        counters.position(|counter| is_same_counter(&counter.name, name))
    }

    fn boundary(&self) -> Option<Boundary> {
        let name = self.boundary.as_deref()?;
        Boundary::ALL
            .into_iter()
            .find(|boundary| boundary.name() == name)
    }

    /// Tells whether the values were read around whole frames.
    pub(crate) fn are_of_frames(&self) -> bool {
        self.boundary() == Some(Boundary::Frame)
    }

    /// Returns the kinds of stage that should each have values.
    pub(crate) fn counted_kinds(&self) -> &'static [Kind] {
        match self.boundary() {
            Some(Boundary::Pass) => &[Kind::RenderPass, Kind::Dispatch],
            Some(Boundary::Draw) => &[Kind::Draw, Kind::Dispatch],
            Some(Boundary::Frame) | None => &[],
        }
    }

    /// Returns the indices of the counters that a frame should have. Unless the values were read
    /// around frames, those are only the counters that can be added up.
    pub(crate) fn counters_of_frames(&self) -> impl Iterator<Item = usize> {
        let has_all = self.are_of_frames();
        (0..self.collected.len()).filter(move |&counter| has_all || self.collected[counter].sums)
    }
}

/// The names of counters are the same in any letter case.
pub(crate) fn is_same_counter(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

/// It is packed, because a trace may have a dozen values for each stage. Whole numbers are exact
/// up to 2⁵³.
#[derive(Clone, Copy, Debug)]
#[repr(C, packed(4))]
struct Value {
    counter: u32,
    value: f64,
}

/// Holds the values of one stage or frame. A counter is known by its index in
/// [`CounterNotes::collected`].
#[derive(Clone, Copy, Debug, Default)]
pub struct Values<'a>(&'a [Value]);

impl Values<'_> {
    /// Returns the value of one counter.
    pub fn get(self, counter: usize) -> Option<f64> {
        self.iter()
            .find_map(|(own, value)| (own == counter).then_some(value))
    }

    /// Returns each counter that has a value, with that value.
    pub fn iter(self) -> impl Iterator<Item = (usize, f64)> {
        self.0
            .iter()
            .map(|entry| (entry.counter as usize, entry.value))
    }

    /// Tells whether no counter has a value.
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }
}

/// Stores all values of a trace in one list, in which each stage and frame has a range.
#[derive(Clone, Debug, Default)]
pub(crate) struct Counters {
    pub notes: CounterNotes,
    indices: FxHashMap<Vec<u8>, u32>,
    values: Vec<Value>,
}

impl Counters {
    /// Stores values by the names of their counters, and returns their range.
    pub fn keep<'a>(&mut self, values: impl Iterator<Item = (&'a [u8], f64)>) -> Range<u32> {
        let start = self.values.len() as u32;
        for (name, value) in values {
            let counter = self.index_or_add(name);
            self.values.push(Value { counter, value });
        }
        start..self.values.len() as u32
    }

    /// Stores values by the indices of their counters, and returns their range.
    pub fn keep_indexed(&mut self, values: impl Iterator<Item = (u32, f64)>) -> Range<u32> {
        let start = self.values.len() as u32;
        self.values
            .extend(values.map(|(counter, value)| Value { counter, value }));
        start..self.values.len() as u32
    }

    pub fn values(&self, range: &Range<u32>) -> Values<'_> {
        Values(&self.values[range.start as usize..range.end as usize])
    }

    /// Takes in the layer's own account of the counters, once all values have been read.
    pub fn declare(&mut self, collected: &[String], summable: &[String], left_out: &[String]) {
        self.put_first(collected);
        for name in summable {
            if let Some(&index) = self.indices.get(name.as_bytes()) {
                self.notes.collected[index as usize].sums = true;
            }
        }
        // In a trace that joins several runs, one run collects what another leaves out.
        for name in left_out {
            if !self.indices.contains_key(name.as_bytes()) && !self.notes.left_out.contains(name) {
                self.notes.left_out.push(name.clone());
            }
        }
    }

    /// Numbers the counters anew, so that their order does not depend on which stage ran first.
    fn put_first(&mut self, names: &[String]) {
        let found = std::mem::take(&mut self.notes.collected);
        self.indices.clear();
        for name in names {
            self.index_or_add(name.as_bytes());
        }
        let new_indices: Vec<u32> = found
            .iter()
            .map(|counter| self.index_or_add(counter.name.as_bytes()))
            .collect();
        for value in &mut self.values {
            value.counter = new_indices[value.counter as usize];
        }
    }

    fn index_or_add(&mut self, name: &[u8]) -> u32 {
        if let Some(&index) = self.indices.get(name) {
            return index;
        }
        let index = self.notes.collected.len() as u32;
        self.indices.insert(name.to_vec(), index);
        let name = String::from_utf8_lossy(name).into_owned();
        let sums = is_statistic(&name);
        self.notes.collected.push(CounterInfo { name, sums });
        index
    }
}
