//! Exact times: from present timing and from display timing, read by us or seen as the program
//! reads them. A result is handed out only once, so we never read where the program might.

use ash::vk::{self, SwapchainKHR};
use stagelight_driver::display::abi::{
    self, DomainList, PastList, PastOf, PastTiming, StageTime, Tagged,
};
use stagelight_driver::display::{DisplayFunctions, PresentTimingFunctions};
use stagelight_driver::ffi::array;
use stagelight_format::limits::FRAMES_AWAITING_DISPLAY;

use super::clock::DisplayClock;
use super::track::{ReportOrder, VsyncTrack};
use crate::log::debug_once;

pub const ALLOW_OUT_OF_ORDER: u32 = 0x2;

/// The results queue of a swapchain that has present timing because we asked for it.
pub struct ResultQueue {
    /// We ask for this stage alone: Mesa adds a submit to each present for that of the queue.
    pub stage: u32,
    pub domain_id: u64,
    domains_counter: u64,
    /// A present that asks for timing fails if there is none.
    pub free_slots: usize,
}

impl ResultQueue {
    /// # Safety
    /// The swapchain has just been created, with the flag for timing. Its surface has `stage`.
    pub unsafe fn new(
        driver: &DisplayFunctions,
        swapchain: SwapchainKHR,
        stage: u32,
    ) -> Option<Self> {
        let timing = driver.present_timing?;
        let mut queue = Self {
            stage,
            domain_id: 0,
            domains_counter: 0,
            free_slots: FRAMES_AWAITING_DISPLAY,
        };
        let slots = queue.free_slots as u32;
        // SAFETY: the swapchain has the flag for timing, and no other thread knows it yet.
        let result = unsafe { (timing.set_queue_size)(driver.device, swapchain, slots) };
        if let Err(error) = result.result() {
            debug_once!(
                ?error,
                "the queue of present timing results could not be sized"
            );
            return None;
        }
        // SAFETY: no other thread knows the swapchain yet.
        if unsafe { queue.choose_domain(driver.device, timing, swapchain) }.is_none() {
            debug_once!("a swapchain has no time domain that we can convert");
            return None;
        }
        Some(queue)
    }

    /// # Safety
    /// The swapchain is live and externally synchronised.
    unsafe fn choose_domain(
        &mut self,
        device: vk::Device,
        timing: PresentTimingFunctions,
        swapchain: SwapchainKHR,
    ) -> Option<()> {
        let (mut kinds, mut ids) = ([vk::TimeDomainKHR::DEVICE; 16], [0; 16]);
        let mut list = Tagged::new(DomainList {
            count: ids.len() as u32,
            kinds: kinds.as_mut_ptr(),
            ids: ids.as_mut_ptr(),
        });
        // SAFETY: the caller's promise, and there is room for that many.
        let result = unsafe {
            (timing.get_domains)(device, swapchain, &mut list, &mut self.domains_counter)
        };
        let kinds = &kinds[..written(result, list.body.count).min(ids.len())];
        let place = |wanted| kinds.iter().position(|&kind| kind == wanted);
        self.domain_id = ids[DisplayClock::DOMAINS.into_iter().find_map(place)?];
        Some(())
    }

    /// # Safety
    /// The swapchain is this queue's, and is externally synchronised.
    pub unsafe fn read(
        &mut self,
        driver: &DisplayFunctions,
        swapchain: SwapchainKHR,
        track: &mut VsyncTrack,
    ) {
        let Some(timing) = driver.present_timing else {
            return;
        };
        let query = Tagged::new(PastOf {
            flags: 0,
            swapchain,
        });
        let pending = FRAMES_AWAITING_DISPLAY - self.free_slots;
        if pending == 0 {
            return;
        }
        // Mesa 26.1 drops the complete results that do not fit, so there is room for all.
        let mut stages = vec![StageTime::default(); pending];
        let mut results: Vec<_> = stages.iter_mut().map(room_for).collect();
        let mut list = Tagged::new(PastList {
            properties_counter: 0,
            domains_counter: self.domains_counter,
            count: pending as u32,
            each: results.as_mut_ptr(),
        });
        // SAFETY: the caller has the swapchain to itself, and each result has room for the stage
        // that we ask for.
        let result = unsafe { (timing.get_past)(driver.device, &query, &mut list) };
        let count = written(result, list.body.count);
        for result in results.iter().take(count) {
            self.free_slots += usize::from(result.body.complete != vk::FALSE);
            // Drivers need not give back an id of the older kind, but each present that asks gets
            // a result, so the order tells.
            let present_id = track.awaited.front().map_or(0, |frame| frame.id);
            let result = PastTiming {
                present_id,
                ..result.body
            };
            // SAFETY: the driver has filled in the first `count` results.
            unsafe { note(track, &result, ReportOrder::InOrder) };
        }
        if count > 0 && list.body.domains_counter != self.domains_counter {
            // SAFETY: the caller has the swapchain to itself.
            unsafe { self.choose_domain(driver.device, timing, swapchain) };
        }
    }
}

fn room_for(stage: &mut StageTime) -> Tagged<PastTiming> {
    Tagged::new(PastTiming {
        present_id: 0,
        target_time: 0,
        stage_count: 1,
        stages: stage,
        domain: vk::TimeDomainKHR::DEVICE,
        domain_id: 0,
        complete: vk::FALSE,
    })
}

/// Returns how many items a call has written, of the `count` that it has left behind.
pub fn written(result: vk::Result, count: u32) -> usize {
    match result {
        vk::Result::SUCCESS | vk::Result::INCOMPLETE => count as usize,
        _ => 0,
    }
}

/// # Safety
/// The driver has filled `result` in.
pub unsafe fn note(track: &mut VsyncTrack, result: &PastTiming, order: ReportOrder) {
    // A partial result comes again.
    if result.complete == vk::FALSE {
        return;
    }
    // SAFETY: the caller's promise.
    let stages = unsafe { array(result.stages, result.stage_count) };
    let reached = |stage| {
        stages
            .iter()
            .find(|time| time.stage == stage && time.time != 0)
    };
    let shown = abi::SCREEN_STAGES
        .into_iter()
        .find_map(reached)
        .map(|reached| {
            let clock = DisplayClock {
                domain: result.domain,
                id: result.domain_id,
                stage: reached.stage,
            };
            (clock, reached.time)
        });
    track.report(result.present_id, shown, order);
}

pub fn note_google(track: &mut VsyncTrack, results: &[vk::PastPresentationTimingGOOGLE]) {
    for result in results {
        let shown = (DisplayClock::MONOTONIC, result.actual_present_time);
        track.report(result.present_id.into(), Some(shown), ReportOrder::InOrder);
    }
}

/// Gamescope's layer erases as many results as the count that it is given, whether or not it has
/// them, and also without an array. So we ask with 0, and then for no more than there are.
///
/// # Safety
/// The swapchain is live and externally synchronised.
pub unsafe fn read_google(
    driver: &DisplayFunctions,
    swapchain: SwapchainKHR,
    track: &mut VsyncTrack,
) -> Result<(), vk::Result> {
    let Some(get_past) = driver.display_timing else {
        return Ok(());
    };
    let mut count = 0;
    // SAFETY: the caller's promise, and without an array only the count is written.
    unsafe { get_past(driver.device, swapchain, &mut count, std::ptr::null_mut()) }.result()?;
    if count > 0 {
        let mut results = vec![vk::PastPresentationTimingGOOGLE::default(); count as usize];
        // SAFETY: the caller's promise, and there is room for `count`.
        let result =
            unsafe { get_past(driver.device, swapchain, &mut count, results.as_mut_ptr()) };
        results.truncate(written(result, count));
        note_google(track, &results);
    }
    Ok(())
}
