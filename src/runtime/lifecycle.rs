//! Starts the runtime in a process.

use std::sync::Once;

use crate::front_end::{self, FrontEnd};
use crate::host::{self, exit};
use crate::{producer, worker};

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
        host::threads::end_with_the_program();
        host::printer::start();
        match worker::start() {
            Ok(()) => producer::start(worker::collect),
            Err(error) => producer::give_up("cannot start a thread", &error),
        }
    });
}
