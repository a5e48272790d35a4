//! Devices that we panicked in setting up. Their calls go straight to the next layer.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::Mutex;

use ash::vk::{self, Handle};
use stagelight_driver::ffi::cast;
use stagelight_runtime::host::{lock, panic};

use crate::loader::{self, DeviceLink};
use crate::{device, hooks};

static DEVICES: Mutex<BTreeMap<u64, WayDown>> = Mutex::new(BTreeMap::new());

#[derive(Clone, Copy)]
struct WayDown {
    instance: vk::Instance,
    device: vk::Device,
    of_instance: vk::PFN_vkGetInstanceProcAddr,
    of_device: vk::PFN_vkGetDeviceProcAddr,
}

/// # Safety
/// `device` has just been created through `link`.
pub unsafe fn add(instance: vk::Instance, device: vk::Device, link: DeviceLink) {
    let way = WayDown {
        instance,
        device,
        of_instance: link.get_instance_proc_addr,
        of_device: link.get_device_proc_addr,
    };
    // SAFETY: the caller's promise.
    lock(&DEVICES).insert(unsafe { loader::dispatch_key(device) }, way);
}

/// As `vkGetDeviceProcAddr` of the next layer.
///
/// # Safety
/// `handle` is a live device.
pub unsafe fn function(handle: vk::Device, name: &CStr) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller's promise.
    unsafe { (way_down(handle)?.of_device)(handle, name.as_ptr()) }
}

/// The function to call in a hook's place, if the device is untraced. Only the hooks of debug
/// utils need ask: they are handed out by instance, and so for every device.
///
/// # Safety
/// The hook at `place` has been called for `handle`, and `F` is its type.
#[inline]
pub unsafe fn bypass<F: Copy>(handle: impl Handle, place: usize) -> Option<F> {
    if !panic::happened() {
        return None;
    }
    // SAFETY: the caller's promise, and an instance outlives its devices.
    unsafe {
        let (way, name) = (way_down(handle)?, CString::new(hooks::name(place)).ok()?);
        let of_instance = || (way.of_instance)(way.instance, name.as_ptr());
        Some(cast(function(way.device, &name).or_else(of_instance)?))
    }
}

/// # Safety
/// `handle` is a live device, or its queue or command buffer.
unsafe fn way_down(handle: impl Handle) -> Option<WayDown> {
    // SAFETY: the caller's promise.
    let key = unsafe { loader::dispatch_key(handle) };
    // SAFETY: likewise.
    let is_traced = unsafe { device::DEVICES.get(key) }.is_some();
    // An entry outlives its device, whose key a traced one may take.
    lock(&DEVICES).get(&key).copied().filter(|_| !is_traced)
}
