//! Query slots and result memory. Both grow with demand, are reused, and last as long as the
//! device.

mod banks;
mod host_reads;
mod markers;
mod queries;
mod results;
mod run;
mod slots;
mod source;

use std::sync::{Arc, Mutex};

use ash::vk;
use stagelight_runtime::host::lock;

pub use banks::{Bank, Format, Loan};
pub use host_reads::{HostReads, Ticket, fetch};
pub use queries::Queries;
pub use results::Region;
pub use run::Run;
pub use slots::Block;
pub use source::Source;

pub struct Storage {
    vk: ash::Device,
    memory_types: vk::PhysicalDeviceMemoryProperties,
    /// Whether some family needs others to reset queries for it.
    lends_resets: bool,
    slots: Mutex<slots::Slots>,
    results: Mutex<results::Results>,
    /// For new pools, so that no query is ever without a state.
    reset_on_host: Option<vk::PFN_vkResetQueryPool>,
    markers: Option<Mutex<markers::Markers>>,
    banks: Mutex<Vec<Arc<Bank>>>,
}

impl Storage {
    /// Creates no Vulkan object until one is needed.
    pub fn new(
        vk: ash::Device,
        memory_types: vk::PhysicalDeviceMemoryProperties,
        lends_resets: bool,
        reset_on_host: Option<vk::PFN_vkResetQueryPool>,
        has_markers: bool,
    ) -> Self {
        Self {
            vk,
            memory_types,
            lends_resets,
            slots: Mutex::default(),
            results: Mutex::default(),
            reset_on_host,
            markers: has_markers.then(Mutex::default),
            banks: Mutex::default(),
        }
    }

    pub fn heap_of(&self, memory_type: u32) -> u32 {
        let known = self.memory_types.memory_types.get(memory_type as usize);
        known.map_or(0, |it| it.heap_index)
    }

    /// # Safety
    /// Nothing that was handed out is used again, by the GPU or by us.
    pub unsafe fn destroy(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            lock(&self.slots).destroy(&self.vk);
            lock(&self.results).destroy(&self.vk);
            lock(&self.banks).drain(..).for_each(|bank| bank.destroy());
        }
    }
}
