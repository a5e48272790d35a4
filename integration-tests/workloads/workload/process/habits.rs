//! Workloads that take the whole process to be theirs.

use std::fs::{self, File};
use std::io::Seek;
use std::os::fd::AsRawFd;

use integration_tests::workload::fact;
use integration_tests::workloads;

use super::Stepper;

workloads![closing_descriptors, in_sigwait, broken_stderr];

/// Closes all that it did not open, and puts files of its own in their place.
fn closing_descriptors() {
    const TEXT: &str = "the program's own";
    Stepper::new().run("before");
    // SAFETY: nothing in the program owns a descriptor past the standard three.
    unsafe { libc::syscall(libc::SYS_close_range, 3u32, u32::MAX, 0u32) };
    let open = |number| {
        let name = format!("file-{number}");
        fs::write(&name, TEXT).unwrap();
        File::options().read(true).write(true).open(name).unwrap()
    };
    let files: Vec<_> = (0..32).map(open).collect();
    Stepper::new().run("after");
    let untouched = |mut file: &File| {
        file.stream_position().ok() == Some(0) && std::io::read_to_string(file).unwrap() == TEXT
    };
    fact("untouched", files.iter().all(untouched));
}

/// Blocks a signal only once the layer's threads exist. Any of them that took it would die of it.
fn in_sigwait() {
    Stepper::new().run("before");
    let mut received = 0;
    // SAFETY: an empty set is all zeros, and the pointers are to live values.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigaddset(&mut signals, libc::SIGUSR1);
        libc::pthread_sigmask(libc::SIG_BLOCK, &signals, std::ptr::null_mut());
        libc::kill(libc::getpid(), libc::SIGUSR1);
        Stepper::new().run("after");
        libc::sigwait(&signals, &mut received);
    }
    fact("signal", received);
}

/// Nobody reads its stderr, and writing there is fatal, as it is for a C program.
fn broken_stderr() {
    let (_, writer) = std::io::pipe().unwrap();
    // SAFETY: the descriptor is open, and the default action needs no handler.
    unsafe {
        libc::dup2(writer.as_raw_fd(), libc::STDERR_FILENO);
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
    }
    Stepper::new().run("work");
}
