//! The workloads of `tests/layer/devices`.

pub mod clocks;
pub mod creation;
pub mod lifetimes;
pub mod names;
pub mod queues;

use ash::vk;
use integration_tests::gpu::{Commands, Gpu, Kernel};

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
