//! Devices that we panicked in setting up. Their calls go straight to the next layer.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::Mutex;

use ash::vk::{self, Handle};
use stagelight_driver::ffi::cast;
use stagelight_runtime::host::{lock, panic};

use crate::device::Device;
use crate::loader::{self, DeviceLink};

static DEVICES: Mutex<BTreeMap<u64, UntracedDevice>> = Mutex::new(BTreeMap::new());

/// What it takes to find the next layer's functions for a device that has no dispatch table of
/// ours.
#[derive(Clone, Copy)]
struct UntracedDevice {
    instance: vk::Instance,
    device: vk::Device,
    get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    get_device_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    command_name: fn(usize) -> &'static str,
}

/// `command_name` gives the name of the hook with an index.
///
/// # Safety
/// `device` has just been created on `instance`, through `link`.
pub unsafe fn add(
    instance: vk::Instance,
    device: vk::Device,
    link: DeviceLink,
    command_name: fn(usize) -> &'static str,
) {
    let untraced = UntracedDevice {
        instance,
        device,
        get_instance_proc_addr: link.get_instance_proc_addr,
        get_device_proc_addr: link.get_device_proc_addr,
        command_name,
    };
    // SAFETY: a device that has just been created is live.
    let key = unsafe { loader::dispatch_key(device) };
    lock(&DEVICES).insert(key, untraced);
}

/// Calls the next layer's `vkGetDeviceProcAddr`.
///
/// # Safety
/// `handle` is a live device.
pub unsafe fn function(handle: vk::Device, name: &CStr) -> vk::PFN_vkVoidFunction {
    // SAFETY: the device is live, and the name is terminated.
    unsafe { (find(handle)?.get_device_proc_addr)(handle, name.as_ptr()) }
}

/// Returns the function to call instead of a hook, if the device is untraced. Only the hooks of
/// debug utils need to ask: they are handed out by instance, and so for every device.
///
/// # Safety
/// The hook with this index has been called for `handle`, which is live, and `F` is its type.
#[inline]
pub unsafe fn bypass<F: Copy>(handle: impl Handle, hook: usize) -> Option<F> {
    if !panic::happened() {
        return None;
    }
    // SAFETY: the caller guarantees a live handle.
    let untraced = unsafe { find(handle) }?;
    let name = CString::new((untraced.command_name)(hook)).ok()?;
    // SAFETY: an instance outlives its devices, and the name is terminated.
    let by_instance =
        || unsafe { (untraced.get_instance_proc_addr)(untraced.instance, name.as_ptr()) };
    // SAFETY: a device outlives its queues and command buffers.
    let next = unsafe { function(untraced.device, &name) }.or_else(by_instance)?;
    // SAFETY: the function was found by the hook's name, and the caller has given the hook's type.
    Some(unsafe { cast(next) })
}

/// # Safety
/// `handle` is a live device, or its queue or command buffer.
unsafe fn find(handle: impl Handle) -> Option<UntracedDevice> {
    let handle = vk::Device::from_raw(handle.as_raw());
    // SAFETY: all three kinds of handle begin with the device's dispatch key.
    let (key, is_traced) = unsafe { (loader::dispatch_key(handle), Device::of(handle).is_some()) };
    // An entry outlives its device, whose key a traced device may take.
    lock(&DEVICES).get(&key).copied().filter(|_| !is_traced)
}
