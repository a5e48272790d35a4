//! The program's command pools and buffers, by handle. A reset leaves most of its work to the next
//! begin.

use std::cell::UnsafeCell;
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};
use rustc_hash::FxHashMap;
use stagelight_driver::Family;
use stagelight_runtime::host::{lock, lock_unless_forked};

use super::context::RecordingContext;
use super::pool::Pool;
use super::recording::BufferSummary;
use super::state::CommandBufferState;
use crate::handle_map::HandleMap;

static BUFFERS: HandleMap<CommandBuffer, 16384> = HandleMap::new();

pub struct CommandBuffer {
    name: Mutex<Option<Arc<str>>>,
    state: UnsafeCell<CommandBufferState>,
}

// SAFETY: `state` is written only while the buffer is recorded, when one thread has it.
unsafe impl Sync for CommandBuffer {}

impl CommandBuffer {
    /// Returns the name that the program has given the buffer.
    pub fn name(&self) -> Option<Arc<str>> {
        lock(&self.name).clone()
    }

    pub fn set_name(&self, name: Option<&str>) {
        *lock(&self.name) = name.map(Arc::from);
    }

    /// Forgets a buffer, and leaves its recording to the pool.
    ///
    /// # Safety
    /// This thread has the buffer and its pool to itself, and is freeing the buffer.
    pub unsafe fn forget(handle: vk::CommandBuffer) {
        let Some(buffer) = BUFFERS.remove(handle.as_raw()) else {
            return;
        };
        // SAFETY: the caller has the buffer to itself.
        let state = unsafe { buffer.state() };
        // SAFETY: the caller has the pool to itself, and is freeing the buffer.
        unsafe {
            state
                .reset_buffer
                .free(&state.dispatch.vk, state.pool.handle)
        };
        // SAFETY: the caller has the pool to itself.
        let pool = unsafe { state.pool.state() };
        pool.buffers.remove(&handle);
        pool.retire(state.buffer_level, state.summary.recording.take());
    }

    /// # Safety
    /// The buffer is not freed while the result is in use.
    #[inline(always)]
    pub unsafe fn of<'a>(handle: vk::CommandBuffer) -> Option<&'a Self> {
        // SAFETY: the caller's promise.
        unsafe { BUFFERS.get(handle.as_raw()) }
    }

    /// # Safety
    /// The calling thread has the buffer to itself, and makes no second reference.
    #[inline(always)]
    #[expect(clippy::mut_from_ref)]
    pub unsafe fn state(&self) -> &mut CommandBufferState {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.state.get() }
    }

    /// # Safety
    /// The buffer is not being recorded.
    #[inline]
    pub unsafe fn summary(&self) -> &BufferSummary {
        // SAFETY: the caller's promise.
        unsafe { &(*self.state.get()).summary }
    }
}

/// One device's command pools.
#[derive(Default)]
pub struct CommandPools(Mutex<FxHashMap<vk::CommandPool, Arc<Pool>>>);

impl CommandPools {
    fn get(&self, handle: vk::CommandPool) -> Option<Arc<Pool>> {
        lock_unless_forked(&self.0)?.get(&handle).cloned()
    }

    pub fn add(&self, handle: vk::CommandPool, family: Family, flags: vk::CommandPoolCreateFlags) {
        if let Some(mut pools) = lock_unless_forked(&self.0) {
            pools.insert(handle, Arc::new(Pool::new(handle, family, flags)));
        }
    }

    /// # Safety
    /// The pool is being destroyed.
    pub unsafe fn forget(&self, handle: vk::CommandPool) {
        if let Some(pool) = lock_unless_forked(&self.0).and_then(|mut pools| pools.remove(&handle))
        {
            // SAFETY: nothing else may use a pool or its buffers during its destruction.
            unsafe { forget_buffers(&pool) };
        }
    }

    /// # Safety
    /// The device is being destroyed.
    pub unsafe fn forget_all(&self) {
        for (_, pool) in lock(&self.0).drain() {
            // SAFETY: nothing else may use a device's pools during its destruction.
            unsafe { forget_buffers(&pool) };
        }
    }

    /// # Safety
    /// This thread has the pool to itself, and has just allocated `buffers` as `info` says.
    pub unsafe fn add_buffers(
        &self,
        context: &Arc<RecordingContext>,
        info: &vk::CommandBufferAllocateInfo,
        buffers: &[vk::CommandBuffer],
    ) {
        let Some(pool) = self.get(info.command_pool) else {
            return;
        };
        if info.level == vk::CommandBufferLevel::SECONDARY {
            context.counters.note_secondaries();
        }
        for &handle in buffers {
            let state = CommandBufferState::new(handle, context.clone(), pool.clone(), info.level);
            let buffer = CommandBuffer {
                name: Mutex::default(),
                state: state.into(),
            };
            BUFFERS.insert(handle.as_raw(), Arc::new(buffer));
            // SAFETY: the caller has the pool to itself.
            unsafe { pool.state() }.buffers.insert(handle);
        }
    }

    /// Ends the claims that a pool's buffers have on the profiling lock.
    ///
    /// # Safety
    /// This thread has the pool and its buffers to itself, and has just reset them.
    pub unsafe fn drop_counter_queries(&self, handle: vk::CommandPool) {
        let Some(pool) = self.get(handle) else {
            return;
        };
        // SAFETY: the caller has the pool to itself.
        for &handle in &unsafe { pool.state() }.buffers {
            // SAFETY: a buffer cannot be freed while the caller has its pool.
            if let Some(buffer) = unsafe { CommandBuffer::of(handle) } {
                // SAFETY: the caller has the pool's buffers to itself.
                unsafe { buffer.state() }.drop_counter_queries();
            }
        }
    }
}

/// # Safety
/// This thread has the pool to itself, and its buffers are not used again.
unsafe fn forget_buffers(pool: &Pool) {
    // SAFETY: the caller has the pool to itself.
    for buffer in unsafe { pool.state() }.buffers.drain() {
        BUFFERS.remove(buffer.as_raw());
    }
}
