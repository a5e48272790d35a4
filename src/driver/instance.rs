//! An instance's functions, as the next layer or the loader gives them.

use std::ffi::CStr;

use ash::vk;

use crate::ffi::cast;

pub(crate) const TIME_DOMAINS_KHR: &CStr = c"vkGetPhysicalDeviceCalibrateableTimeDomainsKHR";
pub(crate) const TIME_DOMAINS_EXT: &CStr = c"vkGetPhysicalDeviceCalibrateableTimeDomainsEXT";
pub(crate) const ENUMERATE_COUNTERS: &CStr =
    c"vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR";
pub(crate) const COUNTER_PASSES: &CStr = c"vkGetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR";
pub(crate) const SURFACE_CAPABILITIES: &CStr = c"vkGetPhysicalDeviceSurfaceCapabilities2KHR";

pub(crate) const MEMORY_PROPERTIES: &CStr = c"vkGetPhysicalDeviceMemoryProperties2";

const PROPERTIES: &CStr = c"vkGetPhysicalDeviceProperties2";
const FEATURES: &CStr = c"vkGetPhysicalDeviceFeatures2";
const PROPERTIES_KHR: &CStr = c"vkGetPhysicalDeviceProperties2KHR";
const FEATURES_KHR: &CStr = c"vkGetPhysicalDeviceFeatures2KHR";

/// The dispatch table of an instance.
pub struct InstanceFunctions {
    pub vk: ash::Instance,
    get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// The version is at least 1.1, which we need to tell GPUs apart and to enable device
    /// extensions.
    pub(crate) api_version: u32,
    /// These are looked up at creation. Later, the loader would answer with the top of the chain.
    physical_device_commands: Vec<(&'static CStr, unsafe extern "system" fn())>,
}

impl InstanceFunctions {
    /// `is_enabled` tells whether the instance has an extension.
    ///
    /// # Safety
    /// `handle` outlives the result, has `api_version`, and is known to `get_proc_addr`.
    pub unsafe fn new(
        get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
        handle: vk::Instance,
        api_version: u32,
        is_enabled: impl Fn(&CStr) -> bool,
    ) -> Self {
        let mut names = vec![
            TIME_DOMAINS_KHR,
            TIME_DOMAINS_EXT,
            ENUMERATE_COUNTERS,
            COUNTER_PASSES,
            SURFACE_CAPABILITIES,
            MEMORY_PROPERTIES,
            PROPERTIES,
            FEATURES,
        ];
        if is_enabled(ash::khr::get_physical_device_properties2::NAME) {
            names.extend([PROPERTIES_KHR, FEATURES_KHR]);
        }
        let look_up = |name: &'static CStr| {
            // SAFETY: the instance is live, and the name is terminated.
            let function = unsafe { get_proc_addr(handle, name.as_ptr()) }?;
            Some((name, function))
        };
        let entry = ash::StaticFn {
            get_instance_proc_addr: get_proc_addr,
        };
        Self {
            // SAFETY: the instance is live, and `get_proc_addr` knows it.
            vk: unsafe { ash::Instance::load(&entry, handle) },
            get_proc_addr,
            api_version,
            physical_device_commands: names.into_iter().filter_map(look_up).collect(),
        }
    }

    /// Calls `vkGetInstanceProcAddr`.
    pub fn function(&self, name: &CStr) -> vk::PFN_vkVoidFunction {
        // SAFETY: the caller of `new` keeps the instance alive for as long as `self`.
        unsafe { (self.get_proc_addr)(self.vk.handle(), name.as_ptr()) }
    }

    /// Finds one of the physical-device commands that we use beyond Vulkan 1.0.
    pub(crate) fn command(&self, name: &CStr) -> vk::PFN_vkVoidFunction {
        let mut commands = self.physical_device_commands.iter();
        commands.find_map(|&(known, function)| (known == name).then_some(function))
    }

    /// Finds `vkGetPhysicalDeviceProperties2` under the name that a device of this version knows.
    pub(crate) fn get_properties2(
        &self,
        api_version: u32,
    ) -> Option<vk::PFN_vkGetPhysicalDeviceProperties2> {
        let is_core = api_version >= vk::API_VERSION_1_1;
        let function = self.command(if is_core { PROPERTIES } else { PROPERTIES_KHR })?;
        // SAFETY: the command has this type under both names.
        Some(unsafe { cast(function) })
    }

    /// Finds `vkGetPhysicalDeviceFeatures2` under the name that a device of this version knows.
    pub(crate) fn get_features2(
        &self,
        api_version: u32,
    ) -> Option<vk::PFN_vkGetPhysicalDeviceFeatures2> {
        let is_core = api_version >= vk::API_VERSION_1_1;
        let function = self.command(if is_core { FEATURES } else { FEATURES_KHR })?;
        // SAFETY: the command has this type under both names.
        Some(unsafe { cast(function) })
    }
}
