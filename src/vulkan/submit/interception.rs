//! Decides how much a submit call gets from us, and puts that in flight once the driver has it.

use std::sync::MutexGuard;

use ash::vk;
use stagelight_format::timeline::{Level, MissingCause, StageCounts, SubmitCall};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::producer::{self, Demand};

use super::Submitter;
use super::batch::SubmitBatch;
use super::plan::Planner;
use super::rewrite::{self, Effort};
use crate::flight::{Completion, Item, Submission};
use crate::queue::Queue;
use crate::readback;
use crate::record::CommandBuffer;
use crate::replay::LabelBalance;

/// What a call's buffers amount to.
#[derive(Clone, Copy, Default)]
pub struct Survey {
    census: StageCounts,
    pub labels: LabelBalance,
    pub needs_resets: bool,
}

impl Survey {
    /// # Safety
    /// The batches are valid.
    #[inline]
    pub unsafe fn of<B: SubmitBatch>(batches: &[B]) -> Self {
        let mut survey = Self::default();
        // SAFETY: the caller's promise, by which the buffers are live and not being recorded.
        unsafe {
            for entry in batches.iter().flat_map(|batch| batch.entries()) {
                survey.census.count(Level::Submit);
                if let Some(outline) = CommandBuffer::of(B::buffer(entry)).map(|it| it.outline()) {
                    survey.labels.then(outline.labels);
                    if let Some(recording) = &outline.recording {
                        survey.census += recording.script.census();
                        // Secondaries that the buffer resets by itself still need to be kept alive.
                        survey.needs_resets |= recording.holds_slots();
                    }
                }
            }
        }
        survey
    }
}

/// One intercepted submit call.
pub struct Interception<'a> {
    queue: &'a Queue,
    pub submitter: MutexGuard<'a, Submitter>,
    demand: Demand,
    survey: Survey,
    /// Why the sessions will not get its stages, if so.
    dropped: Option<MissingCause>,
}

impl<'a> Interception<'a> {
    #[inline]
    pub fn new(queue: &'a Queue, demand: Demand, survey: Survey) -> Self {
        Self {
            queue,
            submitter: lock(&queue.submitter),
            demand,
            survey,
            dropped: None,
        }
    }

    /// Makes what we add to the call: everything if possible, else the resets alone.
    ///
    /// # Safety
    /// The batches are valid.
    pub unsafe fn prepare<B: SubmitBatch>(&mut self, batches: &[B]) -> Option<Box<Submission>> {
        host::exit::watch_thread();
        let (spare, full) = {
            let mut flight = lock(&self.queue.flight);
            (flight.spare.pop(), flight.is_full(self.survey.census))
        };
        let mut submission =
            spare.unwrap_or_else(|| Submission::new(&self.queue.device, &self.queue.family));
        if self.demand.level.is_some() {
            // SAFETY: the caller's promise.
            let attempt = || unsafe { self.build(&mut submission, batches, Effort::Timing) };
            let outcome = if full {
                Err(MissingCause::TooManyInFlight)
            } else {
                contain(attempt).unwrap_or(Err(MissingCause::InternalError))
            };
            self.dropped = outcome.err();
            if outcome.is_ok() {
                return Some(submission);
            }
            submission.clear(&self.queue.device, false);
        }
        if self.survey.needs_resets {
            // Standby buffers put nothing more in flight.
            let efforts = if full {
                [Effort::Standby, Effort::Resets]
            } else {
                [Effort::Resets, Effort::Standby]
            };
            for effort in efforts {
                // SAFETY: the caller's promise.
                if unsafe { self.build(&mut submission, batches, effort) }.is_ok() {
                    return Some(submission);
                }
                submission.clear(&self.queue.device, false);
            }
        }
        self.shelve(submission);
        None
    }

    /// # Safety
    /// The batches are valid.
    unsafe fn build<B: SubmitBatch>(
        &mut self,
        submission: &mut Submission,
        batches: &[B],
        effort: Effort,
    ) -> Result<(), MissingCause> {
        host::panic::test_site("submit");
        let Submitter {
            supplies,
            steps,
            rewritten,
            ..
        } = &mut *self.submitter;
        let timed = effort == Effort::Timing;
        submission.call = timed.then(SubmitCall::default);
        submission.census = self.survey.census;
        if timed && self.demand.counters {
            let device = &self.queue.device;
            let instruments = device.counters.instruments(device);
            submission.collection = instruments.map(|it| it.collection.clone());
        }
        // SAFETY: the caller's promise.
        unsafe {
            Planner::new(self.queue, submission, steps, timed).plan(batches);
            rewrite::rewrite(
                self.queue, supplies, submission, effort, steps, batches, rewritten,
            )
        }
    }

    pub fn finish(
        mut self,
        mut submission: Option<Box<Submission>>,
        result: vk::Result,
        time: u64,
    ) {
        if result != vk::Result::SUCCESS {
            return submission
                .into_iter()
                .for_each(|submission| self.shelve(submission));
        }
        let Survey { census, labels, .. } = self.survey;
        let epoch = self.demand.epoch;
        if let Some(cause) = self.dropped {
            producer::count(epoch, cause, census);
        }
        self.submitter.calls += 1;
        let mut resync = Default::default();
        match submission
            .as_mut()
            .and_then(|submission| submission.call.as_mut())
        {
            Some(call) => {
                (call.time, call.thread, call.epoch) = (time, host::thread_id(), epoch);
                call.serial = self.submitter.calls;
                resync = self
                    .submitter
                    .report_labels(labels, LabelBalance::default());
            }
            None => self.submitter.buffer_labels.skip(labels),
        }
        let Some(mut submission) = submission else {
            return;
        };
        match submission.completion {
            Completion::Unwatched => return self.shelve(submission),
            Completion::Fence => submission.lease = self.submitter.supplies.standby.take_lease(),
            Completion::Immediate | Completion::LaterFence => {}
        }
        lock(&self.queue.flight).push(epoch, resync, Item::Submission(submission));
        readback::wake();
    }

    /// Keeps for later a submission that has nothing of its own on the GPU.
    fn shelve(&self, mut submission: Box<Submission>) {
        submission.clear(&self.queue.device, false);
        lock(&self.queue.flight).spare.push(submission);
    }
}
