//! The facts about a device that subsystems share: who it is, and whether it has been lost.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use stagelight_driver::{Family, Quirks};
use stagelight_format::timeline::{GpuIdentity, QueueInfo};

/// What is known of a device from its creation. None of it changes.
pub struct DeviceInfo {
    /// No other device in the process has this number.
    pub number: u64,
    pub gpu_id: i32,
    pub identity: GpuIdentity,
    pub gpu_name: String,
    pub name: String,
    pub model: String,
    pub driver: String,
    pub quirks: Quirks,
    pub families: Vec<Family>,
    /// Whether the driver can say if a pipeline came from its cache.
    pub gives_compile_feedback: bool,
    pub tracks_memory: bool,
}

impl DeviceInfo {
    /// Describes a new track of this device. `handle` is that of the track's queue, or 0.
    pub fn new_track(&self, name: String, handle: u64) -> Arc<QueueInfo> {
        Arc::new(QueueInfo {
            number: QueueInfo::next_number(),
            device: self.number,
            api: stagelight_format::timeline::Api::Vulkan,
            handle,
            gpu_id: self.gpu_id,
            name,
            gpu_name: self.gpu_name.clone(),
            device_name: self.name.clone(),
            model: self.model.clone(),
            driver: self.driver.clone(),
        })
    }
}

/// How far the news of a device's loss has come.
#[derive(Default)]
pub struct Loss {
    known: AtomicBool,
    reported: AtomicBool,
    /// Whether the report has left the process.
    delivered: AtomicBool,
    /// This is when a fence first signalled although its submission had left no results.
    suspected_since: OnceLock<Instant>,
}

impl Loss {
    pub fn is_known(&self) -> bool {
        self.known.load(Ordering::Relaxed)
    }

    pub fn set_known(&self) {
        self.known.store(true, Ordering::Relaxed);
    }

    /// Returns true to the first caller, who must then report the loss.
    pub fn claim_report(&self) -> bool {
        !self.reported.swap(true, Ordering::Relaxed)
    }

    pub fn is_delivered(&self) -> bool {
        self.delivered.load(Ordering::Acquire)
    }

    pub fn set_delivered(&self) {
        self.delivered.store(true, Ordering::Release);
    }

    /// Whether the device is lost, or has ended work without its results, as after a reset.
    pub fn is_possible(&self) -> bool {
        self.is_known() || self.suspected_since.get().is_some()
    }

    /// Notes a sign of a loss, and returns how long ago the first sign came.
    pub fn suspect(&self) -> Duration {
        self.suspected_since.get_or_init(Instant::now).elapsed()
    }
}

/// Says how much a device is created with, beyond what its program asks for. Each is tried once the
/// driver has refused the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Additions {
    All,
    NoHardwareCounters,
    None,
}
