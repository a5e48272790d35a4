//! Frames, and what their time went to. `docs/verdicts.md` has the reasoning.

mod activity;
mod causes;
mod compare;
mod growth;
mod pace;
mod report;

use std::ops::{Index, IndexMut, Range};

use serde::{Serialize, Serializer};
use stagelight_format::timeline::Kind;
use stagelight_format::trace_names::track::FRAMES_OF;

pub(super) use activity::{Activity, Buffer, Call, CallKind, Submit, Thread};
pub(super) use compare::compare;
pub use compare::{FrameChange, FrameFigure};
pub use growth::StageGrowth;
pub(super) use pace::FEWEST_FRAMES;
pub use pace::{Pace, Slowness};
pub use report::{FrameReport, SlowFrame};

use super::{Compile, Process, Queue, Trace};
use activity::Evidence;

/// The kind of a frame. It is not among [`KINDS`](super::KINDS), because a frame is no stage.
pub(super) const FRAME: &str = Kind::Frame.name();

/// What a moment of a frame went to. All but the first leave the frame's queue idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
#[non_exhaustive]
pub enum Cause {
    /// The queue was running work.
    Gpu,
    /// The program had not yet submitted the next work, or presented.
    Cpu,
    /// The next work, or the thread that submits it, waited for another queue.
    Queue,
    /// The program was late because it created pipelines or shaders.
    Compile,
    /// The next work, or the thread that submits it, waited for the swapchain.
    Display,
    /// The work was submitted and did not start, and the trace does not say why.
    Unexplained,
}

impl Cause {
    /// Every cause.
    pub const ALL: &[Self] = &[
        Self::Gpu,
        Self::Cpu,
        Self::Queue,
        Self::Compile,
        Self::Display,
        Self::Unexplained,
    ];

    /// As in JSON and CSV.
    pub fn key(self) -> &'static str {
        self.words().0
    }

    /// Such as `starved by the CPU`.
    pub fn verdict(self) -> &'static str {
        self.words().1
    }

    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Gpu => ("gpu", "GPU busy"),
            Self::Cpu => ("cpu", "starved by the CPU"),
            Self::Queue => ("queue", "waiting on another queue"),
            Self::Compile => ("compile", "held by a compile"),
            Self::Display => ("display", "waiting for the display"),
            Self::Unexplained => ("unexplained", "submitted but not started"),
        }
    }
}

impl From<Cause> for &'static str {
    fn from(cause: Cause) -> Self {
        cause.key()
    }
}

/// Nanoseconds by [`Cause`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Breakdown([u64; Cause::ALL.len()]);

impl Breakdown {
    fn from_fn(time: impl Fn(Cause) -> u64) -> Self {
        Self(std::array::from_fn(|index| time(Cause::ALL[index])))
    }

    /// Over all causes.
    pub fn total(&self) -> u64 {
        self.0.into_iter().fold(0, u64::saturating_add)
    }

    /// The cause that took the most time.
    pub fn largest(&self) -> Cause {
        let causes = Cause::ALL.iter().rev().copied();
        causes.max_by_key(|&it| self[it]).unwrap_or(Cause::Gpu)
    }
}

impl Index<Cause> for Breakdown {
    type Output = u64;

    fn index(&self, cause: Cause) -> &u64 {
        &self.0[cause as usize]
    }
}

impl IndexMut<Cause> for Breakdown {
    fn index_mut(&mut self, cause: Cause) -> &mut u64 {
        &mut self.0[cause as usize]
    }
}

impl Serialize for Breakdown {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_map(Cause::ALL.iter().map(|&it| (it.key(), self[it])))
    }
}

/// One frame.
#[derive(Clone, Debug)]
pub struct Frame {
    number: u32,
    time: Range<u64>,
    spent: Breakdown,
    /// Among the trace's queues, the one whose work ended it.
    pub(super) queue: Option<u32>,
    /// Among the trace's queues, the one that it waited on for longest.
    awaited_queue: Option<u32>,
    /// Among the trace's compiles, the one that held it for longest.
    awaited_compile: Option<u32>,
    /// Where the values of its counters are.
    pub(super) values: Range<u32>,
}

impl Frame {
    pub(super) fn new(number: u32, time: Range<u64>) -> Self {
        Self {
            number,
            time,
            spent: Breakdown::default(),
            queue: None,
            awaited_queue: None,
            awaited_compile: None,
            values: 0..0,
        }
    }

    /// Counted per device, from 1.
    pub fn number(&self) -> u64 {
        self.number.into()
    }

    /// On the trace's clock, as `ts` in Perfetto.
    pub fn start(&self) -> u64 {
        self.time.start
    }

    /// On the trace's clock.
    pub fn end(&self) -> u64 {
        self.time.end
    }

    /// From start to end.
    pub fn duration(&self) -> u64 {
        self.time.end - self.time.start
    }

    /// It adds up to the duration.
    pub fn spent(&self) -> &Breakdown {
        &self.spent
    }
}

/// The frames of one swapchain, or those that boundaries or a label mark.
#[derive(Clone, Debug)]
pub struct FrameTrack {
    /// Such as `Frames 0`, `Frames by boundary` or `Frames of Compute 0`.
    pub name: String,
    /// The card's name.
    pub gpu: String,
    /// Whose frames they are.
    pub process: Process,
    pub(super) frames: Vec<Frame>,
}

impl FrameTrack {
    /// By start.
    pub fn frames(&self) -> &[Frame] {
        &self.frames
    }

    /// The indices of the frames that start within a time.
    pub(super) fn within(&self, window: &Range<u64>) -> Range<usize> {
        let first_from = |time| self.frames.partition_point(|it| it.start() < time);
        first_from(window.start)..first_from(window.end.max(window.start))
    }

    pub(super) fn has_queue(&self, queue: &Queue) -> bool {
        queue.pid == Some(self.process.pid) && queue.gpu == self.gpu
    }

    /// If a label marks them, its queue. A frame's stages are then those within its time there.
    pub(super) fn queue_of_label(&self) -> Option<u32> {
        let queue = self.frames.first()?.queue;
        queue.filter(|_| self.name.starts_with(FRAMES_OF))
    }
}

/// Works out what each frame's time went to, and which compiles were in the way.
pub(super) fn explain(trace: &mut Trace, activity: Activity) {
    let evidence = Evidence::gather(&mut trace.queues, activity);
    mark_frames(trace, &evidence);
    let mut ends_frames = vec![false; trace.queues.len()];
    let mut held = Vec::new();
    for frame in trace.frame_tracks.iter_mut().flat_map(|it| &mut it.frames) {
        match frame.queue {
            Some(queue) => {
                ends_frames[queue as usize] = true;
                causes::account_for(frame, queue as usize, &evidence, &mut held);
            }
            None => frame.spent[Cause::Unexplained] = frame.duration(),
        }
    }

    // A thread that only uploads, in a program that has frames, holds nothing up by compiling.
    let has_frames = |queue: &Queue| trace.frame_tracks.iter().any(|it| it.has_queue(queue));
    let feeders = evidence.feeders(|index| ends_frames[index] || !has_frames(&trace.queues[index]));
    for compile in &mut trace.compiles {
        let since = feeders.get(&(compile.process.pid, compile.tid));
        let queues = trace.queues.iter().zip(&evidence.lanes);
        let queues = queues.filter(|(queue, _)| queue.pid == Some(compile.process.pid));
        let is_frameless = || !queues.clone().any(|(queue, _)| has_frames(queue));
        let buffers = queues.clone().map(|(_, lane)| &lane.buffers[..]);
        compile.in_the_way = since.is_some_and(|&since| since <= compile.start)
            || is_frameless() && starves(compile, buffers);
    }
    for (index, held_thread) in held {
        let compile = &mut trace.compiles[index as usize];
        let since = feeders.get(&held_thread);
        compile.in_the_way |= since.is_some_and(|&since| since <= compile.start);
    }
}

/// Whether queues that had begun to work got nothing during a compile, ran dry, and went on after
/// it. That is all that shows of a compute program which waits for another thread to compile.
fn starves<'a>(compile: &Compile, queues: impl Iterator<Item = &'a [Buffer]>) -> bool {
    let end = compile.start.saturating_add(compile.duration);
    let (mut before, mut after) = (false, false);
    for buffers in queues {
        let (earlier, later) = buffers.split_at(buffers.partition_point(|it| it.time.start < end));
        let last = earlier.last().map(|it| &it.time);
        if last.is_some_and(|last| last.start >= compile.start || last.end >= end) {
            return false;
        }
        before |= last.is_some();
        after |= !later.is_empty();
    }
    before && after
}

/// By the buffers' own word, and on a queue whose buffers say nothing by the frames of a label.
fn mark_frames(trace: &mut Trace, evidence: &Evidence) {
    for (index, (queue, lane)) in (0..).zip(trace.queues.iter_mut().zip(&evidence.lanes)) {
        let marks = &mut queue.frame_marks;
        for buffer in &lane.buffers {
            let frame = Some(buffer.frame).filter(|&it| it != 0);
            if marks.last().and_then(|it| it.1) != frame {
                marks.push((buffer.time.start, frame));
            }
        }
        if marks.is_empty() {
            let tracks = trace.frame_tracks.iter();
            for frame in
                (tracks.filter(|it| it.queue_of_label() == Some(index))).flat_map(|it| &it.frames)
            {
                marks.extend([(frame.start(), Some(frame.number)), (frame.end(), None)]);
            }
            marks.sort_by_key(|it| it.0);
        }
    }
}
