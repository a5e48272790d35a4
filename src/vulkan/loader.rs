//! Version 2 of the interface between the Vulkan loader and a layer.

use std::ffi::c_void;
use std::path::PathBuf;

use ash::vk::{self, Handle};
use stagelight_driver::chain;
use stagelight_runtime::host;

/// This is what the loader puts in the chain of `vkCreateInstance` and `vkCreateDevice`.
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

/// These are the values of `VkLayerFunction`, which says what a payload holds.
const LINK_INFO: i32 = 0;
const LOADER_DATA_CALLBACK: i32 = 1;

pub type SetLoaderData = unsafe extern "system" fn(vk::Device, vk::CommandBuffer) -> vk::Result;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct InstanceLink {
    next: *mut InstanceLink,
    pub get_instance_proc_addr: vk::PFN_vkGetInstanceProcAddr,
}

impl InstanceLink {
    /// Returns the library of each layer below us.
    ///
    /// # Safety
    /// The link is from the loader, and the instance is being created.
    pub unsafe fn libraries(&self) -> impl Iterator<Item = PathBuf> {
        // SAFETY: the loader keeps its list of links alive while the instance is being created.
        let links = std::iter::successors(Some(self), |link| unsafe { link.next.as_ref() });
        links.filter_map(|link| host::library_at(link.get_instance_proc_addr as usize))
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
        let payload = payload::<L>(head, LINK_INFO)?;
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
        if let Some(payload) = payload::<L>(head, LINK_INFO) {
            (*payload).link = link.next();
        }
    }
}

/// # Safety
/// `head` is the chain that the loader passed to `vkCreateDevice`.
pub unsafe fn set_loader_data(head: *const c_void) -> Option<SetLoaderData> {
    // SAFETY: purpose 1 means this callback.
    unsafe { (*payload::<DeviceLink>(head, LOADER_DATA_CALLBACK)?).set_loader_data }
}

/// Returns the loader's table pointer, which an instance shares with its physical devices, and a
/// device with its queues and command buffers.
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
pub struct HookAddress(pub *const ());

// SAFETY: the address is that of code, which nobody writes to.
unsafe impl Sync for HookAddress {}
// SAFETY: code belongs to no thread.
unsafe impl Send for HookAddress {}

impl HookAddress {
    pub fn function(self) -> vk::PFN_vkVoidFunction {
        // SAFETY: it was made from a function, which Vulkan's callers cast back before calling.
        unsafe { std::mem::transmute::<*const (), vk::PFN_vkVoidFunction>(self.0) }
    }
}
