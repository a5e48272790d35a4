//! What a run of a command costs, for the benchmarks.

use std::process::{Command, Stdio};
use std::time::Instant;

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub seconds: f64,
    /// On a CPU and outside the kernel, which other load changes least.
    pub user_seconds: f64,
    /// At the peak.
    pub megabytes: i64,
}

/// The command must succeed.
pub fn measure(mut command: Command) -> Cost {
    let start = Instant::now();
    #[expect(
        clippy::zombie_processes,
        reason = "wait4 reaps it, and tells its memory"
    )]
    let child = command.stdout(Stdio::null()).spawn().unwrap();
    // SAFETY: all zeros are a valid `rusage`, and the process is our child.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed());
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        (status, usage)
    };
    assert_eq!(status, 0);
    Cost {
        seconds: start.elapsed().as_secs_f64(),
        user_seconds: usage.ru_utime.tv_sec as f64 + usage.ru_utime.tv_usec as f64 / 1e6,
        megabytes: usage.ru_maxrss * 1024 / 1_000_000,
    }
}
