//! The workloads of `tests/extended`, which use extensions that only a recent driver has.

mod arena;
mod device;
mod draws;
mod nested;
mod rays;
mod shader_objects;

fn main() {
    integration_tests::workload::run_one_of(&[
        draws::WORKLOADS,
        nested::WORKLOADS,
        rays::WORKLOADS,
        shader_objects::WORKLOADS,
    ]);
}
