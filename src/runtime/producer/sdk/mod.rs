//! The Perfetto SDK, behind a safe interface.
//!
//! The producer and its data sources use the `-sys` crate, because the safe one aborts the process
//! on a panic or an exception, and does not tell when a packet was dropped.

mod data_source;
mod embedded;
mod log;
mod tracer;

use std::io;
use std::thread::Thread;

use perfetto_sdk::producer::Producer;
use perfetto_sdk_sys::{self as sys, PerfettoProducerBackendInitArgs as InitArgs};

pub use data_source::{Instance, Listener, Pending, describe_counters};
pub use embedded::EmbeddedSession;
pub use log::print_log;
pub use tracer::{Sink, Tracer, wait_for_commits};

use crate::host;

/// Room for about 30,000 stages while the service is not looking.
const SHARED_MEMORY_KB: u32 = 2048;

#[derive(Clone, Copy, Debug)]
pub enum Backend {
    /// A service inside this process.
    Embedded,
    /// `traced`, whenever it is there.
    System,
}

/// Tells the service at once, and no later one.
pub fn activate_trigger(name: &str) {
    _ = Producer::activate_trigger(name, std::time::Duration::ZERO);
}

/// Starts the one thread that calls the SDK, with a table of descriptors of its own.
pub fn spawn_writer(body: impl FnOnce() + Send + 'static) -> io::Result<Thread> {
    host::spawn("stagelight-out", || {
        // SAFETY: the thread is new, and the producer opens all its descriptors on it, and knows
        // no driver.
        unsafe { host::descriptors::leave_the_programs_table() };
        body();
    })
}

// In `catch.cc`.
unsafe extern "C" {
    fn stagelight_call_catching(
        function: unsafe extern "C" fn(*const InitArgs),
        argument: *const InitArgs,
    ) -> bool;
}

/// To be called once. It fails if the SDK cannot start its thread, and must not be used then.
pub fn start<L: Listener>(backend: Backend) -> io::Result<()> {
    log::capture();
    let init = match backend {
        Backend::Embedded => sys::PerfettoProducerInProcessInit,
        Backend::System => sys::PerfettoProducerSystemInit,
    };
    // SAFETY: the arguments are the SDK's own, and it keeps no pointer to them.
    let started = unsafe {
        let arguments = sys::PerfettoProducerBackendInitArgsCreate();
        sys::PerfettoProducerBackendInitArgsSetShmemSizeHintKb(arguments, SHARED_MEMORY_KB);
        let started = stagelight_call_catching(init, arguments);
        sys::PerfettoProducerBackendInitArgsDestroy(arguments);
        started
    };
    if !started {
        return Err(io::Error::other(
            "the process is at a limit of threads or memory",
        ));
    }
    // The SDK runs all its tasks, an embedded service included, on one thread.
    host::threads::adopt_one();
    data_source::register::<L>();
    Ok(())
}
