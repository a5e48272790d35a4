//! The statistics of each stage on one queue.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::counters::{self, CounterSummary};
use crate::distribution::Distribution;
use crate::select::Selection;
use crate::stretch::{length, shared};
use crate::sweep::Sweep;
use crate::trace::{Lane, Queue, Stage, StageName, Trace};

/// Holds one [`Queue`]'s part of a report.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct QueueReport {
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
    pub stages: Vec<StageReport>,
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

impl QueueReport {
    pub(super) fn new(
        trace: &Trace,
        selection: &Selection,
        queue: &Queue,
        span: &Range<u64>,
    ) -> Self {
        let mut times = QueueTimes::default();
        let mut passes = selection.stage_test();
        let mut sweep = Sweep::default();
        for (stage, lane) in queue.stages_with_lanes() {
            let row = passes(stage).then(|| times.add_execution(stage));
            if lane == Lane::Work {
                sweep.advance(stage.start(), |time, row| times.credit(time, row, span));
                sweep.open(stage.end(), row);
            }
        }
        sweep.advance(u64::MAX, |time, row| times.credit(time, row, span));

        let busy = times.busy;
        let mut counters = counters::summarise_queue(trace, queue, selection.stage_test());
        let summarise = |mut row: Row| {
            let durations = Distribution::of(&mut row.durations);
            StageReport {
                stage: trace.names()[row.name as usize].clone(),
                share: durations.total as f64 / busy.max(1) as f64,
                self_time: row.self_time,
                counters: counters.remove(&row.name).unwrap_or_default(),
                durations,
            }
        };
        let mut stages: Vec<_> = times.rows.into_iter().map(summarise).collect();
        stages.sort_by_key(|stage| Reverse(stage.durations.total));
        Self {
            gpu: queue.gpu.clone(),
            gpu_id: queue.gpu_id,
            name: queue.name.clone(),
            process: queue.process.clone(),
            pid: queue.pid,
            busy,
            idle: length(span) - busy,
            stages,
        }
    }
}

/// Collects the times of one stage.
#[derive(Default)]
struct Row {
    name: u32,
    durations: Vec<u64>,
    self_time: u64,
}

/// Collects the times of one queue. Its rows are in the order in which their stages first ran.
#[derive(Default)]
struct QueueTimes {
    rows: Vec<Row>,
    row_of_name: FxHashMap<u32, usize>,
    busy: u64,
}

impl QueueTimes {
    /// Returns the index of the stage's row.
    fn add_execution(&mut self, stage: Stage) -> usize {
        let name = stage.name;
        let row = *self.row_of_name.entry(name).or_insert_with(|| {
            self.rows.push(Row {
                name,
                ..Row::default()
            });
            self.rows.len() - 1
        });
        self.rows[row].durations.push(stage.duration());
        row
    }

    /// Counts a time as busy, and as self time of the innermost stage if that passes the filter.
    fn credit(&mut self, time: Range<u64>, innermost_row: Option<usize>, span: &Range<u64>) {
        self.busy += shared(&time, span);
        if let Some(row) = innermost_row {
            self.rows[row].self_time += length(&time);
        }
    }
}
