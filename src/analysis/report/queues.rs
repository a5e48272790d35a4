//! The statistics of each stage on one queue.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::{Serialize, Serializer};

use super::tree::{self, TreeRow};
use crate::counters::{self, CounterSummary};
use crate::distribution::Distribution;
use crate::groups::Groups;
use crate::select::Selection;
use crate::stretch::{length, shared};
use crate::sweep::Sweep;
use crate::trace::{Lane, Queue, StageName, Trace};

/// Holds one [`Queue`]'s part of a report.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct QueueReport<R = Vec<StageReport>> {
    /// This repeats [`Queue::gpu`].
    pub gpu: String,
    /// This repeats [`Queue::gpu_id`].
    pub gpu_id: i32,
    /// This repeats [`Queue::name`].
    pub name: String,
    /// This repeats [`Queue::process`].
    pub process: Option<String>,
    /// This repeats [`Queue::pid`].
    pub pid: Option<i32>,
    /// The queue ran work for this much of the report's span, whether or not that work passes the
    /// filter.
    #[serde(rename = "busy_ns")]
    pub busy: u64,
    /// The queue was idle for this much of the report's span.
    #[serde(rename = "idle_ns")]
    pub idle: u64,
    /// The stages are sorted by their total time, with the largest first.
    pub stages: R,
    /// The tree has the same stages, each after the label or pass that encloses it.
    pub tree: Vec<TreeRow>,
}

/// Summarises all executions of one stage on one queue.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageReport {
    /// The stage has this name and kind.
    #[serde(flatten)]
    pub stage: StageName,
    /// The executions took this long.
    #[serde(flatten)]
    pub durations: Distribution,
    /// The stage was the innermost one for this long. The self times of all stages of a queue add
    /// up to its busy time.
    #[serde(rename = "self_ns")]
    pub self_time: u64,
    /// The stage's total is this share of the queue's busy time.
    pub share: f64,
    /// The values of the executions are summarised by the counter's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<String, CounterSummary>,
}

/// Gives the rows of a queue's stages, whether they are stored or are made on demand.
pub trait StageRows {
    /// Returns the rows with the largest total first.
    fn rows(&self) -> impl ExactSizeIterator<Item = Cow<'_, StageReport>>;
}

impl StageRows for Vec<StageReport> {
    fn rows(&self) -> impl ExactSizeIterator<Item = Cow<'_, StageReport>> {
        self.iter().map(Cow::Borrowed)
    }
}

/// Makes each row when it is asked for, so that a million distinct names take little memory.
pub struct LazyRows<'a> {
    trace: &'a Trace,
    busy: u64,
    /// The rows are in the order in which their stages first ran.
    rows: Vec<Row>,
    /// Each row's durations are the group with the row's index.
    durations: Groups<u64>,
    /// These are the indices of the rows, with the largest total first.
    order: Vec<u32>,
    /// The summaries are found by the index of the stage's name.
    counters: FxHashMap<u32, BTreeMap<String, CounterSummary>>,
}

#[derive(Clone, Copy)]
#[repr(C, packed(4))]
struct Row {
    name: u32,
    self_time: u64,
}

impl StageRows for LazyRows<'_> {
    fn rows(&self) -> impl ExactSizeIterator<Item = Cow<'_, StageReport>> {
        self.order.iter().map(|&index| {
            let Row { name, self_time } = self.rows[index as usize];
            let durations = Distribution::of(&mut self.durations.get(index).to_vec());
            Cow::Owned(StageReport {
                stage: self.trace.names()[name as usize].clone(),
                share: durations.total as f64 / self.busy.max(1) as f64,
                self_time,
                counters: self.counters.get(&name).cloned().unwrap_or_default(),
                durations,
            })
        })
    }
}

impl Serialize for LazyRows<'_> {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_seq(self.rows())
    }
}

impl From<LazyRows<'_>> for Vec<StageReport> {
    fn from(rows: LazyRows) -> Self {
        rows.rows().map(Cow::into_owned).collect()
    }
}

impl<R> QueueReport<R> {
    /// Returns `None` if none of the queue's stages is selected.
    pub(super) fn new<'a>(
        trace: &'a Trace,
        selection: &Selection,
        queue: &Queue,
        span: &Range<u64>,
    ) -> Option<Self>
    where
        R: From<LazyRows<'a>>,
    {
        let times = QueueTimes::measure(trace, selection, queue, span);
        if times.rows.is_empty() {
            return None;
        }
        let tree = tree::rows(trace, selection, queue, times.busy);
        let durations = Groups::new(times.rows.len(), || {
            let mut passes = selection.stage_test();
            let stages = queue.stages().filter(move |&stage| passes(stage));
            stages.map(|stage| (times.row_of_name[stage.name as usize] - 1, stage.duration()))
        });
        drop(times.row_of_name);
        let mut order: Vec<u32> = durations.occupied().collect();
        order.sort_by_cached_key(|&row| {
            let durations = durations.get(row).iter().copied();
            Reverse(durations.fold(0, u64::saturating_add))
        });
        let rows = LazyRows {
            trace,
            busy: times.busy,
            rows: times.rows,
            durations,
            order,
            counters: counters::summarise_queue(trace, queue, selection.stage_test()),
        };
        Some(Self {
            gpu: queue.gpu.clone(),
            gpu_id: queue.gpu_id,
            name: queue.name.clone(),
            process: queue.process.clone(),
            pid: queue.pid,
            busy: times.busy,
            idle: length(span) - times.busy,
            stages: rows.into(),
            tree,
        })
    }
}

/// Collects the busy time of one queue, and the self times of its stages.
struct QueueTimes {
    rows: Vec<Row>,
    /// Each of the trace's names has the number of its row here, counted from 1, or else 0.
    row_of_name: Vec<u32>,
    busy: u64,
}

impl QueueTimes {
    fn measure(trace: &Trace, selection: &Selection, queue: &Queue, span: &Range<u64>) -> Self {
        let mut times = Self {
            rows: Vec::new(),
            row_of_name: vec![0; trace.names().len()],
            busy: 0,
        };
        let mut passes = selection.stage_test();
        let mut sweep = Sweep::default();
        for (stage, lane) in queue.stages_with_lanes() {
            let row = passes(stage).then(|| times.row_for(stage.name));
            if lane == Lane::Work {
                sweep.advance(stage.start(), |time, row| times.credit(time, row, span));
                sweep.open(stage.end(), row);
            }
        }
        sweep.advance(u64::MAX, |time, row| times.credit(time, row, span));
        times
    }

    /// Returns the index of the name's row.
    fn row_for(&mut self, name: u32) -> usize {
        let number = &mut self.row_of_name[name as usize];
        if *number == 0 {
            self.rows.push(Row { name, self_time: 0 });
            *number = self.rows.len() as u32;
        }
        *number as usize - 1
    }

    /// Counts a time as busy, and as self time of the innermost stage if that passes the filter.
    fn credit(&mut self, time: Range<u64>, innermost_row: Option<usize>, span: &Range<u64>) {
        self.busy += shared(&time, span);
        if let Some(row) = innermost_row {
            self.rows[row].self_time += length(&time);
        }
    }
}
