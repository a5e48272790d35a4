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

use std::sync::{Arc, Mutex};

use ash::vk;
use stagelight_driver::Family;
use stagelight_runtime::host::lock;

use crate::dispatch::Dispatch;

pub use breadcrumbs::{Breadcrumbs, checkpoint};
pub use counter_pools::{CounterPools, CounterSlots, PoolFormat};
pub use host_reads::{HostReadId, HostReads, fetch};
pub use queries::{Queries, Slots};
pub use range::QueryRange;
pub use results::Region;
pub use slots::{Block, Executed};
pub use source::ValueSource;

/// One device's query pools and result memory. The files of this module each add one part of it.
pub struct Storage {
    pub breadcrumbs: Breadcrumbs,
    pub host_reads: HostReads,
    vk: ash::Device,
    memory_types: vk::PhysicalDeviceMemoryProperties,
    /// Whether some family needs others to reset queries for it.
    resets_for_other_families: bool,
    slots: Mutex<slots::BlockAllocator>,
    results: Mutex<results::Results>,
    /// New pools are reset with this, so that no query is ever without a state.
    reset_on_host: Option<vk::PFN_vkResetQueryPool>,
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
    ) -> Self {
        let has_markers = matches!(breadcrumbs, Breadcrumbs::Markers(_));
        Self {
            breadcrumbs,
            host_reads: HostReads::new(dispatch.vk.clone()),
            vk: dispatch.vk.clone(),
            memory_types,
            resets_for_other_families: families.iter().any(Family::needs_other_queue_to_reset),
            slots: Mutex::default(),
            results: Mutex::default(),
            reset_on_host: dispatch.reset_on_host,
            markers: has_markers.then(Mutex::default),
            counter_pools: Mutex::default(),
        }
    }

    pub fn heap_of(&self, memory_type: u32) -> u32 {
        let known = self.memory_types.memory_types.get(memory_type as usize);
        known.map_or(0, |memory_type| memory_type.heap_index)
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
