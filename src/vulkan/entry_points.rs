//! The loader's way into the layer: negotiation, and the two functions that hand out our hooks.

use std::ffi::{CStr, c_char, c_void};

use ash::vk::{self, Handle};
use stagelight_runtime::host::panic::contain;

use crate::device::Device;
use crate::instance::{self, Instance};
use crate::loader::HookAddress;
use crate::{commands, device_setup, hooks, untraced};

const INTERFACE_VERSION: u32 = 2;

#[repr(C)]
pub struct Negotiation {
    tag: i32,
    next: *mut c_void,
    version: u32,
    get_instance_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
    get_device_proc_addr: Option<vk::PFN_vkGetDeviceProcAddr>,
    get_physical_device_proc_addr: Option<vk::PFN_vkGetInstanceProcAddr>,
}

/// Agrees on the interface's version with the loader, and gives it our entry points.
///
/// # Safety
/// `interface` points to the loader's `VkNegotiateLayerInterface`.
pub unsafe fn negotiate(interface: *mut Negotiation) -> vk::Result {
    // SAFETY: the caller's promise.
    match unsafe { interface.as_mut() } {
        Some(interface) if interface.version >= INTERFACE_VERSION => {
            interface.version = INTERFACE_VERSION;
            interface.get_instance_proc_addr = Some(get_instance_proc_addr);
            interface.get_device_proc_addr = Some(get_device_proc_addr);
            interface.get_physical_device_proc_addr = None;
            vk::Result::SUCCESS
        }
        _ => vk::Result::ERROR_INITIALIZATION_FAILED,
    }
}

unsafe extern "system" fn get_instance_proc_addr(
    handle: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: Vulkan requires a name that ends with a zero byte.
    let name = unsafe { CStr::from_ptr(name) };
    let ours = match name.to_bytes() {
        b"vkGetInstanceProcAddr" => get_instance_proc_addr as *const (),
        b"vkGetDeviceProcAddr" => get_device_proc_addr as _,
        b"vkCreateInstance" => instance::create as _,
        b"vkDestroyInstance" => instance::destroy as _,
        b"vkCreateDevice" => device_setup::create as _,
        _ if handle.is_null() => return None,
        _ => {
            // SAFETY: Vulkan requires an instance that is live, if it is not null.
            let next = unsafe { Instance::of(handle) }?.functions.function(name)?;
            // Other device commands reach us through the device's table.
            let hook = hooks::find(name).filter(|_| hooks::is_debug_utils(name));
            match hook.or_else(|| hooks::listeners::find(name)) {
                Some(hook) => hook.0,
                None => return Some(next),
            }
        }
    };
    HookAddress(ours).function()
}

/// # Safety
/// `handle` is a live device, and `name` is terminated.
unsafe extern "system" fn get_device_proc_addr(
    handle: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: Vulkan requires a terminated name.
    let name = unsafe { CStr::from_ptr(name) };
    if name == c"vkGetDeviceProcAddr" {
        return HookAddress(get_device_proc_addr as _).function();
    }
    // SAFETY: Vulkan requires a live device.
    let Some(device) = (unsafe { Device::of(handle) }) else {
        // SAFETY: Vulkan requires a live device.
        return unsafe { untraced::function(handle, name) };
    };
    let next = device.dispatch.visible_function(name)?;
    let hook = || hooks::find(name).or_else(|| commands::hook_if_unknown(device, name, next));
    contain(hook)
        .flatten()
        .map_or(Some(next), HookAddress::function)
}
