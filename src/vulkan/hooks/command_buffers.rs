//! Hooks for the life of command pools and command buffers.

use ash::vk;
use stagelight_driver::ffi::array;
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::producer;

use crate::device::{self, Device};
use crate::record::{CommandBuffer, execute_secondaries};

pub unsafe extern "system" fn create_pool<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::CommandPoolCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::CommandPool,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkCreateCommandPool>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, info, allocator, created) };
    if result == vk::Result::SUCCESS {
        // SAFETY: Vulkan requires a valid info, and a successful call has written the handle.
        let (info, pool) = unsafe { (&*info, *created) };
        if let Some(&family) = device.info.families.get(info.queue_family_index as usize) {
            contain(|| device.command_pools.add(pool, family, info.flags));
        }
    }
    result
}

pub unsafe extern "system" fn destroy_pool<const NEXT: usize>(
    handle: vk::Device,
    pool: vk::CommandPool,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkDestroyCommandPool>(handle, NEXT) };
    // SAFETY: this call destroys the pool.
    contain(|| unsafe { device.command_pools.forget(pool) });
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, pool, allocator) };
    // SAFETY: the device is live during a call on it.
    unsafe { device.recording.release_profiling_lock_after_session() };
}

pub unsafe extern "system" fn allocate<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::CommandBufferAllocateInfo,
    created: *mut vk::CommandBuffer,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) =
        unsafe { Device::hooked::<vk::PFN_vkAllocateCommandBuffers>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, info, created) };
    if result == vk::Result::SUCCESS {
        // SAFETY: Vulkan requires a valid info, and a successful call has written that many
        // handles.
        let (info, buffers) = unsafe { (&*info, array(created, (*info).command_buffer_count)) };
        // SAFETY: Vulkan gives this thread the pool for the length of the call.
        contain(|| unsafe {
            device
                .command_pools
                .add_buffers(&device.recording, info, buffers)
        });
    }
    result
}

pub unsafe extern "system" fn free<const NEXT: usize>(
    handle: vk::Device,
    pool: vk::CommandPool,
    count: u32,
    buffers: *const vk::CommandBuffer,
) {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkFreeCommandBuffers>(handle, NEXT) };
    contain(|| {
        // SAFETY: Vulkan requires an array of `count` handles.
        for &buffer in unsafe { array(buffers, count) } {
            // SAFETY: Vulkan gives this thread the pool and the buffers that it frees.
            unsafe { CommandBuffer::forget(buffer) };
        }
    });
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, pool, count, buffers) };
    // SAFETY: the device is live during a call on it.
    unsafe { device.recording.release_profiling_lock_after_session() };
}

pub unsafe extern "system" fn reset_pool<const NEXT: usize>(
    handle: vk::Device,
    pool: vk::CommandPool,
    flags: vk::CommandPoolResetFlags,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<vk::PFN_vkResetCommandPool>(handle, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(handle, pool, flags) };
    if result == vk::Result::SUCCESS && device.counters().profiling_lock.is_held() {
        // SAFETY: Vulkan gives this thread the pool and its buffers for the length of the call.
        contain(|| unsafe { device.command_pools.drop_counter_queries(pool) });
        // SAFETY: the device is live during a call on it.
        unsafe { device.recording.release_profiling_lock_after_session() };
    }
    result
}

pub unsafe extern "system" fn reset<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    flags: vk::CommandBufferResetFlags,
) -> vk::Result {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) =
        unsafe { device::hooked_buffer::<vk::PFN_vkResetCommandBuffer>(buffer, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(buffer, flags) };
    if let Some(state) = state.filter(|_| result == vk::Result::SUCCESS) {
        state.drop_counter_queries();
        // SAFETY: the device is live during a call on one of its buffers.
        unsafe { state.context.release_profiling_lock_after_session() };
    }
    result
}

pub unsafe extern "system" fn begin<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    info: *const vk::CommandBufferBeginInfo,
) -> vk::Result {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) =
        unsafe { device::hooked_buffer::<vk::PFN_vkBeginCommandBuffer>(buffer, NEXT) };
    // SAFETY: Vulkan requires a valid info.
    let info = unsafe { &*info };
    let demand = producer::demand();
    let mut counters = None;
    if demand.counters
        && let Some(state) = &state
    {
        // SAFETY: the device is live during a call on one of its buffers.
        counters = contain(|| unsafe { state.prepare_counters(info.flags, demand) }).flatten();
    }
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(buffer, info) };
    if let Some(state) = state {
        let counters = counters.filter(|_| result == vk::Result::SUCCESS);
        // SAFETY: this is the info of the call that is under way.
        contain(|| unsafe { state.begin(info, demand, counters) });
    }
    result
}

pub unsafe extern "system" fn end<const NEXT: usize>(buffer: vk::CommandBuffer) -> vk::Result {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) =
        unsafe { device::hooked_buffer::<vk::PFN_vkEndCommandBuffer>(buffer, NEXT) };
    let ours = state.and_then(|state| {
        contain(|| state.end());
        contain(|| state.publish())
    });
    // SAFETY: the program's arguments go to the next layer unchanged.
    let result = unsafe { next(buffer) };
    ours.and_then(Result::err).unwrap_or(result)
}

pub unsafe extern "system" fn execute<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    count: u32,
    secondaries: *const vk::CommandBuffer,
) {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) =
        unsafe { device::hooked_buffer::<vk::PFN_vkCmdExecuteCommands>(buffer, NEXT) };
    // SAFETY: Vulkan requires an array of `count` handles.
    let secondaries = unsafe { array(secondaries, count) };
    // SAFETY: executing the program's secondaries in parts is the same as executing them at once.
    let forward =
        |part: &[vk::CommandBuffer]| unsafe { next(buffer, part.len() as u32, part.as_ptr()) };
    match state {
        // SAFETY: Vulkan requires secondaries that are live and executable.
        Some(state) => unsafe { execute_secondaries(state, secondaries, forward) },
        None => forward(secondaries),
    }
}
