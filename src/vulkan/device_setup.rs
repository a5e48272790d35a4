//! Creates and destroys devices, enabling what we need where that is possible.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};

use super::calibration::{Calibrator, CalibratorPlan};
use super::chain::{self, ChainCopy};
use super::counters::Additions;
use super::device::{DEVICES, Device};
use super::extensions::ExtensionList;
use super::family::{Family, Reset};
use super::hang::Trail;
use super::instance::{Card, Instance, cast};
use super::loader::{self, DeviceLink};
use super::quirks::Quirks;
use super::storage::Storage;
use super::{array, display, hooks, memory, readback};
use crate::host::{self, lock, panic::contain};
use crate::producer;
use crate::timeline::{Cause, GpuClock, GpuIdentity};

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
    let next =
        unsafe { (link.get_instance_proc_addr)(instance.vk.handle(), c"vkCreateDevice".as_ptr()) };
    let Some(next) = next else {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    };

    // SAFETY: the program's arguments, but for additions that the card supports.
    let forward = |info: &vk::DeviceCreateInfo| unsafe {
        cast::<vk::PFN_vkCreateDevice>(next)(physical, info, allocator, created)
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
    match attempt(true) {
        Err((_, true)) => attempt(false),
        outcome => outcome,
    }
    .map_or_else(|(result, _)| result, |()| vk::Result::SUCCESS)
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
    let mut host_reset = vk::PhysicalDeviceHostQueryResetFeatures::default().host_query_reset(true);
    match &mut plan.host_reset {
        Some((_, Enabling::Changed(copy))) => info.p_next = copy.head(),
        Some((_, Enabling::Prepended)) => {
            host_reset.p_next = info.p_next.cast_mut();
            info.p_next = (&raw const host_reset).cast();
        }
        Some((_, Enabling::Already)) | None => {}
    }
    // SAFETY: valid usage, and what has been added so far is valid too.
    let counters = unsafe {
        Additions::make(
            instance,
            physical,
            &plan.card,
            &mut info,
            &mut plan.extensions,
            hardware_counters,
        )
    };
    plan.display.prepend_features(&mut info.p_next);
    info.enabled_extension_count = plan.extensions.names.len() as u32;
    info.pp_enabled_extension_names = plan.extensions.names.as_ptr();

    let failure = |result| (result, counters.enable_hardware());
    forward(&info).result().map_err(failure)?;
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

/// How the `hostQueryReset` feature gets into the chain.
enum Enabling {
    Already,
    Prepended,
    Changed(ChainCopy),
}

struct Plan {
    card: Card,
    families: Vec<Family>,
    extensions: ExtensionList,
    calibrator: Option<CalibratorPlan>,
    display: display::Plan,
    /// With the name of the command.
    host_reset: Option<(&'static CStr, Enabling)>,
    trail: Option<&'static CStr>,
    gives_compile_feedback: bool,
}

impl Plan {
    /// # Safety
    /// The arguments are those of a valid `vkCreateDevice`.
    unsafe fn new(
        instance: &Instance,
        physical: vk::PhysicalDevice,
        info: &vk::DeviceCreateInfo,
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let card = instance.examine(physical);
            let requested = array(info.p_queue_create_infos, info.queue_create_info_count);
            let mut families = Family::all(&card.families, requested);
            // Each card of a group has a clock and queries of its own.
            let group = chain::find::<vk::DeviceGroupDeviceCreateInfo>(info.p_next);
            if group.is_some_and(|group| group.physical_device_count > 1) {
                for family in &mut families {
                    family.untimed = Some(Cause::DeviceGroup);
                }
            }
            let names = info.pp_enabled_extension_names;
            let mut extensions = ExtensionList::new(names, info.enabled_extension_count);
            let calibrator = CalibratorPlan::new(instance, physical, &card, &mut extensions);
            let settings = producer::settings();
            // Only a query that has once been reset may be looked at during a hang.
            let watches = !settings.hang_timeout.is_zero();
            let needed = families.iter().any(Family::borrows_resets)
                || (watches && !Quirks::of(&card.identity).blocking_query_reads);
            let trail = (settings.hang_markers).then(|| Trail::plan(&card, &mut extensions));
            let gives_compile_feedback = settings.compiles && plan_feedback(&card, &mut extensions);
            let display =
                display::Plan::new(instance, physical, &card, info.p_next, &mut extensions);
            let host_reset = needed.then(|| plan_host_reset(&card, info, &mut extensions));
            Self {
                card,
                families,
                extensions,
                calibrator,
                display,
                host_reset: host_reset.flatten(),
                trail: trail.flatten(),
                gives_compile_feedback,
            }
        }
    }

    /// # Safety
    /// `handle` was created from this plan, through `link`, with `info`.
    unsafe fn finish(
        mut self,
        instance: &Instance,
        link: DeviceLink,
        info: &vk::DeviceCreateInfo,
        handle: vk::Device,
        counters: Additions,
    ) -> Device {
        static CREATED: AtomicU64 = AtomicU64::new(0);

        // SAFETY: the caller's promise.
        let function = |name: &CStr| unsafe { (link.get_device_proc_addr)(handle, name.as_ptr()) };
        let mut next = [None; hooks::COUNT];
        for (next, (name, _)) in next.iter_mut().zip(hooks::all()) {
            let name = CString::new(*name).unwrap_or_default();
            let by_instance = || hooks::is_debug_utils(&name).then(|| instance.function(&name));
            *next = function(&name).or_else(|| by_instance().flatten());
        }

        // SAFETY: each function is cast to the type of its name.
        let (vk, reset_on_host, calibrator, set_loader_data) = unsafe {
            let address = |name: &CStr| function(name).map_or(std::ptr::null(), |it| it as _);
            // Only borrowed, because `info` may point into it.
            let reset = (self.host_reset.as_ref()).and_then(|(name, _)| function(name));
            (
                ash::Device::load_with(address, handle),
                reset.map(|reset| cast(reset)),
                (self.calibrator).and_then(|plan| Calibrator::new(plan, handle, function)),
                loader::set_loader_data(info.p_next),
            )
        };
        // SAFETY: as above.
        let (trail, get_semaphore_value) = unsafe {
            // A program below Vulkan 1.2 has the extension's name only, whatever drivers hand out.
            let get = match self.card.api_version >= vk::API_VERSION_1_2 {
                true => function(c"vkGetSemaphoreCounterValue"),
                false => function(c"vkGetSemaphoreCounterValueKHR"),
            };
            let trail = self.trail.map(|plan| Trail::new(plan, function));
            (trail.unwrap_or_default(), get.map(|get| cast(get)))
        };
        self.extensions.hidden.extend(&instance.hidden);
        for family in &mut self.families {
            if family.reset == Reset::Borrowed && reset_on_host.is_some() {
                family.reset = Reset::OnHost;
            }
        }
        if instance.version_raised && self.card.api_version >= vk::API_VERSION_1_1 {
            self.extensions.hide_version_1_1(function);
        }
        let widths = self.families.iter().map(|family| family.valid_bits);
        let common_bits = widths.filter(|&bits| bits > 0).min().unwrap_or(64);
        let lends_resets = self.families.iter().any(Family::borrows_resets);
        let mut storage = Storage::new(vk.clone(), self.card.memory, lends_resets);
        storage.prepare_for_hangs(reset_on_host, matches!(trail, Trail::Markers(_)));

        Device {
            next,
            get_proc_addr: link.get_device_proc_addr,
            hidden: self.extensions.hidden,
            unknown: Default::default(),
            set_loader_data,
            reset_on_host,
            get_semaphore_value,
            trail,
            gives_compile_feedback: self.gives_compile_feedback,
            tracks_memory: producer::settings().memory,
            number: CREATED.fetch_add(1, Ordering::Relaxed),
            gpu_id: self.card.identity.gpu_id(),
            name: device_name(&self.card.identity),
            quirks: Quirks::of(&self.card.identity),
            families: self.families,
            outside_only: Default::default(),
            lost: Default::default(),
            loss_is_delivered: Default::default(),
            doubted_since: Default::default(),
            loss_is_reported: Default::default(),
            swapchains: Default::default(),
            signals: Default::default(),
            frames: Default::default(),
            compiles: Default::default(),
            objects: Default::default(),
            pools: Default::default(),
            queues: Default::default(),
            storage: Arc::new(storage),
            host_reads: Default::default(),
            counters: counters.finish(handle, function),
            // SAFETY: the caller's promise.
            display: unsafe { self.display.finish(instance, handle, function) },
            calibrator,
            clock: Mutex::new(GpuClock::new(self.card.timestamp_period, common_bits)),
            vk,
        }
    }
}

fn plan_feedback(card: &Card, extensions: &mut ExtensionList) -> bool {
    const EXTENSION: &CStr = ash::ext::pipeline_creation_feedback::NAME;
    let in_core = card.api_version >= vk::API_VERSION_1_3;
    if !in_core && card.supports(EXTENSION) {
        extensions.add(EXTENSION, &[]);
    }
    in_core || extensions.contains(EXTENSION)
}

/// # Safety
/// `info` is valid.
unsafe fn plan_host_reset(
    card: &Card,
    info: &vk::DeviceCreateInfo,
    extensions: &mut ExtensionList,
) -> Option<(&'static CStr, Enabling)> {
    type Core<'a> = vk::PhysicalDeviceVulkan12Features<'a>;
    type Single<'a> = vk::PhysicalDeviceHostQueryResetFeatures<'a>;
    const EXTENSION: &CStr = ash::ext::host_query_reset::NAME;

    if !card.resets_on_host {
        return None;
    }
    let head = info.p_next;
    // SAFETY: the caller's promise.
    let enabling = unsafe {
        let in_core = chain::find::<Core>(head).map(|it| it.host_query_reset);
        let in_single = chain::find::<Single>(head).map(|it| it.host_query_reset);
        match (in_core, in_single) {
            (None, None) => Enabling::Prepended,
            (Some(vk::FALSE), _) => {
                Enabling::Changed(ChainCopy::changing(head, |it: &mut Core| {
                    it.host_query_reset = vk::TRUE;
                })?)
            }
            (None, Some(vk::FALSE)) => {
                Enabling::Changed(ChainCopy::changing(head, |it: &mut Single| {
                    it.host_query_reset = vk::TRUE;
                })?)
            }
            _ => Enabling::Already,
        }
    };
    if card.api_version >= vk::API_VERSION_1_2 {
        return Some((c"vkResetQueryPool", enabling));
    }
    extensions.add(EXTENSION, &[c"vkResetQueryPoolEXT"]);
    Some((c"vkResetQueryPoolEXT", enabling))
}

/// Differs between identical cards, and between devices on one card.
fn device_name(identity: &GpuIdentity) -> String {
    static USES: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());
    let name = match identity.pci {
        Some(address) => format!("{} at {address}", identity.name),
        None => identity.name.clone(),
    };
    if host::exit::is_forked() {
        return name;
    }
    let mut uses = lock(&USES);
    match *uses
        .entry(name.clone())
        .and_modify(|uses| *uses += 1)
        .or_insert(1)
    {
        1 => name,
        nth => format!("{name} #{nth}"),
    }
}
