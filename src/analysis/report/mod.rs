//! Says where the GPU's time went in one trace.

mod compiles;
mod frames;
mod gaps;
mod queues;
mod sensors;
mod shaders;
mod tree;

use std::ops::Range;

use serde::Serialize;

pub use compiles::CompileReport;
pub use frames::FrameReport;
pub use gaps::IdleGap;
pub use queues::{LazyRows, QueueReport, StageReport, StageRows};
pub use sensors::SensorReport;
pub use shaders::{PipelineReport, PipelineTime, ShaderReport, TimedPipeline};
pub use tree::TreeRow;

use crate::frames::Slowness;
use crate::select::Filter;
use crate::trace::{
    About, BudgetPeak, Census, CounterNotes, Hang, Integrity, LongSubmission, MemoryPeak, Trace,
};

/// Holds the statistics of a trace's stages, frames, compiles and memory.
///
/// The whole filter applies to the stages. Everything else heeds only its process and its times.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report<R = Vec<StageReport>> {
    /// The trace says this of itself.
    pub about: About,
    /// The trace lacks what this names.
    pub integrity: Integrity,
    /// The report covers this time on the trace's clock.
    #[serde(rename = "span_ns")]
    pub span: Range<u64>,
    /// The ruler of Perfetto's UI, and the times in the tables, count from this time.
    #[serde(rename = "ruler_start_ns")]
    pub ruler_start: u64,
    /// A queue is listed if one of its stages passes the filter.
    pub queues: Vec<QueueReport<R>>,
    /// Each pipeline that a selected stage has used has an entry, with the longest time first.
    pub pipelines: Vec<PipelineReport>,
    /// Each track of frames has an entry.
    pub frames: Vec<FrameReport>,
    /// These are the longest idle gaps of each process that has stacks and no frames.
    pub idle_gaps: Vec<IdleGap>,
    /// Each process that created pipelines or shaders has an entry.
    pub compiles: Vec<CompileReport>,
    /// Each process has a peak for all of its device memory, and one for each heap.
    pub memory: Vec<MemoryPeak>,
    /// Each process has a peak for each heap whose budget the driver tells.
    pub budgets: Vec<BudgetPeak>,
    /// Each process has a census of its device memory at its fullest.
    pub memory_at_peak: Vec<Census>,
    /// The sensors are sorted by card and process.
    pub sensors: Vec<SensorReport>,
    /// This repeats [`Trace::sensors_left_out`].
    pub sensors_left_out: Vec<String>,
    /// The hangs and lost devices are in order of time.
    pub hangs: Vec<Hang>,
    /// These submissions looked like hangs for a while, and finished.
    pub long_submissions: Vec<LongSubmission>,
    /// The trace says this about its GPU counters.
    pub counters: CounterNotes,
    #[serde(skip)]
    pub(crate) slowness: Slowness,
}

impl Report {
    /// Reports on the stages that pass `filter`.
    pub fn new(trace: &Trace, filter: &Filter) -> Self {
        Self::with_slowness(trace, filter, Slowness::default())
    }

    /// Reports on the stages that pass `filter`, and lets `slowness` decide which frames are slow.
    pub fn with_slowness(trace: &Trace, filter: &Filter, slowness: Slowness) -> Self {
        Self::measure(trace, filter, slowness)
    }
}

impl<'a> Report<LazyRows<'a>> {
    /// Makes the report of [`Report::with_slowness`] for writing out, without storing its rows.
    pub fn lazy(trace: &'a Trace, filter: &Filter, slowness: Slowness) -> Self {
        Self::measure(trace, filter, slowness)
    }
}

impl<R> Report<R> {
    fn measure<'a>(trace: &'a Trace, filter: &Filter, slowness: Slowness) -> Self
    where
        R: From<LazyRows<'a>>,
    {
        let selection = filter.on(trace);
        let window = filter.window(trace);
        let start = selection.window.start.min(trace.span().end);
        let span = start..selection.window.end.clamp(start, trace.span().end);

        let queues = selection
            .queues()
            .filter_map(|queue| QueueReport::new(trace, &selection, queue, &span));
        let frames = filter
            .frames(trace)
            .into_iter()
            .map(|(track, indices)| FrameReport::new(trace, track, indices, slowness));
        let memory = trace
            .memory()
            .iter()
            .filter(|memory| filter.takes_process(&memory.process))
            .filter_map(|memory| memory.peak(window.clone()));
        let hangs = trace
            .hangs()
            .iter()
            .filter(|hang| filter.takes_process(&hang.process) && window.contains(&hang.time));
        let long_submissions = trace.long_submissions().iter();
        let long_submissions = long_submissions.filter(|long| filter.takes_process(&long.process));
        let budgets = trace
            .budgets
            .iter()
            .filter(|budget| filter.takes_process(&budget.process));
        let censuses = Census::at_peaks(&trace.censuses, &window)
            .filter(|census| filter.takes_process(&census.process));
        let sensors = trace.sensors.iter().filter(|track| {
            track
                .process
                .iter()
                .all(|process| filter.takes_process(process))
        });
        Self {
            about: trace.about(),
            ruler_start: trace.ruler_start(),
            idle_gaps: IdleGap::longest(trace, filter),
            budgets: budgets.filter_map(|budget| budget.peak(&window)).collect(),
            memory_at_peak: censuses.cloned().collect(),
            sensors: sensors
                .filter_map(|track| SensorReport::of(track, &trace.at_work(&window)))
                .collect(),
            sensors_left_out: trace.sensors_left_out(),
            long_submissions: long_submissions.cloned().collect(),
            integrity: trace.integrity().clone(),
            queues: queues.collect(),
            pipelines: shaders::rows(trace, &selection),
            frames: frames.collect(),
            compiles: CompileReport::of_each_process(trace, filter),
            memory: memory.collect(),
            hangs: hangs.cloned().collect(),
            counters: trace.counter_notes().clone(),
            span,
            slowness,
        }
    }
}
