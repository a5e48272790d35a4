//! The least GPU work that shows whether the layer records.

use ash::prelude::VkResult;
use ash::vk;

use super::Vulkan;
use crate::family::Family;

const BYTES: u64 = 1 << 20;

impl Vulkan {
    /// Submits one command buffer, with one transfer, to the first queue of a device that can be
    /// timed, and waits for it. An error leaks what was created, so the process should then end.
    pub fn exercise(&self, device: usize) -> VkResult<()> {
        const UNFIT: vk::Result = vk::Result::ERROR_FEATURE_NOT_PRESENT;
        let physical = *self.devices.get(device).ok_or(UNFIT)?;
        // SAFETY: valid usage: the device is idle when its objects go.
        unsafe {
            let families = self
                .instance
                .get_physical_device_queue_family_properties(physical);
            let mut families = Family::all(&families, &[]).into_iter();
            let family = families.find(|it| it.untimed.is_none() && it.copies_results);
            let family = family.ok_or(UNFIT)?.index;
            let queues = [vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family)
                .queue_priorities(&[1.0])];
            let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
            let device = self.instance.create_device(physical, &info, None)?;
            fill_a_buffer(&device, family)?;
            device.destroy_device(None);
        }
        Ok(())
    }
}

/// # Safety
/// The device has a queue of that family, which can transfer.
unsafe fn fill_a_buffer(device: &ash::Device, family: u32) -> VkResult<()> {
    // SAFETY: valid usage, and the caller's promise.
    unsafe {
        let info = vk::BufferCreateInfo::default()
            .size(BYTES)
            .usage(vk::BufferUsageFlags::TRANSFER_DST);
        let buffer = device.create_buffer(&info, None)?;
        let needs = device.get_buffer_memory_requirements(buffer);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(needs.memory_type_bits.trailing_zeros());
        let memory = device.allocate_memory(&info, None)?;
        device.bind_buffer_memory(buffer, memory, 0)?;

        let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        let pool = device.create_command_pool(&info, None)?;
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info)?;
        device.begin_command_buffer(commands[0], &Default::default())?;
        device.cmd_fill_buffer(commands[0], buffer, 0, BYTES, 1);
        device.end_command_buffer(commands[0])?;

        let queue = device.get_device_queue(family, 0);
        let batch = vk::SubmitInfo::default().command_buffers(&commands);
        device.queue_submit(queue, &[batch], vk::Fence::null())?;
        device.queue_wait_idle(queue)?;

        device.destroy_command_pool(pool, None);
        device.destroy_buffer(buffer, None);
        device.free_memory(memory, None);
    }
    Ok(())
}
