//! Instances, and what they tell of physical devices.

use std::ffi::CStr;
use std::sync::Arc;

use ash::vk::{self, Handle};
use stagelight_format::timeline::{GpuIdentity, PciAddress};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::producer;

use super::extensions::ExtensionList;
use super::handle_map::HandleMap;
use super::loader::{self, InstanceLink};
use super::messages::{self, Messenger};
use super::{calibration, counters, display, layer_settings, readback};

static INSTANCES: HandleMap<Instance, 16> = HandleMap::new();

/// The queries for properties and for features that take a chain.
const CORE_QUERIES: [&CStr; 2] = [
    c"vkGetPhysicalDeviceProperties2",
    c"vkGetPhysicalDeviceFeatures2",
];
const KHR_QUERIES: [&CStr; 2] = [
    c"vkGetPhysicalDeviceProperties2KHR",
    c"vkGetPhysicalDeviceFeatures2KHR",
];

pub struct Instance {
    pub vk: ash::Instance,
    get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    /// At least 1.1, which we need to tell cards apart and to enable device extensions.
    api_version: u32,
    /// Whether the program asked for 1.0.
    pub version_raised: bool,
    /// The device commands of extensions that we enabled and the program did not.
    pub hidden: Vec<&'static CStr>,
    pub messenger: Option<Box<Messenger>>,
    /// Whether it has what we need to learn when frames are shown.
    pub watches_surfaces: bool,
    /// Looked up at creation. Later, the loader would answer with the top of the chain.
    queries: Vec<(&'static CStr, unsafe extern "system" fn())>,
}

impl Instance {
    /// `has_khr` tells whether it has `VK_KHR_get_physical_device_properties2`.
    ///
    /// # Safety
    /// `handle` is live, and `get_proc_addr` knows it.
    pub unsafe fn new(
        get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
        handle: vk::Instance,
        api_version: u32,
        has_khr: bool,
    ) -> Self {
        let names = calibration::queries()
            .chain(counters::QUERIES)
            .chain(messages::COMMANDS)
            .chain([display::SURFACE_QUERY])
            .chain(CORE_QUERIES)
            .chain(KHR_QUERIES.into_iter().filter(|_| has_khr));
        let functions = ash::StaticFn {
            get_instance_proc_addr: get_proc_addr,
        };
        // SAFETY: the caller's promise.
        unsafe {
            let query = |name: &'static CStr| Some((name, get_proc_addr(handle, name.as_ptr())?));
            Self {
                vk: ash::Instance::load(&functions, handle),
                get_proc_addr,
                api_version,
                version_raised: false,
                hidden: Vec::new(),
                messenger: None,
                watches_surfaces: false,
                queries: names.filter_map(query).collect(),
            }
        }
    }

    /// # Safety
    /// `handle` is a live instance or physical device, and stays so while the result is in use.
    pub unsafe fn of<'a>(handle: impl Handle) -> Option<&'a Self> {
        // SAFETY: the caller's promise.
        unsafe { INSTANCES.get(loader::dispatch_key(handle)) }
    }

    pub fn function(&self, name: &CStr) -> vk::PFN_vkVoidFunction {
        // SAFETY: the instance is live.
        unsafe { (self.get_proc_addr)(self.vk.handle(), name.as_ptr()) }
    }

    /// One of the physical-device commands that we use beyond Vulkan 1.0.
    pub fn query(&self, name: &CStr) -> vk::PFN_vkVoidFunction {
        let found = self.queries.iter().find(|(known, _)| *known == name);
        found.map(|&(_, function)| function)
    }

    pub fn features_query(&self, card: &Card) -> Option<vk::PFN_vkGetPhysicalDeviceFeatures2> {
        let is_1_1 = card.api_version >= vk::API_VERSION_1_1;
        let [_, name] = if is_1_1 { CORE_QUERIES } else { KHR_QUERIES };
        // SAFETY: that is the function's type.
        self.query(name).map(|function| unsafe { cast(function) })
    }

    /// Learns what we need of a physical device.
    ///
    /// # Safety
    /// `handle` belongs to this instance.
    pub unsafe fn examine(&self, handle: vk::PhysicalDevice) -> Card {
        // SAFETY: the caller's promise.
        let (properties, extensions, families, memory) = unsafe {
            (
                self.vk.get_physical_device_properties(handle),
                self.vk.enumerate_device_extension_properties(handle),
                self.vk.get_physical_device_queue_family_properties(handle),
                self.vk.get_physical_device_memory_properties(handle),
            )
        };
        let name = properties.device_name_as_c_str().unwrap_or_default();
        let api_version = self.api_version.min(properties.api_version);
        let is_1_1 = api_version >= vk::API_VERSION_1_1;
        let queries = if is_1_1 { CORE_QUERIES } else { KHR_QUERIES };
        let [properties2, features2] = queries.map(|name| self.query(name));
        let mut card = Card {
            identity: GpuIdentity {
                vendor_id: properties.vendor_id,
                device_id: properties.device_id,
                name: name.to_string_lossy().into_owned(),
                ..GpuIdentity::default()
            },
            api_version,
            timestamp_period: properties.limits.timestamp_period,
            extensions: extensions.unwrap_or_default(),
            extensible: properties2.is_some(),
            resets_on_host: false,
            // SAFETY: the caller's promise.
            features: unsafe { self.vk.get_physical_device_features(handle) },
            performance_queries: false,
            mixes_performance_pools: false,
            families,
            memory,
        };

        let mut ids = vk::PhysicalDeviceIDProperties::default();
        let mut pci = vk::PhysicalDevicePCIBusInfoPropertiesEXT::default();
        let has_pci = card.supports(ash::ext::pci_bus_info::NAME);
        if let Some(function) = properties2 {
            let mut chain = vk::PhysicalDeviceProperties2::default();
            if is_1_1 {
                chain = chain.push_next(&mut ids);
            }
            if has_pci {
                chain = chain.push_next(&mut pci);
            }
            // SAFETY: that is the function's type, and the device supports what is in the chain.
            unsafe { cast::<vk::PFN_vkGetPhysicalDeviceProperties2>(function)(handle, &mut chain) };
        }
        card.identity.uuid = Some(ids.device_uuid).filter(|uuid| *uuid != [0; 16]);
        card.identity.pci = has_pci.then_some(PciAddress {
            domain: pci.pci_domain,
            bus: pci.pci_bus,
            device: pci.pci_device,
            function: pci.pci_function,
        });

        // Version and extension both promise the feature, but were we to ask a driver for one
        // that it lacks, the program would get no device.
        let promised =
            api_version >= vk::API_VERSION_1_2 || card.supports(ash::ext::host_query_reset::NAME);
        if let Some(function) = features2.filter(|_| promised) {
            let mut reset = vk::PhysicalDeviceHostQueryResetFeatures::default();
            let mut chain = vk::PhysicalDeviceFeatures2::default().push_next(&mut reset);
            // SAFETY: that is the function's type, and the device knows what is in the chain.
            unsafe { cast::<vk::PFN_vkGetPhysicalDeviceFeatures2>(function)(handle, &mut chain) };
            card.resets_on_host = reset.host_query_reset == vk::TRUE;
        }
        let offered = card.supports(ash::khr::performance_query::NAME);
        if let Some(function) = features2.filter(|_| offered) {
            let mut queries = vk::PhysicalDevicePerformanceQueryFeaturesKHR::default();
            let mut chain = vk::PhysicalDeviceFeatures2::default().push_next(&mut queries);
            // SAFETY: as above.
            unsafe { cast::<vk::PFN_vkGetPhysicalDeviceFeatures2>(function)(handle, &mut chain) };
            card.performance_queries = queries.performance_counter_query_pools == vk::TRUE;
            card.mixes_performance_pools =
                queries.performance_counter_multiple_query_pools == vk::TRUE;
        }
        card
    }
}

/// Gives a function from `vkGet*ProcAddr` its real type.
///
/// # Safety
/// `F` is that type.
#[inline(always)]
pub unsafe fn cast<F: Copy>(function: unsafe extern "system" fn()) -> F {
    const { assert!(size_of::<F>() == size_of::<usize>()) };
    // SAFETY: the caller's promise.
    unsafe { std::mem::transmute_copy(&function) }
}

/// A physical device.
pub struct Card {
    pub identity: GpuIdentity,
    /// The version that the program may use on it.
    pub api_version: u32,
    pub timestamp_period: f32,
    /// Whether it has the `hostQueryReset` feature.
    pub resets_on_host: bool,
    pub features: vk::PhysicalDeviceFeatures,
    /// Whether it has the `performanceCounterQueryPools` feature.
    pub performance_queries: bool,
    /// Likewise for `performanceCounterMultipleQueryPools`.
    pub mixes_performance_pools: bool,
    pub families: Vec<vk::QueueFamilyProperties>,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    extensions: Vec<vk::ExtensionProperties>,
    /// Whether `vkGetPhysicalDeviceProperties2` works, on which every extension of ours depends.
    extensible: bool,
}

impl Card {
    pub fn supports(&self, extension: &CStr) -> bool {
        let mut all = self.extensions.iter();
        self.extensible && all.any(|it| it.extension_name_as_c_str() == Ok(extension))
    }
}

pub unsafe extern "system" fn create(
    info: *const vk::InstanceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::Instance,
) -> vk::Result {
    // SAFETY: valid usage, and the loader's link leads to the next layer.
    let (mut info, link, next) = unsafe {
        let Some(link) = loader::take_link::<InstanceLink>((*info).p_next) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        let name = c"vkCreateInstance".as_ptr();
        let Some(next) = (link.get_instance_proc_addr)(vk::Instance::null(), name) else {
            return vk::Result::ERROR_INITIALIZATION_FAILED;
        };
        (*info, link, cast::<vk::PFN_vkCreateInstance>(next))
    };
    contain(|| {
        // SAFETY: valid usage.
        producer::configure(&unsafe { layer_settings::given(info.p_next) });
        readback::start_once();
    });

    // SAFETY: valid usage.
    let (application, mut extensions) = unsafe {
        let names = info.pp_enabled_extension_names;
        let extensions = ExtensionList::new(names, info.enabled_extension_count);
        (info.p_application_info.as_ref(), extensions)
    };
    // An added instance extension would do too, but the loader would show it to the program.
    let mut application = application.copied().unwrap_or_default();
    let version_raised = application.api_version < vk::API_VERSION_1_1;
    if version_raised {
        application.api_version = vk::API_VERSION_1_1;
        info.p_application_info = &application;
    }

    let watches_surfaces = contain(|| display::extend_instance(&mut extensions)).unwrap_or(false);
    // SAFETY: the link is the loader's.
    let messenger = contain(|| unsafe { Messenger::plan(&link, &mut extensions) }).flatten();
    info.enabled_extension_count = extensions.names.len() as u32;
    info.pp_enabled_extension_names = extensions.names.as_ptr();

    // SAFETY: the program's arguments, but for the version and what every loader supports.
    let result = unsafe { next(&info, allocator, created) };
    if result == vk::Result::SUCCESS {
        // SAFETY: the instance has just been created.
        unsafe {
            let has_khr = extensions.contains(ash::khr::get_physical_device_properties2::NAME);
            let version = application.api_version;
            let mut instance = Instance {
                version_raised,
                hidden: extensions.hidden,
                messenger,
                watches_surfaces,
                ..Instance::new(link.get_instance_proc_addr, *created, version, has_khr)
            };
            messages::listen(&mut instance);
            INSTANCES.insert(loader::dispatch_key(*created), Arc::new(instance));
        }
    }
    result
}

pub unsafe extern "system" fn destroy(
    handle: vk::Instance,
    allocator: *const vk::AllocationCallbacks,
) {
    if handle.is_null() {
        return;
    }
    // SAFETY: valid usage.
    unsafe {
        if let Some(instance) = INSTANCES.remove(loader::dispatch_key(handle)) {
            messages::stop_listening(&instance);
            (instance.vk.fp_v1_0().destroy_instance)(handle, allocator);
        }
    }
}
