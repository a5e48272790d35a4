//! Version 2 of the interface between the Vulkan loader and a layer.

use std::ffi::{CStr, c_char, c_void};

use ash::vk::{self, Handle};
use stagelight_driver::chain;
use stagelight_runtime::host::panic::contain;

use crate::device::Device;
use crate::instance::{self, Instance};
use crate::{commands, device_setup, hooks, messages};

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

/// What the loader puts in the chain of `vkCreateInstance` and `vkCreateDevice`.
#[repr(C)]
pub struct CreateInfo<Link> {
    tag: vk::StructureType,
    next: *const c_void,
    purpose: i32,
    payload: Payload<Link>,
}

const _: () = assert!(size_of::<CreateInfo<DeviceLink>>() == chain::LOADER_CREATE_INFO_SIZE);

#[repr(C)]
union Payload<Link> {
    link: *mut Link,
    set_loader_data: Option<SetLoaderData>,
}

pub type SetLoaderData = unsafe extern "system" fn(vk::Device, vk::CommandBuffer) -> vk::Result;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct InstanceLink {
    next: *mut InstanceLink,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
}

impl InstanceLink {
    /// Whether a layer below us is in a library with `word` in its file's name.
    ///
    /// # Safety
    /// The link is from the loader, and the instance is being created.
    pub unsafe fn leads_through(&self, word: &str) -> bool {
        // SAFETY: the caller's promise, and `dladdr` gives a terminated path where it succeeds.
        unsafe {
            std::iter::successors(Some(self), |link| link.next.as_ref()).any(|link| {
                let mut found: libc::Dl_info = std::mem::zeroed();
                libc::dladdr(link.get_instance_proc_addr as _, &mut found) != 0
                    && !found.dli_fname.is_null()
                    && (CStr::from_ptr(found.dli_fname)
                        .to_string_lossy()
                        .rsplit('/')
                        .next())
                    .is_some_and(|file| file.contains(word))
            })
        }
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct DeviceLink {
    next: *mut DeviceLink,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
    pub get_device_proc_addr: vk::PFN_vkGetDeviceProcAddr,
}

pub trait Link: Copy {
    const TAG: vk::StructureType;
    fn next(&self) -> *mut Self;
}

impl Link for InstanceLink {
    const TAG: vk::StructureType = vk::StructureType::LOADER_INSTANCE_CREATE_INFO;
    fn next(&self) -> *mut Self {
        self.next
    }
}

impl Link for DeviceLink {
    const TAG: vk::StructureType = vk::StructureType::LOADER_DEVICE_CREATE_INFO;
    fn next(&self) -> *mut Self {
        self.next
    }
}

/// # Safety
/// `head` is the chain that the loader passed to a creation call.
unsafe fn payload<L: Link>(head: *const c_void, purpose: i32) -> Option<*mut Payload<L>> {
    // SAFETY: the caller's promise, and the tag tells the type.
    unsafe {
        let ours = chain::links(head).filter(|&link| (*link).s_type == L::TAG);
        let mut infos = ours.map(|link| link.cast::<CreateInfo<L>>().cast_mut());
        let info = infos.find(|&info| (*info).purpose == purpose)?;
        Some(&raw mut (*info).payload)
    }
}

/// Takes the way to the next layer, and leaves that layer the way to the one after.
///
/// # Safety
/// `head` is the chain that the loader passed to a creation call.
pub unsafe fn take_link<L: Link>(head: *const c_void) -> Option<L> {
    // SAFETY: purpose 0 means a link, and the loader expects each layer to advance it.
    unsafe {
        let payload = payload::<L>(head, 0)?;
        let link = *(*payload).link.as_ref()?;
        (*payload).link = link.next();
        Some(link)
    }
}

/// Lets the layers below be called again, after they have advanced the link in their turn.
///
/// # Safety
/// `link` is what [`take_link`] took from `head`.
pub unsafe fn rewind<L: Link>(head: *const c_void, link: L) {
    // SAFETY: as in `take_link`.
    unsafe {
        if let Some(payload) = payload::<L>(head, 0) {
            (*payload).link = link.next();
        }
    }
}

/// # Safety
/// `head` is the chain that the loader passed to `vkCreateDevice`.
pub unsafe fn set_loader_data(head: *const c_void) -> Option<SetLoaderData> {
    // SAFETY: purpose 1 means this callback.
    unsafe { (*payload::<DeviceLink>(head, 1)?).set_loader_data }
}

/// The loader's table pointer, which an instance shares with its physical devices, and a device
/// with its queues and command buffers.
///
/// # Safety
/// `handle` is a live dispatchable handle.
#[inline]
pub unsafe fn dispatch_key(handle: impl Handle) -> u64 {
    // SAFETY: every dispatchable object starts with that pointer.
    unsafe { *(handle.as_raw() as *const usize) as u64 }
}

/// A function in the form that `vkGet*ProcAddr` returns.
#[derive(Clone, Copy)]
pub struct Address(pub *const ());

// SAFETY: it points to code.
unsafe impl Sync for Address {}
// SAFETY: as above.
unsafe impl Send for Address {}

impl Address {
    fn function(self) -> vk::PFN_vkVoidFunction {
        // SAFETY: it was made from a function, which Vulkan's callers cast back before calling.
        unsafe { std::mem::transmute::<*const (), vk::PFN_vkVoidFunction>(self.0) }
    }
}

unsafe extern "system" fn get_instance_proc_addr(
    handle: vk::Instance,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: valid usage.
    let name = unsafe { CStr::from_ptr(name) };
    let ours = match name.to_bytes() {
        b"vkGetInstanceProcAddr" => get_instance_proc_addr as *const (),
        b"vkGetDeviceProcAddr" => get_device_proc_addr as _,
        b"vkCreateInstance" => instance::create as _,
        b"vkDestroyInstance" => instance::destroy as _,
        b"vkCreateDevice" => device_setup::create as _,
        _ if handle.is_null() => return None,
        _ => {
            // SAFETY: valid usage.
            let next = unsafe { Instance::of(handle) }?.functions.function(name)?;
            // Other device commands reach us through the device's table.
            let hook = hooks::find(name).filter(|_| hooks::is_debug_utils(name));
            match hook.or_else(|| messages::hook(name)) {
                Some(hook) => hook.0,
                None => return Some(next),
            }
        }
    };
    Address(ours).function()
}

unsafe extern "system" fn get_device_proc_addr(
    handle: vk::Device,
    name: *const c_char,
) -> vk::PFN_vkVoidFunction {
    // SAFETY: valid usage.
    let (device, name) = unsafe { (Device::of(handle), CStr::from_ptr(name)) };
    if name == c"vkGetDeviceProcAddr" {
        return Address(get_device_proc_addr as _).function();
    }
    let Some(device) = device else {
        // SAFETY: valid usage.
        return unsafe { super::untraced::function(handle, name) };
    };
    let next = device.visible_function(name)?;
    let hook = || hooks::find(name).or_else(|| commands::hook_if_unknown(device, name, next));
    contain(hook)
        .flatten()
        .map_or(Some(next), Address::function)
}
