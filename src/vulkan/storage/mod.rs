//! Query slots and result memory. Both grow with demand, are reused, and last as long as the
//! device.

mod breadcrumbs;
mod counter_pools;
mod host_reads;
mod markers;
mod queries;
mod range;
mod results;
mod slots;
mod source;

use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockWriteGuard};

use ash::vk;
use stagelight_driver::Family;
use stagelight_runtime::host::lock;

use crate::dispatch::Dispatch;

pub use breadcrumbs::{Breadcrumbs, checkpoint};
pub use counter_pools::{CounterPools, CounterSlots, PoolFormat};
pub use host_reads::{HostRead, ReadTicket, Readout, fetch};
pub use queries::{Queries, Slots};
pub use range::QueryRange;
pub use results::Region;
pub use slots::{Block, Executed};
pub use source::ValueSource;

/// One device's query pools and result memory. The files of this module each add one part of it.
pub struct Storage {
    pub breadcrumbs: Breadcrumbs,
    vk: ash::Device,
    memory_types: vk::PhysicalDeviceMemoryProperties,
    /// Whether device-coherent memory is enabled for us, which it is only for buffer markers.
    has_coherent_memory: bool,
    /// Whether some family needs others to reset queries for it.
    resets_for_other_families: bool,
    slots: Mutex<slots::BlockAllocator>,
    results: Mutex<results::Results>,
    /// New pools are reset with this, so that no query is ever without a state.
    reset_on_host: Option<vk::PFN_vkResetQueryPool>,
    /// Resets on the host share this lock, and a look at unfinished queries excludes them.
    host_resets: RwLock<()>,
    markers: Option<Mutex<markers::Markers>>,
    counter_pools: Mutex<Vec<Arc<CounterPools>>>,
}

impl Storage {
    /// Creates no Vulkan object until one is needed.
    pub fn new(
        dispatch: &Dispatch,
        memory_types: vk::PhysicalDeviceMemoryProperties,
        families: &[Family],
        breadcrumbs: Breadcrumbs,
        has_coherent_memory: bool,
    ) -> Self {
        let has_markers = matches!(breadcrumbs, Breadcrumbs::Markers(_));
        Self {
            breadcrumbs,
            vk: dispatch.vk.clone(),
            memory_types,
            has_coherent_memory,
            resets_for_other_families: families.iter().any(Family::needs_other_queue_to_reset),
            slots: Mutex::default(),
            results: Mutex::default(),
            reset_on_host: dispatch.reset_on_host,
            host_resets: RwLock::default(),
            markers: has_markers.then(Mutex::default),
            counter_pools: Mutex::default(),
        }
    }

    pub fn heap_of(&self, memory_type: u32) -> u32 {
        let known = self.memory_types.memory_types.get(memory_type as usize);
        known.map_or(0, |memory_type| memory_type.heap_index)
    }

    /// Resets queries on the host, if the device can.
    ///
    /// # Safety
    /// The device is live, no pending work uses these queries, and their values have been read.
    #[inline]
    pub unsafe fn reset_on_host(&self, ranges: &[QueryRange]) {
        let Some(reset) = self.reset_on_host.filter(|_| !ranges.is_empty()) else {
            return;
        };
        let _shared = self.host_resets.read();
        for range in ranges {
            // SAFETY: the feature is enabled, and the caller guarantees that the queries are idle.
            unsafe { reset(self.vk.handle(), range.pool, range.first, range.count) };
        }
    }

    /// Keeps the host from resetting queries, so that those of any submission may be read.
    pub fn hold_host_resets(&self) -> RwLockWriteGuard<'_, ()> {
        let held = self.host_resets.write();
        held.unwrap_or_else(PoisonError::into_inner)
    }

    /// # Safety
    /// Nothing that was handed out is used again, by the GPU or by us.
    pub unsafe fn destroy(&self) {
        // SAFETY: the caller guarantees that no timestamp query is used again.
        unsafe { lock(&self.slots).destroy(&self.vk) };
        // SAFETY: the caller guarantees that no region of result memory is used again.
        unsafe { lock(&self.results).destroy(&self.vk) };
        for pools in lock(&self.counter_pools).drain(..) {
            // SAFETY: the caller guarantees that no counter query is used again.
            unsafe { pools.destroy() };
        }
    }
}
