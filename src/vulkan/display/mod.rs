//! The VSync track: when each frame reached the screen.
//!
//! A device gets the extensions for that when it is created, and each swapchain then has one
//! [`TimingSource`]. Presents ask for a report ([`present`]). Exact reports are read inside the
//! program's later calls, which have the swapchain externally synchronised ([`timing`]), and waits
//! are polled by the worker ([`wait`]).

mod clock;
mod present;
mod timing;
mod track;
mod wait;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use ash::vk::{self, SwapchainKHR};
use stagelight_driver::display::DisplayFunctions;
use stagelight_driver::display::abi::{self, SurfaceId2, SurfaceTiming, SurfaceWait2, Tagged};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::Epoch;
use stagelight_runtime::host::{self, lock, lock_unless_forked};
use stagelight_runtime::producer;

use timing::ResultQueue;
use track::{ReportOrder, VsyncTrack};

/// A device's swapchains that have a source.
pub struct Display {
    driver: DisplayFunctions,
    swapchains: Mutex<Vec<TimedSwapchain>>,
    /// Whether any frame may be outstanding. While not, and with no session, hooks take no lock.
    busy: AtomicBool,
    /// This lock is held around waits, which must not meet a retired swapchain. It comes before
    /// `swapchains`.
    polling: Mutex<()>,
}

enum TimingSource {
    PresentTiming(ResultQueue),
    /// The program asks and reads, and we overhear.
    ProgramsPresentTiming,
    DisplayTiming,
    ProgramsDisplayTiming,
    PresentWait,
    PresentWait2,
}

impl TimingSource {
    fn name(&self) -> &'static str {
        match self {
            Self::PresentTiming(_) => "present timing",
            Self::ProgramsPresentTiming => "the program's present timing",
            Self::DisplayTiming => "display timing",
            Self::ProgramsDisplayTiming => "the program's display timing",
            Self::PresentWait => "present wait",
            Self::PresentWait2 => "present wait 2",
        }
    }

    fn is_approximate(&self) -> bool {
        matches!(self, Self::PresentWait | Self::PresentWait2)
    }
}

/// Holds what a swapchain that is about to be created will have.
pub struct SourceChoice(ChosenSource);

enum ChosenSource {
    PresentTiming { stage: u32 },
    Other(TimingSource),
}

struct TimedSwapchain {
    handle: SwapchainKHR,
    source: TimingSource,
    mode: vk::PresentModeKHR,
    /// Counts those that a session saw.
    presents: u64,
    /// Once set, we ask for no more reports and make no more waits.
    ended: bool,
    track: VsyncTrack,
}

impl TimedSwapchain {
    /// # Safety
    /// The swapchain is live and externally synchronised.
    unsafe fn collect(&mut self, driver: &DisplayFunctions) {
        let (handle, track) = (self.handle, &mut self.track);
        match &mut self.source {
            // SAFETY: the queue is this swapchain's, which the caller has to itself.
            TimingSource::PresentTiming(queue) => unsafe { queue.read(driver, handle, track) },
            TimingSource::DisplayTiming if !self.ended && !track.awaited.is_empty() => {
                // SAFETY: the caller has the live swapchain to itself.
                let read = unsafe { timing::read_google(driver, handle, track) };
                // Gamescope's layer prints a line each time that it refuses.
                self.ended = read.is_err();
            }
            _ => {}
        }
        // SAFETY: the caller has the swapchain to itself, and each clock is from one of its
        // reports.
        track.convert(|clock| unsafe { clock.offset(driver, handle) });
    }
}

impl Display {
    pub fn new(driver: DisplayFunctions) -> Self {
        Self {
            driver,
            swapchains: Mutex::default(),
            busy: AtomicBool::new(false),
            polling: Mutex::default(),
        }
    }

    fn is_busy(&self) -> bool {
        self.busy.load(Ordering::Relaxed)
    }

    fn set_busy(&self, busy: bool) {
        self.busy.store(busy, Ordering::Relaxed);
    }

    fn swapchains_if(&self, needed: bool) -> Option<MutexGuard<'_, Vec<TimedSwapchain>>> {
        let swapchains = needed.then(|| lock_unless_forked(&self.swapchains))?;
        swapchains.filter(|swapchains| !swapchains.is_empty())
    }

    fn with_swapchain<T>(
        &self,
        handle: SwapchainKHR,
        act: impl FnOnce(&mut TimedSwapchain) -> T,
    ) -> Option<T> {
        let mut swapchains = self.swapchains_if(true)?;
        swapchains
            .iter_mut()
            .find(|swapchain| swapchain.handle == handle)
            .map(act)
    }

    /// Notes the results that the program has read with `vkGetPastPresentationTimingEXT`.
    ///
    /// # Safety
    /// That call has just filled in `list` for `query`, and returned `result`.
    pub unsafe fn observe_present_timing(
        &self,
        query: &abi::PastOf,
        list: &abi::PastList,
        result: vk::Result,
    ) {
        // SAFETY: the driver has written this many results.
        let results = unsafe { array(list.each, timing::written(result, list.count) as u32) };
        let order = if query.flags & timing::ALLOW_OUT_OF_ORDER == 0 {
            ReportOrder::InOrder
        } else {
            ReportOrder::Any
        };
        self.observe(query.swapchain, |track| {
            for result in results {
                // SAFETY: the driver has filled in each of these results.
                unsafe { timing::note(track, &result.body, order) };
            }
        });
    }

    /// Notes the results that the program has read with `vkGetPastPresentationTimingGOOGLE`.
    pub fn observe_display_timing(
        &self,
        handle: SwapchainKHR,
        results: &[vk::PastPresentationTimingGOOGLE],
    ) {
        self.observe(handle, |track| timing::note_google(track, results));
    }

    fn observe(&self, handle: SwapchainKHR, note: impl FnOnce(&mut VsyncTrack)) {
        if self.is_busy() {
            self.with_swapchain(handle, |swapchain| note(&mut swapchain.track));
        }
    }

    /// Chooses a source, and adds the flags for it.
    ///
    /// # Safety
    /// `info` is that of a valid `vkCreateSwapchainKHR`, which is under way.
    pub unsafe fn before_create(
        &self,
        info: &mut vk::SwapchainCreateInfoKHR,
    ) -> Option<SourceChoice> {
        // SAFETY: `vkCreateSwapchainKHR` has the old swapchain, if any, to itself.
        unsafe { self.retire(info.old_swapchain) };
        // SAFETY: Vulkan requires a live surface that the device can present to.
        let (stage, waits2) = unsafe { examine_surface(&self.driver, info.surface) };
        let driver = &self.driver;
        let source = if info.flags.contains(abi::WITH_TIMING) {
            driver
                .present_timing
                .map(|_| TimingSource::ProgramsPresentTiming)?
        } else if driver.program_has_display_timing {
            TimingSource::ProgramsDisplayTiming
        } else if let Some(stage) = stage {
            info.flags |= abi::WITH_TIMING;
            return Some(SourceChoice(ChosenSource::PresentTiming { stage }));
        } else if driver.display_timing.is_some() {
            TimingSource::DisplayTiming
        } else if driver.wait.is_some() {
            TimingSource::PresentWait
        } else if waits2 {
            info.flags |= abi::WITH_ID_2 | abi::WITH_WAIT_2;
            TimingSource::PresentWait2
        } else {
            return None;
        };
        Some(SourceChoice(ChosenSource::Other(source)))
    }

    /// # Safety
    /// `handle` has just been created from the `info` that gave `choice`.
    pub unsafe fn after_create(
        &self,
        handle: SwapchainKHR,
        info: &vk::SwapchainCreateInfoKHR,
        choice: SourceChoice,
        track_number: u64,
    ) -> Option<()> {
        let source = match choice.0 {
            ChosenSource::PresentTiming { stage } => {
                // SAFETY: the caller's promise.
                TimingSource::PresentTiming(unsafe {
                    ResultQueue::new(&self.driver, handle, stage)
                }?)
            }
            ChosenSource::Other(source) => source,
        };
        if !host::exit::is_forked() {
            tracing::debug!(
                window = track_number,
                source = source.name(),
                mode = ?info.present_mode,
                "a swapchain gets VSync times"
            );
        }
        let swapchain = TimedSwapchain {
            handle,
            mode: info.present_mode,
            presents: 0,
            ended: false,
            track: VsyncTrack::new(track_number, source.is_approximate()),
            source,
        };
        lock_unless_forked(&self.swapchains).map(|mut swapchains| swapchains.push(swapchain))
    }

    /// Takes the last times that there are, and ends our waits.
    ///
    /// # Safety
    /// `handle` is null, or is live and externally synchronised.
    unsafe fn retire(&self, handle: SwapchainKHR) {
        if self.with_swapchain(handle, |_| ()).is_none() {
            return;
        }
        let _polling = lock(&self.polling);
        // SAFETY: the swapchain's device is live, and we hold `polling`.
        unsafe { self.poll_one(handle) };
        self.with_swapchain(handle, |swapchain| {
            // SAFETY: the caller has the live swapchain to itself.
            unsafe { swapchain.collect(&self.driver) };
            swapchain.ended = true;
        });
    }

    /// # Safety
    /// `handle` is that of a valid `vkDestroySwapchainKHR`, which is under way.
    pub unsafe fn before_destroy(&self, handle: SwapchainKHR) {
        // SAFETY: the caller's promise.
        unsafe { self.retire(handle) };
        if let Some(mut swapchains) = self.swapchains_if(true) {
            for swapchain in swapchains.extract_if(.., |swapchain| swapchain.handle == handle) {
                swapchain
                    .track
                    .outstanding()
                    .for_each(producer::count_unknown_vsync);
            }
        }
    }

    /// Returns how many frames that were presented in `epochs` still await their times.
    pub fn outstanding(&self, epochs: &Range<Epoch>) -> u64 {
        self.swapchains_if(self.is_busy()).map_or(0, |swapchains| {
            let all = swapchains
                .iter()
                .flat_map(|swapchain| swapchain.track.outstanding());
            all.filter(|epoch| epochs.contains(epoch)).count() as u64
        })
    }
}

/// Returns the surface's stage of present timing that is nearest to the eye, and whether it has the
/// second form of present wait.
///
/// # Safety
/// The surface is live, and the card can present to it.
unsafe fn examine_surface(
    driver: &DisplayFunctions,
    surface: vk::SurfaceKHR,
) -> (Option<u32>, bool) {
    let supported = vk::FALSE;
    let mut timing = Tagged::new(SurfaceTiming {
        supported,
        targets: [0; 2],
        stages: 0,
    });
    let mut ids2 = Tagged::new(SurfaceId2 { supported });
    let mut waits2 = Tagged::new(SurfaceWait2 { supported });
    let mut head = std::ptr::null();
    if driver.present_timing.is_some() && driver.may_add_present_timing {
        timing.prepend_to(&mut head);
    }
    if driver.wait2.is_some() {
        ids2.prepend_to(&mut head);
        waits2.prepend_to(&mut head);
    }
    let info = vk::PhysicalDeviceSurfaceInfo2KHR::default().surface(surface);
    let mut all = vk::SurfaceCapabilities2KHR {
        p_next: head.cast_mut(),
        ..Default::default()
    };
    let query = driver.get_surface_capabilities.filter(|_| !head.is_null());
    // SAFETY: the caller's promise, and the card knows what is in the chain.
    if query.is_none_or(|query| unsafe { query(driver.physical, &info, &mut all) }.as_raw() < 0) {
        return (None, false);
    }
    let timing = timing.body;
    let has = |stage: &u32| timing.supported != vk::FALSE && timing.stages & stage != 0;
    (
        abi::SCREEN_STAGES.into_iter().find(has),
        ids2.body.supported != vk::FALSE && waits2.body.supported != vk::FALSE,
    )
}
