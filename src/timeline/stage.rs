//! What the timeline is made of.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Tally, Text, TextStore};
use crate::counters::readings::Readings;

/// How much of a program's GPU work is timed. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Primary command buffers.
    Submit,
    /// Labels, secondary buffers, render passes, dispatches, transfers and other work.
    Pass,
    /// Each draw and barrier.
    Draw,
}

impl Level {
    pub(crate) const ALL: [Self; 3] = [Self::Submit, Self::Pass, Self::Draw];

    /// The name in flags, variables and configs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Submit => "submit",
            Self::Pass => "pass",
            Self::Draw => "draw",
        }
    }
}

/// Which stages get the values of counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Boundary {
    /// Frames, and the primary command buffers that they are the sum of.
    Frame,
    /// Render passes and dispatches.
    Pass,
    /// Draws and dispatches.
    Draw,
}

impl Boundary {
    pub(crate) const ALL: [Self; 3] = [Self::Frame, Self::Pass, Self::Draw];

    /// The name in flags, variables and configs.
    pub fn name(self) -> &'static str {
        match self {
            Self::Frame => "frame",
            Self::Pass => "pass",
            Self::Draw => "draw",
        }
    }

    /// The lowest level that shows its stages.
    pub fn level(self) -> Level {
        match self {
            Self::Frame => Level::Submit,
            Self::Pass => Level::Pass,
            Self::Draw => Level::Draw,
        }
    }

    pub(crate) fn measures(self, kind: Kind) -> bool {
        match self {
            Self::Frame => matches!(kind, Kind::Frame | Kind::CommandBuffer),
            Self::Pass => matches!(kind, Kind::RenderPass | Kind::Dispatch),
            Self::Draw => matches!(kind, Kind::Draw | Kind::Dispatch),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    CommandBuffer,
    SecondaryBuffer,
    Label,
    RenderPass,
    Dispatch,
    Transfer,
    RayTracing,
    Video,
    Draw,
    Barrier,
    Other,
    /// Not work of a queue, so it is in no count of stages.
    Frame,
}

impl Kind {
    /// The name in traces.
    pub fn name(self) -> &'static str {
        match self {
            Self::CommandBuffer | Self::SecondaryBuffer => "command_buffer",
            Self::Label => "label",
            Self::RenderPass => "render_pass",
            Self::Dispatch => "dispatch",
            Self::Transfer => "transfer",
            Self::RayTracing => "ray_tracing",
            Self::Video => "video",
            Self::Draw => "draw",
            Self::Barrier => "barrier",
            Self::Other => "other",
            Self::Frame => "frame",
        }
    }

    /// The lowest level that shows this kind.
    pub const fn level(self) -> Level {
        match self {
            Self::CommandBuffer | Self::Frame => Level::Submit,
            Self::Draw | Self::Barrier => Level::Draw,
            _ => Level::Pass,
        }
    }
}

/// What a reader wants to know of a stage besides its name and time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    None,
    /// A command buffer that holds no timestamps of ours.
    NotInstrumented,
    /// A label that was still open when the trace ended.
    Unfinished,
    Pass {
        origin: [i32; 2],
        size: [u32; 2],
        attachments: Text,
        draws: u32,
    },
    Launch {
        /// `None` when the GPU reads the counts from memory.
        groups: Option<[u32; 3]>,
        workgroup: Option<[u32; 3]>,
    },
    Draw {
        vertices: u32,
        instances: u32,
    },
    Rays([u32; 3]),
    Bytes(u64),
    /// For an image whose texel size is unknown.
    Texels(u64),
}

/// More about a primary command buffer or a frame.
#[derive(Clone, Debug)]
pub enum Note {
    /// The number of the frame that it is, or belongs to.
    Frame(u64),
    /// The program's own id for the frame.
    FrameId(u64),
    /// The queue whose work ended the frame.
    Queue(Arc<QueueInfo>),
    /// The frame began before the trace, or its work has no time.
    Partial,
    /// It waited for the stage with this id.
    After(u64),
    AfterDisplay,
    AfterHost,
}

/// Which of a queue's tracks a stage is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Work,
    /// Queue labels, and labels that span submissions.
    Labels,
    /// Labels that stand for frames.
    Frames,
}

/// Counts the starts and stops of sessions, and so tells which sessions saw a submission.
pub type Epoch = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stage {
    /// Grows in the order in which a queue's stages were opened.
    pub id: u64,
    /// Nanoseconds of `CLOCK_BOOTTIME`.
    pub start: u64,
    pub end: u64,
    pub kind: Kind,
    pub lane: Lane,
    pub name: Text,
    pub detail: Detail,
    /// Handles, or 0.
    pub command_buffer: u64,
    pub render_pass: u64,
    /// The submission in which the stage began, and its epoch.
    pub submission: u32,
    pub epoch: Epoch,
}

impl Stage {
    pub fn frame(id: u64, time: Range<u64>, epoch: Epoch) -> Self {
        Self {
            id,
            start: time.start,
            end: time.end,
            kind: Kind::Frame,
            lane: Lane::Work,
            name: Text::Fixed("Frame"),
            detail: Detail::None,
            command_buffer: 0,
            render_pass: 0,
            submission: 0,
            epoch,
        }
    }
}

/// Returns the first of `count` new ids. A submission takes its own as it is made, so that
/// arrows can name stages which have not run yet.
pub fn reserve_stage_ids(count: u64) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(count, Ordering::Relaxed)
}

/// The queue that stages ran on, or the track of a swapchain's frames.
#[derive(Debug)]
pub struct QueueInfo {
    /// Unique in the process, as is `device`.
    pub number: u64,
    pub device: u64,
    pub handle: u64,
    pub gpu_id: i32,
    /// Such as "Graphics 0".
    pub name: String,
    pub device_name: String,
}

impl QueueInfo {
    pub fn next_number() -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        NEXT.fetch_add(1, Ordering::Relaxed)
    }
}

/// The call that handed work to a queue.
#[derive(Clone, Copy, Debug, Default)]
pub struct SubmitCall {
    pub id: u32,
    pub time: u64,
    pub thread: u32,
    pub epoch: Epoch,
    /// Counts its queue's traced calls, lost ones too.
    pub serial: u64,
}

/// Stages that finished together, parents first, and a count of those that have no time.
#[derive(Debug)]
pub struct Batch {
    pub queue: Arc<QueueInfo>,
    pub epoch: Epoch,
    pub call: Option<SubmitCall>,
    pub command_buffers: Vec<u64>,
    pub stages: Vec<Stage>,
    /// By the id of their stage.
    pub notes: Vec<(u64, Note)>,
    /// Labels that mark a point, and when the GPU passed it.
    pub inserted: Vec<(u64, Text)>,
    /// Present if a session wanted counters when the work was submitted.
    pub readings: Option<Box<Readings>>,
    pub text: TextStore,
    pub tally: Tally,
    /// Whether its buffers hold queries for counters that slow them, wanted or not.
    pub disturbed: bool,
    /// How far the stages may be from their true place on the host's clock, in nanoseconds.
    pub clock_error: Option<u64>,
}

impl Batch {
    pub fn new(queue: Arc<QueueInfo>, epoch: Epoch) -> Self {
        Self {
            queue,
            epoch,
            call: None,
            command_buffers: Vec::new(),
            stages: Vec::new(),
            notes: Vec::new(),
            inserted: Vec::new(),
            readings: None,
            text: TextStore::default(),
            tally: Tally::default(),
            disturbed: false,
            clock_error: None,
        }
    }

    pub fn notes_on(&self, stage: u64) -> impl Iterator<Item = &Note> {
        let first = self.notes.partition_point(|(id, _)| *id < stage);
        let ours = self.notes[first..].iter();
        ours.map_while(move |(id, note)| (*id == stage).then_some(note))
    }

    /// Roughly the memory that the batch holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.stages.capacity() * size_of::<Stage>()
            + self.command_buffers.capacity() * size_of::<u64>()
            + size_of_val(&self.notes[..])
            + size_of_val(&self.inserted[..])
            + self.readings.as_ref().map_or(0, |it| it.bytes())
            + self.text.bytes()
    }
}
