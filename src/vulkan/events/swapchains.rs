//! Gives each window one track of frames, which outlives the swapchains that a resize replaces.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use ash::vk;
use rustc_hash::FxHashMap;
use stagelight_format::timeline::QueueInfo;
use stagelight_runtime::host::{lock, lock_unless_forked};

use super::frames::Frames;
use crate::device_info::DeviceInfo;

/// The tracks that a swapchain shares with those that replace it.
#[derive(Clone)]
struct Window {
    /// Windows are numbered from 0 in the process.
    number: u64,
    surface: vk::SurfaceKHR,
    frames: Arc<QueueInfo>,
}

impl Window {
    fn new(device: &DeviceInfo, frames: &Frames, surface: vk::SurfaceKHR) -> Self {
        static CREATED: AtomicU64 = AtomicU64::new(0);
        let number = CREATED.fetch_add(1, Relaxed);
        frames.set_in_use();
        Self {
            number,
            surface,
            frames: device.new_track(format!("Frames {number}"), 0),
        }
    }
}

/// One device's swapchains.
#[derive(Default)]
pub struct Swapchains(Mutex<Windows>);

#[derive(Default)]
struct Windows {
    live: FxHashMap<vk::SwapchainKHR, Window>,
    /// Some programs destroy a swapchain first, and then create its replacement.
    last_destroyed: Option<Window>,
}

impl Swapchains {
    /// Returns the number of the swapchain's window, unless this is the child of a fork.
    pub fn add(
        &self,
        device: &DeviceInfo,
        frames: &Frames,
        swapchain: vk::SwapchainKHR,
        surface: vk::SurfaceKHR,
    ) -> Option<u64> {
        let mut windows = lock_unless_forked(&self.0)?;
        let mut known = windows.live.values().chain(&windows.last_destroyed);
        let earlier = known.find(|window| window.surface == surface).cloned();
        let window = earlier.unwrap_or_else(|| Window::new(device, frames, surface));
        let number = window.number;
        windows.live.insert(swapchain, window);
        Some(number)
    }

    pub fn remove(&self, swapchain: vk::SwapchainKHR) {
        if let Some(mut windows) = lock_unless_forked(&self.0)
            && let Some(window) = windows.live.remove(&swapchain)
        {
            windows.last_destroyed = Some(window);
        }
    }

    /// Returns a swapchain's track of frames. A shared swapchain is first seen here.
    pub fn frame_track(
        &self,
        device: &DeviceInfo,
        frames: &Frames,
        swapchain: vk::SwapchainKHR,
    ) -> Arc<QueueInfo> {
        let new_window = || Window::new(device, frames, vk::SurfaceKHR::null());
        let mut windows = lock(&self.0);
        windows
            .live
            .entry(swapchain)
            .or_insert_with(new_window)
            .frames
            .clone()
    }
}
