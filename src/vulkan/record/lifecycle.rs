//! Hooks for the life of pools and buffers. A reset leaves most of its work to the next begin.

use std::sync::Arc;

use ash::vk::{self, Handle};
use stagelight_driver::chain;
use stagelight_driver::ffi::array;
use stagelight_runtime::host::lock_unless_forked;
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::producer;

use super::{BUFFERS, CommandBuffer, Pool, Recorder, Scope};
use crate::counters::Meter;
use crate::device::Device;

fn with_pools<T>(device: &Device, body: impl FnOnce(&mut super::Pools) -> Option<T>) -> Option<T> {
    let mut pools = lock_unless_forked(&device.pools)?;
    contain(|| body(&mut pools))?
}

pub unsafe extern "system" fn create_pool<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::CommandPoolCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::CommandPool,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkCreateCommandPool>(handle, NEXT);
        let result = next(handle, info, allocator, created);
        if result == vk::Result::SUCCESS {
            with_pools(device, |pools| {
                let pool = Pool {
                    family: *device.families.get((*info).queue_family_index as usize)?,
                    protected: (*info)
                        .flags
                        .contains(vk::CommandPoolCreateFlags::PROTECTED),
                    state: Default::default(),
                };
                pools.insert(*created, Arc::new(pool))
            });
        }
        result
    }
}

pub unsafe extern "system" fn destroy_pool<const NEXT: usize>(
    handle: vk::Device,
    pool: vk::CommandPool,
    allocator: *const vk::AllocationCallbacks,
) {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkDestroyCommandPool>(handle, NEXT);
        if let Some(pool) = with_pools(device, |pools| pools.remove(&pool)) {
            contain(|| pool.forget_buffers());
        }
        next(handle, pool, allocator);
        release_after_session(device);
    }
}

pub unsafe extern "system" fn allocate<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::CommandBufferAllocateInfo,
    created: *mut vk::CommandBuffer,
) -> vk::Result {
    // SAFETY: valid usage, by which this thread has the pool.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkAllocateCommandBuffers>(handle, NEXT);
        let (result, info) = (next(handle, info, created), &*info);
        if result == vk::Result::SUCCESS
            && let Some(pool) = with_pools(device, |pools| pools.get(&info.command_pool).cloned())
        {
            let secondary = info.level == vk::CommandBufferLevel::SECONDARY;
            if secondary {
                device.counters.note_secondaries();
            }
            contain(|| {
                for &handle in array(created, info.command_buffer_count) {
                    let buffer = CommandBuffer {
                        name: Default::default(),
                        recorder: Recorder::new(handle, device.clone(), pool.clone(), secondary)
                            .into(),
                    };
                    BUFFERS.insert(handle.as_raw(), Arc::new(buffer));
                    pool.state().buffers.insert(handle);
                }
            });
        }
        result
    }
}

pub unsafe extern "system" fn free<const NEXT: usize>(
    handle: vk::Device,
    pool: vk::CommandPool,
    count: u32,
    buffers: *const vk::CommandBuffer,
) {
    // SAFETY: valid usage, by which this thread has the pool and the buffers.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkFreeCommandBuffers>(handle, NEXT);
        let ours = array(buffers, count).iter();
        contain(|| {
            for buffer in ours.filter_map(|buffer| BUFFERS.remove(buffer.as_raw())) {
                let recorder = buffer.recorder();
                let pool = recorder.pool.state();
                pool.buffers.remove(&recorder.handle);
                pool.retired.extend(recorder.outline.recording.take());
                pool.trim_retired();
            }
        });
        next(handle, pool, count, buffers);
        release_after_session(device);
    }
}

pub unsafe extern "system" fn reset_pool<const NEXT: usize>(
    handle: vk::Device,
    pool: vk::CommandPool,
    flags: vk::CommandPoolResetFlags,
) -> vk::Result {
    // SAFETY: valid usage, by which this thread has the pool and its buffers.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkResetCommandPool>(handle, NEXT);
        let result = next(handle, pool, flags);
        if result == vk::Result::SUCCESS
            && device.counters.lock.is_held()
            && let Some(pool) = with_pools(device, |pools| pools.get(&pool).cloned())
        {
            let buffers = pool.state().buffers.iter();
            for buffer in buffers.filter_map(|&it| CommandBuffer::of(it)) {
                buffer.recorder().meter = None;
            }
            release_after_session(device);
        }
        result
    }
}

pub unsafe extern "system" fn reset<const NEXT: usize>(
    handle: vk::CommandBuffer,
    flags: vk::CommandBufferResetFlags,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (recorder, next) = super::hooked::<vk::PFN_vkResetCommandBuffer>(handle, NEXT);
        let result = next(handle, flags);
        if let Some(recorder) = recorder.filter(|_| result == vk::Result::SUCCESS) {
            recorder.meter = None;
            release_after_session(&recorder.device);
        }
        result
    }
}

/// While counters are wanted, the next buffer would only take the profiling lock again.
///
/// # Safety
/// The device is live.
unsafe fn release_after_session(device: &Device) {
    if !producer::demand().counters {
        // SAFETY: the caller's promise.
        unsafe { device.counters.lock.release_if_unused() };
    }
}

pub unsafe extern "system" fn begin<const NEXT: usize>(
    handle: vk::CommandBuffer,
    info: *const vk::CommandBufferBeginInfo,
) -> vk::Result {
    // SAFETY: valid usage.
    let ((mut recorder, next), info) = unsafe {
        let hooked = super::hooked::<vk::PFN_vkBeginCommandBuffer>(handle, NEXT);
        (hooked, &*info)
    };
    let demand = producer::demand();
    // First, because the profiling lock must be held before the buffer begins.
    let meter = recorder
        .as_mut()
        .filter(|_| demand.counters)
        .and_then(|it| {
            let place = (it.pool.family.index, demand.instrument);
            // SAFETY: the program is using the device.
            contain(|| unsafe { Meter::new(&it.device, place, info.flags, it.secondary) })?
        });
    // SAFETY: the program's own call.
    let result = unsafe { next(handle, info) };
    if let Some(recorder) = recorder {
        contain(|| {
            recorder.meter = meter.filter(|_| result == vk::Result::SUCCESS);
            if !recorder.meter.as_ref().is_some_and(|it| it.uses_hardware()) {
                // SAFETY: the program is using the device.
                unsafe { recorder.device.counters.lock.release_if_unused() };
            }
            recorder.begin(info.flags, demand);
            if recorder.level.is_none() {
                return;
            }
            let inherited = if recorder.secondary {
                // SAFETY: a secondary's is valid.
                unsafe { info.p_inheritance_info.as_ref() }
            } else {
                // A primary's is ignored, and may dangle.
                None
            };
            let continues = vk::CommandBufferUsageFlags::RENDER_PASS_CONTINUE;
            if let Some(inherited) = inherited.filter(|_| info.flags.contains(continues)) {
                // SAFETY: as above.
                recorder.scope = unsafe { inherited_scope(recorder, inherited) };
            }
            let statistics = inherited.is_some_and(|it| !it.pipeline_statistics.is_empty());
            recorder.metered(|meter, site| meter.begin(site, statistics));
        });
    }
    result
}

/// # Safety
/// `info` is valid, and for a secondary that continues a render pass.
unsafe fn inherited_scope(
    recorder: &mut Recorder,
    info: &vk::CommandBufferInheritanceInfo,
) -> Scope {
    if !info.render_pass.is_null() {
        let pass = recorder.render_pass(info.render_pass);
        return Scope::of_subpass(pass.as_deref(), info.subpass, false);
    }
    // SAFETY: the caller's promise.
    let rendering =
        unsafe { chain::find::<vk::CommandBufferInheritanceRenderingInfo>(info.p_next) };
    Scope {
        view_mask: Some(rendering.map_or(0, |rendering| rendering.view_mask)),
        barred: None,
    }
}

pub unsafe extern "system" fn end<const NEXT: usize>(handle: vk::CommandBuffer) -> vk::Result {
    // SAFETY: valid usage.
    let (recorder, next) = unsafe { super::hooked::<vk::PFN_vkEndCommandBuffer>(handle, NEXT) };
    if let Some(recorder) = recorder {
        contain(|| recorder.end());
        contain(|| recorder.publish());
    }
    // SAFETY: the program's own call.
    unsafe { next(handle) }
}
