//! The bundled example, and the workloads of `tests/layer`.

mod example;
mod stages;
mod timing;

fn main() {
    integration_tests::workload::run_one_of(&[
        example::WORKLOADS,
        stages::WORKLOADS,
        timing::WORKLOADS,
    ]);
}
