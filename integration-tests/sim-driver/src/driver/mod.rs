//! The driver proper.
//!
//! Entry points take references wherever Vulkan promises a valid pointer, so most are safe code.
//! "Vulkan's contract" in a safety comment means the caller's duty to pass valid pointers, counts
//! and chains. A panic cannot leave an `extern` function: it aborts.
//!
//! Recording takes no lock. Everything else on a device is under that device's one lock, which may
//! be held while taking its card's lock, never the other way round.

#[macro_use]
mod log;

mod calibration;
mod checkpoints;
mod clock;
mod command;
mod device;
mod display;
mod entry;
mod executables;
mod execute;
mod features;
mod ffi;
mod gpu;
mod instance;
mod limits;
mod memory;
mod objects;
mod performance;
mod physical;
mod pipelines;
mod query;
mod resources;
mod schedule;
mod submit;
mod sync;
mod table;

use std::fmt::Display;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use crate::{CONFIG_VARIABLE, Config, Fault};
use gpu::Gpu;

struct Driver {
    gpus: Vec<Gpu>,
    device_group: bool,
}

static DRIVER: LazyLock<Driver> = LazyLock::new(|| {
    let config: Config = match std::env::var_os(CONFIG_VARIABLE) {
        Some(json) => serde_json::from_slice(json.as_encoded_bytes())
            .unwrap_or_else(|error| log::fatal(format_args!("bad {CONFIG_VARIABLE}: {error}"))),
        None => Config::default(),
    };
    if let Some(path) = &config.record {
        log::open(path);
    }
    let cards = config.cards.into_iter().enumerate();
    let gpus: Vec<Gpu> = cards.map(|(index, card)| Gpu::new(index, card)).collect();
    for fault in config.faults {
        apply(fault, &gpus);
    }
    Driver {
        gpus,
        device_group: config.device_group,
    }
});

static EXITED: AtomicBool = AtomicBool::new(false);
static EXIT_HANDLER_PROCESS: AtomicU32 = AtomicU32::new(0);

fn apply(fault: Fault, gpus: &[Gpu]) {
    if fault == Fault::RegisterExitHandler {
        EXIT_HANDLER_PROCESS.store(std::process::id(), Relaxed);
        // SAFETY: the library is never unloaded, so the handler stays callable.
        unsafe { libc::atexit(exit_handler) };
    }
    for gpu in gpus {
        gpu.apply(fault);
    }
}

extern "C" fn exit_handler() {
    EXITED.store(true, Relaxed);
    // In a forked child, the locks may belong to threads that are gone.
    if EXIT_HANDLER_PROCESS.load(Relaxed) == std::process::id() {
        apply(Fault::LoseDevice, &DRIVER.gpus);
    }
}

/// Every entry point comes through here.
#[inline]
fn check_alive(call: impl Display) {
    require!(
        !EXITED.load(Relaxed),
        "{call}: called after the driver's exit handler ran"
    );
}
