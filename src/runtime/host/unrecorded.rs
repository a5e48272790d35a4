//! Makes it known that a process uses the GPU and cannot be traced, so that no trace looks whole
//! without it.
//!
//! Such a process may have no descriptor and no thread of ours, and our locks may be held for ever.
//! So it tells `record` by a symbolic link, which takes one system call. The child of a fork also
//! counts its work in memory that it shares with its parent, whose sessions take the count.

use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use stagelight_format::link;

use crate::sys;

struct Recorder {
    /// This directory holds the socket of `record`.
    directory: PathBuf,
    /// The name is read beforehand, because that takes a descriptor.
    process_name: String,
}

static RECORDER: OnceLock<Recorder> = OnceLock::new();
static FORKED_BUFFERS: OnceLock<&AtomicU64> = OnceLock::new();
/// The process with this id has told `record`. A fork inherits the value, and has another id.
static HAS_TOLD: AtomicU32 = AtomicU32::new(0);

/// A thread of the program calls this once, because only it may read the program's variables.
pub(crate) fn prepare() {
    let socket = std::env::var_os(link::SOCKET_VARIABLE).map(PathBuf::from);
    if let Some(directory) = socket.as_ref().and_then(|socket| socket.parent()) {
        _ = RECORDER.set(Recorder {
            directory: directory.into(),
            process_name: super::process_name(),
        });
    }
    if let Some(counter) = sys::process::counter_shared_with_forks() {
        _ = FORKED_BUFFERS.set(counter);
    }
}

/// Tells `record` once, if the program runs under it.
pub(crate) fn tell_recorder(cause: &str) {
    let pid = sys::process::id();
    let has_told = HAS_TOLD.swap(pid, Ordering::Relaxed) == pid;
    let Some(recorder) = RECORDER.get().filter(|_| !has_told) else {
        return;
    };
    // Processes in two PID namespaces may have one id.
    let name = format!("{}{pid}-{}", link::UNRECORDED_PREFIX, super::boot_time());
    let process = recorder.process_name.replace('\n', " ");
    let text = format!("{pid}\n{process}\n{cause}");
    _ = sys::process::make_link(&text, &recorder.directory.join(name));
}

/// The child of a fork calls this for the command buffers that it submits.
#[cold]
pub fn count_forked_work(buffers: u64) {
    if buffers == 0 {
        return;
    }
    if let Some(counter) = FORKED_BUFFERS.get() {
        counter.fetch_add(buffers, Ordering::Relaxed);
    }
    tell_recorder("it was forked after Vulkan had been started, and did not exec");
}

/// Returns how many command buffers the forks of this process have submitted so far.
pub(crate) fn forked_work() -> u64 {
    let counter = FORKED_BUFFERS.get();
    counter.map_or(0, |counter| counter.load(Ordering::Relaxed))
}
