//! Hooks for `vulkan.memory_tracker`: allocations, binds and frees.

use ash::vk::{self, Handle};
use stagelight_driver::chain;
use stagelight_driver::ffi::array;
use stagelight_format::timeline::{Allocation, Resource, Topic};
use stagelight_runtime::host;
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::producer::{self, ledger};

use crate::device::Device;

/// Gives `body` the id of the device, unless memory is not tracked.
#[inline]
fn if_tracked(device: &Device, body: impl FnOnce(u64)) {
    // The ledger's lock may have been held by a thread that the fork left behind.
    if device.info.tracks_memory && !host::exit::is_forked() {
        contain(|| body(device.dispatch.vk.handle().as_raw()));
    }
}

#[inline]
pub fn forget_resource(device: &Device, resource: Resource) {
    if_tracked(device, |id| ledger::unbind(id, resource));
}

#[inline]
pub fn rename_resource(device: &Device, resource: Resource, name: Option<&str>) {
    if_tracked(device, |id| ledger::rename(id, resource, name));
}

/// Notes memory that a sparse resource or one plane of an image has been bound to.
fn note_partial_binds(device: &Device, memories: impl Iterator<Item = vk::DeviceMemory>) {
    if_tracked(device, |id| {
        if !producer::demand().topics.has(Topic::Memory) {
            return ledger::miss_bind();
        }
        memories.for_each(|memory| ledger::bind_in_part(id, memory.as_raw()));
    });
}

/// # Safety
/// The batches are valid.
pub unsafe fn note_sparse_binds(device: &Device, batches: &[vk::BindSparseInfo]) {
    for batch in batches {
        // SAFETY: each array of a valid batch has as many items as its count says.
        unsafe {
            for buffer in array(batch.p_buffer_binds, batch.buffer_bind_count) {
                let binds = array(buffer.p_binds, buffer.bind_count);
                note_partial_binds(device, binds.iter().map(|bind| bind.memory));
            }
            for image in array(batch.p_image_opaque_binds, batch.image_opaque_bind_count) {
                let binds = array(image.p_binds, image.bind_count);
                note_partial_binds(device, binds.iter().map(|bind| bind.memory));
            }
            for image in array(batch.p_image_binds, batch.image_bind_count) {
                let binds = array(image.p_binds, image.bind_count);
                note_partial_binds(device, binds.iter().map(|bind| bind.memory));
            }
        }
    }
}

pub fn forget_device(device: &Device) {
    device.events.budgets.stop();
    if_tracked(device, ledger::forget_device);
}

pub unsafe extern "system" fn allocate<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::MemoryAllocateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::DeviceMemory,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkAllocateMemory>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, info, allocator, created) };
    if result == vk::Result::SUCCESS {
        // SAFETY: Vulkan requires a valid info, and a successful call has written the handle.
        let (info, memory) = unsafe { (&*info, *created) };
        if_tracked(device, |id| {
            let allocation = Allocation {
                device: id,
                memory: memory.as_raw(),
                memory_type: info.memory_type_index,
                heap: device.storage().heap_of(info.memory_type_index),
                bytes: info.allocation_size,
                since: 0,
            };
            ledger::allocate(allocation, &device.info.name);
            // SAFETY: the device is live during a call on it.
            unsafe { device.events.budgets.note_allocation(info.allocation_size) };
        });
    }
    result
}

pub unsafe extern "system" fn free<const NEXT: usize>(
    handle: vk::Device,
    memory: vk::DeviceMemory,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkFreeMemory>(handle, NEXT) };
    // The ledger goes first, because another thread may get the same handle as soon as it is free.
    if_tracked(device, |id| ledger::free(id, memory.as_raw()));
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, memory, allocator) };
    if_tracked(device, |_| device.events.budgets.note_free());
}

pub unsafe extern "system" fn destroy_buffer<const NEXT: usize>(
    handle: vk::Device,
    buffer: vk::Buffer,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkDestroyBuffer>(handle, NEXT) };
    forget_resource(device, Resource::Buffer(buffer.as_raw()));
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, buffer, allocator) };
}

/// Notes each resource with its memory and its offset, if the call that bound them has succeeded.
///
/// # Safety
/// Unless the call has failed, each resource is live and is no disjoint image.
#[inline]
unsafe fn note_binds(
    device: &Device,
    result: vk::Result,
    binds: impl IntoIterator<Item = (Resource, vk::DeviceMemory, u64)>,
) {
    if result != vk::Result::SUCCESS {
        return;
    }
    if !producer::demand().topics.has(Topic::Memory) {
        return ledger::miss_bind();
    }
    let vk = &device.dispatch.vk;
    if_tracked(device, |id| {
        for (resource, memory, offset) in binds {
            // A swapchain's image has no memory of the program's.
            if memory.is_null() {
                continue;
            }
            // SAFETY: the caller guarantees a live resource, whose size can be asked for as a
            // whole.
            let requirements = unsafe {
                match resource {
                    Resource::Buffer(buffer) => {
                        vk.get_buffer_memory_requirements(Handle::from_raw(buffer))
                    }
                    Resource::Image(image) => {
                        vk.get_image_memory_requirements(Handle::from_raw(image))
                    }
                }
            };
            ledger::bind(id, resource, memory.as_raw(), offset, requirements.size);
        }
    });
}

pub unsafe extern "system" fn bind_buffer<const NEXT: usize>(
    handle: vk::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkBindBufferMemory>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, buffer, memory, offset) };
    // SAFETY: Vulkan requires a live buffer.
    unsafe {
        note_binds(
            device,
            result,
            [(Resource::Buffer(buffer.as_raw()), memory, offset)],
        )
    };
    result
}

pub unsafe extern "system" fn bind_image<const NEXT: usize>(
    handle: vk::Device,
    image: vk::Image,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkBindImageMemory>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, image, memory, offset) };
    // SAFETY: this command requires a live image that is not disjoint.
    unsafe {
        note_binds(
            device,
            result,
            [(Resource::Image(image.as_raw()), memory, offset)],
        )
    };
    result
}

pub unsafe extern "system" fn bind_buffers<const NEXT: usize>(
    handle: vk::Device,
    count: u32,
    infos: *const vk::BindBufferMemoryInfo,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkBindBufferMemory2>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, count, infos) };
    // SAFETY: Vulkan requires `count` valid infos.
    let binds = unsafe { array(infos, count) }.iter().map(|info| {
        let buffer = Resource::Buffer(info.buffer.as_raw());
        (buffer, info.memory, info.memory_offset)
    });
    // SAFETY: a valid info names a live buffer.
    unsafe { note_binds(device, result, binds) };
    result
}

pub unsafe extern "system" fn bind_images<const NEXT: usize>(
    handle: vk::Device,
    count: u32,
    infos: *const vk::BindImageMemoryInfo,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkBindImageMemory2>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, count, infos) };
    let is_whole = |info: &&vk::BindImageMemoryInfo| {
        // SAFETY: a valid info has a valid chain.
        unsafe { chain::find::<vk::BindImagePlaneMemoryInfo>(info.p_next) }.is_none()
    };
    // SAFETY: Vulkan requires `count` valid infos.
    let infos = unsafe { array(infos, count) };
    let planes = infos.iter().filter(|info| !is_whole(info));
    note_partial_binds(device, planes.map(|info| info.memory));
    let binds = infos.iter().filter(is_whole).map(|info| {
        let image = Resource::Image(info.image.as_raw());
        (image, info.memory, info.memory_offset)
    });
    // SAFETY: a valid info names a live image, and those whose planes are bound apart are left out.
    unsafe { note_binds(device, result, binds) };
    result
}
