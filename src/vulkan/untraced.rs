//! Devices that we panicked in setting up. Their calls go straight to the next layer.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::Mutex;

use ash::vk::{self, Handle};

use super::loader::{self, DeviceLink};
use crate::host::lock;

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

/// The next layer's function. `by_instance` also finds those that it knows by instance only.
///
/// # Safety
/// `handle` is a live device, or its queue or command buffer.
#[cold]
pub unsafe fn function(
    handle: impl Handle,
    name: &CStr,
    by_instance: bool,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: the caller's promise, and an instance outlives its devices.
    unsafe {
        let way = *lock(&DEVICES).get(&loader::dispatch_key(handle))?;
        let of_instance = || by_instance.then(|| (way.of_instance)(way.instance, name.as_ptr()))?;
        (way.of_device)(way.device, name.as_ptr()).or_else(of_instance)
    }
}
