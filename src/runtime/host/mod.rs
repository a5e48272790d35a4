//! Being a guest in someone else's process: its threads, stderr, descriptors, forks and exit.

pub(crate) mod descriptors;
pub(crate) mod diagnostics;
pub mod exit;
pub(crate) mod halt;
mod identity;
mod locking;
pub mod panic;
pub(crate) mod printer;
pub(crate) mod threads;
pub mod unrecorded;
mod waiting;

pub use identity::{current_thread, thread_id, thread_time_if_due};
pub(crate) use identity::{is_in_pid_namespace, pid_outside_namespace, process, process_name};
pub use locking::{lock, lock_unless_forked};
pub use printer::warn;
pub use waiting::wait_until;
pub(crate) use waiting::{BoundedWait, wait_while_progressing};

pub use crate::sys::clocks::{boot_time, monotonic_time, process_cpu_time, raw_monotonic_time};
pub use crate::sys::libraries::{LoadedLibrary, library_at};
pub use crate::sys::stdio::write_stdout;
