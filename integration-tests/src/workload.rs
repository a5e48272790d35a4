//! A workload's side of the conversation with its test, over its standard streams.

use std::collections::BTreeMap;
use std::fs;
use std::io::stdin;

use serde::Serialize;

pub(crate) const FACT: &str = "fact ";
pub(crate) const PAUSED: &str = "paused ";

/// A variable that has a workload write timestamps itself.
pub const BY_HAND: &str = "WORKLOAD_TIMES_ITSELF";

pub type Workload = (&'static str, fn());

/// Runs the workload that the first argument names.
pub fn run_one_of(workloads: &[&[Workload]]) {
    let all = || workloads.iter().copied().flatten();
    let wanted = std::env::args().nth(1).unwrap_or_default();
    let mut matching = all().filter(|(name, _)| *name == wanted);
    let Some((_, workload)) = matching.next() else {
        let names: Vec<_> = all().map(|(name, _)| *name).collect();
        eprintln!("name one of these workloads: {}", names.join(", "));
        std::process::exit(2);
    };
    assert!(
        matching.next().is_none(),
        "two workloads are named {wanted}"
    );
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
    read_clock(libc::CLOCK_BOOTTIME)
}

fn read_clock(clock: libc::clockid_t) -> u64 {
    let mut now = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: `now` is writable.
    unsafe { libc::clock_gettime(clock, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Measures `body`, which makes `count` calls, as the fact `section`: its name, `count`, and the
/// thread's nanoseconds.
pub fn section(name: &str, count: u32, body: &mut dyn FnMut()) {
    /// Callgrind writes its counts before and after this function.
    #[unsafe(no_mangle)]
    #[inline(never)]
    fn measured_section(body: &mut dyn FnMut()) {
        body();
        std::hint::black_box(());
    }
    let start = read_clock(libc::CLOCK_THREAD_CPUTIME_ID);
    measured_section(std::hint::black_box(body));
    let taken = read_clock(libc::CLOCK_THREAD_CPUTIME_ID) - start;
    fact("section", (name, count, taken));
}

/// For each of the layer's threads, its nanoseconds on a CPU, and how often it has got one.
pub fn our_threads() -> BTreeMap<String, [u64; 2]> {
    let mut all = BTreeMap::<_, [u64; 2]>::new();
    for thread in fs::read_dir("/proc/self/task").unwrap().flatten() {
        let read = |name| fs::read_to_string(thread.path().join(name)).unwrap_or_default();
        let (name, times) = (read("comm").trim().to_owned(), read("schedstat"));
        let times: Vec<u64> = times.split_whitespace().flat_map(str::parse).collect();
        if name.starts_with("stagelight") || name.starts_with("Tracing") {
            let sums = all.entry(name).or_default();
            *sums = [sums[0] + times[0], sums[1] + times[2]];
        }
    }
    all
}

/// A size in `/proc/self/status`, such as `VmHWM:`.
pub fn status_bytes(key: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let (_, rest) = status.split_once(key).unwrap();
    let kilobytes = rest.split_whitespace().next().unwrap();
    kilobytes.parse::<u64>().unwrap() << 10
}
