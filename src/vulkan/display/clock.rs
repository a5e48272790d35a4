//! From the clocks of a presentation engine to the trace's.

use ash::vk::{self, TimeDomainKHR as Domain};
use stagelight_driver::display::DisplayFunctions;
use stagelight_driver::display::abi::{self, SwapchainClock, Tagged};
use stagelight_runtime::host;

/// A thread that is preempted while it reads two clocks takes longer than this, and tries again.
const UNDISTURBED_NS: u64 = 20_000;
const ATTEMPTS: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct DisplayClock {
    pub domain: Domain,
    pub id: u64,
    pub stage: u32,
}

impl DisplayClock {
    pub const MONOTONIC: Self = Self {
        domain: Domain::CLOCK_MONOTONIC,
        id: 0,
        stage: 0,
    };

    /// The domains that we can convert, the cheapest first.
    pub const DOMAINS: [Domain; 4] = [
        Domain::CLOCK_MONOTONIC,
        Domain::CLOCK_MONOTONIC_RAW,
        abi::SWAPCHAIN_LOCAL,
        abi::STAGE_LOCAL,
    ];

    /// Returns what to add, wrapping, to a recent time on this clock to get the trace's time.
    ///
    /// # Safety
    /// The swapchain is live, reported this clock, and is externally synchronised.
    pub unsafe fn offset(
        self,
        driver: &DisplayFunctions,
        swapchain: vk::SwapchainKHR,
    ) -> Option<u64> {
        let mut best: Option<(u64, u64)> = None;
        for _ in 0..ATTEMPTS {
            let before = host::boot_time();
            // SAFETY: the caller's promise.
            let time = unsafe { self.read(driver, swapchain) }?;
            let after = host::boot_time();
            let attempt = (after - before, before.midpoint(after).wrapping_sub(time));
            best = best.into_iter().chain([attempt]).min();
            if attempt.0 <= UNDISTURBED_NS {
                break;
            }
        }
        best.map(|(_, offset)| offset)
    }

    /// # Safety
    /// As for [`Self::offset`].
    unsafe fn read(self, driver: &DisplayFunctions, swapchain: vk::SwapchainKHR) -> Option<u64> {
        let stage = match self.domain {
            Domain::CLOCK_MONOTONIC => return Some(host::monotonic_time()),
            Domain::CLOCK_MONOTONIC_RAW => return Some(host::raw_monotonic_time()),
            abi::SWAPCHAIN_LOCAL => 0,
            abi::STAGE_LOCAL => self.stage,
            _ => return None,
        };
        let mut which = Tagged::new(SwapchainClock {
            swapchain,
            stage,
            domain_id: self.id,
        });
        let mut info = vk::CalibratedTimestampInfoKHR::default().time_domain(self.domain);
        which.prepend_to(&mut info.p_next);
        let calibrate = driver.present_timing?.calibrate;
        let (mut time, mut deviation) = (0, 0);
        // SAFETY: the caller's promise.
        let result = unsafe { calibrate(driver.device, 1, &info, &mut time, &mut deviation) };
        // A domain that has gone reads 0.
        (result == vk::Result::SUCCESS && time != 0).then_some(time)
    }
}
