//! Ties a submit call to what comes before and after it: semaphores, its fence and frames.

use ash::vk::{self, Handle};
use stagelight_driver::chain;
use stagelight_driver::ffi::array;
use stagelight_format::timeline::{Epoch, Note};
use stagelight_runtime::producer;

use super::batch::{SubmitBatch, with_values};
use super::context::SubmitContext;
use crate::events::Ending;
use crate::in_flight::Submission;
use crate::record::Recording;
use crate::replay::{Execution, SignalHistory, Signaller, Wait, Work};

/// At most this many waits are carried over from batches with no command buffer, which hold up the
/// queue's next one.
const MOST_CARRIED_WAITS: usize = 64;

/// What a queue's next batch comes after.
#[derive(Default)]
pub struct Order {
    since: Epoch,
    last: Option<Signaller>,
    /// Whether the program has waited for `last`.
    drained: bool,
    /// Whether work that we cannot see finish may hold the queue up.
    unseen_work: bool,
    carried: Vec<Wait>,
}

impl Order {
    /// Returns the latest work.
    pub fn last(&self) -> Signaller {
        let last = self
            .last
            .filter(|_| self.since == producer::tracing_since());
        last.unwrap_or(Signaller::Earlier)
    }

    pub fn drain(&mut self) -> Option<Work> {
        self.carried.clear();
        self.unseen_work = false;
        let again = std::mem::replace(&mut self.drained, true);
        self.last().work().filter(|_| !again)
    }

    /// To be called before the driver gets the call, because another thread may wait for its
    /// signals at once. `submission` is `None` if the call is not timed. Returns the frame.
    ///
    /// # Safety
    /// The batches are valid.
    pub unsafe fn follow<B: SubmitBatch>(
        &mut self,
        queue: &SubmitContext,
        epoch: Epoch,
        mut submission: Option<&mut Submission>,
        batches: &[B],
        fence: vk::Fence,
    ) -> Option<u64> {
        let since = producer::tracing_since();
        if self.since != since {
            *self = Self {
                since,
                ..Self::default()
            };
            queue.frames.open(queue.frames.boundary_track(queue.device));
            self.unseen_work = queue.frames.has_missed_work();
        }
        let mut first = 0;
        let mut frame = None;
        for batch in batches {
            // SAFETY: a valid batch has a valid chain.
            let boundary = unsafe { chain::find::<vk::FrameBoundaryEXT>(batch.chain()) };
            // SAFETY: the caller guarantees that the batch is valid.
            let count = unsafe { batch.entries() }.len();
            if boundary.is_some() {
                queue.frames.set_in_use();
            }
            let mut start = None;
            if count > 0 {
                frame = queue.frames.number_for_work();
                let executions = submission
                    .as_ref()
                    .map(|submission| &submission.executions[first..][..count]);
                start = self.add_work(queue, executions.unwrap_or_default());
                let last = executions.and_then(<[_]>::last).map(|execution| Work {
                    queue: queue.info.number,
                    stage: execution.id,
                });
                let counters = submission
                    .as_ref()
                    .and_then(|submission| submission.collection.as_ref());
                queue.frames.expect_counts(frame, last, counters);
                if let Some((submission, frame)) = submission.as_mut().zip(frame) {
                    let executions = submission.executions[first..][..count].iter();
                    submission
                        .notes
                        .extend(executions.map(|execution| (execution.id, Note::Frame(frame))));
                }
            }
            first += count;
            let waits = submission.as_mut().map(|submission| &mut submission.waits);
            // SAFETY: the caller's promise.
            let follow = |history: &mut SignalHistory| unsafe {
                self.semaphores(history, batch, start.zip(waits))
            };
            queue.signals.follow(follow);
            if let Some(boundary) = boundary {
                self.end_frame(queue, epoch, boundary);
            }
        }
        if !fence.is_null() {
            queue
                .signals
                .follow(|history| history.set_fence(fence.as_raw(), self.last().work()));
        }
        frame
    }

    /// Returns the id of the batch's first slice.
    fn add_work(
        &mut self,
        queue: &SubmitContext,
        executions: &[Execution<Recording>],
    ) -> Option<u64> {
        let mut slices = executions
            .iter()
            .filter(|execution| execution.has_slice())
            .map(|execution| execution.id);
        let queue = queue.info.number;
        let first = slices.clone().next();
        let last = slices.next_back().map(|stage| Work { queue, stage });
        self.last = Some(last.map_or(Signaller::Unknown, Signaller::Work));
        self.drained = false;
        if std::mem::replace(&mut self.unseen_work, last.is_none()) && last.is_some() {
            self.carried.push(Wait::Binary(Signaller::Unknown));
        }
        first
    }

    /// `waiter` is the batch's first slice, and where to note what it waits for.
    ///
    /// # Safety
    /// The batch is valid.
    unsafe fn semaphores<B: SubmitBatch>(
        &mut self,
        signals: &mut SignalHistory,
        batch: &B,
        waiter: Option<(u64, &mut Vec<(u64, Wait)>)>,
    ) {
        // SAFETY: the caller's promise.
        let [waits, signalled] = unsafe { batch.semaphores() };
        let waits = waits.map(|(semaphore, value)| signals.wait(semaphore.as_raw(), value));
        self.carried.extend(waits);
        match waiter {
            Some((stage, all)) => all.extend(self.carried.drain(..).map(|wait| (stage, wait))),
            None if self.carried.len() > MOST_CARRIED_WAITS => {
                self.carried = vec![Wait::Binary(Signaller::Unknown)];
            }
            None => {}
        }
        let by = match &self.carried[..] {
            [] => self.last(),
            // SAFETY: the caller's promise.
            _ if !unsafe { batch.entries() }.is_empty() => Signaller::Unknown,
            // A batch that only passes a signal on.
            [only] => only.signaller(),
            _ => Signaller::Unknown,
        };
        for (semaphore, value) in signalled {
            signals.signal(semaphore.as_raw(), value, by);
        }
    }

    fn end_frame(&self, queue: &SubmitContext, epoch: Epoch, boundary: &vk::FrameBoundaryEXT) {
        if boundary
            .flags
            .contains(vk::FrameBoundaryFlagsEXT::FRAME_END)
        {
            let ending = Ending {
                number: queue.frames.number_for_boundary(),
                id: Some(boundary.frame_id),
                epoch,
                queue: queue.info,
                awaited: &[self.last()],
            };
            queue
                .frames
                .close(queue.frames.boundary_track(queue.device), &ending);
        }
    }

    /// A sparse bind has no slice, and its end cannot be seen.
    ///
    /// # Safety
    /// The batches are valid.
    pub unsafe fn follow_sparse(
        &self,
        queue: &SubmitContext,
        epoch: Epoch,
        batches: &[vk::BindSparseInfo],
        fence: vk::Fence,
    ) {
        for batch in batches {
            // SAFETY: a valid batch has a valid chain, and arrays that are as long as their counts
            // say.
            let [waits, signalled] = unsafe {
                let waits = array(batch.p_wait_semaphores, batch.wait_semaphore_count);
                let signals = array(batch.p_signal_semaphores, batch.signal_semaphore_count);
                with_values(batch.p_next, waits, signals)
            };
            // SAFETY: a valid batch has a valid chain.
            let boundary = unsafe { chain::find::<vk::FrameBoundaryEXT>(batch.p_next) };
            queue.signals.follow(|signals| {
                for (semaphore, value) in waits {
                    signals.wait(semaphore.as_raw(), value);
                }
                for (semaphore, value) in signalled {
                    signals.signal(semaphore.as_raw(), value, Signaller::Unknown);
                }
            });
            if let Some(boundary) = boundary {
                self.end_frame(queue, epoch, boundary);
            }
        }
        queue
            .signals
            .follow(|history| history.set_fence(fence.as_raw(), None));
    }
}
