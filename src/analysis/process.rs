//! What happened to a process besides its GPU work: compiles, memory and hangs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use serde::Serialize;

use super::{Filter, Trace};

/// Displays as `game 4242`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Process {
    /// Where the trace has it.
    #[serde(rename = "process")]
    pub name: Option<String>,
    /// Its id.
    pub pid: i32,
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = self.name.as_deref().unwrap_or("process");
        write!(f, "{name} {}", self.pid)
    }
}

/// One call that created pipelines or shaders. Displays as `vkCreateComputePipelines "blur"`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Compile {
    /// Who called.
    #[serde(flatten)]
    pub process: Process,
    /// On which thread.
    pub tid: u32,
    /// Such as `vkCreateGraphicsPipelines`.
    pub command: String,
    /// The name of what was made.
    pub name: Option<String>,
    /// Such as `hit` or `miss`, where the driver tells.
    pub cache: Option<String>,
    /// On the trace's clock.
    #[serde(rename = "start_ns")]
    pub start: u64,
    /// From call to return.
    #[serde(rename = "duration_ns")]
    pub duration: u64,
    /// Whether its thread had begun to feed the GPU, or a frame waited for it. Compiles before the
    /// first submission, and those in the background, are in nobody's way.
    #[serde(skip)]
    pub in_the_way: bool,
}

impl Compile {
    /// A compile in the way is a stall if it takes longer, unless the user says otherwise.
    pub const STALL: u64 = 1_000_000;

    /// Whether it was in the way, and took longer than `over`.
    pub fn stalls(&self, over: u64) -> bool {
        self.in_the_way && self.duration > over
    }
}

impl fmt::Display for Compile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.command)?;
        (self.name.iter()).try_for_each(|name| write!(f, " \"{name}\""))?;
        (self.cache.iter()).try_for_each(|cache| write!(f, " (cache: {cache})"))
    }
}

/// The compiles of one process.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct CompileReport {
    /// Whose they are.
    #[serde(flatten)]
    pub process: Process,
    /// The number of calls, whether or not they stalled.
    pub count: u64,
    /// Their time, on all threads together.
    #[serde(rename = "total_ns")]
    pub total: u64,
    /// Longest first.
    pub stalls: Vec<Compile>,
}

impl CompileReport {
    pub(super) fn of_each_process(trace: &Trace, filter: &Filter) -> Vec<Self> {
        let mut reports = BTreeMap::new();
        let window = filter.window(trace);
        let passes =
            |it: &&Compile| window.contains(&it.start) && filter.takes_process(&it.process);
        for compile in trace.compiles().iter().filter(passes) {
            let report = reports.entry(compile.process.pid).or_insert_with(|| Self {
                process: compile.process.clone(),
                count: 0,
                total: 0,
                stalls: Vec::new(),
            });
            report.count += 1;
            report.total = report.total.saturating_add(compile.duration);
            (report.stalls).extend(compile.stalls(Compile::STALL).then(|| compile.clone()));
        }
        for report in reports.values_mut() {
            report.stalls.sort_by_key(|it| Reverse(it.duration));
        }
        reports.into_values().collect()
    }
}

/// A submission that made no progress, or the loss of a device. Displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Hang {
    /// Whose device it was.
    #[serde(flatten)]
    pub process: Process,
    /// Whether the driver reported the device as lost.
    pub device_lost: bool,
    /// When the layer noticed, on the trace's clock.
    #[serde(rename = "time_ns")]
    pub time: u64,
    /// Such as `Graphics 0`.
    pub queue: Option<String>,
    /// As on the submission's slices.
    pub submission_id: Option<u64>,
    /// The first unfinished stage, where that is proven.
    pub stage: Option<String>,
    /// The labels around it, outermost first, joined by ` > `.
    pub labels: Option<String>,
    /// What proves the stage, such as `buffer markers`.
    pub evidence: Option<String>,
}

impl fmt::Display for Hang {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.device_lost {
            true => write!(f, "{} lost its device", self.process)?,
            false => write!(f, "{} hung the GPU", self.process)?,
        }
        (self.queue.iter()).try_for_each(|queue| write!(f, " on {queue}"))?;
        (self.submission_id.iter()).try_for_each(|id| write!(f, ", in submission {id}"))?;
        match &self.stage {
            Some(stage) => write!(f, ", at \"{stage}\"")?,
            None => f.write_str(", at an unknown stage")?,
        }
        (self.labels.iter()).try_for_each(|labels| write!(f, " within \"{labels}\""))
    }
}

/// The device memory that one process had allocated, over time.
#[derive(Clone, Debug)]
pub struct Memory {
    /// Whose it is.
    pub process: Process,
    /// Such as `heap 0 · Radeon`, or `None` for all heaps together.
    pub heap: Option<String>,
    /// From which time on it had how many bytes.
    pub(super) levels: Vec<(u64, u64)>,
}

/// The highest point of a [`Memory`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct MemoryPeak {
    /// As in [`Memory`].
    #[serde(flatten)]
    pub process: Process,
    /// As in [`Memory`].
    pub heap: Option<String>,
    /// How much.
    #[serde(rename = "peak_bytes")]
    pub bytes: u64,
    /// When it was first reached, on the trace's clock.
    #[serde(rename = "time_ns")]
    pub time: u64,
}

impl Memory {
    /// Within a time on the trace's clock. What was allocated earlier and is still held counts.
    pub fn peak(&self, window: Range<u64>) -> Option<MemoryPeak> {
        let later = self.levels.partition_point(|it| it.0 < window.start);
        let levels = self.levels[later.saturating_sub(1)..].iter();
        let within = levels.take_while(|it| it.0 < window.end);
        let &(time, bytes) = within.min_by_key(|it| Reverse(it.1))?;
        Some(MemoryPeak {
            process: self.process.clone(),
            heap: self.heap.clone(),
            bytes,
            time,
        })
    }
}
