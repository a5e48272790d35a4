//! Our state for a command pool, which keeps old recordings so that their memory serves again.

use std::cell::UnsafeCell;
use std::sync::Arc;

use ash::vk;
use rustc_hash::FxHashSet;
use stagelight_driver::Family;

use super::recording::Recording;
use crate::objects::ObjectCache;

pub struct Pool {
    pub handle: vk::CommandPool,
    pub family: Family,
    pub protected: bool,
    state: UnsafeCell<PoolState>,
}

// SAFETY: only the thread that Vulkan gives the pool to touches `state`.
unsafe impl Sync for Pool {}

#[derive(Default)]
pub struct PoolState {
    pub buffers: FxHashSet<vk::CommandBuffer>,
    /// Earlier recordings, whose memory and slots serve again once no submission needs them.
    pub retired: Vec<Arc<Recording>>,
    pub objects: ObjectCache,
}

impl PoolState {
    /// Keeps about as many recordings as a steady program has in flight.
    pub fn trim_retired(&mut self) {
        if self.retired.len() > 2 * self.buffers.len() + 64 {
            self.retired.drain(..self.retired.len() / 2);
        }
    }
}

impl Pool {
    pub fn new(handle: vk::CommandPool, family: Family, flags: vk::CommandPoolCreateFlags) -> Self {
        Self {
            handle,
            family,
            protected: flags.contains(vk::CommandPoolCreateFlags::PROTECTED),
            state: UnsafeCell::default(),
        }
    }

    /// # Safety
    /// The calling thread has the pool, and makes no second reference.
    #[expect(clippy::mut_from_ref)]
    pub unsafe fn state(&self) -> &mut PoolState {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.state.get() }
    }
}
