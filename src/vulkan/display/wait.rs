//! Approximate times: when the readback thread first finds that a wait for a present would end.

use ash::vk::{self, SwapchainKHR};
use stagelight_driver::display::abi::{Tagged, Wait2For};
use stagelight_format::limits;
use stagelight_runtime::host::{self, lock};

use super::{Display, TimedSwapchain};

impl Display {
    /// Returns whether there is nothing more to wait for.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn poll(&self) -> bool {
        let driver = &self.driver;
        if (driver.wait.is_none() && driver.wait2.is_none()) || !self.is_busy() {
            return true;
        }
        let _polling = lock(&self.polling);
        let handles: Vec<_> = lock(&self.swapchains)
            .iter()
            .map(|swapchain| swapchain.handle)
            .collect();
        // SAFETY: the caller's promise, and we hold the lock.
        let waiting = handles
            .into_iter()
            .filter(|&handle| unsafe { !self.poll_one(handle) });
        waiting.count() == 0
    }

    /// Returns whether the swapchain has nothing more to wait for. Waits need no external
    /// synchronisation, and presents are not held up: `swapchains` is unlocked in the driver.
    ///
    /// # Safety
    /// The device is live, and the caller holds `polling`.
    pub(super) unsafe fn poll_one(&self, handle: SwapchainKHR) -> bool {
        let next = |swapchain: &mut TimedSwapchain| {
            let waits = swapchain.source.is_approximate() && !swapchain.ended;
            swapchain
                .track
                .awaited
                .front()
                .copied()
                .filter(|frame| waits && frame.accepted)
        };
        while let Some(frame) = self.with_swapchain(handle, next).flatten() {
            // SAFETY: the caller's lock keeps the swapchain from being retired or destroyed.
            let result = unsafe { self.try_wait(handle, frame.id) };
            let now = host::boot_time();
            let patience = limits::DISPLAY_WAIT.as_nanos() as u64;
            if result == vk::Result::TIMEOUT && now - frame.presented < patience {
                return false;
            }
            self.with_swapchain(handle, |TimedSwapchain { track, .. }| {
                if track
                    .awaited
                    .front()
                    .is_none_or(|oldest| oldest.id != frame.id)
                {
                    return;
                }
                track.awaited.pop_front();
                match result {
                    vk::Result::SUCCESS | vk::Result::SUBOPTIMAL_KHR => track.publish(&frame, now),
                    vk::Result::TIMEOUT => frame.lose(),
                    _ => {}
                }
            });
        }
        true
    }

    /// # Safety
    /// The swapchain is live and not retired, and a present to it had this id.
    unsafe fn try_wait(&self, swapchain: SwapchainKHR, present_id: u64) -> vk::Result {
        let driver = &self.driver;
        let device = driver.device;
        let info = Tagged::new(Wait2For {
            present_id,
            timeout: 0,
        });
        // SAFETY: the caller's promise.
        unsafe {
            match (driver.wait, driver.wait2) {
                (Some(wait), _) => wait(device, swapchain, present_id, 0),
                (None, Some(wait2)) => wait2(device, swapchain, &info),
                (None, None) => vk::Result::ERROR_FEATURE_NOT_PRESENT,
            }
        }
    }
}
