//! Collects what the GPU has finished, and sees devices and the process to their end.
//!
//! Fences are polled, never waited for: a wait inside the driver could not be cut short for
//! another queue, a stopping session or an exit.

mod collector;
mod reader;
mod worker;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Once};

pub use reader::Reader;
pub use worker::wake;

use super::device::Device;
use crate::host::{self, exit};
use crate::limits;
use crate::producer::{self, BatchSource, Extent};
use crate::timeline::Topic;
use collector::COLLECTOR;

/// Starts our threads, the first time that the program creates an instance.
pub fn start_once() {
    static START: Once = Once::new();
    if exit::is_forked() {
        return;
    }
    exit::watch_thread();
    START.call_once(|| {
        host::panic::install_hook();
        exit::install(exit::Handlers {
            first: worker::before_exit,
            last: worker::at_exit,
        });
        host::threads::end_with_the_programs();
        host::descriptors::start_printer();
        match worker::start() {
            Ok(()) => producer::start(&COLLECTOR),
            Err(error) => producer::give_up(&error),
        }
    });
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

/// For when the program has been told of the loss. Most then abort, so the report must be out first.
pub fn deliver_loss(device: &Device) {
    let is_out = &device.loss.delivered;
    if producer::demand().topics.has(Topic::DeviceLoss) && !is_out.load(Ordering::Acquire) {
        device.loss.learn();
        COLLECTOR.collect();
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
