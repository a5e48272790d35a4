//! Instances, and what they tell of physical devices.

use std::ffi::{CStr, c_char};
use std::sync::Arc;

use ash::vk::{self, Handle};

use super::handle_map::HandleMap;
use super::loader::{self, InstanceLink};
use super::{array, readback};
use crate::host::panic::contain;
use crate::timeline::{GpuIdentity, PciAddress};

static INSTANCES: HandleMap<Instance, 16> = HandleMap::new();

/// What a Vulkan 1.0 instance needs for us to tell cards apart and to enable device extensions,
/// with the commands that each brings.
const WANTED_EXTENSIONS: [(&CStr, &[&CStr]); 2] = [
    (
        ash::khr::get_physical_device_properties2::NAME,
        &[
            c"vkGetPhysicalDeviceFeatures2KHR",
            c"vkGetPhysicalDeviceFormatProperties2KHR",
            c"vkGetPhysicalDeviceImageFormatProperties2KHR",
            c"vkGetPhysicalDeviceMemoryProperties2KHR",
            c"vkGetPhysicalDeviceProperties2KHR",
            c"vkGetPhysicalDeviceQueueFamilyProperties2KHR",
            c"vkGetPhysicalDeviceSparseImageFormatProperties2KHR",
        ],
    ),
    (
        ash::khr::external_fence_capabilities::NAME,
        &[c"vkGetPhysicalDeviceExternalFencePropertiesKHR"],
    ),
];

/// The program's list of extensions with ours added.
pub struct ExtensionList {
    pub names: Vec<*const c_char>,
    /// The commands of those that we added. The program must not find them.
    pub hidden: Vec<&'static CStr>,
}

impl ExtensionList {
    /// # Safety
    /// `names` holds `count` terminated strings, which outlive the list.
    pub unsafe fn new(names: *const *const c_char, count: u32) -> Self {
        Self {
            // SAFETY: the caller's promise.
            names: unsafe { array(names, count) }.to_vec(),
            hidden: Vec::new(),
        }
    }

    pub fn contains(&self, extension: &CStr) -> bool {
        // SAFETY: promised to `new`.
        (self.names.iter()).any(|&name| unsafe { CStr::from_ptr(name) } == extension)
    }

    pub fn add(&mut self, extension: &'static CStr, commands: &[&'static CStr]) {
        if !self.contains(extension) {
            self.names.push(extension.as_ptr());
            self.hidden.extend(commands);
        }
    }
}

pub struct Instance {
    pub vk: ash::Instance,
    get_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    api_version: u32,
    hidden: Vec<&'static CStr>,
}

impl Instance {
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

    /// The next layer's function, if the program would find it without us.
    pub fn visible_function(&self, name: &CStr) -> vk::PFN_vkVoidFunction {
        self.function(name).filter(|_| !self.hidden.contains(&name))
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
        let properties2 = match api_version >= vk::API_VERSION_1_1 {
            true => self.function(c"vkGetPhysicalDeviceProperties2"),
            false if self.api_version >= vk::API_VERSION_1_1 => None,
            false => self.function(c"vkGetPhysicalDeviceProperties2KHR"),
        };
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
            families,
            memory,
        };

        let mut ids = vk::PhysicalDeviceIDProperties::default();
        let mut pci = vk::PhysicalDevicePCIBusInfoPropertiesEXT::default();
        let has_pci = card.supports(ash::ext::pci_bus_info::NAME);
        if let Some(function) = properties2 {
            let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut ids);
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
    contain(readback::start_once);

    // SAFETY: valid usage.
    let (application, mut extensions) = unsafe {
        let names = info.pp_enabled_extension_names;
        let extensions = ExtensionList::new(names, info.enabled_extension_count);
        (info.p_application_info.as_ref(), extensions)
    };
    let api_version = application.map_or(0, |application| application.api_version);
    if api_version < vk::API_VERSION_1_1 {
        // The loader withholds from each driver the extensions that it lacks.
        for (extension, commands) in WANTED_EXTENSIONS {
            extensions.add(extension, commands);
        }
    }
    info = info.enabled_extension_names(&extensions.names);

    // SAFETY: the program's arguments, but for the longer list.
    let result = unsafe { next(&info, allocator, created) };
    if result == vk::Result::SUCCESS {
        // SAFETY: the instance has just been created.
        unsafe {
            let get_proc_addr = link.get_instance_proc_addr;
            let instance = Instance {
                vk: ash::Instance::load(
                    &ash::StaticFn {
                        get_instance_proc_addr: get_proc_addr,
                    },
                    *created,
                ),
                get_proc_addr,
                api_version,
                hidden: extensions.hidden,
            };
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
            (instance.vk.fp_v1_0().destroy_instance)(handle, allocator);
        }
    }
}
