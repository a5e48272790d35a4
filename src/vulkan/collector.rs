//! The runtime's view of this front end: it polls every queue of every device.
//!
//! Queries and fences are polled, never waited for: a wait inside the driver could not be cut short
//! for another queue, a stopping session or an exit.

use std::ops::Range;
use std::sync::{Arc, Mutex, Once};

use stagelight_format::limits;
use stagelight_format::timeline::{Epoch, MissingCause, StageBatch, Topic};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::producer::{self, Extent};
use stagelight_runtime::{FrontEnd, Outstanding, Progress, Urgency, worker};

use crate::device::Device;
use crate::queue::Queue;
use crate::{hang, readback};

static COLLECTOR: Collector = Collector {
    devices: Mutex::new(Vec::new()),
};

struct Collector {
    /// These are the live devices. The lock is held from reading a result until it is published.
    devices: Mutex<Vec<Arc<Device>>>,
}

/// Starts the runtime, the first time that the program creates an instance.
pub fn start_once() {
    stagelight_runtime::start(&COLLECTOR);
}

/// Has the worker poll a new device.
pub fn add(device: Arc<Device>) {
    if host::exit::is_forked() {
        static WARNING: Once = Once::new();
        let text = "a process that was forked after Vulkan had been started is not traced";
        return WARNING.call_once(|| host::warn(text));
    }
    lock(&COLLECTOR.devices).push(device);
    host::exit::move_to_front();
    host::exit::watch_thread();
}

/// Reads back the last of a device's work, and counts what stays unfinished. No other thread of
/// ours touches the device afterwards. Returns whether the GPU has finished our submissions.
///
/// # Safety
/// The device is live.
pub unsafe fn remove(device: &Arc<Device>) -> Progress {
    // The program has waited for its own work, but our fence may come a moment after.
    let is_idle = host::wait_until(limits::GPU_WAIT, || {
        let _devices = lock(&COLLECTOR.devices);
        // SAFETY: the caller keeps the device alive.
        unsafe { collect_device(device) }
    });
    let mut devices = lock(&COLLECTOR.devices);
    devices.retain(|known| !Arc::ptr_eq(known, device));
    device.events.compiles.release(Urgency::Now);
    device.events.frames.abandon();
    for queue in device.queues() {
        readback::abandon(&queue.in_flight, MissingCause::Unfinished);
        producer::publish([open_labels(&queue, producer::demand().epoch)]);
    }
    drop(devices);
    producer::deliver(Extent::Published);
    if is_idle {
        return Progress::Idle;
    }
    tracing::debug!(
        device = device.info.number,
        "the device is destroyed with our work unfinished"
    );
    Progress::Busy
}

/// Sends the report of a lost device before the program hears of the loss, because most programs
/// then abort.
pub fn deliver_loss(device: &Device) {
    if producer::demand().topics.has(Topic::DeviceLoss) && !device.loss.is_delivered() {
        device.loss.set_known();
        worker::collect();
        producer::deliver(Extent::Published);
        device.loss.set_delivered();
    }
}

impl Collector {
    /// Returns whether there is nothing more to wait for.
    fn collect_all(&self) -> bool {
        let devices = lock(&self.devices);
        if worker::drivers_may_be_gone() {
            return true;
        }
        let mut is_idle = true;
        for device in devices.iter() {
            // SAFETY: a device stays live while it is on the list, whose lock we hold.
            is_idle &= unsafe { collect_device(device) & device.display.poll() };
            // SAFETY: a device stays live while it is on the list, whose lock we hold.
            unsafe { device.events.budgets.poll() };
        }
        is_idle
    }

    /// Publishes the compiles that are due. Returns whether none is left.
    fn release_compiles(&self, urgency: Urgency) -> bool {
        let mut is_empty = true;
        for device in lock(&self.devices).iter() {
            is_empty &= device.events.compiles.release(urgency);
        }
        is_empty
    }
}

impl FrontEnd for Collector {
    fn name(&self) -> &'static str {
        "Vulkan"
    }

    fn poll(&self, urgency: Urgency) -> Progress {
        let is_drained = self.collect_all();
        let holds_no_compile = self.release_compiles(urgency);
        if is_drained && holds_no_compile {
            Progress::Idle
        } else {
            Progress::Busy
        }
    }

    fn outstanding(&self, epochs: Range<Epoch>, visit: &mut dyn FnMut(Outstanding)) {
        let devices = lock(&self.devices);
        let mut outstanding = Outstanding::default();
        for device in devices.iter() {
            outstanding.frames += device.events.frames.unfinished(&epochs);
            outstanding.vsyncs += device.display.outstanding(&epochs);
            for queue in device.queues() {
                outstanding.in_flight += lock(&queue.in_flight).stage_counts(&epochs);
                outstanding
                    .open_labels
                    .push(open_labels(&queue, epochs.start));
            }
        }
        visit(outstanding);
    }
}

fn open_labels(queue: &Queue, epoch: Epoch) -> StageBatch {
    lock(&queue.reader).assembler.unfinished_labels(epoch)
}

/// Publishes what a device has finished. Returns whether nothing is left in flight.
///
/// # Safety
/// The device is live.
unsafe fn collect_device(device: &Device) -> bool {
    device.objects().announce_earlier_pipelines();
    let queues = device.queues();
    // Each queue is read with the loss in mind only if the loss is known beforehand.
    let is_lost = device.loss.is_known();
    for queue in &queues {
        let context = device.readback_context(queue);
        // SAFETY: the caller keeps the device alive.
        unsafe { readback::collect(&context) };
        // A loss may end a hung submission, which has not finished for all that.
        if !device.loss.is_known() {
            // SAFETY: the caller keeps the device alive.
            contain(|| unsafe { hang::watch(&context, &queue.hang_watch) });
        }
    }
    if !is_lost && device.loss.is_known() {
        // SAFETY: the caller keeps the device alive.
        return unsafe { collect_device(device) };
    }
    if is_lost {
        if device.loss.claim_report() {
            tracing::info!(device = device.info.number, "the device is lost");
            let contexts = queues.iter().map(|queue| device.readback_context(queue));
            // SAFETY: the device is live and lost, and its submissions have not been abandoned yet.
            contain(|| unsafe { hang::report_loss(&device.info.name, contexts) });
        }
        for queue in &queues {
            readback::abandon(&queue.in_flight, MissingCause::DeviceLost);
        }
        device.events.frames.abandon();
    }
    queues.iter().all(|queue| lock(&queue.in_flight).is_empty())
}
