//! Frames, and the tracks that they lie on.

use std::ops::Range;

use super::cause::{Breakdown, Cause, CpuParts};
use super::process::Process;
use super::queue::Queue;

/// Holds one frame's times, and what its time went to.
#[derive(Clone, Debug)]
pub struct Frame {
    pub(crate) number: u32,
    pub(crate) time: Range<u64>,
    pub(crate) extent: Extent,
    pub(crate) spent: Breakdown,
    /// The thread was running for so much of the CPU's share, if the trace tells.
    pub(crate) running: Option<u64>,
    /// The frame waited longest for the thread with this id.
    pub(crate) awaited_thread: Option<u32>,
    /// The work of this queue ended the frame. It is an index into the trace's queues.
    pub(crate) queue: Option<u32>,
    /// The frame waited longest for this queue. It is an index into the trace's queues.
    pub(crate) awaited_queue: Option<u32>,
    /// The frame waited longest for this compile. It is an index into the trace's compiles.
    pub(crate) awaited_compile: Option<u32>,
    /// This range of the trace's values of counters is the frame's.
    pub(crate) values: Range<u32>,
}

/// Says how much of a frame the trace shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Extent {
    Whole,
    /// The first frame lacks the time before its acquire, and is shorter than the others.
    ShortFirst,
    /// The frame began before the trace, or some of its work has no time.
    Partial,
}

impl Frame {
    pub(crate) fn new(number: u32, time: Range<u64>) -> Self {
        Self {
            number,
            time,
            extent: Extent::Whole,
            spent: Breakdown::default(),
            running: None,
            awaited_thread: None,
            queue: None,
            awaited_queue: None,
            awaited_compile: None,
            values: 0..0,
        }
    }

    /// Returns the frame's number. Each device counts its frames from 1.
    pub fn number(&self) -> u64 {
        self.number.into()
    }

    /// Returns the start on the trace's clock, which Perfetto calls `ts`.
    pub fn start(&self) -> u64 {
        self.time.start
    }

    /// Returns the end on the trace's clock.
    pub fn end(&self) -> u64 {
        self.time.end
    }

    /// Returns the time from the start to the end.
    pub fn duration(&self) -> u64 {
        self.time.end - self.time.start
    }

    /// Tells whether the frame began before the trace, or has work without a time. Such a frame
    /// gets no verdict, and its duration is in no statistic.
    pub fn is_partial(&self) -> bool {
        self.extent == Extent::Partial
    }

    /// Tells whether the duration is the time from one frame to the next.
    pub(crate) fn has_frame_time(&self) -> bool {
        self.extent == Extent::Whole
    }

    /// Returns what the frame's time went to. The parts add up to the duration.
    pub fn spent(&self) -> &Breakdown {
        &self.spent
    }

    /// Returns the parts of the CPU's share, which add up to it. A trace without the program's calls,
    /// or of the first release, has none.
    pub fn cpu_parts(&self) -> Option<CpuParts> {
        let running = self.running?;
        Some(CpuParts {
            running,
            not_running: self.spent[Cause::Cpu] - running,
        })
    }
}

/// Holds the frames of one swapchain, or those that frame boundaries or a label mark.
#[derive(Clone, Debug)]
pub struct FrameTrack {
    /// A track has a name such as `Frames 0`, `Frames by boundary` or `Frames of Compute 0`.
    pub name: String,
    /// The GPU goes by its product name.
    pub gpu: String,
    /// This process made the frames.
    pub process: Process,
    /// A label on one queue marks these frames, and not a present or a frame boundary.
    pub(crate) marked_by_label: bool,
    pub(crate) frames: Vec<Frame>,
}

impl FrameTrack {
    /// Returns the frames in order of their start.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// Returns the indices of the frames that start within `window`.
    pub(crate) fn starting_in(&self, window: &Range<u64>) -> Range<usize> {
        let first_from = |time| self.frames.partition_point(|frame| frame.start() < time);
        first_from(window.start)..first_from(window.end.max(window.start))
    }

    /// Tells whether the queue is of the same process and GPU as the frames.
    pub(crate) fn has_queue(&self, queue: &Queue) -> bool {
        queue.pid == Some(self.process.pid) && queue.gpu == self.gpu
    }

    /// Returns the index of the label's queue, if a label marks the frames. A frame's stages are
    /// then those that run within its time on that queue.
    pub(crate) fn queue_of_label(&self) -> Option<u32> {
        self.frames.first()?.queue.filter(|_| self.marked_by_label)
    }
}
