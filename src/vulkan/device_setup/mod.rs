//! Creates and destroys devices, enabling what we need where that is possible.

mod host_reset;
mod plan;

use std::cell::Cell;
use std::sync::Arc;

use ash::vk::{self, Handle};
use stagelight_driver::ffi::cast;
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::producer;

use crate::counters::Additions;
use crate::device::{DEVICES, Device};
use crate::events::memory;
use crate::instance::Instance;
use crate::loader::{self, DeviceLink};
use crate::{readback, untraced};
use plan::Plan;

pub unsafe extern "system" fn create(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::Device,
) -> vk::Result {
    // SAFETY: valid usage.
    let (info, found) = unsafe {
        let link = loader::take_link::<DeviceLink>((*info).p_next);
        (*info, Instance::of(physical).zip(link))
    };
    let Some((instance, link)) = found else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    // SAFETY: the loader's link leads to the next layer.
    let next = unsafe {
        (link.get_instance_proc_addr)(instance.functions.vk.handle(), c"vkCreateDevice".as_ptr())
    };
    let Some(next) = next else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };

    let exists = Cell::new(false);
    let forward = |changed: &vk::DeviceCreateInfo| {
        // SAFETY: the program's arguments, but for additions that the card supports.
        let result =
            unsafe { cast::<vk::PFN_vkCreateDevice>(next)(physical, changed, allocator, created) };
        exists.set(result == vk::Result::SUCCESS);
        result
    };
    // SAFETY: valid usage.
    let attempt = |hardware_counters| unsafe {
        loader::rewind(info.p_next, link);
        create_with(
            (instance, physical, link),
            info,
            hardware_counters,
            forward,
            created,
        )
    };
    // A driver may fail to set up its counters, which the program has not asked for.
    let outcome = contain(|| match attempt(true) {
        Err((_, true)) => attempt(false),
        outcome => outcome,
    });
    if let Some(outcome) = outcome {
        return outcome.map_or_else(|(result, _)| result, |()| vk::Result::SUCCESS);
    }
    // SAFETY: valid usage, and `created` is set once the device exists.
    unsafe {
        loader::rewind(info.p_next, link);
        let result = if exists.get() {
            vk::Result::SUCCESS
        } else {
            forward(&info)
        };
        if exists.get() {
            untraced::add(instance.functions.vk.handle(), *created, link);
        }
        result
    }
}

/// An error comes with whether hardware counters were among our additions.
///
/// # Safety
/// The arguments are those of a valid `vkCreateDevice`, and `forward` passes it on.
unsafe fn create_with(
    (instance, physical, link): (&Instance, vk::PhysicalDevice, DeviceLink),
    mut info: vk::DeviceCreateInfo,
    hardware_counters: bool,
    forward: impl Fn(&vk::DeviceCreateInfo) -> vk::Result,
    created: *mut vk::Device,
) -> Result<(), (vk::Result, bool)> {
    // SAFETY: the caller's promise.
    let mut plan = unsafe { Plan::new(instance, physical, &info) };
    if let Some(host_reset) = &mut plan.host_reset {
        host_reset.enable(&mut info.p_next);
    }
    // SAFETY: valid usage, and what has been added so far is valid too.
    let counters = unsafe {
        Additions::make(
            &plan.physical,
            &mut info,
            &mut plan.extensions,
            hardware_counters,
        )
    };
    plan.display.prepend_features(&mut info.p_next);
    info.enabled_extension_count = plan.extensions.as_raw().len() as u32;
    info.pp_enabled_extension_names = plan.extensions.as_raw().as_ptr();

    host::panic::test_site("plan");
    let failure = |result| (result, counters.enables_hardware());
    forward(&info).result().map_err(failure)?;
    host::panic::test_site("device");
    // SAFETY: the device has just been created from this plan and chain.
    let (key, device) = unsafe {
        let device = plan.finish(instance, link, &info, *created, counters);
        (loader::dispatch_key(*created), Arc::new(device))
    };
    DEVICES.insert(key, Arc::new(device.clone()));
    contain(|| {
        producer::advertise_counters(device.counters.on_offer());
        readback::adopt(device.clone());
        producer::wait_for_session();
        // Planning passes takes a while, and is better done here than amid a frame.
        if producer::demand().counters {
            device.counters.instruments(&device);
        }
    });
    Ok(())
}

pub unsafe extern "system" fn destroy<const NEXT: usize>(
    handle: vk::Device,
    allocator: *const vk::AllocationCallbacks,
) {
    if handle.is_null() {
        return;
    }
    // SAFETY: valid usage: nothing else uses the device or its children any more.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkDestroyDevice>(handle, NEXT);
        // In the child of a fork, other threads may have held our locks, and are gone.
        if !host::exit::is_forked() {
            contain(|| release(device));
        }
        DEVICES.remove(loader::dispatch_key(handle));
        next(handle, allocator);
    }
}

/// # Safety
/// The device is about to be destroyed.
unsafe fn release(device: &Arc<Device>) {
    // SAFETY: the caller's promise, and once retired the worker has let go of the device. If the
    // GPU is still busy, our objects are left for the driver to free along with the program's.
    unsafe {
        memory::forget_device(device);
        let idle = readback::retire(device);
        for (_, pool) in lock(&device.pools).drain() {
            pool.forget_buffers();
        }
        for queue in lock(&device.queues).drain(..) {
            queue.forget(idle);
        }
        device.counters.lock.release_if_unused();
        if idle {
            device.storage.destroy();
        }
    }
}
