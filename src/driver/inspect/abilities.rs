//! What the layer could do on a device. The layer's own plans decide, so the two cannot disagree.

use std::ptr::null;

use ash::vk;
use serde::{Deserialize, Serialize};
use stagelight_format::counters::BackEnd;

use crate::calibration::CalibrationSource;
use crate::counters::CounterProbe;
use crate::display::{DisplaySources, SafeSources};
use crate::extensions::ExtensionList;
use crate::family::Family;
use crate::physical_device::{PhysicalDevice, version_text};

#[derive(Debug, Serialize, Deserialize)]
pub struct Abilities {
    pub name: String,
    pub gpu_id: i32,
    pub pci_address: Option<String>,
    pub vulkan: String,
    pub driver: Option<String>,
    pub is_software: bool,
    pub tick_ns: f32,
    pub queue_families: Vec<QueueFamily>,
    pub calibrated_timestamps: bool,
    pub pipeline_statistics: usize,
    pub hardware_counters: usize,
    /// If there are no hardware counters, this says why, and what would turn them on.
    pub no_hardware_counters: Option<String>,
    /// The best source of VSync times, where the surface has it too.
    pub display_timing: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct QueueFamily {
    pub role: String,
    /// The number in its first queue's name.
    pub first: u32,
    pub queues: u32,
    /// 0 if it cannot be timed.
    pub timestamp_bits: u32,
}

impl Abilities {
    pub(super) fn of(physical: &PhysicalDevice) -> Self {
        // SAFETY: an empty list has no strings to keep alive.
        let mut extensions = unsafe { ExtensionList::new(null(), 0) };
        if physical.supports(ash::khr::swapchain::NAME) {
            extensions.add(ash::khr::swapchain::NAME, &[]);
        }
        let calibration = CalibrationSource::enable(physical, &mut extensions);
        let safe = SafeSources::on(physical);
        // SAFETY: a null chain is valid.
        let display = unsafe { DisplaySources::enable(physical, safe, null(), &mut extensions) };
        // SAFETY: the probe is dropped here, while `physical` still borrows the instance.
        let catalogue = unsafe { CounterProbe::new(physical, &BackEnd::QUERIES) }.catalogue;
        let counters = catalogue.counters;
        let count = |back_end| {
            counters
                .iter()
                .filter(|counter| counter.back_end == back_end)
                .count()
        };
        let describe = |(family, properties): (Family, &vk::QueueFamilyProperties)| QueueFamily {
            role: family.role.into(),
            first: family.first_of_role,
            queues: properties.queue_count,
            timestamp_bits: family.untimed.map_or(family.valid_bits, |_| 0),
        };
        let families = Family::all(&physical.families, &[]).into_iter();
        Self {
            name: physical.identity.name.clone(),
            gpu_id: physical.identity.gpu_id(),
            pci_address: physical.identity.pci.map(|address| address.to_string()),
            vulkan: version_text(physical.properties.api_version),
            driver: physical.driver.clone(),
            is_software: physical.properties.device_type == vk::PhysicalDeviceType::CPU,
            tick_ns: physical.properties.limits.timestamp_period,
            queue_families: families.zip(&physical.families).map(describe).collect(),
            calibrated_timestamps: calibration.is_some(),
            pipeline_statistics: count(BackEnd::Statistics),
            hardware_counters: count(BackEnd::Hardware),
            no_hardware_counters: catalogue.no_hardware_counters,
            display_timing: display.best_source().map(Into::into),
        }
    }
}
