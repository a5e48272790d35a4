//! A command buffer that resets a primary's queries, where the host cannot: on a device without
//! host query reset, and for simultaneous use.
//!
//! It comes from the program's own pool, and is recorded, reset and freed along with the primary.
//! So a submit needs nothing that could run out, and timestamps never go without their reset.

use ash::vk::{self, Handle};

use crate::dispatch::Dispatch;
use crate::storage::QueryRange;

#[derive(Default)]
pub struct ResetBuffer(vk::CommandBuffer);

impl ResetBuffer {
    /// Allocates the buffer, unless it exists.
    ///
    /// # Safety
    /// This thread has `pool` to itself, and gives the same pool each time.
    pub unsafe fn reserve(
        &mut self,
        dispatch: &Dispatch,
        pool: vk::CommandPool,
    ) -> Result<(), vk::Result> {
        if self.0.is_null() {
            // SAFETY: the caller has the pool to itself.
            self.0 = unsafe { dispatch.allocate_primary(pool) }?;
        }
        Ok(())
    }

    /// # Safety
    /// The buffer has been reserved, this thread has its pool, and its primary is being recorded.
    /// The pool's family can reset queries.
    pub unsafe fn record(
        &mut self,
        vk: &ash::Device,
        resets: &[QueryRange],
    ) -> Result<vk::CommandBuffer, vk::Result> {
        let info = vk::CommandBufferBeginInfo::default()
            .flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
        // SAFETY: the buffer is only ever pending along with its primary. The program has been able
        // to begin that, so the pool either resets single buffers or has been reset as a whole.
        unsafe { vk.begin_command_buffer(self.0, &info) }?;
        // SAFETY: the buffer is recording outside any pass, for a family that can reset queries.
        unsafe { QueryRange::record_resets(vk, self.0, resets) };
        // SAFETY: the buffer is recording.
        unsafe { vk.end_command_buffer(self.0) }?;
        Ok(self.0)
    }

    /// # Safety
    /// This thread has `pool`, which the buffer came from, and is freeing the buffer's primary.
    pub unsafe fn free(&mut self, vk: &ash::Device, pool: vk::CommandPool) {
        let buffer = std::mem::take(&mut self.0);
        if !buffer.is_null() {
            // SAFETY: the buffer is only ever pending along with its primary, which is being freed.
            unsafe { vk.free_command_buffers(pool, &[buffer]) };
        }
    }
}
