//! Command pools and command buffers while they are recorded.
//!
//! Vulkan gives a pool and all its buffers to one thread at a time, so their state needs no lock.

pub mod lifecycle;
mod recorder;
mod scope;
pub mod secondaries;
mod stamper;

use std::cell::UnsafeCell;
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};
use rustc_hash::{FxHashMap, FxHashSet};
use stagelight_driver::Family;

use crate::device::Device;
use crate::handle_map::HandleMap;
use crate::objects::ObjectCache;
use crate::replay::{Recorded, Script};
use crate::storage::Queries;

pub use recorder::{BindPoint, Bound, Outline, Recorder};
pub use scope::Scope;

static BUFFERS: HandleMap<CommandBuffer, 16384> = HandleMap::new();

/// A finished recording. Submissions share it, so it outlives a reset or a free of its buffer.
pub struct Recording {
    pub script: Script,
    pub queries: Queries,
    children: Vec<Arc<Recording>>,
}

impl Recording {
    /// Whether running it touches any query of ours.
    #[inline]
    pub fn holds_slots(&self) -> bool {
        !self.queries.resets.is_empty() || self.children.iter().any(|child| child.holds_slots())
    }

    fn clear(&mut self, keep_slots: bool) {
        self.script.restart();
        self.queries.clear(keep_slots);
        self.children.clear();
    }
}

impl Recorded for Recording {
    fn script(&self) -> &Script {
        &self.script
    }

    fn child(&self, index: u32) -> &Self {
        &self.children[index as usize]
    }
}

pub type Pools = FxHashMap<vk::CommandPool, Arc<Pool>>;

pub struct Pool {
    family: Family,
    protected: bool,
    state: UnsafeCell<PoolState>,
}

// SAFETY: only the thread that Vulkan gives the pool to touches `state`.
unsafe impl Sync for Pool {}

#[derive(Default)]
struct PoolState {
    buffers: FxHashSet<vk::CommandBuffer>,
    /// Earlier recordings, whose memory and slots serve again once no submission needs them.
    retired: Vec<Arc<Recording>>,
    objects: ObjectCache,
}

impl PoolState {
    /// Keeps about as many recordings as a steady program has in flight.
    fn trim_retired(&mut self) {
        if self.retired.len() > 2 * self.buffers.len() + 64 {
            self.retired.drain(..self.retired.len() / 2);
        }
    }
}

impl Pool {
    /// # Safety
    /// The calling thread has the pool, and makes no second reference.
    #[expect(clippy::mut_from_ref)]
    unsafe fn state(&self) -> &mut PoolState {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.state.get() }
    }

    /// # Safety
    /// The pool is being destroyed.
    pub unsafe fn forget_buffers(&self) {
        // SAFETY: the caller's promise.
        for buffer in unsafe { self.state() }.buffers.drain() {
            BUFFERS.remove(buffer.as_raw());
        }
    }
}

pub struct CommandBuffer {
    pub name: Mutex<Option<Arc<str>>>,
    recorder: UnsafeCell<Recorder>,
}

// SAFETY: `recorder` is written only while the buffer is recorded, when one thread has it.
unsafe impl Sync for CommandBuffer {}

impl CommandBuffer {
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
    pub unsafe fn recorder(&self) -> &mut Recorder {
        // SAFETY: the caller's promise.
        unsafe { &mut *self.recorder.get() }
    }

    /// # Safety
    /// The buffer is not being recorded.
    #[inline]
    pub unsafe fn outline(&self) -> &Outline {
        // SAFETY: the caller's promise.
        unsafe { &(*self.recorder.get()).outline }
    }
}

/// The recorder of a hooked command's buffer, and the function to forward the command to.
///
/// # Safety
/// The hook at `place` has been called for `handle`, and `F` is its type.
#[inline(always)]
pub unsafe fn hooked<'a, F: Copy>(
    handle: vk::CommandBuffer,
    place: usize,
) -> (Option<&'a mut Recorder>, F) {
    // SAFETY: the caller's promise, by which this thread has the buffer to itself.
    unsafe {
        match CommandBuffer::of(handle) {
            Some(buffer) => {
                let recorder = buffer.recorder();
                let next = recorder.device.next(place);
                (Some(recorder), next)
            }
            None => (None, Device::hooked(handle, place).1),
        }
    }
}
