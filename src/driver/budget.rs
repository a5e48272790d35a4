//! Asks a physical device how much of each heap the process uses, and how much it should.

use ash::vk;

use crate::ffi::cast;
use crate::instance::MEMORY_PROPERTIES;
use crate::physical_device::PhysicalDevice;

/// `VK_EXT_memory_budget` belongs to the physical device, so a device need not enable it.
pub struct BudgetQuery {
    physical: vk::PhysicalDevice,
    get_properties: vk::PFN_vkGetPhysicalDeviceMemoryProperties2,
}

impl BudgetQuery {
    pub fn new(physical: &PhysicalDevice) -> Option<Self> {
        let is_offered = physical.api_version >= vk::API_VERSION_1_1
            && physical.supports(ash::ext::memory_budget::NAME);
        let command = physical
            .instance
            .command(MEMORY_PROPERTIES)
            .filter(|_| is_offered)?;
        Some(Self {
            physical: physical.handle,
            // SAFETY: the function was found by the name of this type.
            get_properties: unsafe { cast(command) },
        })
    }

    /// Returns the usage and then the budget of each heap, in bytes.
    ///
    /// # Safety
    /// The instance is still live.
    pub unsafe fn ask(&self) -> Vec<[u64; 2]> {
        let mut budget = vk::PhysicalDeviceMemoryBudgetPropertiesEXT::default();
        let mut chain = vk::PhysicalDeviceMemoryProperties2::default().push_next(&mut budget);
        // SAFETY: the physical device lives with its instance, and knows the structure.
        unsafe { (self.get_properties)(self.physical, &mut chain) };
        let heaps = chain.memory_properties.memory_heap_count as usize;
        let figures = budget.heap_usage.into_iter().zip(budget.heap_budget);
        figures.take(heaps).map(Into::into).collect()
    }
}
