//! The workloads of `tests/layer/process`.

pub mod churn;
pub mod descriptors;
pub mod endings;
pub mod habits;
pub mod killed_thread;
pub mod rounds;
mod usage;

use ash::vk;
use integration_tests::gpu::{Gpu, Kernel};

/// A device whose every frame shows as `NAME(step)`.
struct Stepper {
    gpu: Gpu,
    kernel: Kernel,
}

impl Stepper {
    fn new() -> Self {
        let gpu = Gpu::default();
        let kernel = gpu.kernel("step");
        Self { gpu, kernel }
    }

    fn record(&self, name: &str) -> vk::CommandBuffer {
        self.gpu.record(name, |commands| {
            commands.dispatch(&self.kernel, 16, 10);
            commands.barrier();
        })
    }

    fn run(&self, name: &str) {
        self.gpu.run(&[self.record(name)]);
    }

    /// Does not wait.
    fn submit(&self, name: &str) {
        let gpu = &self.gpu;
        gpu.submit_to(gpu.queue, &[self.record(name)], vk::Fence::null());
    }
}
