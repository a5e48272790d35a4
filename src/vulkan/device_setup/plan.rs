//! What we ask of a device beyond the program's wishes, and our state for it once it exists.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};
use stagelight_driver::budget::BudgetQuery;
use stagelight_driver::calibration::CalibrationSource;
use stagelight_driver::display::{DisplaySources, SafeSources};
use stagelight_driver::ffi::array;
use stagelight_driver::{
    ExtensionList, Family, PhysicalDevice, Quirks, Reset, chain, version_text,
};
use stagelight_format::timeline::{GpuIdentity, MissingCause};
use stagelight_runtime::clock::GpuClock;
use stagelight_runtime::host::{self, lock_unless_forked};
use stagelight_runtime::producer;

use super::coherent_memory::CoherentMemory;
use super::executable_info::ExecutableInfo;
use super::host_reset::HostReset;
use crate::clock::{Calibrator, DeviceClock};
use crate::counters::CounterFeatures;
use crate::device::Device;
use crate::device_info::{Additions, DeviceInfo};
use crate::dispatch::{Dispatch, DispatchInfo};
use crate::display::Display;
use crate::events::{Budgets, Executables};
use crate::hooks;
use crate::instance::Instance;
use crate::loader::{self, DeviceLink};
use crate::record::{ProgramFeatures, RecordingContext};
use crate::storage::{Breadcrumbs, Storage};
use crate::validation::Validation;

/// Our additions to a `VkDeviceCreateInfo`, and the memory that they point to.
pub struct Plan<'a> {
    physical: PhysicalDevice<'a>,
    additions: Additions,
    quirks: Quirks,
    families: Vec<Family>,
    extensions: ExtensionList,
    calibration: Option<CalibrationSource>,
    display: DisplaySources,
    /// This says why the feature is not enabled, if it is not.
    host_reset: Result<HostReset, &'static str>,
    /// This is the command that records a breadcrumb, if the device could have one.
    breadcrumb_command: Option<&'static CStr>,
    has_breadcrumbs: bool,
    coherent_memory: Option<CoherentMemory>,
    /// This is set if shader statistics are wanted, and says why there are none if so.
    executable_info: Option<Result<ExecutableInfo, &'static str>>,
    features: ProgramFeatures,
    gives_compile_feedback: bool,
    counters: CounterFeatures,
}

impl<'a> Plan<'a> {
    /// Adds what we need to `info`, which is then valid while the plan lives.
    ///
    /// # Safety
    /// The arguments are those of a valid `vkCreateDevice`.
    pub unsafe fn new(
        instance: &'a Instance,
        handle: vk::PhysicalDevice,
        info: &mut vk::DeviceCreateInfo,
        additions: Additions,
    ) -> Self {
        let settings = producer::settings();
        // SAFETY: the instance was found by this physical device's dispatch key.
        let mut physical = unsafe { PhysicalDevice::new(&instance.functions, handle) };
        if additions == Additions::None {
            physical.forget_extensions();
        }
        let quirks = Quirks::of(&physical.identity);
        // SAFETY: the caller guarantees a valid info.
        let families = unsafe { requested_families(&physical, info) };
        // SAFETY: a valid info has this many terminated names, which outlive the call.
        let mut extensions = unsafe {
            ExtensionList::new(
                info.pp_enabled_extension_names,
                info.enabled_extension_count,
            )
        };

        let features = ProgramFeatures {
            has_unknown_extension: extensions.has_unknown() || physical.is_newer_than_tables(),
            inherits_viewports: extensions.contains(ash::nv::inherited_viewport_scissor::NAME),
        };

        let calibration = CalibrationSource::enable(&physical, &mut extensions);
        let breadcrumb_command = Breadcrumbs::command(&physical, &extensions);
        let has_breadcrumbs = settings.hang_markers;
        let mut coherent_memory = None;
        if let Some(command) = breadcrumb_command.filter(|_| has_breadcrumbs) {
            Breadcrumbs::enable(command, &mut extensions);
            if Breadcrumbs::writes_to_memory(command) {
                // SAFETY: a valid info has a valid chain.
                coherent_memory =
                    unsafe { CoherentMemory::enable(&physical, &mut info.p_next, &mut extensions) };
            }
        }
        let executable_info = settings.shader_stats.then(|| {
            // SAFETY: a valid info has a valid chain.
            unsafe { ExecutableInfo::enable(&physical, &mut info.p_next, &mut extensions) }
        });
        let gives_compile_feedback = settings.compiles && plan_feedback(&physical, &mut extensions);
        let mut display = DisplaySources::default();
        if instance.watches_surfaces {
            let safe = if settings.vsync_any_driver {
                SafeSources::ALL
            } else {
                SafeSources::on(&physical)
            };
            // SAFETY: a valid info has a valid chain.
            display =
                unsafe { DisplaySources::enable(&physical, safe, info.p_next, &mut extensions) };
        }

        let mut host_reset = if instance
            .validation
            .is_some_and(Validation::objects_to_host_resets)
        {
            Err("this release of the validation layer would report it")
        } else {
            // SAFETY: a valid info has a valid chain.
            unsafe { HostReset::plan(&physical, info.p_next, &mut extensions) }
        };
        if let Ok(host_reset) = &mut host_reset {
            host_reset.enable(&mut info.p_next);
        }
        // SAFETY: the info is valid, and so is what has been added to it so far.
        let counters =
            unsafe { CounterFeatures::enable(&physical, info, &mut extensions, additions) };
        display.prepend_features(&mut info.p_next);
        info.enabled_extension_count = extensions.as_raw().len() as u32;
        info.pp_enabled_extension_names = extensions.as_raw().as_ptr();
        Self {
            physical,
            additions,
            quirks,
            families,
            extensions,
            calibration,
            display,
            host_reset,
            breadcrumb_command,
            has_breadcrumbs,
            coherent_memory,
            executable_info,
            features,
            gives_compile_feedback,
            counters,
        }
    }

    /// Returns what to try if the driver refuses this plan.
    pub fn fewer_additions(&self) -> Option<Additions> {
        match self.additions {
            Additions::All if self.counters.enables_hardware() => {
                Some(Additions::NoHardwareCounters)
            }
            Additions::All | Additions::NoHardwareCounters => Some(Additions::None),
            Additions::None => None,
        }
    }

    /// Builds our state for the new device.
    ///
    /// # Safety
    /// `handle` has just been created through `link`, with `info` as this plan left it.
    pub unsafe fn finish(
        mut self,
        instance: &Instance,
        link: DeviceLink,
        info: &vk::DeviceCreateInfo,
        handle: vk::Device,
    ) -> Device {
        static CREATED: AtomicU64 = AtomicU64::new(0);

        // SAFETY: the device is live, and was created through this link.
        let function = |name: &CStr| unsafe { (link.get_device_proc_addr)(handle, name.as_ptr()) };
        self.extensions.hidden.extend(&instance.hidden);
        if instance.version_raised && self.physical.api_version >= vk::API_VERSION_1_1 {
            self.extensions.hide_version_1_1(function);
        }
        let dispatch_info = DispatchInfo {
            get_proc_addr: link.get_device_proc_addr,
            // SAFETY: the chain still leads to the loader's structures, because the plan lives.
            set_loader_data: unsafe { loader::set_loader_data(info.p_next) },
            api_version: self.physical.api_version,
            host_reset_command: self.host_reset.as_ref().ok().map(|reset| reset.command),
            hidden: std::mem::take(&mut self.extensions.hidden),
        };
        let next_functions = hooks::all().map(|&(name, _)| {
            let terminated = CString::new(name).unwrap_or_default();
            let by_instance = || {
                hooks::is_debug_utils(&terminated)
                    .then(|| instance.functions.function(&terminated))?
            };
            (name, function(&terminated).or_else(by_instance))
        });
        // SAFETY: the device was created with what the plan has enabled, and its hook for
        // `vkDestroyDevice` lets go of the table.
        let dispatch = unsafe { Dispatch::new(handle, dispatch_info, next_functions) };
        // Where the GPU has to copy results it resets them too, so that no reset overtakes a copy.
        // Breadcrumbs need the copy, as proof of what had finished when the device was lost.
        let wants_copies = self.quirks.blocking_query_reads
            || (self.has_breadcrumbs && self.breadcrumb_command.is_some());
        for family in &mut self.families {
            if dispatch.reset_on_host.is_some() && !(wants_copies && family.copies_results) {
                family.reset = Reset::OnHost;
            }
        }

        let number = CREATED.fetch_add(1, Ordering::Relaxed);
        if !host::exit::is_forked() {
            self.log(number);
        }

        // SAFETY: the device has the extension of this source, and `function` looks up its
        // commands.
        let calibrator = self
            .calibration
            .and_then(|source| unsafe { Calibrator::new(source, handle, function) });
        let widths = self.families.iter().map(|family| family.valid_bits);
        let common_bits = widths.filter(|&bits| bits > 0).min().unwrap_or(64);
        let tick_ns = self.physical.properties.limits.timestamp_period;
        let clock = DeviceClock::new(calibrator, GpuClock::new(tick_ns, common_bits));

        let breadcrumbs = match self.breadcrumb_command {
            None => Breadcrumbs::Unsupported,
            Some(_) if !self.has_breadcrumbs => Breadcrumbs::Off,
            // SAFETY: the device has the extension of this command, and `function` looks up its
            // commands.
            Some(command) => unsafe { Breadcrumbs::new(command, function) },
        };
        let storage = Arc::new(Storage::new(
            &dispatch,
            self.physical.memory,
            &self.families,
            breadcrumbs,
            self.coherent_memory.is_some(),
        ));
        let counters = self
            .counters
            .finish(handle, function, storage.clone(), &self.families);
        let recording = RecordingContext::new(
            Arc::new(dispatch),
            self.quirks,
            self.features,
            storage,
            counters,
        );
        let is_usable = |command| takes_our_handles(command, function);
        // SAFETY: the device was created on this physical device with these sources.
        let display = unsafe {
            self.display
                .load(&self.physical, handle, function, is_usable)
        };
        let gpu_name = gpu_name(&self.physical.identity);
        let info = DeviceInfo {
            number,
            gpu_id: self.physical.identity.gpu_id(),
            identity: self.physical.identity.clone(),
            name: device_name(gpu_name.clone()),
            gpu_name,
            model: self.physical.identity.name.clone(),
            driver: self.physical.driver_and_version(),
            quirks: self.quirks,
            families: self.families,
            gives_compile_feedback: self.gives_compile_feedback,
            tracks_memory: producer::settings().memory,
        };
        let mut device = Device::new(info, recording, clock, Display::new(display));
        if let Some(query) = BudgetQuery::new(&self.physical).filter(|_| device.info.tracks_memory)
        {
            device.events.budgets = Budgets::new(query, handle.as_raw(), device.info.name.clone());
        }
        match self.executable_info {
            Some(Ok(_)) => {
                // SAFETY: the device has the extension and its feature.
                device.events.executables = Some(unsafe { Executables::new(handle, function) })
            }
            Some(Err(cause)) => host::warn(format_args!(
                "{} gives no shader statistics: {cause}",
                device.info.name
            )),
            None => {}
        }
        device
    }

    /// Logs what a report from unfamiliar hardware needs: the driver, and what we enabled on it.
    fn log(&self, device: u64) {
        let PhysicalDevice {
            identity,
            properties,
            ..
        } = &self.physical;
        tracing::info!(
            device,
            name = identity.name,
            driver = self.physical.driver,
            driver_version = format_args!("{:#x}", properties.driver_version),
            api_version = %version_text(properties.api_version),
            vendor_id = format_args!("{:#06x}", identity.vendor_id),
            device_id = format_args!("{:#06x}", identity.device_id),
            pci_address = identity.pci.map(tracing::field::display),
            gpu_id = identity.gpu_id(),
            "a device is traced"
        );
        tracing::info!(
            device,
            tick_ns = %properties.limits.timestamp_period,
            timestamp_bits = ?Vec::from_iter(self.families.iter().map(|family| family.valid_bits)),
            calibration = ?self.calibration,
            display_timing = self.display.best_source().unwrap_or("none"),
            quirks = ?self.quirks,
            added_extensions = ?self.extensions.added(),
            "the device's clocks and extensions"
        );
        for family in &self.families {
            tracing::debug!(device, ?family, "a queue family");
        }
        match &self.host_reset {
            Ok(_) => tracing::debug!(device, "hostQueryReset is enabled"),
            Err(reason) => tracing::debug!(device, reason, "hostQueryReset is not enabled"),
        }
        let settings = producer::settings();
        tracing::debug!(
            device,
            wanted = settings.hang_markers,
            command = ?self.breadcrumb_command,
            coherent_memory = self.coherent_memory.is_some(),
            "breadcrumbs for hangs"
        );
        tracing::debug!(
            device,
            wanted = settings.compiles,
            enabled = self.gives_compile_feedback,
            "pipeline creation feedback"
        );
        self.counters.log(device);
    }
}

/// # Safety
/// `info` is valid.
unsafe fn requested_families(
    physical: &PhysicalDevice,
    info: &vk::DeviceCreateInfo,
) -> Vec<Family> {
    // SAFETY: a valid info has as many queue infos as its count says.
    let requested = unsafe { array(info.p_queue_create_infos, info.queue_create_info_count) };
    let mut families = Family::all(&physical.families, requested);
    // SAFETY: a valid info has a valid chain.
    let group = unsafe { chain::find::<vk::DeviceGroupDeviceCreateInfo>(info.p_next) };
    // Each physical device of a group has a clock and queries of its own.
    if group.is_some_and(|group| group.physical_device_count > 1) {
        for family in &mut families {
            family.untimed = Some(MissingCause::DeviceGroup);
        }
    }
    families
}

fn plan_feedback(physical: &PhysicalDevice, extensions: &mut ExtensionList) -> bool {
    const EXTENSION: &CStr = ash::ext::pipeline_creation_feedback::NAME;
    let in_core = physical.api_version >= vk::API_VERSION_1_3;
    if !in_core && physical.supports(EXTENSION) {
        extensions.add(EXTENSION, &[]);
    }
    in_core || extensions.contains(EXTENSION)
}

/// A layer below us may wrap handles, as validation does, and be older than a command. The driver
/// would then get a wrapped swapchain. Such a layer gives itself away by hooking even a command
/// that nobody else cares for, while the new one leads past it into another library.
fn takes_our_handles(
    command: unsafe extern "system" fn(),
    function: impl Fn(&CStr) -> vk::PFN_vkVoidFunction,
) -> bool {
    let library = |function: unsafe extern "system" fn()| host::library_at(function as usize);
    function(c"vkGetRenderAreaGranularity").map(library) == Some(library(command))
}

/// Returns a name that differs between identical GPUs.
fn gpu_name(identity: &GpuIdentity) -> String {
    match identity.pci {
        Some(address) => format!("{} at {address}", identity.name),
        None => identity.name.clone(),
    }
}

/// Numbers the name of a GPU, so that it differs between the devices on that GPU.
fn device_name(name: String) -> String {
    static USES: Mutex<BTreeMap<String, u64>> = Mutex::new(BTreeMap::new());
    let Some(mut uses) = lock_unless_forked(&USES) else {
        return name;
    };
    let count = uses.entry(name.clone()).or_default();
    *count += 1;
    match *count {
        1 => name,
        nth => format!("{name} #{nth}"),
    }
}
