//! The workloads of `tests/story`.

mod frames;
mod resources;
mod sync;

use ash::vk;
use integration_tests::gpu::Gpu;

fn main() {
    integration_tests::workload::run_one_of(&[
        frames::WORKLOADS,
        resources::WORKLOADS,
        sync::WORKLOADS,
    ]);
}

/// A buffer of this name that fills a little memory of its own.
fn work(gpu: &Gpu, name: &str) -> vk::CommandBuffer {
    let data = gpu.buffer(1 << 16);
    gpu.record(name, |it| {
        integration_tests::vulkan!(it.device.cmd_fill_buffer(
            it.handle,
            data.handle,
            0,
            data.size,
            1
        ));
        it.barrier();
    })
}
