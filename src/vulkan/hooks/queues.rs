//! Hooks that hand out queues, and those for the labels on a queue.

use ash::vk;
use stagelight_format::timeline::{Severity, reserve_stage_ids};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::producer;

use crate::device::{self, Device, DeviceQueue};
use crate::in_flight::Item;
use crate::names::label_name;
use crate::replay::LabelBalance;
use crate::untraced;

pub unsafe extern "system" fn get<const NEXT: usize>(
    handle: vk::Device,
    family: u32,
    index: u32,
    queue: *mut vk::Queue,
) {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkGetDeviceQueue>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, family, index, queue) };
    let info = vk::DeviceQueueInfo2::default()
        .queue_family_index(family)
        .queue_index(index);
    // SAFETY: the driver has just written the handle of this queue.
    contain(|| unsafe { device.add_queue(*queue, &info) });
}

pub unsafe extern "system" fn get2<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::DeviceQueueInfo2,
    queue: *mut vk::Queue,
) {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkGetDeviceQueue2>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, info, queue) };
    // SAFETY: Vulkan requires a valid info, and the driver has just written the queue's handle.
    contain(|| unsafe { device.add_queue(*queue, &*info) });
}

pub unsafe extern "system" fn begin_label<const NEXT: usize>(
    handle: vk::Queue,
    label: *const vk::DebugUtilsLabelEXT,
) {
    type Next = vk::PFN_vkQueueBeginDebugUtilsLabelEXT;
    // SAFETY: the queue is live, `Next` is this command's type, and the arguments are the
    // program's.
    unsafe {
        if let Some(next) = untraced::bypass::<Next>(handle, NEXT) {
            return next(handle, label);
        }
    }
    // SAFETY: Vulkan requires a live queue, and `NEXT` is this command's index.
    let (queue, next) = unsafe { device::hooked_queue::<Next>(handle, NEXT) };
    if let Some(DeviceQueue { queue, .. }) = queue {
        // SAFETY: Vulkan requires a valid label, whose name is terminated.
        let name = || unsafe { label_name((*label).p_label_name) }.into();
        let item = || Item::OpenLabel(reserve_stage_ids(1), name());
        contain(|| queue.follow_label(LabelBalance::OPEN, item));
    }
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, label) };
}

pub unsafe extern "system" fn end_label<const NEXT: usize>(handle: vk::Queue) {
    type Next = vk::PFN_vkQueueEndDebugUtilsLabelEXT;
    // SAFETY: the queue is live, `Next` is this command's type, and the arguments are the
    // program's.
    unsafe {
        if let Some(next) = untraced::bypass::<Next>(handle, NEXT) {
            return next(handle);
        }
    }
    // SAFETY: Vulkan requires a live queue, and `NEXT` is this command's index.
    let (queue, next) = unsafe { device::hooked_queue::<Next>(handle, NEXT) };
    if let Some(DeviceQueue { queue, .. }) = queue {
        contain(|| queue.follow_label(LabelBalance::CLOSE, || Item::CloseLabel));
    }
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle) };
}

pub unsafe extern "system" fn insert_label<const NEXT: usize>(
    handle: vk::Queue,
    label: *const vk::DebugUtilsLabelEXT,
) {
    type Next = vk::PFN_vkQueueInsertDebugUtilsLabelEXT;
    // SAFETY: the queue is live, `Next` is this command's type, and the arguments are the
    // program's.
    unsafe {
        if let Some(next) = untraced::bypass::<Next>(handle, NEXT) {
            return next(handle, label);
        }
    }
    // SAFETY: Vulkan requires a live queue, and `NEXT` is this command's index.
    let (_, next) = unsafe { device::hooked_queue::<Next>(handle, NEXT) };
    // SAFETY: Vulkan requires a valid label, whose name is terminated.
    let name = || unsafe { label_name((*label).p_label_name) }.into();
    contain(|| producer::log(Severity::Verbose, "queue label", name));
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, label) };
}
