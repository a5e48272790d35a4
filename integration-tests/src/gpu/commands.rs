//! Recording.

use std::ffi::CString;

use ash::vk::{
    self, AccessFlags as Access, CommandBufferUsageFlags as Usage, PipelineStageFlags as Stage,
};

use super::{Buffer, Gpu, Kernel};
use crate::vulkan;

/// A command buffer that is being recorded.
pub struct Commands<'a> {
    pub gpu: &'a Gpu,
    pub device: &'a ash::Device,
    pub handle: vk::CommandBuffer,
}

impl Gpu {
    pub fn allocate(
        &self,
        pool: vk::CommandPool,
        level: vk::CommandBufferLevel,
    ) -> vk::CommandBuffer {
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .level(level)
            .command_buffer_count(1);
        vulkan!(self.device.allocate_command_buffers(&info)).unwrap()[0]
    }

    /// A new, named primary that may be submitted again once it has finished.
    pub fn record(&self, name: &str, body: impl FnOnce(&Commands)) -> vk::CommandBuffer {
        let handle = self.allocate(self.pool, vk::CommandBufferLevel::PRIMARY);
        self.record_into(
            self.name(handle, name),
            Usage::empty(),
            &Default::default(),
            body,
        )
    }

    pub fn record_into(
        &self,
        handle: vk::CommandBuffer,
        usage: Usage,
        inheritance: &vk::CommandBufferInheritanceInfo,
        body: impl FnOnce(&Commands),
    ) -> vk::CommandBuffer {
        let info = vk::CommandBufferBeginInfo::default()
            .flags(usage)
            .inheritance_info(inheritance);
        vulkan!(self.device.begin_command_buffer(handle, &info)).unwrap();
        body(&Commands {
            gpu: self,
            device: &self.device,
            handle,
        });
        vulkan!(self.device.end_command_buffer(handle)).unwrap();
        handle
    }
}

impl Commands<'_> {
    pub fn begin_label(&self, name: impl Into<Vec<u8>>) {
        let name = CString::new(name).unwrap();
        let label = vk::DebugUtilsLabelEXT::default().label_name(&name);
        vulkan!(
            self.gpu
                .debug
                .cmd_begin_debug_utils_label(self.handle, &label)
        );
    }

    pub fn end_label(&self) {
        vulkan!(self.gpu.debug.cmd_end_debug_utils_label(self.handle));
    }

    pub fn label(&self, name: &str, body: impl FnOnce()) {
        self.begin_label(name);
        body();
        self.end_label();
    }

    /// Each invocation will loop `rounds` times.
    pub fn bind(&self, kernel: &Kernel, rounds: u32) {
        let (point, stage) = (
            vk::PipelineBindPoint::COMPUTE,
            vk::ShaderStageFlags::COMPUTE,
        );
        vulkan!(
            self.device
                .cmd_bind_pipeline(self.handle, point, kernel.pipeline)
        );
        vulkan!(self.device.cmd_bind_descriptor_sets(
            self.handle,
            point,
            kernel.layout,
            0,
            &[kernel.set],
            &[]
        ));
        vulkan!(self.device.cmd_push_constants(
            self.handle,
            kernel.layout,
            stage,
            0,
            &rounds.to_ne_bytes()
        ));
    }

    pub fn dispatch(&self, kernel: &Kernel, groups: u32, rounds: u32) {
        self.bind(kernel, rounds);
        vulkan!(self.device.cmd_dispatch(self.handle, groups, 1, 1));
    }

    pub fn copy(&self, from: &Buffer, to: &Buffer, bytes: u64) {
        let region = vk::BufferCopy::default().size(bytes);
        vulkan!(
            self.device
                .cmd_copy_buffer(self.handle, from.handle, to.handle, &[region])
        );
    }

    /// Between everything and everything, the host included.
    pub fn barrier(&self) {
        let barrier = vk::MemoryBarrier::default()
            .src_access_mask(Access::MEMORY_WRITE)
            .dst_access_mask(Access::MEMORY_READ | Access::MEMORY_WRITE | Access::HOST_READ);
        let (from, to) = (Stage::ALL_COMMANDS, Stage::ALL_COMMANDS | Stage::HOST);
        vulkan!(self.device.cmd_pipeline_barrier(
            self.handle,
            from,
            to,
            Default::default(),
            &[barrier],
            &[],
            &[]
        ));
    }

    pub fn execute(&self, secondaries: &[vk::CommandBuffer]) {
        vulkan!(self.device.cmd_execute_commands(self.handle, secondaries));
    }
}
