//! The Perfetto SDK, behind a safe interface.
//!
//! `perfetto-sdk` starts the producer. Data sources use its `-sys` crate, because the safe one
//! aborts the process on a panic, and does not tell when a packet was dropped.

mod data_source;
mod embedded;
mod log;
mod tracer;

use std::io;
use std::thread::Thread;

use perfetto_sdk::producer::{Backends, Producer, ProducerInitArgsBuilder};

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

/// To be called once.
pub fn start<L: Listener>(backend: Backend) {
    log::capture();
    let arguments = ProducerInitArgsBuilder::new()
        .shmem_size_hint_kb(SHARED_MEMORY_KB)
        .backends(match backend {
            Backend::Embedded => Backends::IN_PROCESS,
            Backend::System => Backends::SYSTEM,
        });
    Producer::init(arguments.build());
    // The SDK runs all its tasks, an embedded service included, on one thread.
    host::threads::adopt_one();
    data_source::register::<L>();
}
