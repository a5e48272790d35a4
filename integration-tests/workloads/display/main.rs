//! Programs that present frames.

mod unaware;

fn main() {
    integration_tests::workload::run_one_of(&[unaware::WORKLOADS]);
}
