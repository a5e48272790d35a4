//! The layer on the drivers and programs that `scripts/setup all` installs.

mod catalogue;
mod counters;
mod extensions;
mod llama_times;
mod mesa;
mod programs;
mod shaders;
mod spans;

use integration_tests::harness::{Finished, Trace};

const LEVELS: [&str; 3] = ["submit", "pass", "draw"];

#[track_caller]
fn assert_nothing_missing(run: &Finished, trace: &Trace) {
    assert_eq!(trace.missing(), []);
    assert_eq!(trace.counters["stages written"], trace.slices.len() as u64);
    let mut warnings = run.messages();
    // llama.cpp never closes its queue labels, which `record` notes.
    warnings.retain(|it| !it.starts_with("wrote ") && !it.ends_with("still open at the end"));
    assert!(warnings.is_empty(), "{warnings:?}");
}
