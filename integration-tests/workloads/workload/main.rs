//! The bundled example, and every workload that needs no program of its own. The first argument
//! names the one to run.

mod buffers;
mod counters;
mod devices;
mod display;
mod example;
mod hangs;
mod kit;
mod materials;
mod modern;
mod process;
mod random;
mod shipping;
mod stages;
mod story;
mod timing;
mod verdicts;

fn main() {
    integration_tests::workload::run_one_of(&[
        buffers::chains::WORKLOADS,
        buffers::failures::WORKLOADS,
        buffers::foreign::WORKLOADS,
        buffers::limits::WORKLOADS,
        buffers::queues::WORKLOADS,
        buffers::reuse::WORKLOADS,
        buffers::secondaries::WORKLOADS,
        buffers::submits::WORKLOADS,
        counters::frames::WORKLOADS,
        counters::stages::WORKLOADS,
        devices::clocks::WORKLOADS,
        devices::creation::WORKLOADS,
        devices::lifetimes::WORKLOADS,
        devices::names::WORKLOADS,
        devices::queues::WORKLOADS,
        display::aware::WORKLOADS,
        display::unaware::WORKLOADS,
        example::WORKLOADS,
        hangs::WORKLOADS,
        materials::WORKLOADS,
        modern::draws::WORKLOADS,
        modern::libraries::WORKLOADS,
        modern::nested::WORKLOADS,
        modern::rays::WORKLOADS,
        modern::shader_objects::WORKLOADS,
        process::churn::WORKLOADS,
        process::endings::WORKLOADS,
        process::descriptors::WORKLOADS,
        process::habits::WORKLOADS,
        process::killed_thread::WORKLOADS,
        process::rounds::WORKLOADS,
        random::WORKLOADS,
        shipping::WORKLOADS,
        stages::WORKLOADS,
        story::frames::WORKLOADS,
        story::resources::WORKLOADS,
        story::sync::WORKLOADS,
        timing::WORKLOADS,
        verdicts::labelled::WORKLOADS,
        verdicts::presented::WORKLOADS,
        verdicts::sampled::WORKLOADS,
    ]);
}
