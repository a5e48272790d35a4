//! Turns a queue's finished submissions into stages.

mod counting;
mod labels;
mod playback;
mod stuck;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Weak};

use stagelight_format::counters::request::Request;
use stagelight_format::timeline::{Epoch, Level, MissingCause, QueueInfo, StageBatch, SubmitCall};

use super::{LabelBalance, Mark, Resync, Script};
use counting::CounterSums;
use labels::{LabelStack, OpenLabel, SpanningLabels};
use playback::Playback;

pub use counting::CounterResults;
pub use stuck::StuckStage;

/// A recorded command buffer with the secondaries that it executes.
pub trait Recorded {
    fn script(&self) -> &Script;
    fn child(&self, index: u32) -> &Self;
}

/// One run of a primary command buffer.
#[derive(Debug)]
pub struct Execution<R> {
    /// This is the id of the buffer's own stage. Those of the stages within follow.
    pub id: u64,
    pub handle: u64,
    pub name: Option<Arc<str>>,
    /// Its slice also covers so many of the next buffers, which go on with its render pass.
    pub followers: usize,
    /// With the mark of its first timestamp among the submission's.
    pub recording: Option<(Arc<R>, Mark)>,
    /// Whether the recording lists the buffer's own stages, and not only its secondaries.
    pub instrumented: bool,
    pub labels: LabelBalance,
    pub span: Span,
}

impl<R: Recorded> Execution<R> {
    /// How many ids its stages take.
    pub fn ids(&self) -> u64 {
        let recording = self.recording.as_ref();
        1 + recording.map_or(0, |(recording, _)| recording.script().openings)
    }

    /// Whether it will have a slice, if all goes well.
    pub fn has_slice(&self) -> bool {
        !matches!(
            self.span,
            Span::Outside([Mark::Missing(_), _] | [_, Mark::Missing(_)])
        )
    }
}

impl<R> Clone for Execution<R> {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            recording: self.recording.clone(),
            ..*self
        }
    }
}

/// What bounds a command buffer's slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Span {
    /// Timestamps inside it.
    Own,
    /// Marks among the submission's timestamps.
    Outside([Mark; 2]),
}

/// A time in nanoseconds, or why there is none.
type Time = Result<u64, MissingCause>;

/// The state that outlives a submission: one queue's open labels.
#[derive(Clone)]
pub struct Assembler {
    queue: Arc<QueueInfo>,
    buffer_labels: LabelStack,
    queue_labels: LabelStack,
    spanning: SpanningLabels,
    /// When the queue's latest timed work ended.
    last_end: u64,
    /// The request that counters were last sampled for, and how many stages passed its filters.
    sampled: (Weak<Request>, u64),
}

impl Assembler {
    pub fn new(queue: Arc<QueueInfo>) -> Self {
        Self {
            queue,
            buffer_labels: LabelStack::default(),
            queue_labels: LabelStack::default(),
            spanning: SpanningLabels::default(),
            last_end: 0,
            sampled: Default::default(),
        }
    }

    /// `times` holds the submission's timestamps on the host's clock, with 0 for a bad one.
    pub fn submission<R: Recorded>(
        &mut self,
        call: SubmitCall,
        resync: [Resync; 2],
        executions: &[Execution<R>],
        times: &[u64],
        counts: Option<CounterResults>,
    ) -> StageBatch {
        let mut batch = self.resynced_batch(call.epoch, resync);
        batch.call = Some(call);
        batch.command_buffers = executions
            .iter()
            .map(|invocation| invocation.handle)
            .collect();
        batch.tally.timestamps_written = times.len() as u64;

        let counting = counts.map(|counts| {
            let request = Arc::downgrade(&counts.collection.request);
            if !request.ptr_eq(&self.sampled.0) {
                self.sampled = (request, 0);
            }
            CounterSums::new(counts, &self.queue_labels, &mut self.sampled.1)
        });
        let playback = Playback::new(&mut batch, call, times, &mut self.buffer_labels, counting);
        let (bounds, closed) = playback.play(executions);
        if let Some([start, end]) = bounds {
            self.queue_labels.work_ran(call, start, end);
            self.last_end = end.unwrap_or(self.last_end);
        }
        for label in closed {
            self.spanning.close(label);
        }
        self.release_spanning(batch)
    }

    pub fn open_queue_label(
        &mut self,
        epoch: Epoch,
        resync: [Resync; 2],
        (id, name): (u64, &str),
    ) -> StageBatch {
        let mut batch = self.resynced_batch(epoch, resync);
        let label = OpenLabel::on_queue(id, name, epoch);
        let abandoned = self.queue_labels.take_abandoned();
        self.queue_labels.push(label, &mut batch.tally);
        let Some(abandoned) = abandoned else {
            return batch;
        };
        self.spanning.close(abandoned);
        self.release_spanning(batch)
    }

    pub fn close_queue_label(&mut self, epoch: Epoch, resync: [Resync; 2]) -> StageBatch {
        let mut batch = self.resynced_batch(epoch, resync);
        match self.queue_labels.pop().map(OpenLabel::close_after_its_work) {
            Some(Ok(label)) => self.spanning.close(label),
            Some(Err(cause)) => batch.tally.miss_one(cause, Level::Pass),
            None => {}
        }
        self.release_spanning(batch)
    }

    /// The labels that are open or held back, for a trace that ends now. Other traces may go on,
    /// so nothing is forgotten.
    pub fn unfinished_labels(&self, epoch: Epoch) -> StageBatch {
        let mut batch = StageBatch::new(self.queue.clone(), epoch);
        let mut all = self.spanning.clone();
        let buffer_labels = self.buffer_labels.iter().map(|label| (label, None));
        let within = self.queue_labels.iter().skip(1).map(Some).chain([None]);
        for (label, within) in buffer_labels.chain(self.queue_labels.iter().zip(within)) {
            let again = within.and_then(|within| label.begun_again_at(within));
            match label.cut_off_at(again.unwrap_or(self.last_end)) {
                Ok(label) => all.close(label),
                Err(cause) => batch.tally.miss_one(cause, Level::Pass),
            }
        }
        all.release(&mut batch, |_| true);
        batch
    }

    fn resynced_batch(&mut self, epoch: Epoch, [buffer, queue]: [Resync; 2]) -> StageBatch {
        let mut batch = StageBatch::new(self.queue.clone(), epoch);
        self.buffer_labels.resync(buffer, &mut batch.tally);
        self.queue_labels.resync(queue, &mut batch.tally);
        batch
    }

    /// When two slices start together, Perfetto puts the one written first on top. So a
    /// closed label waits a while for a parent that is still open and shares its start.
    fn release_spanning(&mut self, mut batch: StageBatch) -> StageBatch {
        const LONGEST_HOLD_NS: u64 = 500_000_000;
        let open = || self.buffer_labels.iter().chain(self.queue_labels.iter());
        self.spanning.release(&mut batch, |stage| {
            self.last_end.saturating_sub(stage.end) > LONGEST_HOLD_NS
                || !open().any(|label| label.starts_with_and_encloses(stage))
        });
        batch
    }
}
