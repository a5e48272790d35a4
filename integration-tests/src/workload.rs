//! A workload's side of the conversation with its test, over its standard streams.

use std::io::stdin;

use serde::Serialize;

pub(crate) const FACT: &str = "fact ";
pub(crate) const PAUSED: &str = "paused ";

pub type Workload = (&'static str, fn());

/// Runs the workload that the first argument names.
pub fn run_one_of(workloads: &[&[Workload]]) {
    let all = || workloads.iter().copied().flatten();
    let wanted = std::env::args().nth(1).unwrap_or_default();
    let Some((_, workload)) = all().find(|(name, _)| *name == wanted) else {
        let names: Vec<_> = all().map(|(name, _)| *name).collect();
        eprintln!("name one of these workloads: {}", names.join(", "));
        std::process::exit(2);
    };
    workload();
}

/// Lists functions as workloads, under their own names.
#[macro_export]
macro_rules! workloads {
    ($($function:ident),* $(,)?) => {
        pub const WORKLOADS: &[$crate::workload::Workload] = &[$((stringify!($function), $function)),*];
    };
}

/// The argument at `index`, counted from after the workload's name.
pub fn argument<T: std::str::FromStr>(index: usize) -> Option<T> {
    std::env::args().nth(2 + index)?.parse().ok()
}

/// Tells the test something, which it reads with `Finished::facts`.
pub fn fact(name: &str, value: impl Serialize) {
    println!("{FACT}{name} {}", serde_json::to_string(&value).unwrap());
}

/// Waits until the test has seen this `step` and calls `Running::resume`.
pub fn pause(step: &str) {
    println!("{PAUSED}{step}");
    stdin().read_line(&mut String::new()).unwrap();
}

/// Nanoseconds on the trace's clock.
pub fn boot_time() -> u64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `now` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
