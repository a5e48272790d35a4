//! The stages that one process ran on one GPU queue.

use std::ops::Range;

use super::cause::Cause;
use super::setup::Device;
use super::stage::Stage;

/// Holds one process's use of one GPU queue.
#[derive(Clone, Debug)]
pub struct Queue {
    /// The GPU goes by its product name where the trace has that, and otherwise by its id.
    pub gpu: String,
    /// All producers that trace one GPU give it the same id.
    pub gpu_id: i32,
    /// A queue has a name such as `Graphics 0`.
    pub name: String,
    /// The process's name is `None` if the trace does not have it.
    pub process: Option<String>,
    /// The process's id is `None` if the trace does not have it.
    pub pid: Option<i32>,
    /// Another producer's queue tells nothing of its device.
    pub(crate) device: Option<Device>,
    /// The queue is busy throughout each of these stages.
    pub(crate) work: Vec<Stage>,
    /// These labels span submissions, so they cover idle time too.
    pub(crate) labels: Vec<Stage>,
    /// The command buffers are kept only until the frames have been explained.
    pub(crate) buffers: Vec<Buffer>,
    /// These stages of `work` have values of counters. They are in the same order as there.
    pub(crate) counted: Vec<Counted>,
    pub(crate) frame_marks: Vec<FrameMark>,
}

/// Tells which of a queue's two lists a stage is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Work,
    Labels,
}

/// Describes one execution of a command buffer, and what it waited for.
#[derive(Clone, Debug)]
pub(crate) struct Buffer {
    pub time: Range<u64>,
    pub id: u64,
    pub submission: u32,
    /// The frame's number is 0 if the buffer belongs to no frame.
    pub frame: u32,
    /// This range of `Activity::awaited` names the buffers that signal its semaphores.
    pub awaited: Range<u32>,
    /// Its other semaphores are signalled by the display or by the CPU.
    pub waits_for: Option<Cause>,
}

/// Ties a stage to its range among the trace's values of counters.
#[derive(Clone, Debug)]
pub(crate) struct Counted {
    pub stage: Stage,
    pub values: Range<u32>,
}

/// Says that from a time on, the queue's work belongs to a frame, or to none.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FrameMark {
    pub from: u64,
    pub frame: Option<u32>,
}

impl Queue {
    /// Returns the number of the frame that one of this queue's stages belongs to.
    pub fn frame_of(&self, stage: Stage) -> Option<u64> {
        let marks = &self.frame_marks;
        let begun = marks.partition_point(|mark| mark.from <= stage.start());
        marks[..begun].last()?.frame.map(u64::from)
    }

    /// Returns the stages in order of their start, with parents first.
    pub fn stages(&self) -> impl Iterator<Item = Stage> {
        self.stages_with_lanes().map(|(stage, _)| stage)
    }

    /// Merges the two lanes into the order of [`Self::stages`].
    pub(crate) fn stages_with_lanes(&self) -> impl Iterator<Item = (Stage, Lane)> {
        let mut work = &self.work[..];
        let mut labels = &self.labels[..];
        std::iter::from_fn(move || {
            let label_is_next = labels.first().is_some_and(|label| {
                work.first()
                    .is_none_or(|stage| label.order() <= stage.order())
            });
            if label_is_next {
                Some((*labels.split_off_first()?, Lane::Labels))
            } else {
                Some((*work.split_off_first()?, Lane::Work))
            }
        })
    }

    pub(crate) fn lane_of(&self, stage: Stage) -> Lane {
        let earlier = self
            .labels
            .partition_point(|label| label.start() < stage.start());
        let is_label = self.labels[earlier..]
            .iter()
            .take_while(|label| label.start() == stage.start())
            .any(|&label| label == stage);
        if is_label { Lane::Labels } else { Lane::Work }
    }

    /// The sort is stable, because of two stages with the same times the one that was written
    /// first is the parent.
    pub(super) fn sort(&mut self) {
        self.work.sort_by_key(Stage::order);
        self.labels.sort_by_key(Stage::order);
        self.counted.sort_by_key(|counted| counted.stage.order());
    }
}

impl Queue {
    /// Returns the stretches in which the queue was running work, in order.
    pub(crate) fn busy_stretches(&self) -> impl Iterator<Item = Range<u64>> {
        let mut stages = self.work.iter().peekable();
        std::iter::from_fn(move || {
            let first = stages.next()?;
            let mut end = first.end();
            while let Some(next) = stages.next_if(|next| next.start() <= end) {
                end = end.max(next.end());
            }
            Some(first.start()..end)
        })
    }
}
