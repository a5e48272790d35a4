//! The stages of a trace, by queue.

use std::cmp::Reverse;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use serde::Serialize;
use stagelight_format::timeline::Kind;

use super::counters::{Counted, Counters};
use super::frames::Buffer;
use super::{Compile, FrameTrack, Hang, Integrity, Memory, ReadError, format};

/// What a stage can be. Those of other producers are all `other`.
pub const KINDS: [&str; 10] = [
    Kind::CommandBuffer.name(),
    Kind::Label.name(),
    Kind::RenderPass.name(),
    Kind::Dispatch.name(),
    Kind::Transfer.name(),
    Kind::RayTracing.name(),
    Kind::Video.name(),
    Kind::Draw.name(),
    Kind::Barrier.name(),
    Kind::Other.name(),
];

/// What the executions of one stage have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct StageName {
    /// As the program gave it: it may hold control characters.
    pub name: String,
    /// One of [`KINDS`].
    pub kind: &'static str,
}

/// One execution of a stage. [`Trace::name_of`] gives its name.
// Packed, because a large trace's memory is nearly all these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, packed(4))]
pub struct Stage {
    pub(super) start: u64,
    pub(super) duration: u64,
    pub(super) name: u32,
}

impl Stage {
    /// On the trace's clock, as `ts` in Perfetto.
    pub fn start(self) -> u64 {
        self.start
    }

    /// On the trace's clock.
    pub fn end(self) -> u64 {
        self.start + self.duration
    }

    /// From start to end.
    pub fn duration(self) -> u64 {
        self.duration
    }

    /// Puts a parent before what it contains.
    pub(super) fn order(&self) -> (u64, Reverse<u64>) {
        (self.start, Reverse(self.duration))
    }
}

/// One process's use of one GPU queue.
#[derive(Clone, Debug)]
pub struct Queue {
    /// The card's name, where the trace has it.
    pub gpu: String,
    /// The id that producers of one card share.
    pub gpu_id: i32,
    /// Such as `Graphics 0`.
    pub name: String,
    /// The process's name, where the trace has it.
    pub process: Option<String>,
    /// The process's id, where the trace has it.
    pub pid: Option<i32>,
    pub(super) work: Vec<Stage>,
    /// Those that span submissions, and so idle time too.
    pub(super) labels: Vec<Stage>,
    /// Kept only until the frames are explained.
    pub(super) buffers: Vec<Buffer>,
    /// Those of `work` that have values of counters, in the same order.
    pub(super) counted: Vec<Counted>,
    /// From which time on the work belongs to which frame.
    pub(super) frame_marks: Vec<(u64, Option<u32>)>,
}

impl Queue {
    /// The number of the frame that one of this queue's stages belongs to.
    pub fn frame_of(&self, stage: Stage) -> Option<u64> {
        let after = (self.frame_marks).partition_point(|it| it.0 <= stage.start());
        self.frame_marks[..after].last()?.1.map(u64::from)
    }

    /// By start, and parents first.
    pub fn stages(&self) -> impl Iterator<Item = Stage> {
        self.stages_by_lane().map(|(stage, _)| stage)
    }

    /// Each stage, and whether the queue is busy throughout it.
    pub(super) fn stages_by_lane(&self) -> impl Iterator<Item = (Stage, bool)> {
        let (mut work, mut labels) = (&self.work[..], &self.labels[..]);
        std::iter::from_fn(move || {
            let label_is_next =
                |label: &Stage| work.first().is_none_or(|it| label.order() <= it.order());
            match labels.first().is_some_and(label_is_next) {
                true => Some((*labels.split_off_first()?, false)),
                false => Some((*work.split_off_first()?, true)),
            }
        })
    }
}

/// The GPU work in a Perfetto trace. It takes 20 bytes of memory for each stage.
#[derive(Clone, Debug)]
pub struct Trace {
    pub(super) queues: Vec<Queue>,
    pub(super) frame_tracks: Vec<FrameTrack>,
    pub(super) compiles: Vec<Compile>,
    pub(super) hangs: Vec<Hang>,
    pub(super) memory: Vec<Memory>,
    pub(super) counters: Counters,
    names: Vec<StageName>,
    integrity: Integrity,
    span: Range<u64>,
}

impl Trace {
    /// Reads a trace file, which may be compressed with gzip or zstd.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, ReadError> {
        Self::read(File::open(path)?)
    }

    /// Reads a trace from a stream, which needs no buffering.
    pub fn read(mut input: impl Read) -> Result<Self, ReadError> {
        super::read::read_trace(&mut input)
    }

    pub(super) fn new(mut queues: Vec<Queue>, names: Vec<StageName>, integrity: Integrity) -> Self {
        for lane in queues
            .iter_mut()
            .flat_map(|it| [&mut it.work, &mut it.labels])
        {
            // Stable: of two stages with the same times, the one written first is the parent.
            lane.sort_by_key(Stage::order);
        }
        for queue in &mut queues {
            queue.counted.sort_by_key(|it| it.stage.order());
        }
        queues.sort_by(|a, b| (&a.gpu, &a.name, a.pid).cmp(&(&b.gpu, &b.name, b.pid)));
        let first = queues.iter().filter_map(|queue| queue.stages().next());
        let all = queues
            .iter()
            .flat_map(|queue| queue.work.iter().chain(&queue.labels));
        let span =
            first.map(Stage::start).min().unwrap_or(0)..all.map(|it| it.end()).max().unwrap_or(0);
        Self {
            queues,
            frame_tracks: Vec::new(),
            compiles: Vec::new(),
            hangs: Vec::new(),
            memory: Vec::new(),
            counters: Counters::default(),
            names,
            integrity,
            span,
        }
    }

    /// By GPU, name and process.
    pub fn queues(&self) -> &[Queue] {
        &self.queues
    }

    /// By process, GPU and name. Frames are no stages, and are on no queue.
    pub fn frame_tracks(&self) -> &[FrameTrack] {
        &self.frame_tracks
    }

    /// Each call that created pipelines or shaders, by start.
    pub fn compiles(&self) -> &[Compile] {
        &self.compiles
    }

    /// Hangs and lost devices, by time.
    pub fn hangs(&self) -> &[Hang] {
        &self.hangs
    }

    /// For each process, all its device memory and then each heap.
    pub fn memory(&self) -> &[Memory] {
        &self.memory
    }

    /// Such as `1.20 s in (ts 5123456789)`. The second number finds it in Perfetto.
    #[doc(hidden)]
    pub fn moment(&self, time: u64) -> String {
        match time.checked_sub(self.span.start) {
            _ if self.queues.is_empty() => format!("at ts {time}"),
            Some(since) => format!("{} in (ts {time})", format::time(since)),
            None => format!("before the first stage (ts {time})"),
        }
    }

    /// The name and kind of one of this trace's stages.
    pub fn name_of(&self, stage: Stage) -> &StageName {
        &self.names[stage.name as usize]
    }

    pub(super) fn names(&self) -> &[StageName] {
        &self.names
    }

    /// The durations of some of this trace's stages, for each name that they have.
    pub(super) fn durations_by_name(
        &self,
        stages: impl Iterator<Item = Stage>,
    ) -> impl Iterator<Item = (&StageName, Vec<u64>)> {
        let mut durations = vec![Vec::new(); self.names.len()];
        for stage in stages {
            durations[stage.name as usize].push(stage.duration());
        }
        (self.names.iter().zip(durations)).filter(|it| !it.1.is_empty())
    }

    /// What the trace lacks.
    pub fn integrity(&self) -> &Integrity {
        &self.integrity
    }

    /// From the start of the first stage to the end of the last.
    pub fn span(&self) -> Range<u64> {
        self.span.clone()
    }
}
