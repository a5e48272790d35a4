//! Ties a submit call to what comes before and after it: semaphores, its fence and frames.

use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, Handle};
use stagelight_driver::chain;
use stagelight_format::timeline::{Epoch, Note};
use stagelight_runtime::producer;

use super::batch::{SubmitBatch, with_values};
use crate::events::frames::Ending;
use crate::flight::Submission;
use crate::queue::Queue;
use crate::record::Recording;
use crate::replay::{Execution, Signaller, Signals, Wait, Work};

/// Of batches with no command buffer, which hold up the queue's next one.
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
    /// The latest work.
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
        (queue, epoch): (&Queue, Epoch),
        mut submission: Option<&mut Submission>,
        batches: &[B],
        fence: vk::Fence,
    ) -> Option<u64> {
        let (device, since) = (&queue.device, producer::tracing_since());
        if self.since != since {
            *self = Self {
                since,
                ..Self::default()
            };
            device.frames.open(device.boundary_track());
            self.unseen_work = device.frames.has_missed_work();
        }
        let (mut first, mut frame) = (0, None);
        for batch in batches {
            // SAFETY: the caller's promise.
            let (count, boundary) = unsafe {
                let boundary = chain::find::<vk::FrameBoundaryEXT>(batch.chain());
                (batch.entries().len(), boundary)
            };
            if boundary.is_some() {
                device.frames.in_use.store(true, Relaxed);
            }
            let mut start = None;
            if count > 0 {
                frame = device.frames.number_for_work();
                let runs = submission
                    .as_ref()
                    .map(|it| &it.executions[first..][..count]);
                start = self.add_work(queue, runs.unwrap_or_default());
                let last = runs.and_then(<[_]>::last).map(|run| Work {
                    queue: queue.info.number,
                    stage: run.id,
                });
                let counters = submission.as_ref().and_then(|it| it.collection.as_ref());
                device.frames.expect_counts(frame, last, counters);
                if let Some((submission, frame)) = submission.as_mut().zip(frame) {
                    let runs = submission.executions[first..][..count].iter();
                    submission
                        .notes
                        .extend(runs.map(|run| (run.id, Note::Frame(frame))));
                }
            }
            first += count;
            let waits = submission.as_mut().map(|it| &mut it.waits);
            // SAFETY: the caller's promise.
            let follow = |it: &mut Signals| unsafe { self.semaphores(it, batch, start.zip(waits)) };
            device.signals.follow(follow);
            if let Some(boundary) = boundary {
                self.end_frame(queue, epoch, boundary);
            }
        }
        if !fence.is_null() {
            device
                .signals
                .follow(|it| it.set_fence(fence.as_raw(), self.last().work()));
        }
        frame
    }

    /// Returns the id of the batch's first slice.
    fn add_work(&mut self, queue: &Queue, runs: &[Execution<Recording>]) -> Option<u64> {
        let mut slices = runs.iter().filter(|run| run.has_slice()).map(|run| run.id);
        let (queue, first) = (queue.info.number, slices.clone().next());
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
        signals: &mut Signals,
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

    fn end_frame(&self, queue: &Queue, epoch: Epoch, boundary: &vk::FrameBoundaryEXT) {
        if boundary
            .flags
            .contains(vk::FrameBoundaryFlagsEXT::FRAME_END)
        {
            let device = &queue.device;
            let ending = Ending {
                number: device.frames.number_for_boundary(),
                id: Some(boundary.frame_id),
                epoch,
                queue: &queue.info,
                awaited: &[self.last()],
            };
            device.frames.close(device.boundary_track(), &ending);
        }
    }

    /// A sparse bind has no slice, and its end cannot be seen.
    ///
    /// # Safety
    /// The batches are valid.
    pub unsafe fn follow_sparse(
        &self,
        (queue, epoch): (&Queue, Epoch),
        batches: &[vk::BindSparseInfo],
        fence: vk::Fence,
    ) {
        for batch in batches {
            // SAFETY: the caller's promise.
            let ([waits, signalled], boundary) = unsafe {
                let semaphores = with_values(
                    batch.p_next,
                    [
                        (batch.p_wait_semaphores, batch.wait_semaphore_count),
                        (batch.p_signal_semaphores, batch.signal_semaphore_count),
                    ],
                );
                (
                    semaphores,
                    chain::find::<vk::FrameBoundaryEXT>(batch.p_next),
                )
            };
            queue.device.signals.follow(|signals| {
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
            .device
            .signals
            .follow(|it| it.set_fence(fence.as_raw(), None));
    }
}
