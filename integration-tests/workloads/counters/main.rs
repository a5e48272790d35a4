//! The workloads of `tests/counters`.

mod frames;
#[expect(dead_code, reason = "only a part of it is needed here")]
#[path = "../buffers/kit.rs"]
mod kit;
mod stages;

fn main() {
    integration_tests::workload::run_one_of(&[frames::WORKLOADS, stages::WORKLOADS]);
}
