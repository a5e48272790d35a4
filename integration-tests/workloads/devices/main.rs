//! The workloads of `tests/devices`.

mod clocks;
mod creation;
mod lifetimes;
mod names;
mod queues;

use ash::vk;
use integration_tests::gpu::{Commands, Gpu, Kernel};

fn main() {
    integration_tests::workload::run_one_of(&[
        clocks::WORKLOADS,
        creation::WORKLOADS,
        lifetimes::WORKLOADS,
        names::WORKLOADS,
        queues::WORKLOADS,
    ]);
}

/// One small dispatch, which the next may follow without a hazard.
fn step(commands: &Commands, kernel: &Kernel) {
    commands.dispatch(kernel, 4, 10);
    commands.barrier();
}

/// A buffer that shows as `name(step)`.
fn one_step(gpu: &Gpu, name: &str) -> vk::CommandBuffer {
    let kernel = gpu.kernel("step");
    gpu.record(name, |commands| step(commands, &kernel))
}

/// As [`Gpu::record`], from a pool of its own.
fn record_for(
    gpu: &Gpu,
    family: u32,
    name: &str,
    body: impl FnOnce(&Commands),
) -> vk::CommandBuffer {
    let handle = gpu.allocate(gpu.command_pool(family), vk::CommandBufferLevel::PRIMARY);
    let (usage, inheritance) = Default::default();
    gpu.record_into(gpu.name(handle, name), usage, &inheritance, body)
}
