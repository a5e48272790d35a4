//! Query slots and result memory. Both grow with demand, are reused, and last as long as the device.

mod host_reads;
mod queries;
mod results;
mod slots;

use std::sync::Mutex;

use ash::vk;

pub use host_reads::{HostReads, Ticket};
pub use queries::{Queries, Run, Source};
pub use results::Region;
pub use slots::Block;

use crate::host::lock;

pub struct Storage {
    vk: ash::Device,
    memory_types: vk::PhysicalDeviceMemoryProperties,
    /// Whether some family needs others to reset queries for it.
    lends_resets: bool,
    slots: Mutex<slots::Slots>,
    results: Mutex<results::Results>,
}

impl Storage {
    /// Creates no Vulkan object until one is needed.
    pub fn new(
        vk: ash::Device,
        memory_types: vk::PhysicalDeviceMemoryProperties,
        lends_resets: bool,
    ) -> Self {
        Self {
            vk,
            memory_types,
            lends_resets,
            slots: Mutex::default(),
            results: Mutex::default(),
        }
    }

    /// # Safety
    /// Nothing that was handed out is used again, by the GPU or by us.
    pub unsafe fn destroy(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            lock(&self.slots).destroy(&self.vk);
            lock(&self.results).destroy(&self.vk);
        }
    }
}
