//! Our own command buffers and fences for one queue.

use ash::vk::{self, Handle};
use stagelight_driver::Family;
use stagelight_format::limits;

use super::fallback_resets::FallbackResets;
use crate::dispatch::Dispatch;
use crate::storage::QueryRange;

#[derive(Default)]
pub struct HelperPool {
    pool: vk::CommandPool,
    fences: Vec<vk::Fence>,
    pub fallback_resets: FallbackResets,
}

impl HelperPool {
    /// Puts standby buffers by, as far as they are missing and can be had.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn reserve_fallback_buffers(&mut self, dispatch: &Dispatch, family: &Family) {
        while family.resets_on_queue()
            && self.fallback_resets.count() < limits::STANDBY_BUFFERS
            // SAFETY: the caller's promise.
            && let Ok(buffer) = unsafe { self.new_buffer(dispatch, family) }
        {
            self.fallback_resets.add(buffer);
        }
    }

    /// # Safety
    /// The device is live.
    pub unsafe fn fallback_buffer(
        &mut self,
        dispatch: &Dispatch,
        family: &Family,
        resets: &[QueryRange],
    ) -> Result<vk::CommandBuffer, vk::Result> {
        // SAFETY: the device is live, and `&mut self` gives us the pool to ourselves.
        let mut found = unsafe { self.fallback_resets.resetting(&dispatch.vk, resets) };
        if found.is_none() && self.fallback_resets.count() < limits::MOST_STANDBY_BUFFERS {
            // SAFETY: the caller keeps the device alive.
            let another = unsafe { self.new_buffer(dispatch, family) }?;
            self.fallback_resets.add(another);
            // SAFETY: the device is live, and `&mut self` gives us the pool to ourselves.
            found = unsafe { self.fallback_resets.resetting(&dispatch.vk, resets) };
        }
        found.ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)
    }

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
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        // SAFETY: `&mut self` gives us the pool to ourselves.
        let buffer = unsafe { dispatch.vk.allocate_command_buffers(&info) }?[0];
        // SAFETY: the buffer has just been allocated from this device.
        unsafe { dispatch.set_loader_data(buffer) }?;
        Ok(buffer)
    }

    /// # Safety
    /// The GPU has finished with them all, and no submission is used again.
    pub unsafe fn destroy(&mut self, vk: &ash::Device) {
        let Self { pool, fences, .. } = std::mem::take(self);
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
