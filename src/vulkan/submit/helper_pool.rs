//! Our own command buffers and fences for one queue.

use ash::vk::{self, Handle};
use stagelight_driver::Family;

use crate::dispatch::Dispatch;

#[derive(Default)]
pub struct HelperPool {
    pool: vk::CommandPool,
    fences: Vec<vk::Fence>,
}

impl HelperPool {
    /// # Safety
    /// The device is live.
    pub unsafe fn new_fence(&mut self, vk: &ash::Device) -> Result<vk::Fence, vk::Result> {
        // SAFETY: the caller's promise.
        let fence = unsafe { vk.create_fence(&Default::default(), None) }?;
        self.fences.push(fence);
        Ok(fence)
    }

    /// # Safety
    /// The device is live.
    pub unsafe fn new_buffer(
        &mut self,
        dispatch: &Dispatch,
        family: &Family,
    ) -> Result<vk::CommandBuffer, vk::Result> {
        if self.pool.is_null() {
            let info = vk::CommandPoolCreateInfo::default()
                .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
                .queue_family_index(family.index);
            // SAFETY: the device is live, and has a queue of this family.
            self.pool = unsafe { dispatch.vk.create_command_pool(&info, None) }?;
        }
        // SAFETY: `&mut self` gives us the pool to ourselves.
        unsafe { dispatch.allocate_primary(self.pool) }
    }

    /// # Safety
    /// The GPU has finished with them all, and no submission is used again.
    pub unsafe fn destroy(&mut self, vk: &ash::Device) {
        let Self { pool, fences } = std::mem::take(self);
        for fence in fences {
            // SAFETY: the caller guarantees that no queue is using the fence.
            unsafe { vk.destroy_fence(fence, None) };
        }
        if !pool.is_null() {
            // SAFETY: the caller guarantees that none of the pool's buffers is pending.
            unsafe { vk.destroy_command_pool(pool, None) };
        }
    }
}
