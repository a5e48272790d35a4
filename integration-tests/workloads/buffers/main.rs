//! The workloads of `tests/buffers`.

mod chains;
mod failures;
mod foreign;
mod kit;
mod limits;
mod queues;
mod reuse;
mod secondaries;
mod submits;

fn main() {
    integration_tests::workload::run_one_of(&[
        chains::WORKLOADS,
        failures::WORKLOADS,
        foreign::WORKLOADS,
        limits::WORKLOADS,
        queues::WORKLOADS,
        reuse::WORKLOADS,
        secondaries::WORKLOADS,
        submits::WORKLOADS,
    ]);
}
