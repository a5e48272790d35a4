//! The description of a card's screen.

use serde::{Deserialize, Serialize};

use crate::HostClock;

/// A screen of fixed refresh rate, which refreshes whenever `CLOCK_BOOTTIME` is a multiple of
/// `refresh_ns`. It takes FIFO, mailbox and immediate swapchains on headless surfaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Display {
    pub refresh_ns: u64,
    /// Whether acquiring waits for a free image. If not, a FIFO swapchain hands out the image that
    /// will be free next, and the semaphore and the fence do the waiting.
    pub acquire_blocks: bool,
    /// Whether surfaces support present timing, present id 2 and present wait 2, where the card has
    /// those extensions.
    pub surfaces_are_timed: bool,
    /// A time domain that present timing offers beside its stage-local one.
    pub host_clock: Option<HostClock>,
    /// Whether display timing behaves as in gamescope's layer, which erases as many results as the
    /// caller's count, even if it has fewer or is given no array.
    pub is_gamescope: bool,
}

impl Default for Display {
    fn default() -> Self {
        Self {
            refresh_ns: 16_666_667,
            acquire_blocks: true,
            surfaces_are_timed: true,
            host_clock: None,
            is_gamescope: false,
        }
    }
}
