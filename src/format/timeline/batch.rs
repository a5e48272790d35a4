//! What the timeline hands to the producer: one queue's finished stages, and all about them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Epoch, Stage, Tally, Text, TextStore};
use crate::counters::readings::Readings;

/// The API through which a queue gets its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Vulkan,
    OpenCl,
    Hsa,
}

/// The queue that stages ran on, or the track of a swapchain's frames.
#[derive(Debug)]
pub struct QueueInfo {
    /// Unique in the process, as is `device`.
    pub number: u64,
    pub device: u64,
    pub api: Api,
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

/// Stages that finished together, parents first, and a count of those that have no time.
#[derive(Debug)]
pub struct StageBatch {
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

impl StageBatch {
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
