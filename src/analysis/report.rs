//! Where the GPU's time went.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::select::Selection;
use super::stretch::shared;
use super::sweep::Sweep;
use super::{
    CompileReport, CounterNotes, CounterSummary, Distribution, Filter, FrameReport, Hang,
    Integrity, MemoryPeak, Queue, Slowness, StageName, Trace, counters,
};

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
    /// Each track of frames. Of the filter, these and the rest heed only the process and the time.
    pub frames: Vec<FrameReport>,
    /// Each process that created pipelines or shaders.
    pub compiles: Vec<CompileReport>,
    /// The most device memory that each process held, in all and on each heap.
    pub memory: Vec<MemoryPeak>,
    /// Hangs and lost devices.
    pub hangs: Vec<Hang>,
    /// What the trace says of its GPU counters.
    pub counters: CounterNotes,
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
    /// The values of its executions, by the counter's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<String, CounterSummary>,
}

impl Report {
    /// Reports on the stages that pass `filter`.
    pub fn new(trace: &Trace, filter: &Filter) -> Self {
        Self::with_slowness(trace, filter, Slowness::default())
    }

    /// The same, with another idea of which frames are slow.
    pub fn with_slowness(trace: &Trace, filter: &Filter, slowness: Slowness) -> Self {
        let (selection, window) = (filter.on(trace), filter.window(trace));
        let frames = (filter.frames(trace).into_iter())
            .map(|(track, indices)| FrameReport::new(trace, track, indices, slowness));
        let memory = (trace.memory().iter())
            .filter(|it| filter.takes_process(&it.process))
            .filter_map(|it| it.peak(window.clone()));
        let hangs = (trace.hangs().iter())
            .filter(|it| filter.takes_process(&it.process) && window.contains(&it.time));
        let start = selection.window.start.min(trace.span().end);
        let span = start..selection.window.end.clamp(start, trace.span().end);
        let queues = selection
            .queues()
            .map(|queue| report_on(trace, &selection, queue, &span));
        Self {
            integrity: trace.integrity().clone(),
            queues: queues.filter(|queue| !queue.stages.is_empty()).collect(),
            frames: frames.collect(),
            compiles: CompileReport::of_each_process(trace, filter),
            memory: memory.collect(),
            hangs: hangs.cloned().collect(),
            counters: trace.counter_notes().clone(),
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

fn report_on(
    trace: &Trace,
    selection: &Selection,
    queue: &Queue,
    span: &Range<u64>,
) -> QueueReport {
    let (mut rows, mut row_of) = (Vec::<Row>::new(), FxHashMap::default());
    let mut passes = selection.sieve();
    let (mut sweep, mut busy) = (Sweep::default(), 0);
    let mut credit = |rows: &mut [Row], time: Range<u64>, row: Option<usize>| {
        busy += shared(&time, span);
        if let Some(row) = row {
            rows[row].self_time += time.end - time.start;
        }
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
            sweep.advance(stage.start(), |time, row| credit(&mut rows, time, row));
            sweep.open(stage.end(), row);
        }
    }
    sweep.advance(u64::MAX, |time, row| credit(&mut rows, time, row));
    let mut counters = counters::summarise_queue(trace, queue, selection.sieve());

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
    let mut stages: Vec<_> = rows.into_iter().map(summarise).collect();
    stages.sort_by_key(|row| Reverse(row.durations.total));
    QueueReport {
        gpu: queue.gpu.clone(),
        gpu_id: queue.gpu_id,
        name: queue.name.clone(),
        process: queue.process.clone(),
        pid: queue.pid,
        busy,
        idle: span.end - span.start - busy,
        stages,
    }
}
