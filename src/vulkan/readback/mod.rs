//! Collects what the GPU has finished, and sees devices and the process to their end.
//!
//! Fences are polled, never waited for: a wait inside the driver could not be cut short for
//! another queue, a stopping session or an exit.

mod collector;
mod worker;

use std::sync::{Arc, Once};

pub use worker::wake;

use super::device::Device;
use crate::host::{self, exit};
use crate::limits;
use crate::producer::{self, Extent, Source};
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

/// Waits, within a limit, until all that is known so far is outside the process.
pub fn deliver_finished() {
    COLLECTOR.collect();
    producer::deliver(Extent::Published);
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
