//! Who this process and the calling thread are.

use std::cell::Cell;

use stagelight_format::encode::identity::HostProcess;
use stagelight_format::timeline::{Thread, clean_name};

use crate::sys;

/// A thread may be renamed at any time, but asking takes a system call, so a name serves this long.
const THREAD_NAME_LIFETIME_NS: u64 = 100_000_000;
/// A thread's running time takes a system call too, so it is asked for no more often than this.
const THREAD_TIME_PERIOD_NS: u64 = 1_000_000;
/// The kernel gives the host's PID namespace this inode.
const INITIAL_PID_NAMESPACE: u64 = 0xefff_fffc;
/// All process ids are below this.
const PID_LIMIT: u32 = 1 << 22;
/// With more, a made-up id would be negative in a trace.
const NAMESPACES_TOLD_APART: u32 = 509;

pub fn process() -> HostProcess {
    HostProcess {
        pid: sys::process::id(),
        name: process_name(),
        pid_namespace: sys::process::pid_namespace().unwrap_or(0),
        start_time: sys::process::start_time(),
    }
}

/// Whether this process may have another id outside, as one in a container has.
pub fn is_in_pid_namespace() -> bool {
    sys::process::pid_namespace() != Some(INITIAL_PID_NAMESPACE)
}

/// Returns an id for a trace that is recorded outside the process's PID namespace, where its own id
/// would name a stranger. Unless `/proc` tells the real one, it is one that no process can have.
pub fn pid_outside_namespace(process: &HostProcess) -> u32 {
    let real = sys::process::id_in_proc().filter(|&pid| pid != process.pid);
    // Inodes of namespaces are handed out in a row, so their low bits differ.
    let namespace = process.pid_namespace as u32 % NAMESPACES_TOLD_APART + 1;
    real.unwrap_or(namespace * PID_LIMIT + process.pid)
}

pub fn process_name() -> String {
    let name = name_of_program(&String::from_utf8_lossy(&sys::process::program_path()));
    // The kernel shows the dynamic loader's command line if a launcher has called that by itself.
    let own_path = name
        .starts_with("ld-linux")
        .then(|| std::env::args_os().next());
    own_path
        .flatten()
        .map_or(name, |path| name_of_program(&path.to_string_lossy()))
}

fn name_of_program(first_word: &str) -> String {
    // A program that sets its title, as Chromium does, joins its options to the first word.
    let path = first_word
        .split_once(" --")
        .map_or(first_word, |(path, _options)| path);
    // Programs under Wine have Windows paths.
    match path.rsplit(['/', '\\']).next() {
        Some(name) if !name.is_empty() => clean_name(name.as_bytes()).into_owned(),
        _ => "process".into(),
    }
}

#[inline]
pub fn thread_id() -> u32 {
    thread_local!(static ID: u32 = sys::threads::id());
    ID.with(|id| *id)
}

/// Returns how long the calling thread has run in all, or 0 if it has been asked a moment ago. `now`
/// is the boot time.
#[inline]
pub fn thread_time_if_due(now: u64) -> u64 {
    thread_local!(static DUE: Cell<u64> = const { Cell::new(0) });
    if now < DUE.get() {
        return 0;
    }
    DUE.set(now + THREAD_TIME_PERIOD_NS);
    sys::clocks::thread_cpu_time()
}

/// Returns the calling thread's id and its recent name. `now` is the boot time.
#[inline]
pub fn current_thread(now: u64) -> Thread {
    thread_local!(static KNOWN: Cell<(u64, Thread)> = Cell::default());
    let (expires, known) = KNOWN.get();
    if now < expires {
        return known;
    }
    let thread = Thread {
        id: thread_id(),
        name: sys::threads::name(),
    };
    KNOWN.set((now + THREAD_NAME_LIFETIME_NS, thread));
    thread
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_is_named_after_its_program_alone() {
        for (first_word, name) in [
            ("/opt/My Game - Demo/game 2", "game 2"),
            (r"C:\Games\game.exe", "game.exe"),
            (
                "/usr/lib/chromium/chromium --type=gpu-process --user-data-dir=/tmp/x",
                "chromium",
            ),
            ("", "process"),
        ] {
            assert_eq!(name_of_program(first_word), name);
        }
    }
}
