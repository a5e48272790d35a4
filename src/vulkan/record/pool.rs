//! Our state for a command pool, which keeps old recordings so that their memory serves again.

use std::cell::UnsafeCell;
use std::collections::VecDeque;
use std::sync::Arc;

use ash::vk;
use rustc_hash::FxHashSet;
use stagelight_driver::Family;

use super::recording::Recording;
use crate::objects::ObjectCache;

/// A fast program records a buffer this many times before the worker has read the first.
const KEPT_FOR_EACH_BUFFER: usize = 32;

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
    /// These are earlier recordings, oldest first, whose memory and slots serve again once nothing
    /// needs them. Primaries stand apart, because a secondary is free only after its primary is.
    retired: [VecDeque<Arc<Recording>>; 2],
    pub objects: ObjectCache,
}

impl PoolState {
    /// Trades a buffer's last recording for one that nothing else refers to, if there is one.
    pub fn trade(
        &mut self,
        level: vk::CommandBufferLevel,
        last: Option<Arc<Recording>>,
    ) -> Option<Arc<Recording>> {
        let is_idle = |recording: &Arc<Recording>| Arc::strong_count(recording) == 1;
        if last.as_ref().is_some_and(is_idle) {
            return last;
        }
        self.retire(level, last);
        // Work finishes in order, but a primary may hold a secondary's recording for long.
        let retired = self.retired(level);
        let oldest_idle = retired.iter().take(4).position(is_idle)?;
        retired.remove(oldest_idle)
    }

    /// Keeps about as many recordings as a steady program has in flight.
    pub fn retire(&mut self, level: vk::CommandBufferLevel, recording: Option<Arc<Recording>>) {
        let most = KEPT_FOR_EACH_BUFFER * self.buffers.len() + 64;
        let retired = self.retired(level);
        retired.extend(recording);
        if retired.len() > most {
            retired.drain(..retired.len() - most);
        }
    }

    #[inline]
    pub fn forget_retired(&mut self) {
        self.retired.iter_mut().for_each(VecDeque::clear);
    }

    fn retired(&mut self, level: vk::CommandBufferLevel) -> &mut VecDeque<Arc<Recording>> {
        &mut self.retired[usize::from(level == vk::CommandBufferLevel::SECONDARY)]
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
