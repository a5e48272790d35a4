//! Workloads that take the whole process to be theirs.

use std::os::fd::AsRawFd;

use integration_tests::workload::fact;
use integration_tests::workloads;

use super::Stepper;

workloads![in_sigwait, broken_stderr];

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
