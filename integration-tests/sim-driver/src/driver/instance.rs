//! Instances and the physical devices that they list.

use std::ffi::CStr;
use std::ptr;

use ash::{ext, khr, vk};

use super::ffi::{self, LoaderData, Out, OutArray, Unused};
use super::gpu::Gpu;
use super::{DRIVER, check_alive};
use crate::{Card, Extension};

const EXTENSIONS: [&CStr; 6] = [
    ext::headless_surface::NAME,
    khr::get_surface_capabilities2::NAME,
    khr::surface::NAME,
    ext::debug_utils::NAME,
    khr::device_group_creation::NAME,
    khr::get_physical_device_properties2::NAME,
];

#[repr(C)]
pub struct Instance {
    loader: LoaderData,
    physical_devices: Vec<PhysicalDevice>,
}

#[repr(C)]
pub struct PhysicalDevice {
    loader: LoaderData,
    pub gpu: &'static Gpu,
    /// What the program asked for, which may be more than the card has.
    pub instance_version: u32,
    pub debug_utils: bool,
    pub properties2: bool,
    pub surface: bool,
    pub surface_capabilities2: bool,
}

impl PhysicalDevice {
    pub fn card(&self, call: &str) -> &'static Card {
        check_alive(call);
        &self.gpu.card
    }

    pub fn card_with(&self, extension: Extension, call: &str) -> &'static Card {
        let card = self.card(call);
        require!(
            card.has(extension),
            "{call}: the card lacks {:?}",
            extension.name()
        );
        card
    }

    fn handle(&self) -> vk::PhysicalDevice {
        vk::Handle::from_raw(ptr::from_ref(self) as u64)
    }
}

pub fn describe_extension(properties: &mut vk::ExtensionProperties, name: &CStr) {
    ffi::set_text(&mut properties.extension_name, name.to_bytes());
    properties.spec_version = 1;
}

pub extern "system" fn enumerate_version(version: Out<u32>) -> vk::Result {
    check_alive("vkEnumerateInstanceVersion");
    version.write(vk::HEADER_VERSION_COMPLETE);
    vk::Result::SUCCESS
}

pub extern "system" fn enumerate_extensions(
    _layer: Unused,
    count: &mut u32,
    out: OutArray<vk::ExtensionProperties>,
) -> vk::Result {
    check_alive("vkEnumerateInstanceExtensionProperties");
    out.fill(count, &EXTENSIONS, |to, name| describe_extension(to, name))
}

pub unsafe extern "system" fn create(
    info: &vk::InstanceCreateInfo,
    _: Unused,
    out: Out<Box<Instance>>,
) -> vk::Result {
    check_alive("vkCreateInstance");
    // SAFETY: Vulkan's contract.
    let (application, extensions) = unsafe {
        (
            info.p_application_info.as_ref(),
            ffi::strings(
                info.pp_enabled_extension_names,
                info.enabled_extension_count,
            ),
        )
    };
    let version = application.map_or(0, |application| application.api_version);
    let physical_devices = DRIVER.gpus.iter().map(|gpu| PhysicalDevice {
        loader: LoaderData::new(),
        gpu,
        instance_version: version.max(vk::API_VERSION_1_0),
        debug_utils: extensions.contains(&ext::debug_utils::NAME),
        surface: extensions.contains(&khr::surface::NAME),
        surface_capabilities2: extensions.contains(&khr::get_surface_capabilities2::NAME),
        properties2: version >= vk::API_VERSION_1_1
            || extensions.contains(&khr::get_physical_device_properties2::NAME),
    });
    out.write(Box::new(Instance {
        loader: LoaderData::new(),
        physical_devices: physical_devices.collect(),
    }));
    vk::Result::SUCCESS
}

pub extern "system" fn destroy(_instance: Option<Box<Instance>>, _: Unused) {
    check_alive("vkDestroyInstance");
}

pub extern "system" fn enumerate_physical_devices(
    instance: &Instance,
    count: &mut u32,
    out: OutArray<vk::PhysicalDevice>,
) -> vk::Result {
    check_alive("vkEnumeratePhysicalDevices");
    out.fill(count, &instance.physical_devices, |to, physical| {
        *to = physical.handle();
    })
}

pub extern "system" fn enumerate_groups(
    instance: &Instance,
    count: &mut u32,
    out: OutArray<vk::PhysicalDeviceGroupProperties>,
) -> vk::Result {
    check_alive("vkEnumeratePhysicalDeviceGroups");
    let size = match DRIVER.device_group {
        true => vk::MAX_DEVICE_GROUP_SIZE,
        false => 1,
    };
    let groups: Vec<_> = instance.physical_devices.chunks(size).collect();
    out.fill(count, &groups, |to, group| {
        to.physical_device_count = group.len() as u32;
        to.subset_allocation = vk::FALSE;
        for (to, physical) in to.physical_devices.iter_mut().zip(*group) {
            *to = physical.handle();
        }
    })
}
