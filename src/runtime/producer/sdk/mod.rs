//! The Perfetto SDK, behind a safe interface.
//!
//! The producer and its data sources use the `-sys` crate, because the safe one aborts the process
//! on a panic or an exception, and does not tell when a packet was dropped.

mod data_source;
mod embedded;
mod log;
mod tracer;

use std::io;

use perfetto_sdk::producer::Producer;
use perfetto_sdk_sys::{self as sys, PerfettoProducerBackendInitArgs as InitArgs};

pub use data_source::{Instance, Listener, Pending, describe_counters};
pub use embedded::EmbeddedSession;
pub use tracer::{Sink, Tracer, wait_for_commits};

use crate::host;

/// This is room for about 30,000 stages while the service is not looking.
const SHARED_MEMORY_KB: u32 = 2048;

#[derive(Clone, Copy, Debug)]
pub enum Backend {
    /// The service runs inside this process.
    Embedded,
    /// The service is `traced`, whenever that is there.
    System,
}

/// Fires a trigger in the service that is connected now, and in no later one.
pub fn activate_trigger(name: &str) {
    if let Err(error) = Producer::activate_trigger(name, std::time::Duration::ZERO) {
        tracing::warn!(name, ?error, "cannot fire a trigger");
    }
}

// `catch.cc` defines this.
unsafe extern "C" {
    fn stagelight_call_catching(
        function: unsafe extern "C" fn(*const InitArgs),
        argument: *const InitArgs,
    ) -> bool;
}

/// Starts the SDK and registers our data sources. The writer calls this once.
///
/// It fails if the SDK cannot start its thread, and the SDK must not be used then.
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
