//! The workloads of `tests/layer/story`.

pub mod frames;
pub mod resources;
pub mod sync;

use ash::vk;
use integration_tests::gpu::Gpu;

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
