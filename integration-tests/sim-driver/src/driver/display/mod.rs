//! The presentation engine.
//!
//! A present is a batch without commands. Once that has run, its frame is *ready* and gets the time
//! at which it will reach the screen. The device's thread then *flips* to it.

pub mod present;
pub mod surface;
pub mod swapchain;
pub mod timing;

use std::collections::{BTreeMap, VecDeque};

use ash::vk::{self, PresentModeKHR as Mode};

use super::clock::Clock;
use super::objects::Objects;
use super::sync::{Fence, Semaphore};
use super::{ffi, log};
use crate::record::{self, Line};

/// The swapchains of a device.
#[derive(Default)]
pub struct Engine {
    swapchains: BTreeMap<vk::SwapchainKHR, Swapchain>,
    created: u32,
    frames: u64,
}

struct Swapchain {
    number: u32,
    surface: vk::SurfaceKHR,
    flags: vk::SwapchainCreateFlagsKHR,
    mode: Mode,
    refresh_ns: u64,
    images: Vec<Image>,
    /// The images that the program does not have, the longest gone first.
    returned: VecDeque<usize>,
    on_screen: Option<usize>,
    queue: VecDeque<Frame>,
    last_due_ns: u64,
    retired: bool,
    outdated: bool,
    /// Whether a thread is in an acquire, which like most commands needs the swapchain to itself.
    acquiring: bool,
    reports: timing::Reports,
}

struct Image {
    handle: vk::Image,
    /// How many of its presents are queued or on the screen.
    uses: u32,
    /// What acquires left to be signalled, each when one of those ends.
    signals: VecDeque<(vk::Semaphore, vk::Fence)>,
}

struct Frame {
    image: usize,
    request: timing::Request,
    due_ns: Option<u64>,
    truth: record::Present,
}

impl Engine {
    fn get(&mut self, handle: vk::SwapchainKHR, call: &str) -> Result<&mut Swapchain, vk::Result> {
        self.swapchains.get_mut(&handle).ok_or_else(|| {
            violation!("{call}: {handle:?} is not a live VkSwapchainKHR");
            ffi::REJECTED
        })
    }

    /// For commands that want the swapchain externally synchronised.
    fn exclusive(
        &mut self,
        handle: vk::SwapchainKHR,
        call: &str,
    ) -> Result<&mut Swapchain, vk::Result> {
        let swapchain = self.get(handle, call)?;
        require!(
            !swapchain.acquiring,
            "{call}: two threads are in one swapchain at once"
        );
        Ok(swapchain)
    }

    pub fn outdate(&mut self) {
        for swapchain in self.swapchains.values_mut() {
            swapchain.outdated = true;
        }
    }

    /// The waits of the present that brought `frame` were met at `ready_ns`.
    pub fn make_ready(&mut self, frame: u64, ready_ns: u64) {
        for swapchain in self.swapchains.values_mut() {
            let mut queue = swapchain.queue.iter_mut();
            let Some(frame) = queue.find(|it| it.truth.frame == frame) else {
                continue;
            };
            let refresh_after = |ns: u64| (ns + 1).next_multiple_of(swapchain.refresh_ns);
            swapchain.last_due_ns = match swapchain.mode {
                Mode::IMMEDIATE => ready_ns,
                Mode::MAILBOX => refresh_after(ready_ns),
                _ => refresh_after(ready_ns.max(swapchain.last_due_ns)),
            };
            frame.truth.ready_ns = Some(ready_ns);
            frame.due_ns = Some(swapchain.last_due_ns);
        }
    }

    /// When the next frame leaves its queue, and which swapchain has it.
    pub fn next_flip(&self) -> Option<(u64, vk::SwapchainKHR)> {
        let swapchains = self.swapchains.iter();
        let flips = swapchains.filter_map(|(&handle, it)| Some((it.next_flip()?.0, handle)));
        flips.min()
    }

    pub fn flip(&mut self, handle: vk::SwapchainKHR, objects: &mut Objects, clock: &Clock) {
        let Some(swapchain) = self.swapchains.get_mut(&handle) else {
            return;
        };
        let (Some((ns, shown)), Some(mut frame)) =
            (swapchain.next_flip(), swapchain.queue.pop_front())
        else {
            return;
        };
        frame.truth.shown_ns = shown.then_some(ns);
        let freed = match shown {
            true => swapchain.on_screen.replace(frame.image),
            false => Some(frame.image),
        };
        if let Some(image) = freed {
            swapchain.images[image].release(objects, clock.elapsed_at(ns) + 1);
        }
        swapchain.reports.settle(&frame);
        frame.record();
    }
}

impl Swapchain {
    /// When the first frame leaves the queue, and whether for the screen: in a mailbox, a frame
    /// that is ready for the same refresh replaces it.
    fn next_flip(&self) -> Option<(u64, bool)> {
        let due_ns = self.queue.front()?.due_ns?;
        let rival = self.queue.get(1);
        match rival.filter(|it| self.mode == Mode::MAILBOX && it.due_ns == Some(due_ns)) {
            Some(rival) => Some((rival.truth.ready_ns?, false)),
            None => Some((due_ns, true)),
        }
    }
}

impl Image {
    fn release(&mut self, objects: &mut Objects, elapsed: u64) {
        self.uses = self.uses.saturating_sub(1);
        let Some((semaphore, fence)) = self.signals.pop_front() else {
            return;
        };
        if let Some(semaphore) = objects.find::<Semaphore>(semaphore) {
            semaphore.signal(1, elapsed, "vkAcquireNextImageKHR");
        }
        if let Some(fence) = objects.find(fence) {
            *fence = Fence::Signalled;
        }
    }
}

impl Frame {
    fn record(self) {
        log::record(|| Line::Present(self.truth));
    }
}
