//! The least GPU work that shows whether the layer records.

use ash::prelude::VkResult;
use ash::vk;

use crate::family::Family;
use crate::physical_device::PhysicalDevice;

const BYTES: u64 = 1 << 20;

pub fn submit_a_transfer(physical: &PhysicalDevice) -> VkResult<()> {
    let mut families = Family::all(&physical.families, &[]).into_iter();
    let family = families.find(|family| family.untimed.is_none() && family.copies_results);
    let family = family.ok_or(vk::Result::ERROR_FEATURE_NOT_PRESENT)?.index;
    let queues = [vk::DeviceQueueCreateInfo::default()
        .queue_family_index(family)
        .queue_priorities(&[1.0])];
    let info = vk::DeviceCreateInfo::default().queue_create_infos(&queues);
    // SAFETY: the info asks for one queue of a family that the physical device has.
    let device = unsafe {
        physical
            .instance
            .vk
            .create_device(physical.handle, &info, None)
    }?;
    // SAFETY: the device has that queue, and a family that copies results can transfer.
    unsafe { fill_a_buffer(&device, family) }?;
    // SAFETY: the device is idle, and all of its objects have been destroyed.
    unsafe { device.destroy_device(None) };
    Ok(())
}

/// # Safety
/// The device has a queue of that family, which can transfer.
unsafe fn fill_a_buffer(device: &ash::Device, family: u32) -> VkResult<()> {
    // SAFETY: the memory has the size and a type that the new buffer requires.
    let (buffer, memory) = unsafe {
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
        (buffer, memory)
    };

    // SAFETY: the command buffer is new and of the queue's family, and the fill stays within the
    // buffer.
    let (pool, commands) = unsafe {
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(family);
        let pool = device.create_command_pool(&info, None)?;
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .command_buffer_count(1);
        let commands = device.allocate_command_buffers(&info)?;
        device.begin_command_buffer(commands[0], &Default::default())?;
        device.cmd_fill_buffer(commands[0], buffer, 0, BYTES, 1);
        device.end_command_buffer(commands[0])?;
        (pool, commands)
    };

    // SAFETY: only this thread uses the queue, and it is idle before the objects are destroyed.
    unsafe {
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
