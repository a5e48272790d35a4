//! Counters have exact values where Vulkan allows a query, and a counted gap elsewhere.

mod hardware;
mod sessions;
mod statistics;

use integration_tests::harness::{Counted, Finished, Lab, built, counter_source};

/// `workload` is its name and arguments.
#[track_caller]
fn record(lab: &Lab, counters: &[&str], boundary: &str, workload: &str) -> (Finished, Counted) {
    let binary = built("workload");
    let program = Vec::from_iter([&*binary].into_iter().chain(workload.split(' ')));
    lab.counted(&counter_source(counters, boundary, ""), &[], &program)
}

#[track_caller]
fn assert_has(lines: &[String], wanted: &str) {
    let found = lines.iter().any(|line| line.contains(wanted));
    assert!(found, "no {wanted:?} in {lines:#?}");
}
