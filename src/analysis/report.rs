//! Where the GPU's time went.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::select::Selection;
use super::{Distribution, Filter, Integrity, Queue, StageName, Trace};

/// The statistics of each stage on each queue.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What the trace lacks.
    pub integrity: Integrity,
    /// The time that is reported on, on the trace's clock.
    #[serde(rename = "span_ns")]
    pub span: Range<u64>,
    /// Those with a stage that passes the filter.
    pub queues: Vec<QueueReport>,
}

/// One [`Queue`]'s part of a report.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct QueueReport {
    /// As in [`Queue`].
    pub gpu: String,
    /// As in [`Queue`].
    pub gpu_id: i32,
    /// As in [`Queue`].
    pub name: String,
    /// As in [`Queue`].
    pub process: Option<String>,
    /// As in [`Queue`].
    pub pid: Option<i32>,
    /// How much of the report's span any stage ran, whether or not it passes the filter.
    #[serde(rename = "busy_ns")]
    pub busy: u64,
    /// The rest of the span.
    #[serde(rename = "idle_ns")]
    pub idle: u64,
    /// By total time, largest first.
    pub stages: Vec<StageReport>,
}

/// All executions of one stage on one queue.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StageReport {
    /// Its name and kind.
    #[serde(flatten)]
    pub stage: StageName,
    /// Its durations.
    #[serde(flatten)]
    pub durations: Distribution,
    /// The time during which it was the innermost stage. A queue's add up to its busy time.
    #[serde(rename = "self_ns")]
    pub self_time: u64,
    /// Its total, as a share of the queue's busy time.
    pub share: f64,
}

impl Report {
    /// Reports on the stages that pass `filter`.
    pub fn new(trace: &Trace, filter: &Filter) -> Self {
        let selection = filter.on(trace);
        let start = selection.window.start.min(trace.span().end);
        let span = start..selection.window.end.clamp(start, trace.span().end);
        let queues = selection
            .queues()
            .map(|queue| report_on(trace, &selection, queue, &span));
        Self {
            integrity: trace.integrity().clone(),
            queues: queues.filter(|queue| !queue.stages.is_empty()).collect(),
            span,
        }
    }
}

#[derive(Default)]
struct Row {
    name: u32,
    durations: Vec<u64>,
    self_time: u64,
}

/// Gives each moment to the stage that began last among those that are running.
struct Sweep {
    /// The end and the row of each open stage.
    open: Vec<(u64, Option<usize>)>,
    now: u64,
    span: Range<u64>,
    busy: u64,
}

impl Sweep {
    fn advance(&mut self, to: u64, rows: &mut [Row]) {
        while let Some(&(end, row)) = self.open.last() {
            let until = end.min(to).max(self.now);
            self.busy += until
                .min(self.span.end)
                .saturating_sub(self.now.max(self.span.start));
            if let Some(row) = row {
                rows[row].self_time += until - self.now;
            }
            self.now = until;
            if end > to {
                break;
            }
            self.open.pop();
        }
        self.now = to;
    }
}

fn report_on(
    trace: &Trace,
    selection: &Selection,
    queue: &Queue,
    span: &Range<u64>,
) -> QueueReport {
    let (mut rows, mut row_of) = (Vec::<Row>::new(), FxHashMap::default());
    let mut passes = selection.sieve();
    let mut sweep = Sweep {
        open: Vec::new(),
        now: 0,
        span: span.clone(),
        busy: 0,
    };
    for (stage, is_work) in queue.stages_by_lane() {
        let row = passes(stage).then(|| {
            let name = stage.name;
            let row = *row_of.entry(name).or_insert(rows.len());
            if row == rows.len() {
                rows.push(Row {
                    name,
                    ..Row::default()
                });
            }
            rows[row].durations.push(stage.duration());
            row
        });
        if is_work {
            sweep.advance(stage.start(), &mut rows);
            sweep.open.push((stage.end(), row));
        }
    }
    sweep.advance(u64::MAX, &mut rows);

    let summarise = |mut row: Row| {
        let durations = Distribution::of(&mut row.durations);
        StageReport {
            stage: trace.names()[row.name as usize].clone(),
            share: durations.total as f64 / sweep.busy.max(1) as f64,
            self_time: row.self_time,
            durations,
        }
    };
    let mut stages: Vec<_> = rows.into_iter().map(summarise).collect();
    stages.sort_by_key(|row| Reverse(row.durations.total));
    QueueReport {
        gpu: queue.gpu.clone(),
        gpu_id: queue.gpu_id,
        name: queue.name.clone(),
        process: queue.process.clone(),
        pid: queue.pid,
        busy: sweep.busy,
        idle: span.end - span.start - sweep.busy,
        stages,
    }
}
