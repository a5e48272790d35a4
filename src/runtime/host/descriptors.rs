//! Keeps us away from the program's files, if it closes descriptors that it does not own.
//!
//! We share the process's table of descriptors, as any library does. Some programs close all that
//! they do not know, and their next files take our numbers. The SDK would then read, write and
//! close those files, or abort.
//!
//! So we note which file each of our descriptors stands for. Before the writer or the SDK's thread
//! uses any descriptor, it checks them all, and if one has changed, it sleeps for good: the SDK has
//! no way to shut down. Tracing stops with a warning, and the program goes on.

use std::cell::Cell;
use std::os::fd::AsRawFd;
use std::sync::{Mutex, Once};
use std::{io, thread};

use super::halt::{self, Halt};
use super::locking::lock;
use super::panic::contain;
use super::printer::warn;
use crate::sys::descriptors::{self, Descriptor, FileId, Observer};
use crate::sys::process;

/// We need five at most. The rest are for the driver and the program, which would have had them.
const SPARE_DESCRIPTORS: u64 = 16;

static OURS: Mutex<Vec<(Descriptor, FileId)>> = Mutex::new(Vec::new());

thread_local! {
    /// Whether this thread has opened one of [`OURS`], as only ours and the SDK's do. No other
/// thread is ever checked, so none of the program's is put to sleep.
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// The writer calls this before it or the SDK opens anything. It fails if too few descriptors are
/// left for us to take any.
pub fn guard() -> io::Result<()> {
    static OBSERVER: Observer = Observer {
        opened,
        exhausted,
        in_use,
        closing,
    };
    descriptors::observe(&OBSERVER);
    // The SDK may hold nothing but an event descriptor, which cannot be told from the program's.
    // A socket can, and goes with the rest when the program closes them all.
    let witness = descriptors::open_idle_socket()?;
    // A new descriptor has the lowest free number, so all below it are taken.
    let wanted = witness.as_raw_fd() as u64 + SPARE_DESCRIPTORS;
    if process::descriptor_limit().is_some_and(|limit| limit < wanted) {
        return Err(io::Error::other(
            "the process is near its limit of open files",
        ));
    }
    std::mem::forget(witness);
    Ok(())
}

extern "C" fn opened(descriptor: Descriptor) {
    IS_GUARDED.set(true);
    if let Some(file) = descriptors::file_id(descriptor) {
        lock(&OURS).push((descriptor, file));
    }
}

extern "C" fn exhausted() {
    contain(|| super::unrecorded::tell_recorder("it is at its limit of open files"));
    stop_for_good("nothing will be traced: the process is at its limit of open files");
}

extern "C" fn closing(descriptor: Descriptor) {
    if IS_GUARDED.get() {
        lock(&OURS).retain(|&(ours, _)| ours != descriptor);
    }
}

extern "C" fn in_use() {
    // The lock is released before this thread can go to sleep.
    let are_all_unchanged = || lock(&OURS).iter().all(is_unchanged);
    if IS_GUARDED.get() && !are_all_unchanged() {
        stop_for_good(
            "tracing has stopped: the program closed file descriptors that it does not own",
        );
    }
}

fn is_unchanged(&(descriptor, file): &(Descriptor, FileId)) -> bool {
    descriptors::file_id(descriptor) == Some(file)
}

fn stop_for_good(warning: &str) -> ! {
    // The calls below must not come back here.
    IS_GUARDED.set(false);
    // The warning comes first, because the halt lets an exiting program go on without us.
    static WARNING: Once = Once::new();
    WARNING.call_once(|| _ = contain(|| warn(warning)));
    halt::set(Halt::NoWriter);
    // `traced` and `record` would wait for an answer over any connection that is left.
    for &(descriptor, _) in lock(&OURS).iter().filter(|ours| is_unchanged(ours)) {
        descriptors::shut_down(descriptor);
    }
    loop {
        thread::park();
    }
}
