//! What several of these workloads need.

use std::ffi::{CStr, c_void};

use ash::prelude::VkResult;
use ash::vk::{self, CommandBufferLevel as Level, CommandBufferUsageFlags as Usage};
use integration_tests::gpu::{Commands, Gpu, Kernel, Setup, Target};
use integration_tests::vulkan;

pub const AGAIN: Usage = Usage::empty();
pub const ONCE: Usage = Usage::ONE_TIME_SUBMIT;
pub const SIMULTANEOUS: Usage = Usage::SIMULTANEOUS_USE;
pub const NO_FENCE: vk::Fence = vk::Fence::null();

/// A device with one extension, and the structure that enables its features.
pub fn gpu_with<T>(extension: &CStr, features: &T) -> Gpu {
    Gpu::new(Setup {
        extensions: &[extension],
        features: Some(std::ptr::from_ref(features).cast::<c_void>()),
        ..Setup::default()
    })
}

pub fn gpu_extended_by(extensions: &[&CStr]) -> Gpu {
    Gpu::new(Setup {
        extensions,
        ..Setup::default()
    })
}

/// A dispatch, and the barrier that lets another follow.
pub fn step(commands: &Commands, kernel: &Kernel, groups: u32) {
    commands.dispatch(kernel, groups, 1);
    commands.barrier();
}

/// A queue, and a pool for its family.
#[derive(Clone, Copy)]
pub struct Lane<'a> {
    pub gpu: &'a Gpu,
    pub queue: vk::Queue,
    pub pool: vk::CommandPool,
}

impl<'a> Lane<'a> {
    pub fn new(gpu: &'a Gpu, family: u32) -> Self {
        Self {
            gpu,
            queue: vulkan!(gpu.device.get_device_queue(family, 0)),
            pool: gpu.command_pool(family),
        }
    }

    pub fn primary(
        &self,
        name: &str,
        usage: Usage,
        body: impl FnOnce(&Commands),
    ) -> vk::CommandBuffer {
        self.buffer(Level::PRIMARY, name, usage, &Default::default(), body)
    }

    pub fn secondary(
        &self,
        name: &str,
        usage: Usage,
        body: impl FnOnce(&Commands),
    ) -> vk::CommandBuffer {
        self.buffer(Level::SECONDARY, name, usage, &Default::default(), body)
    }

    /// A secondary that continues the target's render pass.
    pub fn continuation(
        &self,
        name: &str,
        usage: Usage,
        target: &Target,
        body: impl FnOnce(&Commands),
    ) -> vk::CommandBuffer {
        let inherited = vk::CommandBufferInheritanceInfo::default().render_pass(target.pass);
        let usage = usage | Usage::RENDER_PASS_CONTINUE;
        self.buffer(Level::SECONDARY, name, usage, &inherited, body)
    }

    pub fn buffer(
        &self,
        level: Level,
        name: &str,
        usage: Usage,
        inherited: &vk::CommandBufferInheritanceInfo,
        body: impl FnOnce(&Commands),
    ) -> vk::CommandBuffer {
        let handle = self.gpu.name(self.gpu.allocate(self.pool, level), name);
        self.gpu.record_into(handle, usage, inherited, body)
    }

    pub fn submit(&self, buffers: &[vk::CommandBuffer], fence: vk::Fence) {
        self.gpu.submit_to(self.queue, buffers, fence);
    }

    pub fn finish(&self) {
        vulkan!(self.gpu.device.queue_wait_idle(self.queue)).unwrap();
    }

    pub fn run(&self, buffers: &[vk::CommandBuffer]) {
        self.submit(buffers, NO_FENCE);
        self.finish();
    }
}

/// A target that is ready to draw to. This runs a buffer named `prepare`.
pub fn prepared_target(gpu: &Gpu, view_mask: u32) -> Target {
    let target = gpu.target(16, view_mask);
    gpu.name(target.pass, "pass");
    gpu.run(&[gpu.record("prepare", |commands| commands.prepare(&target))]);
    target
}

pub fn timeline(gpu: &Gpu) -> vk::Semaphore {
    let mut kind =
        vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
    semaphore(
        gpu,
        &vk::SemaphoreCreateInfo::default().push_next(&mut kind),
    )
}

pub fn semaphore(gpu: &Gpu, info: &vk::SemaphoreCreateInfo) -> vk::Semaphore {
    let semaphore = vulkan!(gpu.device.create_semaphore(info, None));
    gpu.own(semaphore, ash::Device::destroy_semaphore)
}

/// Keeps all that `body` submits to the first queue pending until it returns, and then waits.
pub fn held_back(gpu: &Gpu, body: impl FnOnce()) {
    let gate = timeline(gpu);
    let waits = [vk::SemaphoreSubmitInfo::default()
        .semaphore(gate)
        .value(1)
        .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)];
    let batch = vk::SubmitInfo2::default().wait_semaphore_infos(&waits);
    vulkan!(gpu.device.queue_submit2(gpu.queue, &[batch], NO_FENCE)).unwrap();
    body();
    let open = vk::SemaphoreSignalInfo::default().semaphore(gate).value(1);
    vulkan!(gpu.device.signal_semaphore(&open)).unwrap();
    vulkan!(gpu.device.queue_wait_idle(gpu.queue)).unwrap();
}

/// Swaps in a device that [`Setup`] cannot describe. Dropping the result would hand the first
/// device's pool to the second, so both live until the process exits.
pub fn gpu_from(create: impl FnOnce(&Gpu) -> VkResult<ash::Device>) -> &'static Gpu {
    let gpu = Box::leak(Box::<Gpu>::default());
    gpu.device = create(gpu).unwrap();
    gpu.debug = ash::ext::debug_utils::Device::new(&gpu.instance, &gpu.device);
    gpu.queue = vulkan!(gpu.device.get_device_queue(0, 0));
    gpu.pool = gpu.command_pool(0);
    gpu
}
