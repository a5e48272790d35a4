//! What a physical device tells of itself.

use std::ffi::{CStr, c_void};

use ash::vk;
use stagelight_format::timeline::{GpuIdentity, PciAddress};

use crate::instance::InstanceFunctions;

/// A physical device with its properties. It borrows its instance, so its handle is always live.
pub struct PhysicalDevice<'a> {
    pub(crate) instance: &'a InstanceFunctions,
    pub(crate) handle: vk::PhysicalDevice,
    pub identity: GpuIdentity,
    /// This is the version that the program may use, which the instance may limit.
    pub api_version: u32,
    pub properties: vk::PhysicalDeviceProperties,
    /// This is `None` if the driver does not tell.
    pub driver_id: Option<vk::DriverId>,
    /// This is the driver's name and version in its own words.
    pub driver: Option<String>,
    pub(crate) features: vk::PhysicalDeviceFeatures,
    /// Whether the device has the `hostQueryReset` feature.
    pub host_query_reset: bool,
    /// Whether the device has the `performanceCounterQueryPools` feature.
    pub performance_queries: bool,
    /// Whether the device has the `performanceCounterMultipleQueryPools` feature.
    pub mixes_performance_pools: bool,
    pub families: Vec<vk::QueueFamilyProperties>,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    extensions: Vec<vk::ExtensionProperties>,
}

impl<'a> PhysicalDevice<'a> {
    /// # Safety
    /// `handle` belongs to `instance`.
    pub unsafe fn new(instance: &'a InstanceFunctions, handle: vk::PhysicalDevice) -> Self {
        let vk = &instance.vk;
        // SAFETY: these Vulkan 1.0 queries need only a physical device of the instance.
        let (properties, features, extensions, families, memory) = unsafe {
            (
                vk.get_physical_device_properties(handle),
                vk.get_physical_device_features(handle),
                vk.enumerate_device_extension_properties(handle),
                vk.get_physical_device_queue_family_properties(handle),
                vk.get_physical_device_memory_properties(handle),
            )
        };
        let name = properties.device_name_as_c_str().unwrap_or_default();
        let mut physical = Self {
            instance,
            handle,
            identity: GpuIdentity {
                vendor_id: properties.vendor_id,
                device_id: properties.device_id,
                name: name.to_string_lossy().into_owned(),
                ..GpuIdentity::default()
            },
            api_version: instance.api_version.min(properties.api_version),
            properties,
            driver_id: None,
            driver: None,
            features,
            host_query_reset: false,
            performance_queries: false,
            mixes_performance_pools: false,
            families,
            memory,
            extensions: extensions.unwrap_or_default(),
        };
        physical.read_identity();
        physical.read_driver();
        physical.read_query_features();
        physical
    }

    fn read_identity(&mut self) {
        let mut ids = vk::PhysicalDeviceIDProperties::default();
        let mut pci = vk::PhysicalDevicePCIBusInfoPropertiesEXT::default();
        let has_pci = self.supports(ash::ext::pci_bus_info::NAME);
        let mut chain = vk::PhysicalDeviceProperties2::default();
        if self.api_version >= vk::API_VERSION_1_1 {
            chain = chain.push_next(&mut ids);
        }
        if has_pci {
            chain = chain.push_next(&mut pci);
        }
        if let Some(get_properties) = self.instance.get_properties2(self.api_version) {
            // SAFETY: the chain holds only structures of the device's version and extensions.
            unsafe { get_properties(self.handle, &mut chain) };
        }
        self.identity.uuid = Some(ids.device_uuid).filter(|uuid| *uuid != [0; 16]);
        self.identity.pci = has_pci.then_some(PciAddress {
            domain: pci.pci_domain,
            bus: pci.pci_bus,
            device: pci.pci_device,
            function: pci.pci_function,
        });
    }

    fn read_driver(&mut self) {
        let tells = self.properties.api_version >= vk::API_VERSION_1_2
            || self.supports(ash::khr::driver_properties::NAME);
        let get_properties = self.instance.get_properties2(self.api_version);
        let Some(get_properties) = get_properties.filter(|_| tells) else {
            return;
        };
        let mut driver = vk::PhysicalDeviceDriverProperties::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut driver);
        // SAFETY: the device has the version or the extension of the structure in the chain.
        unsafe { get_properties(self.handle, &mut chain) };
        let parts = [driver.driver_name_as_c_str(), driver.driver_info_as_c_str()];
        let parts = parts.map(|part| part.unwrap_or_default().to_string_lossy());
        self.driver = Some(parts.join(" ").trim().into());
        self.driver_id = Some(driver.driver_id);
    }

    /// Returns words that differ between drivers, and between the releases of one.
    pub fn driver_and_version(&self) -> String {
        // Some drivers put their version only into the number.
        let number = self.properties.driver_version;
        let words = self.driver.as_deref().unwrap_or("driver");
        format!("{words} ({number:#x})")
    }

    fn read_query_features(&mut self) {
        // The version and the extension both promise the feature. We check all the same: if we
        // enabled a feature that the driver lacks, the program would get no device.
        if self.api_version >= vk::API_VERSION_1_2
            || self.supports(ash::ext::host_query_reset::NAME)
        {
            let mut reset = vk::PhysicalDeviceHostQueryResetFeatures::default();
            // SAFETY: the device has the version or the extension of this structure.
            unsafe { self.read_features((&raw mut reset).cast()) };
            self.host_query_reset = reset.host_query_reset == vk::TRUE;
        }
        if self.supports(ash::khr::performance_query::NAME) {
            let mut queries = vk::PhysicalDevicePerformanceQueryFeaturesKHR::default();
            // SAFETY: the device has the extension of this structure.
            unsafe { self.read_features((&raw mut queries).cast()) };
            self.performance_queries = queries.performance_counter_query_pools == vk::TRUE;
            self.mixes_performance_pools =
                queries.performance_counter_multiple_query_pools == vk::TRUE;
        }
    }

    /// Has the driver fill in a structure of features. It stays as it is if the driver cannot be
    /// asked.
    ///
    /// # Safety
    /// `structure` points to a writable structure of features that the device knows.
    pub(crate) unsafe fn read_features(&self, structure: *mut c_void) {
        let mut chain = vk::PhysicalDeviceFeatures2 {
            p_next: structure,
            ..Default::default()
        };
        if let Some(get_features) = self.instance.get_features2(self.api_version) {
            // SAFETY: the handle is live, and the caller guarantees that the device knows the
            // structure.
            unsafe { get_features(self.handle, &mut chain) };
        }
    }

    /// Whether we can enable an extension. Each of ours depends on
    /// `vkGetPhysicalDeviceProperties2`.
    pub fn supports(&self, extension: &CStr) -> bool {
        let mut offered = self.extensions.iter();
        self.instance.get_properties2(self.api_version).is_some()
            && offered.any(|offered| offered.extension_name_as_c_str() == Ok(extension))
    }

    /// Whether the program may use a version of Vulkan that is newer than our tables.
    pub fn is_newer_than_tables(&self) -> bool {
        let [major, minor] = crate::extensions::NEWEST_VERSION;
        self.api_version >= vk::make_api_version(0, major, minor + 1, 0)
    }

    /// Has the device seem to offer nothing that would have to be enabled.
    pub fn forget_extensions(&mut self) {
        self.extensions.clear();
        self.host_query_reset = false;
    }
}

/// Spells a Vulkan version as `1.3.250`.
pub fn version_text(version: u32) -> String {
    let major = vk::api_version_major(version);
    let minor = vk::api_version_minor(version);
    let patch = vk::api_version_patch(version);
    format!("{major}.{minor}.{patch}")
}
