//! A batch is what a front end hands to the producer: finished stages of one queue, and all that
//! is known about them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Detail, Epoch, Stage, Tally, Text, TextStore};
use crate::counters::readings::Readings;

/// A queue gets its work through one of these APIs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    Vulkan,
    OpenCl,
    Hsa,
}

/// Describes the queue that stages ran on. A swapchain has one too, for the track of its frames.
#[derive(Debug)]
pub struct QueueInfo {
    /// No other queue of the process has this number.
    pub number: u64,
    /// No other device of the process has this number.
    pub device: u64,
    pub api: Api,
    pub handle: u64,
    pub gpu_id: i32,
    /// A queue has a name such as "Graphics 0".
    pub name: String,
    /// This names the physical device.
    pub gpu_name: String,
    /// This is the GPU's name, with a number from the second logical device on.
    pub device_name: String,
    /// This is the GPU's name without its address, which identical cards share.
    pub model: String,
    /// This is the driver's name and version. It is empty if they are unknown.
    pub driver: String,
}

impl QueueInfo {
    pub fn next_number() -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        NEXT.fetch_add(1, Ordering::Relaxed)
    }
}

/// Describes the call that handed work to a queue.
#[derive(Clone, Copy, Debug, Default)]
pub struct SubmitCall {
    pub id: u32,
    pub time: u64,
    pub thread: u32,
    pub epoch: Epoch,
    /// This counts the queue's traced calls, lost ones too, so that a jump shows a loss.
    pub serial: u64,
}

/// A note says more about a primary command buffer or a frame.
#[derive(Clone, Debug)]
pub enum Note {
    /// The stage is the frame with this number, or belongs to it.
    Frame(u64),
    /// The program gave the frame this id.
    FrameId(u64),
    /// This queue's work ended the frame.
    Queue(Arc<QueueInfo>),
    /// The frame began before the trace, or its work has no time.
    Partial,
    /// The buffer waited for the stage with this id.
    After(u64),
    /// The buffer waited for an acquired image.
    AfterDisplay,
    /// The buffer waited for a semaphore that the host signals.
    AfterHost,
}

/// Holds stages that finished together, parents first, and a count of those that have no time.
#[derive(Debug)]
pub struct StageBatch {
    pub queue: Arc<QueueInfo>,
    pub epoch: Epoch,
    pub call: Option<SubmitCall>,
    pub command_buffers: Vec<u64>,
    pub stages: Vec<Stage>,
    /// The notes are sorted by the id of their stage, which comes first in each pair.
    pub notes: Vec<(u64, Note)>,
    /// Each pair is the id of a render pass and the hash of a pipeline that it has drawn with. They
    /// are sorted by the id.
    pub pipelines: Vec<(u64, u64)>,
    /// Each inserted label comes with the time at which the GPU passed it.
    pub inserted: Vec<(u64, Text)>,
    /// There are readings if a session wanted counters when the work was submitted.
    pub readings: Option<Box<Readings>>,
    pub text: TextStore,
    pub tally: Tally,
    /// This is true if queries for counters slowed the buffers, whether or not they are wanted now.
    pub disturbed: bool,
    /// The stages may be this many nanoseconds from their true time on the host's clock.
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
            pipelines: Vec::new(),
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
        self.notes[first..]
            .iter()
            .map_while(move |(id, note)| (*id == stage).then_some(note))
    }

    /// Tells whether a frame's duration runs from its true start to its true end.
    pub fn has_frame_time(&self, frame: &Stage) -> bool {
        let is_partial = self
            .notes_on(frame.id)
            .any(|note| matches!(note, Note::Partial));
        !is_partial && frame.detail != Detail::Unfinished
    }

    pub fn pipelines_of(&self, pass: u64) -> impl ExactSizeIterator<Item = u64> {
        let first_from = |wanted| self.pipelines.partition_point(|&(id, _)| id < wanted);
        let own = &self.pipelines[first_from(pass)..first_from(pass + 1)];
        own.iter().map(|&(_, hash)| hash)
    }

    /// Returns roughly how much memory the batch holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + self.stages.capacity() * size_of::<Stage>()
            + self.command_buffers.capacity() * size_of::<u64>()
            + size_of_val(&self.notes[..])
            + size_of_val(&self.pipelines[..])
            + size_of_val(&self.inserted[..])
            + self
                .readings
                .as_ref()
                .map_or(0, |readings| readings.bytes())
            + self.text.bytes()
    }
}
