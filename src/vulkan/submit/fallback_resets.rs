//! Resets for when we can get no new buffer or fence.
//!
//! A buffer that holds our timestamps must have them reset before each execution, whatever else
//! fails. So each queue has a few buffers put by. They are for simultaneous use, so one serves
//! any number of executions with the same resets, and needs no fence until it is to hold others.

use std::sync::{Arc, Weak};

use ash::vk;

use crate::in_flight::InUseToken;
use crate::storage::QueryRange;

#[derive(Default)]
pub struct FallbackResets {
    buffers: Vec<Buffer>,
    token: Option<InUseToken>,
}

struct Buffer {
    handle: vk::CommandBuffer,
    resets: Vec<QueryRange>,
    token: Weak<()>,
}

impl FallbackResets {
    pub fn count(&self) -> usize {
        self.buffers.len()
    }

    pub fn add(&mut self, handle: vk::CommandBuffer) {
        self.buffers.push(Buffer {
            handle,
            resets: Vec::new(),
            token: Weak::new(),
        });
    }

    /// For a later submission with a fence to keep until it has finished.
    pub fn take_token(&mut self) -> Option<InUseToken> {
        self.token.take()
    }

    /// Returns a buffer that does these resets, unless all are busy with others.
    ///
    /// # Safety
    /// The device is live, and the caller has the buffers' pool.
    pub unsafe fn resetting(
        &mut self,
        vk: &ash::Device,
        resets: &[QueryRange],
    ) -> Option<vk::CommandBuffer> {
        let ready = self
            .buffers
            .iter()
            .position(|buffer| buffer.resets == resets);
        let idle = || {
            self.buffers
                .iter()
                .position(|buffer| buffer.token.strong_count() == 0)
        };
        let index = ready.or_else(idle)?;
        let buffer = &mut self.buffers[index];
        if ready.is_none() {
            let info = vk::CommandBufferBeginInfo::default()
                .flags(vk::CommandBufferUsageFlags::SIMULTANEOUS_USE);
            buffer.resets.clear();
            // SAFETY: the caller's promise, and without a lease the buffer is not pending.
            unsafe {
                vk.begin_command_buffer(buffer.handle, &info).ok()?;
                QueryRange::record_resets(vk, buffer.handle, resets);
                vk.end_command_buffer(buffer.handle).ok()?;
            }
            buffer.resets.extend(resets);
        }
        buffer.token = Arc::downgrade(self.token.get_or_insert_default());
        Some(buffer.handle)
    }
}
