//! Vulkan from the program's side, for the command: what the devices can do, and whether the layer
//! gets into a process. No part of the layer calls this.

mod abilities;
mod exercise;

use std::ffi::{CStr, CString};
use std::path::Path;

use ash::vk;
use serde::{Deserialize, Serialize};
use stagelight_format::counters::DeviceCounters;

pub use abilities::{Abilities, QueueFamily};

use super::counters::Probe;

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
    const MENDED: u32 = vk::make_api_version(0, 1, 3, 247);

    /// It calls no driver.
    pub fn find() -> Option<Self> {
        // SAFETY: loading the system's Vulkan loader is what any Vulkan program does.
        let version = unsafe { ash::Entry::load().ok()?.try_enumerate_instance_version() };
        Some(Self(version.ok()?.unwrap_or(vk::API_VERSION_1_0)))
    }

    pub fn version(self) -> String {
        dotted(self.0)
    }

    /// Of several manifests for one layer. Newer loaders take the first.
    pub fn takes_the_last_manifest(self) -> bool {
        self.0 < Self::MENDED
    }

    /// Whether `VK_INSTANCE_LAYERS` passes over implicit layers, as on Debian 12.
    pub fn names_only_explicit_layers(self) -> bool {
        (vk::make_api_version(0, 1, 3, 234)..Self::MENDED).contains(&self.0)
    }
}

/// An instance with at least one device.
pub struct Vulkan {
    entry: ash::Entry,
    instance: ash::Instance,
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
        let vulkan = Self {
            // SAFETY: the instance is live.
            devices: unsafe { instance.enumerate_physical_devices() }.unwrap_or_default(),
            entry,
            instance,
        };
        match vulkan.devices.is_empty() {
            true => Err(Unavailable::Device),
            false => Ok(vulkan),
        }
    }

    /// Shows `visit` each device's counters, with a way to ask how many passes some ids take.
    pub fn counters<T>(
        &self,
        visit: impl Fn(&DeviceCounters, &dyn Fn(&[u32]) -> u32) -> T,
    ) -> Vec<T> {
        let one = |&physical| {
            // SAFETY: the instance is of Vulkan 1.1, owns the device, and outlives the probe.
            let probe = unsafe { Probe::new(&self.entry, &self.instance, physical) };
            visit(&probe.catalogue, &|ids| probe.passes(ids))
        };
        self.devices.iter().map(one).collect()
    }
}

impl Drop for Vulkan {
    fn drop(&mut self) {
        // SAFETY: nothing that was made from the instance outlives a call.
        unsafe { self.instance.destroy_instance(None) };
    }
}

fn dotted(version: u32) -> String {
    let parts = [
        vk::api_version_major,
        vk::api_version_minor,
        vk::api_version_patch,
    ];
    parts.map(|part| part(version).to_string()).join(".")
}

/// Whether a build of the layer is in this process. If it could not be, the dynamic linker's reason.
pub fn has_loaded(library: &Path) -> Result<bool, String> {
    let path = CString::new(library.as_os_str().as_encoded_bytes());
    let path = path.map_err(|error| error.to_string())?;
    // SAFETY: the library is our own, and `dlerror` has a message after a failed `dlopen`.
    unsafe {
        if !libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD).is_null() {
            return Ok(true);
        }
        match libc::dlopen(path.as_ptr(), libc::RTLD_NOW).is_null() {
            true => Err(CStr::from_ptr(libc::dlerror()).to_string_lossy().into()),
            false => Ok(false),
        }
    }
}
