//! One pass over every queue of every device.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ash::vk;
use stagelight_format::limits;
use stagelight_format::timeline::{
    Epoch, Event, LogLine, MissingCause, Severity, StageBatch, Topic,
};
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::{FrontEnd, Outstanding, Progress, Urgency, producer, worker};

use crate::device::Device;
use crate::flight::{Completion, Item, Pending};
use crate::hang;
use crate::queue::Queue;

/// A pass publishes as it goes, so that what it holds does not add to the backlog's limit.
const UNPUBLISHED_BYTES: usize = 1 << 20;

/// How long, once for each device, missing results wait for news of its loss.
const DOUBT: Duration = Duration::from_millis(100);

pub static COLLECTOR: Collector = Collector {
    devices: Mutex::new(Vec::new()),
};

pub struct Collector {
    /// Live devices. The lock is held from reading a result until it has been published.
    devices: Mutex<Vec<Arc<Device>>>,
}

impl Collector {
    pub fn add(&self, device: Arc<Device>) {
        lock(&self.devices).push(device);
    }

    /// Counts what the device leaves unfinished. No other thread of ours touches it afterwards.
    pub fn remove(&self, device: &Arc<Device>) {
        let mut devices = lock(&self.devices);
        devices.retain(|known| !Arc::ptr_eq(known, device));
        device.compiles.release(true);
        device.frames.abandon();
        for queue in queues(device) {
            abandon(&queue, MissingCause::Unfinished);
            producer::publish([open_labels(&queue, producer::demand().epoch)]);
        }
    }

    /// Returns whether nothing is left in flight on the device.
    ///
    /// # Safety
    /// The device and its driver are live.
    pub unsafe fn drain(&self, device: &Device) -> bool {
        let _devices = lock(&self.devices);
        // SAFETY: the caller's promise.
        unsafe { collect_device(device) }
    }

    /// Returns whether there is nothing more to wait for.
    fn drain_all(&self) -> bool {
        let devices = lock(&self.devices);
        // SAFETY: the devices are live while we hold the lock, and so are drivers until exit.
        let drain =
            |device: &Arc<Device>| unsafe { collect_device(device) & device.display.poll() };
        worker::drivers_may_be_gone() || devices.iter().map(drain).filter(|idle| !idle).count() == 0
    }

    /// Publishes the compiles that have waited long enough for names, or `all`. Returns whether
    /// none is left.
    fn release_compiles(&self, all: bool) -> bool {
        let devices = lock(&self.devices);
        devices
            .iter()
            .filter(|it| !it.compiles.release(all))
            .count()
            == 0
    }
}

impl FrontEnd for Collector {
    fn name(&self) -> &'static str {
        "Vulkan"
    }

    fn poll(&self, urgency: Urgency) -> Progress {
        let is_drained = self.drain_all();
        let holds_no_compile = self.release_compiles(urgency == Urgency::Now);
        if is_drained && holds_no_compile {
            Progress::Idle
        } else {
            Progress::Busy
        }
    }

    fn outstanding(&self, epochs: Range<Epoch>, visit: &mut dyn FnMut(Outstanding)) {
        let devices = lock(&self.devices);
        let mut outstanding = Outstanding {
            frames: devices.iter().map(|it| it.frames.unfinished(&epochs)).sum(),
            vsyncs: devices
                .iter()
                .map(|it| it.display.outstanding(&epochs))
                .sum(),
            ..Outstanding::default()
        };
        for queue in devices.iter().flat_map(|device| queues(device)) {
            outstanding.in_flight += lock(&queue.flight).census(&epochs);
            outstanding
                .open_labels
                .push(open_labels(&queue, epochs.start));
        }
        visit(outstanding);
    }
}

fn queues(device: &Device) -> Vec<Arc<Queue>> {
    lock(&device.queues).clone()
}

fn open_labels(queue: &Queue, epoch: Epoch) -> StageBatch {
    lock(&queue.reader).assembler.unfinished_labels(epoch)
}

/// Returns whether nothing is left in flight.
///
/// # Safety
/// The device is live.
unsafe fn collect_device(device: &Device) -> bool {
    let queues = queues(device);
    // Only if it is known beforehand has each queue been read with the loss in mind.
    let lost = device.loss.is_known();
    // SAFETY: the caller's promise.
    unsafe {
        for queue in &queues {
            let finished = take_finished(queue);
            if !finished.is_empty() {
                read(queue, finished);
            }
            if !lost {
                host::panic::contain(|| hang::watch(queue));
            }
        }
        if !lost && device.loss.is_known() {
            return collect_device(device);
        }
        if lost && !device.loss.reported.swap(true, Ordering::Relaxed) {
            host::panic::contain(|| hang::report_loss(device, &queues));
        }
    }
    if lost {
        queues
            .iter()
            .for_each(|it| abandon(it, MissingCause::DeviceLost));
        device.frames.abandon();
    }
    queues.iter().all(|queue| lock(&queue.flight).is_empty())
}

/// # Safety
/// The device is live.
unsafe fn take_finished(queue: &Queue) -> Vec<Pending> {
    let front = || lock(&queue.flight).front();
    let mut finished = Vec::new();
    // A fast program must not keep one pass going for ever.
    while finished.len() < limits::SUBMISSIONS_IN_FLIGHT
        && let Some((count, fence)) = front()
    {
        // SAFETY: the caller's promise, and the fence is ours and has been submitted.
        if !fence.is_none_or(|fence| unsafe { has_finished(queue, count - 1, fence) }) {
            break;
        }
        let mut flight = lock(&queue.flight);
        finished.extend((0..count).filter_map(|_| flight.pop()));
    }
    finished
}

/// # Safety
/// The device is live, and `fence` is that of the item in flight at `index`.
unsafe fn has_finished(queue: &Queue, index: usize, fence: vk::Fence) -> bool {
    let device = &queue.device;
    // SAFETY: the caller's promise.
    unsafe {
        let status = device.vk.get_fence_status(fence);
        if status == Err(vk::Result::ERROR_DEVICE_LOST) {
            device.loss.learn();
        }
        let (lost, signalled) = (device.loss.is_known(), status == Ok(true));
        if !lost && !signalled {
            return false;
        }
        match lock(&queue.flight).has_results(index) {
            // A lost device may signal its fences. The program will soon hear of it, and tell us.
            Some(false) if !lost => {
                device
                    .loss
                    .suspected_since
                    .get_or_init(Instant::now)
                    .elapsed()
                    > DOUBT
            }
            by_results => by_results.unwrap_or(signalled),
        }
    }
}

/// # Safety
/// The device is live, and these have finished.
unsafe fn read(queue: &Queue, finished: Vec<Pending>) {
    let (device, seen) = (&queue.device, host::boot_time());
    let (mut reader, mut clock) = (lock(&queue.reader), lock(&device.clock));
    if finished.iter().any(|pending| pending.census().total() > 0)
        // SAFETY: the caller's promise.
        && let Some(sample) = unsafe { device.sample_clocks() }
    {
        clock.calibrate(sample);
    }

    let (mut batches, mut bytes) = (Vec::new(), 0);
    for mut pending in finished {
        let batch = host::panic::contain(|| {
            host::panic::test_site("worker");
            // SAFETY: the caller's promise.
            unsafe { reader.read(device, &mut clock, &mut pending, seen) }
        });
        if let Some(mut batch) = batch.flatten() {
            if let Item::Submission(submission) = &pending.item {
                batches.extend(device.frames.work_ended(&batch, submission.ids_end));
            }
            log_inserted_labels(&mut batch);
            bytes += batch.bytes();
            batches.push(batch);
        }
        if bytes > UNPUBLISHED_BYTES {
            producer::publish(batches.drain(..));
            bytes = 0;
        }
        if let Item::Submission(mut submission) = pending.item {
            submission.clear(device, true);
            // SAFETY: the fence has signalled, and nothing else uses it.
            let reset = || unsafe { device.vk.reset_fences(&[submission.fence]) };
            let lost = device.loss.is_known();
            if !lost && (submission.completion != Completion::Fence || reset().is_ok()) {
                lock(&queue.flight).spare.push(submission);
            }
        }
    }
    producer::publish(batches);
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

/// Gives up on all that is in flight.
fn abandon(queue: &Queue, cause: MissingCause) {
    let next = || lock(&queue.flight).pop();
    while let Some(pending) = next() {
        producer::count(pending.epoch, cause, pending.census());
    }
}
