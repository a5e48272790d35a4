//! Command pools.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use ash::vk::{self, CommandPoolCreateFlags as Flags};

use super::CommandBuffer;
use crate::Family;
use crate::driver::device::Device;
use crate::driver::features::Feature;
use crate::driver::ffi::{self, Out, Unused};
use crate::driver::objects;

/// Aligned so that the flags of pools on different threads do not share a cache line.
#[repr(align(128))]
pub struct Pool {
    pub device: &'static Device,
    pub family_index: u32,
    pub family: Family,
    pub protected: bool,
    pub resets_buffers: bool,
    busy: AtomicBool,
    buffers: Mutex<Buffers>,
}

type Buffers = BTreeMap<vk::CommandBuffer, &'static CommandBuffer>;

/// What a pool's handle stands for.
struct CommandPool(Arc<Pool>);

impl Pool {
    /// A load and a store miss the odd collision, but a swap would double the cost of a command.
    #[inline(always)]
    pub fn enter(&self, call: &str) {
        require!(
            !self.busy.load(Relaxed),
            "{call}: two threads are in one command pool at once"
        );
        self.busy.store(true, Relaxed);
    }

    #[inline(always)]
    pub fn leave(&self) {
        self.busy.store(false, Relaxed);
    }
}

fn within(
    device: &Device,
    handle: vk::CommandPool,
    call: &str,
    body: impl FnOnce(&Arc<Pool>, &mut Buffers),
) -> vk::Result {
    ffi::status(|| {
        let pool = device
            .lock(call)
            .objects
            .get::<CommandPool>(handle, call)?
            .0
            .clone();
        pool.enter(call);
        body(&pool, &mut pool.buffers.lock().unwrap());
        pool.leave();
        Ok(())
    })
}

pub extern "system" fn create(
    device: &'static Device,
    info: &vk::CommandPoolCreateInfo,
    _: Unused,
    out: Out<vk::CommandPool>,
) -> vk::Result {
    const CALL: &str = "vkCreateCommandPool";
    let family_index = info.queue_family_index;
    if !device.queues().iter().any(|it| it.family == family_index) {
        violation!("{CALL}: the device has no queue of family {family_index}");
        return ffi::REJECTED;
    }
    let protected = info.flags.contains(Flags::PROTECTED);
    if protected {
        device.enabled.require(Feature::ProtectedMemory, CALL);
    }
    let pool = Pool {
        device,
        family_index,
        family: device.gpu.card.families[family_index as usize],
        protected,
        resets_buffers: info.flags.contains(Flags::RESET_COMMAND_BUFFER),
        busy: AtomicBool::new(false),
        buffers: Mutex::default(),
    };
    objects::create_with(device, CommandPool(Arc::new(pool)), out)
}

pub extern "system" fn destroy(device: &Device, pool: vk::CommandPool, allocator: Unused) {
    const CALL: &str = "vkDestroyCommandPool";
    if pool != vk::CommandPool::null() {
        let _ = within(device, pool, CALL, |_, buffers| {
            std::mem::take(buffers)
                .values()
                .for_each(|it| it.free(CALL));
        });
        objects::destroy(device, pool, allocator);
    }
}

pub extern "system" fn reset(device: &Device, pool: vk::CommandPool) -> vk::Result {
    const CALL: &str = "vkResetCommandPool";
    within(device, pool, CALL, |_, buffers| {
        buffers.values().for_each(|buffer| buffer.clear(CALL));
    })
}

pub extern "system" fn trim(device: &Device, pool: vk::CommandPool) {
    let _ = within(device, pool, "vkTrimCommandPool", |_, _| {});
}

pub unsafe extern "system" fn allocate(
    device: &Device,
    info: &vk::CommandBufferAllocateInfo,
    out: *mut vk::CommandBuffer,
) -> vk::Result {
    const CALL: &str = "vkAllocateCommandBuffers";
    // SAFETY: Vulkan's contract gives room for that many handles.
    let out = unsafe { std::slice::from_raw_parts_mut(out, info.command_buffer_count as usize) };
    out.fill(vk::CommandBuffer::null());
    device.check(CALL);
    if device.gpu.lock().faults.fail_command_buffers {
        return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
    }
    let is_secondary = info.level == vk::CommandBufferLevel::SECONDARY;
    within(device, info.command_pool, CALL, |pool, buffers| {
        for handle in out {
            let buffer = CommandBuffer::allocate(pool.clone(), is_secondary);
            *handle = buffer.handle();
            buffers.insert(*handle, buffer);
        }
    })
}

pub unsafe extern "system" fn free(
    device: &Device,
    pool: vk::CommandPool,
    count: u32,
    handles: *const vk::CommandBuffer,
) {
    const CALL: &str = "vkFreeCommandBuffers";
    // SAFETY: Vulkan's contract.
    let handles = unsafe { ffi::slice(handles, count) };
    let _ = within(device, pool, CALL, |_, buffers| {
        for handle in handles
            .iter()
            .filter(|&&it| it != vk::CommandBuffer::null())
        {
            match buffers.remove(handle) {
                Some(buffer) => buffer.free(CALL),
                None => violation!("{CALL}: {handle:?} is not a buffer of {pool:?}"),
            }
        }
    });
}
