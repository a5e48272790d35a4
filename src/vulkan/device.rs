//! Our state for a logical device.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use ash::vk::{self, Handle};
use stagelight_driver::ffi::cast;
use stagelight_driver::{Family, Quirks};
use stagelight_format::timeline::{MissingCause, QueueInfo};
use stagelight_runtime::clock::{Calibration, GpuClock};

use crate::calibration::Calibrator;
use crate::commands::UnknownCommands;
use crate::counters::Counters;
use crate::display::Display;
use crate::events::compiles::Compiles;
use crate::events::frames::Frames;
use crate::events::signals::DeviceSignals;
use crate::events::swapchain::Swapchains;
use crate::handle_map::HandleMap;
use crate::hang::Trail;
use crate::hooks;
use crate::loader::{self, SetLoaderData};
use crate::objects::Objects;
use crate::queue::Queue;
use crate::record::Pools;
use crate::storage::{HostReads, Storage};

pub static DEVICES: HandleMap<Arc<Device>, 64> = HandleMap::new();

pub struct Device {
    /// The next layer's function for each of [`hooks::all`].
    pub next: [vk::PFN_vkVoidFunction; hooks::COUNT],
    /// For our own calls, which use Vulkan 1.0 only.
    pub vk: ash::Device,
    pub get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    /// The commands of extensions that we enabled and the program did not.
    pub hidden: Vec<&'static CStr>,
    pub unknown: UnknownCommands,
    pub set_loader_data: Option<SetLoaderData>,
    pub reset_on_host: Option<vk::PFN_vkResetQueryPool>,
    pub get_semaphore_value: Option<vk::PFN_vkGetSemaphoreCounterValue>,
    pub trail: Trail,
    pub gives_compile_feedback: bool,
    pub tracks_memory: bool,

    /// Unique in the process.
    pub number: u64,
    pub gpu_id: i32,
    pub name: String,
    pub quirks: Quirks,
    pub families: Vec<Family>,
    /// Once set, command buffers are timed from outside only, for this reason.
    pub outside_only: OnceLock<MissingCause>,
    pub loss: Loss,

    pub objects: Objects,
    pub pools: Mutex<Pools>,
    pub queues: Mutex<Vec<Arc<Queue>>>,
    pub swapchains: Mutex<Swapchains>,
    pub signals: DeviceSignals,
    pub frames: Frames,
    pub compiles: Compiles,
    pub storage: Arc<Storage>,
    pub host_reads: HostReads,
    pub counters: Counters,
    pub display: Display,
    pub calibrator: Option<Calibrator>,
    pub clock: Mutex<GpuClock>,
}

/// How far the news of a device's loss has come.
#[derive(Default)]
pub struct Loss {
    known: AtomicBool,
    pub reported: AtomicBool,
    /// Whether the report is outside the process.
    pub delivered: AtomicBool,
    /// When a fence first signalled although its submission had left no results.
    pub suspected_since: OnceLock<Instant>,
}

impl Loss {
    pub fn is_known(&self) -> bool {
        self.known.load(Ordering::Relaxed)
    }

    pub fn learn(&self) {
        self.known.store(true, Ordering::Relaxed);
    }
}

impl Device {
    /// # Safety
    /// `handle` is a device, or its queue or command buffer, and lives while the result is in use.
    #[inline]
    pub unsafe fn of<'a>(handle: impl Handle) -> Option<&'a Arc<Self>> {
        // SAFETY: the caller's promise.
        unsafe { DEVICES.get(loader::dispatch_key(handle)) }
    }

    /// The device of a hooked call, and the function to forward the call to.
    ///
    /// # Safety
    /// As for [`Self::of`] and [`Self::next`].
    #[inline]
    pub unsafe fn hooked<'a, F: Copy>(handle: impl Handle, place: usize) -> (&'a Arc<Self>, F) {
        // SAFETY: the caller's promise. Hooks are only handed out for devices that we have seen
        // being created, and a device is forgotten only when it is destroyed.
        unsafe {
            let device = Self::of(handle).unwrap_unchecked();
            (device, device.next(place))
        }
    }

    /// # Safety
    /// The hook at `place` has been called, and `F` is its type.
    #[inline(always)]
    pub unsafe fn next<F: Copy>(&self, place: usize) -> F {
        // SAFETY: a hook is only handed out where the next layer has the function.
        unsafe { cast(self.next[place].unwrap_unchecked()) }
    }

    /// `handle` is that of its queue, or 0.
    pub fn new_track(&self, name: String, handle: u64) -> Arc<QueueInfo> {
        Arc::new(QueueInfo {
            number: QueueInfo::next_number(),
            device: self.number,
            api: stagelight_format::timeline::Api::Vulkan,
            handle,
            gpu_id: self.gpu_id,
            name,
            device_name: self.name.clone(),
        })
    }

    /// Whether the host may look at the queries of work that has not finished.
    pub fn reads_pending_queries(&self) -> bool {
        self.reset_on_host.is_some() && !self.quirks.blocking_query_reads
    }

    /// Reads the GPU's clock and the host's together, if the driver can.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn sample_clocks(&self) -> Option<Calibration> {
        // SAFETY: the caller's promise.
        unsafe { self.calibrator.as_ref()?.sample() }
    }

    /// # Safety
    /// `semaphore` is a live timeline of this device.
    pub unsafe fn semaphore_value(&self, semaphore: vk::Semaphore) -> Option<u64> {
        let mut value = 0;
        // SAFETY: the caller's promise.
        let result = unsafe { self.get_semaphore_value?(self.vk.handle(), semaphore, &mut value) };
        result.result_with_success(value).ok()
    }

    /// The next layer's function, if the program would find it without us.
    pub fn visible_function(&self, name: &CStr) -> vk::PFN_vkVoidFunction {
        // SAFETY: the device is live.
        let function = unsafe { (self.get_proc_addr)(self.vk.handle(), name.as_ptr()) };
        function.filter(|_| !self.hidden.contains(&name))
    }
}
