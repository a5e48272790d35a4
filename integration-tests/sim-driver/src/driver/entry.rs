//! The library's exports, and the lookup of commands by name.

use std::ffi::{CStr, c_char};

use ash::vk;

use super::device::Device;
use super::ffi::{self, Unused};
use super::table::{self, Address, Needs};
use super::{DRIVER, apply, check_alive, log};
use crate::fault::Injection;

#[unsafe(no_mangle)]
extern "system" fn vk_icdNegotiateLoaderICDInterfaceVersion(version: &mut u32) -> vk::Result {
    *version = (*version).min(5);
    vk::Result::SUCCESS
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn vk_icdGetInstanceProcAddr(_: Unused, name: *const c_char) -> Address {
    check_alive("vkGetInstanceProcAddr");
    // SAFETY: Vulkan's contract.
    let name = unsafe { text(name) };
    table::instance_command(name)
        .or_else(|| table::physical_device_command(name))
        .or_else(|| table::device_command(name).map(|(_, address)| address))
        .unwrap_or(std::ptr::null())
}

#[unsafe(no_mangle)]
unsafe extern "system" fn vk_icdGetPhysicalDeviceProcAddr(
    _: Unused,
    name: *const c_char,
) -> Address {
    check_alive("vk_icdGetPhysicalDeviceProcAddr");
    // SAFETY: Vulkan's contract.
    table::physical_device_command(unsafe { text(name) }).unwrap_or(std::ptr::null())
}

pub unsafe extern "system" fn get_device_proc_addr(
    device: &Device,
    name: *const c_char,
) -> Address {
    device.check("vkGetDeviceProcAddr");
    let enabled = &device.enabled;
    // SAFETY: Vulkan's contract.
    table::device_command(unsafe { text(name) })
        .filter(|(needs, _)| match *needs {
            Needs::Core(minor) => vk::api_version_minor(enabled.api_version) >= minor,
            Needs::Extension(extension) => enabled.extensions.contains(&extension),
            Needs::DebugUtils => enabled.debug_utils,
        })
        .map_or(std::ptr::null(), |(_, address)| address)
}

/// Takes JSON such as `{"fault": "Hold"}` or `{"card": 1, "fault": {"Drift": {"ppm": 500}}}`.
/// Returns whether it made sense.
#[unsafe(no_mangle)]
unsafe extern "C" fn sim_driver_inject(json: *const c_char) -> bool {
    // SAFETY: the caller passes a C string.
    let injection = serde_json::from_str(unsafe { text(json) });
    let Ok(Injection { card, fault }) =
        injection.inspect_err(|error| log::print(format_args!("bad fault: {error}")))
    else {
        return false;
    };
    let gpus = match card {
        Some(index) => DRIVER.gpus.get(index..=index),
        None => Some(&DRIVER.gpus[..]),
    };
    gpus.map(|gpus| apply(fault, gpus)).is_some()
}

/// # Safety
/// As for [`ffi::string`].
unsafe fn text<'a>(text: *const c_char) -> &'a str {
    // SAFETY: the caller's promise.
    CStr::to_str(unsafe { ffi::string(text) }).unwrap_or_default()
}
