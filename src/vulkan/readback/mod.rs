//! Finds the submissions of one queue that have finished, and publishes their stages.

mod context;
mod reader;

use std::sync::Mutex;
use std::time::Duration;

use ash::vk;
use stagelight_driver::Reset;
use stagelight_format::limits;
use stagelight_format::timeline::{Event, LogLine, MissingCause, Severity, StageBatch, Topic};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::producer;

use crate::in_flight::{Completion, Front, InFlight, Item, Pending, Submission, Witness};
use crate::log::debug_once;
use crate::storage::Executed;

pub use context::ReadbackContext;
pub use reader::Reader;

/// A poll publishes as it goes, so that what it holds does not add to the backlog's limit.
const UNPUBLISHED_BYTES: usize = 1 << 20;

/// Missing results wait this long for news of a device's loss, once for each device.
const LOSS_GRACE_PERIOD: Duration = Duration::from_millis(100);

/// Publishes all that the queue has finished, without waiting for the rest.
///
/// # Safety
/// The device is live.
pub unsafe fn collect(queue: &ReadbackContext) {
    // SAFETY: the caller keeps the device alive.
    let finished = unsafe { take_finished(queue) };
    if !finished.is_empty() {
        // SAFETY: the device is live, and the GPU has finished these items.
        unsafe { publish(queue, finished) };
    }
}

/// Gives up on all that is in flight, and counts it.
pub fn abandon(in_flight: &Mutex<InFlight>, cause: MissingCause) {
    let next = || lock(in_flight).pop();
    while let Some(pending) = next() {
        producer::count(pending.epoch, cause, pending.stage_counts());
    }
}

/// # Safety
/// The device is live.
unsafe fn take_finished(queue: &ReadbackContext) -> Vec<Pending> {
    let mut finished = Vec::new();
    // A fast program must not keep one pass going for ever.
    while finished.len() < limits::SUBMISSIONS_IN_FLIGHT
        // SAFETY: the caller keeps the device alive.
        && let Some(count) = unsafe { count_finished(queue) }
    {
        let mut in_flight = lock(queue.in_flight);
        finished.extend((0..count).filter_map(|_| in_flight.pop()));
    }
    finished
}

/// Returns a number of items at the front that have finished, or `None` if the first has not.
///
/// # Safety
/// The device is live.
unsafe fn count_finished(queue: &ReadbackContext) -> Option<usize> {
    let front = lock(queue.in_flight).front()?;
    match front {
        Front::Finished => return Some(1),
        Front::Timestamps { read, has_ended } => {
            // SAFETY: the device is live, and the host has reset the queries for this submission.
            match unsafe { read.poll(&queue.dispatch.vk, has_ended) } {
                Ok(()) => return Some(1),
                Err(vk::Result::INCOMPLETE) if is_past_grace(queue) => return Some(1),
                Err(vk::Result::ERROR_DEVICE_LOST) => queue.loss.set_known(),
                Err(_) => {}
            }
        }
        Front::AwaitsFence => {}
    }
    let (fence, count) = lock(queue.in_flight).first_fence()?;
    // SAFETY: the caller's promise, and the fence is ours and has been submitted.
    unsafe { has_finished(queue, count - 1, fence) }.then_some(count)
}

/// # Safety
/// The device is live, and `fence` is that of the item in flight at `index`.
unsafe fn has_finished(queue: &ReadbackContext, index: usize, fence: vk::Fence) -> bool {
    // SAFETY: the fence is ours, and lives as long as the device.
    let status = unsafe { queue.dispatch.vk.get_fence_status(fence) };
    match status {
        Ok(_) => {}
        Err(vk::Result::ERROR_DEVICE_LOST) => queue.loss.set_known(),
        Err(error) => debug_once!(?error, "the status of our fence could not be read"),
    }
    let is_lost = queue.loss.is_known();
    let is_signalled = status == Ok(true);
    if !is_lost && !is_signalled {
        return false;
    }
    // SAFETY: the caller keeps the device, and so the mapped results, alive.
    let witness = unsafe { lock(queue.in_flight).witness(index) };
    let has_results = witness.map(|witness| match witness {
        Witness::Copied(is_there) => is_there,
        // Queries that the queue was to reset may still hold the values of an earlier execution.
        Witness::OnHost(..) if !is_signalled && queue.family.reset != Reset::OnHost => false,
        // SAFETY: the device is live, and the submission has finished or the device is lost.
        Witness::OnHost(read, last) => unsafe { read.has_timestamp(&queue.dispatch.vk, last) },
    });
    match has_results {
        Some(has_results) => has_results || is_past_grace(queue),
        None => is_signalled,
    }
}

/// Whether work that has ended without its results may be taken to have run. A lost device may end
/// waits too, but the program will soon hear of the loss, and tell us.
fn is_past_grace(queue: &ReadbackContext) -> bool {
    !queue.loss.is_known() && queue.loss.suspect() > LOSS_GRACE_PERIOD
}

/// # Safety
/// The device is live, and the GPU has finished these items.
unsafe fn publish(queue: &ReadbackContext, finished: Vec<Pending>) {
    let seen_at = host::boot_time();
    let mut reader = lock(queue.reader);
    let mut clock = queue.clock.lock();
    if finished.iter().any(|pending| pending.stage_counts().total() > 0)
        // SAFETY: the caller keeps the device alive.
        && let Some(sample) = unsafe { queue.clock.sample() }
    {
        clock.calibrate(sample);
    }

    let mut batches = Vec::new();
    let mut bytes = 0;
    for mut pending in finished {
        let batch = contain(|| {
            host::panic::test_site("worker");
            // SAFETY: the device is live, and the GPU has finished this item.
            unsafe { reader.read(&queue.dispatch.vk, &mut clock, &mut pending, seen_at) }
        });
        if let Some(mut batch) = batch {
            if let Item::Submission(submission) = &pending.item {
                batches.extend(queue.frames.work_ended(&batch, submission.ids_end));
            }
            log_inserted_labels(&mut batch);
            bytes += batch.bytes();
            batches.push(batch);
        }
        if bytes > UNPUBLISHED_BYTES {
            producer::publish(batches.drain(..));
            bytes = 0;
        }
        if let Item::Submission(submission) = pending.item {
            // SAFETY: the device is live, and the GPU has finished this submission.
            unsafe { recycle(queue, submission) };
        }
    }
    producer::publish(batches);
}

/// Keeps a submission's buffers and fence for a later call.
///
/// # Safety
/// The device is live, and the GPU has finished the submission.
unsafe fn recycle(queue: &ReadbackContext, mut submission: Box<Submission>) {
    submission.clear(queue.storage, Executed::Yes);
    if queue.loss.is_known() {
        return;
    }
    if submission.completion == Completion::Fence
        // SAFETY: the fence is ours and has signalled, so no queue is using it.
        && let Err(error) = unsafe { queue.dispatch.vk.reset_fences(&[submission.fence]) }
    {
        return debug_once!(?error, "our fence could not be reset");
    }
    lock(queue.in_flight).keep_spare(submission);
}

fn log_inserted_labels(batch: &mut StageBatch) {
    for (time, name) in std::mem::take(&mut batch.inserted) {
        let line = LogLine {
            time,
            severity: Severity::Verbose,
            tag: "label",
            text: batch.text.get(name).into(),
        };
        producer::publish_event(batch.epoch, Topic::Log, Event::Log(line));
    }
}
