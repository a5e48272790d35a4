//! A device's clock, and its calibration against the host's where the driver can read both.

use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};

use ash::vk::{self, TimeDomainKHR};
use stagelight_driver::calibration::CalibrationSource;
use stagelight_driver::ffi::cast;
use stagelight_runtime::clock::{Calibration, GpuClock};
use stagelight_runtime::host::{self, lock};

use crate::log::debug_once;

const ATTEMPTS: usize = 3;

/// Converts a device's ticks to the trace's time.
pub struct DeviceClock {
    calibrator: Option<Calibrator>,
    conversion: Mutex<GpuClock>,
}

impl DeviceClock {
    pub fn new(calibrator: Option<Calibrator>, conversion: GpuClock) -> Self {
        Self {
            calibrator,
            conversion: Mutex::new(conversion),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, GpuClock> {
        lock(&self.conversion)
    }

    /// Reads the GPU's clock and the host's together, if the driver can.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn sample(&self) -> Option<Calibration> {
        // SAFETY: the caller keeps the calibrator's device alive.
        unsafe { self.calibrator.as_ref()?.sample() }
    }
}

pub struct Calibrator {
    device: vk::Device,
    read: vk::PFN_vkGetCalibratedTimestampsKHR,
    has_monotonic: bool,
    /// The smallest deviation of late.
    usual_deviation: AtomicU64,
}

impl Calibrator {
    /// # Safety
    /// `device` was created from `source`, and `function` looks up its commands.
    pub unsafe fn new(
        source: CalibrationSource,
        device: vk::Device,
        function: impl Fn(&CStr) -> vk::PFN_vkVoidFunction,
    ) -> Option<Self> {
        Some(Self {
            device,
            // SAFETY: that is the command's type.
            read: unsafe { cast(function(source.command)?) },
            has_monotonic: source.has_monotonic,
            usual_deviation: AtomicU64::new(0),
        })
    }

    /// Returns the best of a few attempts: a thread that is preempted in one reads the clocks far
    /// apart.
    ///
    /// # Safety
    /// The device is live.
    unsafe fn sample(&self) -> Option<Calibration> {
        let usual = self.usual_deviation.load(Ordering::Relaxed);
        let mut best: Option<Calibration> = None;
        for _ in 0..ATTEMPTS {
            // SAFETY: the caller's promise.
            let attempt = unsafe { self.attempt() };
            best = best
                .into_iter()
                .chain(attempt)
                .min_by_key(|sample| sample.deviation);
            if best.is_some_and(|best| best.deviation / 2 <= usual) {
                break;
            }
        }
        // It creeps up, so that a driver that has become less exact is not asked thrice for ever.
        let ceiling = if usual == 0 {
            u64::MAX
        } else {
            usual.saturating_add(usual / 8 + 1)
        };
        self.usual_deviation
            .store(best?.deviation.min(ceiling), Ordering::Relaxed);
        best
    }

    /// # Safety
    /// The device is live.
    unsafe fn attempt(&self) -> Option<Calibration> {
        let domains = [TimeDomainKHR::DEVICE, TimeDomainKHR::CLOCK_MONOTONIC]
            .map(|domain| vk::CalibratedTimestampInfoKHR::default().time_domain(domain));
        let count = 1 + u32::from(self.has_monotonic);
        let mut values = [0; 2];
        let mut deviation = 0;
        let before = host::boot_time();
        // SAFETY: the caller's promise, and the card has the first `count` domains.
        let result = unsafe {
            (self.read)(
                self.device,
                count,
                domains.as_ptr(),
                values.as_mut_ptr(),
                &mut deviation,
            )
        };
        let after = host::boot_time();
        let monotonic = host::monotonic_time();
        let last = host::boot_time();
        if let Err(error) = result.result() {
            debug_once!(?error, "the driver gave no calibrated timestamps");
            return None;
        }

        let bracketed = Calibration {
            ticks: values[0],
            time: before.midpoint(after),
            deviation: (after - before).div_ceil(2),
        };
        // The boot clock is ahead of the monotonic one by the time spent suspended.
        let paired = Calibration {
            ticks: values[0],
            time: values[1].wrapping_add(after.midpoint(last).wrapping_sub(monotonic)),
            deviation: deviation.saturating_add((last - after).div_ceil(2)),
        };
        let plausible = self.has_monotonic && (before..=last).contains(&paired.time);
        if self.has_monotonic && !plausible {
            debug_once!(
                "the driver's CLOCK_MONOTONIC lies outside its call, so we use our own readings"
            );
        }
        Some(if plausible {
            paired
        } else {
            Calibration {
                deviation: bracketed.deviation.max(deviation),
                ..bracketed
            }
        })
    }
}
