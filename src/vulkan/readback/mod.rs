//! Collects what the GPU has finished, and sees devices and the process to their end.
//!
//! Fences are polled, never waited for: a wait inside the driver could not be cut short for
//! another queue, a stopping session or an exit.

mod collector;
mod reader;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Once};

use stagelight_format::limits;
use stagelight_format::timeline::Topic;
use stagelight_runtime::host::{self, exit};
use stagelight_runtime::producer::{self, Extent};

use crate::device::Device;
use collector::COLLECTOR;

pub use reader::Reader;
pub use stagelight_runtime::worker::wake;

/// Starts the runtime, the first time that the program creates an instance.
pub fn start_once() {
    stagelight_runtime::start(&COLLECTOR);
}

pub fn adopt(device: Arc<Device>) {
    if exit::is_forked() {
        static WARNING: Once = Once::new();
        let text = "a process that was forked after Vulkan had been started is not traced";
        return WARNING.call_once(|| host::warn(text));
    }
    COLLECTOR.add(device);
    exit::move_to_front();
    exit::watch_thread();
}

/// For when the program has been told of the loss. Most then abort, so the report must be out
/// first.
pub fn deliver_loss(device: &Device) {
    let is_out = &device.loss.delivered;
    if producer::demand().topics.has(Topic::DeviceLoss) && !is_out.load(Ordering::Acquire) {
        device.loss.learn();
        stagelight_runtime::worker::collect();
        producer::deliver(Extent::Published);
        is_out.store(true, Ordering::Release);
    }
}

/// Reads back the last of a device's work. Returns false if the GPU has still not finished it.
///
/// # Safety
/// The device is live.
pub unsafe fn retire(device: &Arc<Device>) -> bool {
    // The program has waited for its own work, but our fence may come a moment after.
    // SAFETY: the caller's promise.
    let idle = host::wait_until(limits::GPU_WAIT, || unsafe { COLLECTOR.drain(device) });
    COLLECTOR.remove(device);
    producer::deliver(Extent::Published);
    idle
}
