//! The VSync track: when each frame reached the screen.
//!
//! A device gets the extensions for that when it is created ([`setup`]), and each swapchain then
//! has one [`Source`]. Presents ask for a report ([`present`]). Exact reports are read inside the
//! program's later calls, which have the swapchain externally synchronised ([`timing`]), and waits
//! are polled by the readback thread ([`wait`]).

mod clock;
mod present;

pub mod timing;
mod track;
mod wait;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard};

use ash::vk::{self, SwapchainKHR};
use stagelight_driver::display::{DisplayFunctions, abi};
use stagelight_format::timeline::Epoch;
use stagelight_runtime::host::{lock, lock_unless_forked};
use stagelight_runtime::producer;

use abi::{SurfaceId2, SurfaceTiming, SurfaceWait2, Tagged};
use timing::ResultQueue;
use track::Track;

/// A device's swapchains that have a source.
pub struct Display {
    driver: DisplayFunctions,
    screens: Mutex<Vec<Screen>>,
    /// Whether any frame may be outstanding. While not, and with no session, hooks take no lock.
    busy: AtomicBool,
    /// Held around waits, which must not meet a retired swapchain. It comes before `screens`.
    polling: Mutex<()>,
}

enum Source {
    PresentTiming(ResultQueue),
    /// The program asks and reads, and we overhear.
    ProgramsPresentTiming,
    DisplayTiming,
    ProgramsDisplayTiming,
    PresentWait,
    PresentWait2,
}

impl Source {
    fn is_approximate(&self) -> bool {
        matches!(self, Self::PresentWait | Self::PresentWait2)
    }
}

/// What a swapchain that is about to be created will have.
pub struct Choice(Chosen);

enum Chosen {
    PresentTiming { stage: u32 },
    Other(Source),
}

struct Screen {
    handle: SwapchainKHR,
    source: Source,
    mode: vk::PresentModeKHR,
    /// Counts those that a session saw.
    presents: u64,
    /// Once set, we ask for no more reports and make no more waits.
    ended: bool,
    track: Track,
}

impl Screen {
    /// # Safety
    /// The swapchain is live and externally synchronised.
    unsafe fn collect(&mut self, driver: &DisplayFunctions) {
        let (handle, track) = (self.handle, &mut self.track);
        // SAFETY: the caller's promise.
        unsafe {
            match &mut self.source {
                Source::PresentTiming(queue) => queue.read(driver, handle, track),
                Source::DisplayTiming => timing::read_google(driver, handle, track),
                _ => {}
            }
            track.convert(|clock| clock.offset(driver, handle));
        }
    }
}

impl Display {
    pub fn new(driver: DisplayFunctions) -> Self {
        Self {
            driver,
            screens: Mutex::default(),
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

    fn screens_if(&self, needed: bool) -> Option<MutexGuard<'_, Vec<Screen>>> {
        let screens = needed.then(|| lock_unless_forked(&self.screens))?;
        screens.filter(|screens| !screens.is_empty())
    }

    fn with_screen<T>(
        &self,
        handle: SwapchainKHR,
        act: impl FnOnce(&mut Screen) -> T,
    ) -> Option<T> {
        let mut screens = self.screens_if(true)?;
        screens.iter_mut().find(|it| it.handle == handle).map(act)
    }

    fn overhear(&self, handle: SwapchainKHR, note: impl FnOnce(&mut Track)) {
        if self.is_busy() {
            self.with_screen(handle, |screen| note(&mut screen.track));
        }
    }

    /// Chooses a source, and adds the flags for it.
    ///
    /// # Safety
    /// `info` is that of a valid `vkCreateSwapchainKHR`, which is under way.
    pub unsafe fn before_create(&self, info: &mut vk::SwapchainCreateInfoKHR) -> Option<Choice> {
        // SAFETY: the caller's promise, which includes having the old swapchain to itself.
        let (stage, waits2) = unsafe {
            self.retire(info.old_swapchain);
            examine_surface(&self.driver, info.surface)
        };
        let driver = &self.driver;
        let source = if info.flags.contains(abi::WITH_TIMING) {
            driver
                .present_timing
                .map(|_| Source::ProgramsPresentTiming)?
        } else if driver.program_has_display_timing {
            Source::ProgramsDisplayTiming
        } else if let Some(stage) = stage {
            info.flags |= abi::WITH_TIMING;
            return Some(Choice(Chosen::PresentTiming { stage }));
        } else if driver.display_timing.is_some() {
            Source::DisplayTiming
        } else if driver.wait.is_some() {
            Source::PresentWait
        } else if waits2 {
            info.flags |= abi::WITH_ID_2 | abi::WITH_WAIT_2;
            Source::PresentWait2
        } else {
            return None;
        };
        Some(Choice(Chosen::Other(source)))
    }

    /// # Safety
    /// `handle` has just been created from the `info` that gave `choice`.
    pub unsafe fn after_create(
        &self,
        handle: SwapchainKHR,
        info: &vk::SwapchainCreateInfoKHR,
        choice: Choice,
        track_number: u64,
    ) -> Option<()> {
        let source = match choice.0 {
            Chosen::PresentTiming { stage } => {
                // SAFETY: the caller's promise.
                Source::PresentTiming(unsafe { ResultQueue::new(&self.driver, handle, stage) }?)
            }
            Chosen::Other(source) => source,
        };
        let screen = Screen {
            handle,
            mode: info.present_mode,
            presents: 0,
            ended: false,
            track: Track::new(track_number, source.is_approximate()),
            source,
        };
        lock_unless_forked(&self.screens).map(|mut screens| screens.push(screen))
    }

    /// Takes the last times that there are, and ends our waits.
    ///
    /// # Safety
    /// `handle` is null, or is live and externally synchronised.
    unsafe fn retire(&self, handle: SwapchainKHR) {
        if self.with_screen(handle, |_| ()).is_none() {
            return;
        }
        let _polling = lock(&self.polling);
        // SAFETY: the caller's promise, and we hold the lock.
        unsafe {
            self.poll_one(handle);
            self.with_screen(handle, |screen| {
                screen.collect(&self.driver);
                screen.ended = true;
            });
        }
    }

    /// # Safety
    /// `handle` is that of a valid `vkDestroySwapchainKHR`, which is under way.
    pub unsafe fn before_destroy(&self, handle: SwapchainKHR) {
        // SAFETY: the caller's promise.
        unsafe { self.retire(handle) };
        if let Some(mut screens) = self.screens_if(true) {
            for screen in screens.extract_if(.., |screen| screen.handle == handle) {
                screen
                    .track
                    .outstanding()
                    .for_each(producer::count_unknown_vsync);
            }
        }
    }

    /// How many frames that were presented in `epochs` still await their times.
    pub fn outstanding(&self, epochs: &Range<Epoch>) -> u64 {
        self.screens_if(self.is_busy()).map_or(0, |screens| {
            let all = screens.iter().flat_map(|screen| screen.track.outstanding());
            all.filter(|epoch| epochs.contains(epoch)).count() as u64
        })
    }
}

/// The surface's stage of present timing that is nearest to the eye, and whether it has the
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
    if driver.present_timing.is_some() {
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
