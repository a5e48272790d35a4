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
fn tracked(device: &Device, body: impl FnOnce(u64)) {
    // The ledger's lock may have been held by a thread that the fork left behind.
    if device.tracks_memory && !host::exit::is_forked() {
        contain(|| body(device.vk.handle().as_raw()));
    }
}

#[inline]
pub fn forget_resource(device: &Device, resource: Resource) {
    tracked(device, |id| ledger::unbind(id, resource));
}

pub fn forget_device(device: &Device) {
    tracked(device, ledger::forget_device);
}

pub unsafe extern "system" fn allocate<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::MemoryAllocateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::DeviceMemory,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkAllocateMemory>(handle, NEXT);
        let (result, memory_type) = (
            next(handle, info, allocator, created),
            (*info).memory_type_index,
        );
        if result == vk::Result::SUCCESS {
            tracked(device, |id| {
                let allocation = Allocation {
                    device: id,
                    memory: (*created).as_raw(),
                    memory_type,
                    heap: device.storage.heap_of(memory_type),
                    bytes: (*info).allocation_size,
                    since: 0,
                };
                ledger::allocate(allocation, &device.name);
            });
        }
        result
    }
}

pub unsafe extern "system" fn free<const NEXT: usize>(
    handle: vk::Device,
    memory: vk::DeviceMemory,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkFreeMemory>(handle, NEXT);
        // First, because another thread may get the same handle at once.
        tracked(device, |id| ledger::free(id, memory.as_raw()));
        next(handle, memory, allocator);
    }
}

pub unsafe extern "system" fn destroy_buffer<const NEXT: usize>(
    handle: vk::Device,
    buffer: vk::Buffer,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkDestroyBuffer>(handle, NEXT);
        forget_resource(device, Resource::Buffer(buffer.as_raw()));
        next(handle, buffer, allocator);
    }
}

/// # Safety
/// Unless the call has failed, each resource is live, whole, and has been bound as given.
#[inline]
unsafe fn note_binds(
    device: &Device,
    result: vk::Result,
    binds: impl IntoIterator<Item = (Resource, vk::DeviceMemory, u64)>,
) -> vk::Result {
    if result == vk::Result::SUCCESS && producer::demand().topics.has(Topic::Memory) {
        tracked(device, |id| {
            // A swapchain's image has no memory of the program's.
            for (resource, memory, offset) in binds.into_iter().filter(|it| !it.1.is_null()) {
                // SAFETY: the caller's promise.
                let needs = unsafe {
                    match resource {
                        Resource::Buffer(it) => device
                            .vk
                            .get_buffer_memory_requirements(Handle::from_raw(it)),
                        Resource::Image(it) => device
                            .vk
                            .get_image_memory_requirements(Handle::from_raw(it)),
                    }
                };
                ledger::bind(id, resource, memory.as_raw(), offset, needs.size);
            }
        });
    }
    result
}

macro_rules! bind_hooks {
    ($($hook:ident($Kind:ident, $Next:ident))*) => {$(
        pub unsafe extern "system" fn $hook<const NEXT: usize>(
            handle: vk::Device,
            resource: vk::$Kind,
            memory: vk::DeviceMemory,
            offset: u64,
        ) -> vk::Result {
            // SAFETY: valid usage.
            unsafe {
                let (device, next) = Device::hooked::<vk::$Next>(handle, NEXT);
                let result = next(handle, resource, memory, offset);
                note_binds(device, result, [(Resource::$Kind(resource.as_raw()), memory, offset)])
            }
        }
    )*};
}

bind_hooks! {
    bind_buffer(Buffer, PFN_vkBindBufferMemory)
    bind_image(Image, PFN_vkBindImageMemory)
}

pub unsafe extern "system" fn bind_buffers<const NEXT: usize>(
    handle: vk::Device,
    count: u32,
    infos: *const vk::BindBufferMemoryInfo,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkBindBufferMemory2>(handle, NEXT);
        let binds = array(infos, count).iter();
        let binds = binds.map(|it| {
            (
                Resource::Buffer(it.buffer.as_raw()),
                it.memory,
                it.memory_offset,
            )
        });
        note_binds(device, next(handle, count, infos), binds)
    }
}

pub unsafe extern "system" fn bind_images<const NEXT: usize>(
    handle: vk::Device,
    count: u32,
    infos: *const vk::BindImageMemoryInfo,
) -> vk::Result {
    // SAFETY: valid usage. The size of an image whose planes are bound apart must not be asked for.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkBindImageMemory2>(handle, NEXT);
        let whole = array(infos, count)
            .iter()
            .filter(|it| chain::find::<vk::BindImagePlaneMemoryInfo>(it.p_next).is_none());
        let binds = whole.map(|it| {
            (
                Resource::Image(it.image.as_raw()),
                it.memory,
                it.memory_offset,
            )
        });
        note_binds(device, next(handle, count, infos), binds)
    }
}
