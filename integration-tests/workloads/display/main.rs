//! Programs that present frames.

mod aware;
mod unaware;

fn main() {
    integration_tests::workload::run_one_of(&[aware::WORKLOADS, unaware::WORKLOADS]);
}
