//! What we ask of a device beyond the program's wishes, and our state for it once it exists.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use ash::vk;
use stagelight_driver::calibration::CalibrationSource;
use stagelight_driver::display::DisplaySources;
use stagelight_driver::ffi::{array, cast};
use stagelight_driver::{ExtensionList, Family, PhysicalDevice, Quirks, Reset, chain};
use stagelight_format::timeline::{GpuIdentity, MissingCause};
use stagelight_runtime::clock::GpuClock;
use stagelight_runtime::host::lock_unless_forked;
use stagelight_runtime::producer;

use super::host_reset::HostReset;
use crate::calibration::Calibrator;
use crate::counters::Additions;
use crate::device::Device;
use crate::display::Display;
use crate::hang::Trail;
use crate::hooks;
use crate::instance::Instance;
use crate::loader::{self, DeviceLink};
use crate::storage::Storage;

pub struct Plan<'a> {
    pub physical: PhysicalDevice<'a>,
    families: Vec<Family>,
    pub extensions: ExtensionList,
    calibrator: Option<CalibrationSource>,
    pub display: DisplaySources,
    pub host_reset: Option<HostReset>,
    trail: Option<&'static CStr>,
    gives_compile_feedback: bool,
}

impl<'a> Plan<'a> {
    /// # Safety
    /// The arguments are those of a valid `vkCreateDevice`.
    pub unsafe fn new(
        instance: &'a Instance,
        handle: vk::PhysicalDevice,
        info: &vk::DeviceCreateInfo,
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let physical = PhysicalDevice::new(&instance.functions, handle);
            let requested = array(info.p_queue_create_infos, info.queue_create_info_count);
            let mut families = Family::all(&physical.families, requested);
            // Each card of a group has a clock and queries of its own.
            let group = chain::find::<vk::DeviceGroupDeviceCreateInfo>(info.p_next);
            if group.is_some_and(|group| group.physical_device_count > 1) {
                for family in &mut families {
                    family.untimed = Some(MissingCause::DeviceGroup);
                }
            }
            let names = info.pp_enabled_extension_names;
            let mut extensions = ExtensionList::new(names, info.enabled_extension_count);
            let calibrator = CalibrationSource::enable(&physical, &mut extensions);
            let settings = producer::settings();
            // Only a query that has once been reset may be looked at during a hang.
            let watches = !settings.hang_timeout.is_zero();
            let needed = families.iter().any(Family::needs_other_queue_to_reset)
                || (watches && !Quirks::of(&physical.identity).blocking_query_reads);
            let trail = settings
                .hang_markers
                .then(|| Trail::plan(&physical, &mut extensions));
            let gives_compile_feedback =
                settings.compiles && plan_feedback(&physical, &mut extensions);
            let display = if instance.watches_surfaces {
                DisplaySources::enable(&physical, info.p_next, &mut extensions)
            } else {
                DisplaySources::default()
            };
            let host_reset =
                needed.then(|| HostReset::plan(&physical, info.p_next, &mut extensions));
            Self {
                physical,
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
    pub unsafe fn finish(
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
            let by_instance =
                || hooks::is_debug_utils(&name).then(|| instance.functions.function(&name));
            *next = function(&name).or_else(|| by_instance().flatten());
        }

        // SAFETY: each function is cast to the type of its name.
        let (vk, reset_on_host, calibrator, set_loader_data) = unsafe {
            let address = |name: &CStr| function(name).map_or(std::ptr::null(), |it| it as _);
            // Only borrowed, because `info` may point into it.
            let reset = self.host_reset.as_ref().and_then(|it| function(it.command));
            (
                ash::Device::load_with(address, handle),
                reset.map(|reset| cast(reset)),
                self.calibrator
                    .and_then(|plan| Calibrator::new(plan, handle, function)),
                loader::set_loader_data(info.p_next),
            )
        };
        // SAFETY: as above.
        let (trail, get_semaphore_value) = unsafe {
            // A program below Vulkan 1.2 has the extension's name only, whatever drivers hand out.
            let get = if self.physical.api_version >= vk::API_VERSION_1_2 {
                function(c"vkGetSemaphoreCounterValue")
            } else {
                function(c"vkGetSemaphoreCounterValueKHR")
            };
            let trail = self.trail.map(|plan| Trail::new(plan, function));
            (trail.unwrap_or_default(), get.map(|get| cast(get)))
        };
        self.extensions.hidden.extend(&instance.hidden);
        for family in &mut self.families {
            if family.reset == Reset::OnOtherQueue && reset_on_host.is_some() {
                family.reset = Reset::OnHost;
            }
        }
        if instance.version_raised && self.physical.api_version >= vk::API_VERSION_1_1 {
            self.extensions.hide_version_1_1(function);
        }
        let widths = self.families.iter().map(|family| family.valid_bits);
        let common_bits = widths.filter(|&bits| bits > 0).min().unwrap_or(64);
        let lends_resets = self.families.iter().any(Family::needs_other_queue_to_reset);
        let has_markers = matches!(trail, Trail::Markers(_));
        let storage = Storage::new(
            vk.clone(),
            self.physical.memory,
            lends_resets,
            reset_on_host,
            has_markers,
        );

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
            gpu_id: self.physical.identity.gpu_id(),
            name: device_name(&self.physical.identity),
            quirks: Quirks::of(&self.physical.identity),
            families: self.families,
            outside_only: Default::default(),
            loss: Default::default(),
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
            display: Display::new(unsafe { self.display.load(&self.physical, handle, function) }),
            calibrator,
            clock: Mutex::new(GpuClock::new(
                self.physical.properties.limits.timestamp_period,
                common_bits,
            )),
            vk,
        }
    }
}

fn plan_feedback(physical: &PhysicalDevice, extensions: &mut ExtensionList) -> bool {
    const EXTENSION: &CStr = ash::ext::pipeline_creation_feedback::NAME;
    let in_core = physical.api_version >= vk::API_VERSION_1_3;
    if !in_core && physical.supports(EXTENSION) {
        extensions.add(EXTENSION, &[]);
    }
    in_core || extensions.contains(EXTENSION)
}

/// Differs between identical cards, and between devices on one card.
fn device_name(identity: &GpuIdentity) -> String {
    static USES: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());
    let name = match identity.pci {
        Some(address) => format!("{} at {address}", identity.name),
        None => identity.name.clone(),
    };
    let Some(mut uses) = lock_unless_forked(&USES) else {
        return name;
    };
    match *uses
        .entry(name.clone())
        .and_modify(|uses| *uses += 1)
        .or_insert(1)
    {
        1 => name,
        nth => format!("{name} #{nth}"),
    }
}
