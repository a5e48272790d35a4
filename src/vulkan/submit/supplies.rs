//! Our own command buffers and fences for one queue.

use ash::vk::{self, Handle};
use stagelight_format::limits;

use super::standby::Standby;
use crate::device::Device;
use crate::queue::Queue;
use crate::storage::Run;

#[derive(Default)]
pub struct Supplies {
    pool: vk::CommandPool,
    fences: Vec<vk::Fence>,
    pub standby: Standby,
}

impl Supplies {
    /// Puts standby buffers by, as far as they are missing and can be had.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn stock_up(&mut self, queue: &Queue) {
        while queue.family.resets_on_queue()
            && self.standby.count() < limits::STANDBY_BUFFERS
            // SAFETY: the caller's promise.
            && let Ok(buffer) = unsafe { self.new_buffer(queue) }
        {
            self.standby.add(buffer);
        }
    }

    /// # Safety
    /// The device is live.
    pub unsafe fn standby_buffer(
        &mut self,
        queue: &Queue,
        resets: &[Run],
    ) -> Result<vk::CommandBuffer, vk::Result> {
        let vk = &queue.device.vk;
        // SAFETY: the caller's promise, and `&mut self` gives us the pool.
        unsafe {
            let mut found = self.standby.resetting(vk, resets);
            if found.is_none() && self.standby.count() < limits::MOST_STANDBY_BUFFERS {
                let another = self.new_buffer(queue)?;
                self.standby.add(another);
                found = self.standby.resetting(vk, resets);
            }
            found.ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)
        }
    }

    /// # Safety
    /// The device is live.
    pub unsafe fn new_fence(&mut self, device: &Device) -> Result<vk::Fence, vk::Result> {
        // SAFETY: the caller's promise.
        let fence = unsafe { device.vk.create_fence(&Default::default(), None) }?;
        self.fences.push(fence);
        Ok(fence)
    }

    /// # Safety
    /// The device is live.
    pub unsafe fn new_buffer(&mut self, queue: &Queue) -> Result<vk::CommandBuffer, vk::Result> {
        let device = &queue.device;
        // SAFETY: the caller's promise, and `&mut self` gives us the pool.
        unsafe {
            if self.pool.is_null() {
                let info = vk::CommandPoolCreateInfo::default()
                    .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
                    .queue_family_index(queue.family.index);
                self.pool = device.vk.create_command_pool(&info, None)?;
            }
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(self.pool)
                .command_buffer_count(1);
            let buffer = device.vk.allocate_command_buffers(&info)?[0];
            // The loader does this for the program's buffers. Layers below find their state by it.
            match device.set_loader_data {
                Some(set) => set(device.vk.handle(), buffer).result()?,
                None => {
                    *(buffer.as_raw() as *mut usize) =
                        *(device.vk.handle().as_raw() as *const usize)
                }
            }
            Ok(buffer)
        }
    }

    /// # Safety
    /// The GPU has finished with them all, and no submission is used again.
    pub unsafe fn destroy(&mut self, device: &Device) {
        let Self { pool, fences, .. } = std::mem::take(self);
        // SAFETY: the caller's promise.
        unsafe {
            fences
                .into_iter()
                .for_each(|fence| device.vk.destroy_fence(fence, None));
            if !pool.is_null() {
                device.vk.destroy_command_pool(pool, None);
            }
        }
    }
}
