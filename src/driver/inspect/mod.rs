//! Vulkan from the program's side, for the command: what the devices can do, and whether the layer
//! gets into a process. No part of the layer calls this.

mod abilities;
pub mod workloads;

use std::ffi::{CStr, CString};
use std::path::Path;

use ash::prelude::VkResult;
use ash::vk;
use serde::{Deserialize, Serialize};
use stagelight_format::counters::{BackEnd, DeviceCounters};
use stagelight_format::timeline::GpuIdentity;

use crate::counters::CounterProbe;
use crate::instance::InstanceFunctions;
use crate::physical_device::{PhysicalDevice, version_text};
use workloads::{Observed, Workload};

pub use abilities::{Abilities, QueueFamily};

/// Why a program gets no Vulkan here.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Unavailable {
    #[error("there is no Vulkan loader: {0}")]
    Loader(String),
    #[error("the Vulkan loader finds no driver")]
    Driver,
    #[error("vkCreateInstance fails: {0}")]
    Instance(String),
    #[error("Vulkan finds no device")]
    Device,
}

impl Unavailable {
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Loader(_) => "install libvulkan1",
            Self::Driver => {
                "install your GPU's Vulkan driver, or mesa-vulkan-drivers to do without a GPU"
            }
            Self::Instance(_) => "VK_LOADER_DEBUG=all shows which driver or layer refuses",
            Self::Device => {
                "check that you may open /dev/dri/renderD* or /dev/nvidia*, or install \
                 mesa-vulkan-drivers to do without a GPU"
            }
        }
    }
}

/// This machine's Vulkan loader, and its habits.
#[derive(Clone, Copy)]
pub struct Loader(u32);

impl Loader {
    /// The release that put the choice of layers in order.
    const ORDERED_LAYERS: u32 = vk::make_api_version(0, 1, 3, 247);

    /// It calls no driver.
    pub fn find() -> Option<Self> {
        // SAFETY: loading the system's Vulkan loader is what any Vulkan program does.
        let version = unsafe { ash::Entry::load().ok()?.try_enumerate_instance_version() };
        Some(Self(version.ok()?.unwrap_or(vk::API_VERSION_1_0)))
    }

    pub fn version(self) -> String {
        version_text(self.0)
    }

    /// Whether the loader takes the last of several manifests for one layer. Newer loaders take the
    /// first.
    pub fn takes_the_last_manifest(self) -> bool {
        self.0 < Self::ORDERED_LAYERS
    }

    /// Whether `VK_INSTANCE_LAYERS` passes over implicit layers, as on Debian 12.
    pub fn names_only_explicit_layers(self) -> bool {
        (vk::make_api_version(0, 1, 3, 234)..Self::ORDERED_LAYERS).contains(&self.0)
    }
}

/// An instance with at least one device.
pub struct Vulkan {
    /// This keeps the loader's library in the process.
    _entry: ash::Entry,
    instance: InstanceFunctions,
    devices: Vec<vk::PhysicalDevice>,
}

impl Vulkan {
    pub fn open() -> Result<Self, Unavailable> {
        // SAFETY: loading the system's Vulkan loader is what any Vulkan program does.
        let entry = unsafe { ash::Entry::load() };
        let entry = entry.map_err(|error| Unavailable::Loader(error.to_string()))?;
        let application = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_1);
        let info = vk::InstanceCreateInfo::default().application_info(&application);
        // SAFETY: the create info is valid.
        let instance = match unsafe { entry.create_instance(&info, None) } {
            Ok(instance) => instance,
            Err(vk::Result::ERROR_INCOMPATIBLE_DRIVER) => return Err(Unavailable::Driver),
            Err(error) => return Err(Unavailable::Instance(error.to_string())),
        };
        // SAFETY: the instance has just been created.
        let devices = unsafe { instance.enumerate_physical_devices() }.unwrap_or_default();
        let get_proc_addr = entry.static_fn().get_instance_proc_addr;
        // SAFETY: the instance has this version and no extension, and lives until we are dropped.
        let instance = unsafe {
            InstanceFunctions::new(
                get_proc_addr,
                instance.handle(),
                vk::API_VERSION_1_1,
                |_| false,
            )
        };
        let vulkan = Self {
            _entry: entry,
            instance,
            devices,
        };
        if vulkan.devices.is_empty() {
            return Err(Unavailable::Device);
        }
        Ok(vulkan)
    }

    fn physical_devices(&self) -> impl Iterator<Item = PhysicalDevice<'_>> {
        // SAFETY: the instance has listed each of these handles.
        let describe = |&handle| unsafe { PhysicalDevice::new(&self.instance, handle) };
        self.devices.iter().map(describe)
    }

    /// Tells what the layer could do on each device.
    pub fn abilities(&self) -> Vec<Abilities> {
        self.physical_devices()
            .map(|physical| Abilities::of(&physical))
            .collect()
    }

    /// Runs a workload on the nth device.
    pub fn run(&self, device: usize, workload: Workload) -> VkResult<Observed> {
        let physical = self.physical_devices().nth(device);
        let physical = physical.ok_or(vk::Result::ERROR_FEATURE_NOT_PRESENT)?;
        workloads::run(&physical, workload)
    }

    /// Shows `visit` each device and its counters, with a way to ask how many passes some ids take.
    pub fn counters<T>(
        &self,
        visit: impl Fn(&GpuIdentity, &DeviceCounters, &dyn Fn(&[u32]) -> u32) -> T,
    ) -> Vec<T> {
        let visit_device = |physical: PhysicalDevice| {
            // SAFETY: the probe is dropped here, before the instance.
            let probe = unsafe { CounterProbe::new(&physical, &BackEnd::QUERIES) };
            visit(&physical.identity, &probe.catalogue, &|ids| {
                probe.passes(ids)
            })
        };
        self.physical_devices().map(visit_device).collect()
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        // SAFETY: nothing that was made from the instance outlives a call.
        unsafe { self.instance.vk.destroy_instance(None) };
    }
}

/// Whether a build of the layer is in this process. If it could not be, the dynamic linker's
/// reason.
pub fn has_loaded(library: &Path) -> Result<bool, String> {
    let path = CString::new(library.as_os_str().as_encoded_bytes());
    let path = path.map_err(|error| error.to_string())?;
    // SAFETY: with `RTLD_NOLOAD`, nothing is loaded and no code runs.
    if !unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_null() {
        return Ok(true);
    }
    // SAFETY: the library is our own, and loading it starts nothing.
    if !unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) }.is_null() {
        return Ok(false);
    }
    // SAFETY: `dlerror` has a terminated message after a failed `dlopen`.
    let reason = unsafe { CStr::from_ptr(libc::dlerror()) };
    Err(reason.to_string_lossy().into())
}
