//! Creates devices, enabling what we need where that is possible.
//!
//! The program must get its device whatever happens to us. If the driver refuses our additions, we
//! try without hardware counters, and then with the program's own arguments. After a panic the
//! device is left untraced.

mod coherent_memory;
mod executable_info;
mod host_reset;
mod plan;

use std::cell::Cell;
use std::sync::Arc;

use ash::vk;
use stagelight_driver::ffi::cast;
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::{host, producer};

use crate::device_info::Additions;
use crate::instance::Instance;
use crate::loader::{self, DeviceLink};
use crate::{collector, hooks, untraced};
use plan::Plan;

pub unsafe extern "system" fn create(
    physical: vk::PhysicalDevice,
    info: *const vk::DeviceCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    created: *mut vk::Device,
) -> vk::Result {
    // SAFETY: Vulkan requires a valid info.
    let info = unsafe { *info };
    // SAFETY: this is the chain that the loader has passed to the creation.
    let link = unsafe { loader::take_link::<DeviceLink>(info.p_next) };
    // SAFETY: Vulkan requires a live physical device, whose instance outlives the call.
    let Some((instance, link)) = unsafe { Instance::of(physical) }.zip(link) else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    let instance_handle = instance.functions.vk.handle();
    // SAFETY: the instance is live, and the loader's link leads to the next layer.
    let next =
        unsafe { (link.get_instance_proc_addr)(instance_handle, c"vkCreateDevice".as_ptr()) };
    let Some(next) = next else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };
    // SAFETY: the function was found by the name of this type.
    let next: vk::PFN_vkCreateDevice = unsafe { cast(next) };
    let creation = Creation {
        instance,
        physical,
        link,
        next,
        info,
        allocator,
        created,
        // SAFETY: the loader passes a pointer to a handle that it has set.
        loaders_handle: unsafe { *created },
        exists: Cell::new(false),
    };

    // SAFETY: `creation` holds the arguments of the call that is under way.
    let attempt = |additions| unsafe { creation.attempt(additions) };
    let outcome = contain(|| {
        let mut outcome = attempt(Additions::All);
        while let Err(Failure {
            fewer_additions: Some(additions),
            ..
        }) = outcome
        {
            outcome = attempt(additions);
        }
        outcome
    });
    match outcome {
        Some(Ok(())) => vk::Result::SUCCESS,
        Some(Err(failure)) => failure.result,
        // SAFETY: `creation` holds the arguments of the call that is under way.
        None => unsafe { creation.finish_untraced() },
    }
}

/// One call of `vkCreateDevice`.
struct Creation<'a> {
    instance: &'a Instance,
    physical: vk::PhysicalDevice,
    link: DeviceLink,
    next: vk::PFN_vkCreateDevice,
    info: vk::DeviceCreateInfo<'a>,
    allocator: *const vk::AllocationCallbacks<'a>,
    created: *mut vk::Device,
    /// The loader hands its own object down the chain in `created`, and a failure may overwrite it.
    loaders_handle: vk::Device,
    /// Whether the driver has created the device. This must be known even after a panic.
    exists: Cell<bool>,
}

struct Failure {
    result: vk::Result,
    /// This is what to try next, unless the driver has refused the program's own arguments.
    fewer_additions: Option<Additions>,
}

impl Creation<'_> {
    /// # Safety
    /// `info` is the program's, with only additions that the physical device supports.
    unsafe fn forward(&self, info: &vk::DeviceCreateInfo) -> vk::Result {
        // SAFETY: the pointer is the call's, and no device has been created yet.
        unsafe { self.created.write(self.loaders_handle) };
        // SAFETY: the caller guarantees a valid info, and the other arguments are the program's.
        let result = unsafe { (self.next)(self.physical, info, self.allocator, self.created) };
        self.exists.set(result == vk::Result::SUCCESS);
        result
    }

    /// Creates the device with our additions, and starts to trace it.
    ///
    /// # Safety
    /// The call is under way, and has not created a device yet.
    unsafe fn attempt(&self, additions: Additions) -> Result<(), Failure> {
        // SAFETY: the link was taken from this chain.
        unsafe { loader::rewind(self.info.p_next, self.link) };
        let mut info = self.info;
        // SAFETY: the arguments are those of the call, and the plan outlives our use of `info`.
        let plan = unsafe { Plan::new(self.instance, self.physical, &mut info, additions) };
        host::panic::test_site("plan");
        // SAFETY: the plan has added only what the physical device supports.
        if let Err(result) = unsafe { self.forward(&info) }.result() {
            if !host::exit::is_forked() {
                tracing::info!(?result, ?additions, "the driver would not create a device");
            }
            return Err(Failure {
                result,
                fewer_additions: plan.fewer_additions(),
            });
        }
        host::panic::test_site("device");
        // SAFETY: the driver has just written the handle of a device that it created from this
        // plan.
        let device =
            Arc::new(unsafe { plan.finish(self.instance, self.link, &info, *self.created) });
        // SAFETY: the device has just been created.
        unsafe { device.register() };
        contain(|| {
            if additions == Additions::None {
                host::warn(
                    "the driver refused the extensions and features that we add, so this device has \
                     no clock calibration, counters or VSync times",
                );
            }
            let info = &device.info;
            let sensors = producer::telemetry::add_device(
                info.number,
                info.identity.clone(),
                info.gpu_name.clone(),
            );
            producer::advertise_counters([device.counters().on_offer(), sensors].concat());
            collector::add(device.clone());
            producer::wait_for_session();
            // Planning the counter passes takes a while, and is better done here than amid a frame.
            if producer::demand().counters {
                device.counters().setup();
            }
        });
        Ok(())
    }

    /// Gives the program its device after a panic of ours.
    ///
    /// # Safety
    /// The call is under way.
    unsafe fn finish_untraced(&self) -> vk::Result {
        if !self.exists.get() {
            // SAFETY: the link was taken from this chain.
            unsafe { loader::rewind(self.info.p_next, self.link) };
            // SAFETY: this is the program's own info.
            let result = unsafe { self.forward(&self.info) };
            if result != vk::Result::SUCCESS {
                return result;
            }
        }
        let instance = self.instance.functions.vk.handle();
        // SAFETY: the device exists, so the driver has written its handle.
        unsafe { untraced::add(instance, *self.created, self.link, hooks::name) };
        vk::Result::SUCCESS
    }
}
