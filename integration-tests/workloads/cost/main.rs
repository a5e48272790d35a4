//! The workloads of `benches/overhead` and `tests/layer/cost.rs`.

mod by_hand;
mod calls;
mod shapes;
mod whole;

fn main() {
    integration_tests::workload::run_one_of(&[
        calls::WORKLOADS,
        shapes::WORKLOADS,
        whole::WORKLOADS,
    ]);
}
