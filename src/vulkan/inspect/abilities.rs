//! What the layer could do on a device. The layer's own plans decide, so the two cannot disagree.

use std::ptr::null;

use ash::vk;
use serde::{Deserialize, Serialize};
use stagelight_format::counters::BackEnd;

use super::{Vulkan, dotted};
use crate::calibration::CalibratorPlan;
use crate::counters::Probe;
use crate::display;
use crate::extensions::ExtensionList;
use crate::family::Family;
use crate::instance::{Card, Instance};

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

impl Vulkan {
    pub fn abilities(&self) -> Vec<Abilities> {
        let get_proc_addr = self.entry.static_fn().get_instance_proc_addr;
        let handle = self.instance.handle();
        // SAFETY: the instance is live, of that version, and owns the devices.
        unsafe {
            let mut instance = Instance::new(get_proc_addr, handle, vk::API_VERSION_1_1, false);
            instance.watches_surfaces = true;
            Vec::from_iter(self.devices.iter().map(|&it| examine(&instance, it)))
        }
    }
}

/// # Safety
/// `physical` belongs to `instance`.
unsafe fn examine(instance: &Instance, physical: vk::PhysicalDevice) -> Abilities {
    // SAFETY: the caller's promise, and an empty list and chain are valid.
    let (card, properties, calibrator, display, probe) = unsafe {
        let card = instance.examine(physical);
        let mut extensions = ExtensionList::new(null(), 0);
        if card.supports(ash::khr::swapchain::NAME) {
            extensions.add(ash::khr::swapchain::NAME, &[]);
        }
        let calibrator = CalibratorPlan::new(instance, physical, &card, &mut extensions);
        let display = display::Plan::new(instance, physical, &card, null(), &mut extensions);
        let probe = Probe::of_card(instance, physical, &card, true);
        let properties = instance.vk.get_physical_device_properties(physical);
        (card, properties, calibrator, display, probe)
    };
    let counters = probe.catalogue.counters.iter();
    let hardware_counters = counters
        .filter(|it| it.back_end == BackEnd::Hardware)
        .count();
    let family = |(family, properties): (Family, &vk::QueueFamilyProperties)| QueueFamily {
        role: family.role.into(),
        first: family.first_of_role,
        queues: properties.queue_count,
        timestamp_bits: family.untimed.map_or(family.valid_bits, |_| 0),
    };
    let families = Family::all(&card.families, &[]).into_iter();
    Abilities {
        name: card.identity.name.clone(),
        gpu_id: card.identity.gpu_id(),
        pci_address: card.identity.pci.map(|at| at.to_string()),
        vulkan: dotted(properties.api_version),
        // SAFETY: the caller's promise.
        driver: unsafe { driver(instance, physical, &card) },
        is_software: properties.device_type == vk::PhysicalDeviceType::CPU,
        tick_ns: card.timestamp_period,
        queue_families: families.zip(&card.families).map(family).collect(),
        calibrated_timestamps: calibrator.is_some(),
        pipeline_statistics: probe.catalogue.counters.len() - hardware_counters,
        hardware_counters,
        display_timing: display.best_source().map(Into::into),
    }
}

/// # Safety
/// `card` describes `physical`, which belongs to `instance`.
unsafe fn driver(instance: &Instance, physical: vk::PhysicalDevice, card: &Card) -> Option<String> {
    if card.api_version < vk::API_VERSION_1_1 || !card.supports(ash::khr::driver_properties::NAME) {
        return None;
    }
    let mut driver = vk::PhysicalDeviceDriverProperties::default();
    let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
    // SAFETY: the caller's promise, and the device knows what is in the chain.
    unsafe { (instance.vk).get_physical_device_properties2(physical, &mut chain) };
    let parts = [driver.driver_name_as_c_str(), driver.driver_info_as_c_str()];
    let parts = parts.map(|it| it.unwrap_or_default().to_string_lossy());
    Some(parts.join(" ").trim().into())
}
