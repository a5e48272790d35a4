//! Starts the runtime in a process.

use std::io;
use std::sync::Once;

use stagelight_format::limits::ADDRESS_SPACE_TO_START;

use crate::front_end::{self, FrontEnd};
use crate::host::{self, exit};
use crate::{producer, sys, worker};

/// Has the worker poll `front_end` from now on. The first call starts our threads.
///
/// A front end calls this on a thread of the program, whenever the program starts to use its API.
/// It does nothing in the child of a fork, where the SDK cannot run.
pub fn start(front_end: &'static dyn FrontEnd) {
    static START: Once = Once::new();
    if exit::is_forked() {
        return;
    }
    exit::watch_thread();
    front_end::register(front_end);
    START.call_once(|| {
        host::panic::install_hook(|cause| {
            host::warn(format_args!(
                "tracing has stopped after an internal error: {cause}"
            ));
        });
        exit::install(exit::Handlers {
            first: worker::before_exit,
            last: worker::at_exit,
        });
        host::unrecorded::prepare();
        if let Err(error) = check_address_space() {
            return producer::give_up("too little address space", &error);
        }
        host::threads::end_with_the_program();
        host::printer::start();
        match worker::start() {
            Ok(()) => producer::start(worker::collect),
            Err(error) => producer::give_up("cannot start a thread", &error),
        }
    });
}

/// An allocation that fails ends the process, whether it is ours or one that we left no room for.
fn check_address_space() -> io::Result<()> {
    match sys::process::address_space_left() {
        Some(left) if left < ADDRESS_SPACE_TO_START => Err(io::Error::other(format!(
            "`ulimit -v` leaves {} MiB, and the layer starts only with {} MiB",
            left >> 20,
            ADDRESS_SPACE_TO_START >> 20
        ))),
        _ => Ok(()),
    }
}
