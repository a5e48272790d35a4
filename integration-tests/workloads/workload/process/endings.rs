//! Workloads that exit or fork with Vulkan still in use.

use std::process::exit;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use integration_tests::workload::fact;
use integration_tests::{vulkan, workloads};
use sim_driver::Fault;

use super::Stepper;

workloads![
    exit_in_flight,
    destroy_at_exit,
    driver_exits_first,
    instance_only,
    forking
];

const STATUS: i32 = 7;

fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is in the program itself.
    unsafe { libc::atexit(handler) };
}

/// Finishes one frame, and submits one that the GPU does not start.
fn one_done_one_held() -> Stepper {
    let stepper = Stepper::new();
    stepper.run("done");
    Fault::Hold.inject();
    stepper.submit("held");
    stepper
}

fn exit_in_flight() {
    let _stepper = one_done_one_held();
    exit(STATUS);
}

fn destroy_at_exit() {
    static STEPPER: Mutex<Option<Stepper>> = Mutex::new(None);
    extern "C" fn destroy() {
        Fault::Release.inject();
        STEPPER.lock().unwrap().take().unwrap().run("last");
    }
    at_exit(destroy);
    *STEPPER.lock().unwrap() = Some(one_done_one_held());
    exit(STATUS);
}

fn driver_exits_first() {
    /// Gives a thread that still polls the dead driver time to be caught.
    extern "C" fn linger() {
        std::thread::sleep(Duration::from_millis(50));
    }
    let _stepper = one_done_one_held();
    at_exit(linger);
    Fault::RegisterExitHandler.inject();
    exit(STATUS);
}

/// Ends before a session has had time to start.
fn instance_only() {
    let entry = vulkan!(ash::Entry::load()).unwrap();
    vulkan!(entry.create_instance(&Default::default(), None)).unwrap();
}

/// Runs `child` in a fork, and returns the status that it exits with.
fn in_fork(child: impl FnOnce()) -> i32 {
    let mut status = 0;
    // SAFETY: the child only execs or exits, and `status` is writable.
    unsafe {
        let pid = libc::fork();
        if pid == 0 {
            child();
            libc::exit(STATUS);
        }
        assert_eq!(libc::waitpid(pid, &mut status, 0), pid);
    }
    assert!(libc::WIFEXITED(status));
    libc::WEXITSTATUS(status)
}

/// Forks over and over, while short-lived threads submit.
fn forking() {
    let stepper = Stepper::new();
    let (buffer, forked) = (stepper.record("work"), AtomicBool::new(false));
    let exec = || {
        let arguments = [c"true".as_ptr(), std::ptr::null()];
        // SAFETY: the list and its strings are terminated.
        unsafe { libc::execv(c"/bin/true".as_ptr(), arguments.as_ptr()) };
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut frames = 0;
            while frames == 0 || !forked.load(Ordering::Relaxed) {
                scope.spawn(|| stepper.gpu.run(&[buffer])).join().unwrap();
                frames += 1;
            }
            fact("frames", frames);
        });
        let statuses: Vec<_> = (0..150).map(|_| [in_fork(|| ()), in_fork(exec)]).collect();
        fact("statuses", statuses);
        forked.store(true, Ordering::Relaxed);
    });
}
