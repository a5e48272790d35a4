//! Exact times: from present timing and from display timing, read by us or seen as the program
//! reads them. A result is handed out only once, so we never read where the program might.

use ash::vk::{self, SwapchainKHR};
use stagelight_driver::display::abi::{
    self, DomainList, PastList, PastOf, PastTiming, StageTime, Tagged,
};
use stagelight_driver::display::{DisplayFunctions, PresentTimingFunctions};
use stagelight_driver::ffi::array;
use stagelight_format::limits::FRAMES_AWAITING_DISPLAY;
use stagelight_runtime::host::panic::contain;

use super::clock::Clock;
use super::track::Track;
use crate::device::Device;

const RESULTS_PER_CALL: usize = 16;
const ALLOW_OUT_OF_ORDER: u32 = 0x2;

/// The results queue of a swapchain that has present timing because we asked for it.
pub struct ResultQueue {
    pub stages: u32,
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
            // Every present reaches the first stage, so each has a result, and order identifies it.
            stages: abi::QUEUE_OPERATIONS_END | stage,
            domain_id: 0,
            domains_counter: 0,
            free_slots: FRAMES_AWAITING_DISPLAY,
        };
        // SAFETY: the caller's promise.
        unsafe {
            let sized = (timing.set_queue_size)(driver.device, swapchain, queue.free_slots as u32);
            sized.result().ok()?;
            queue.choose_domain(driver.device, timing, swapchain)?;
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
        self.domain_id = ids[Clock::DOMAINS.into_iter().find_map(place)?];
        Some(())
    }

    /// # Safety
    /// The swapchain is this queue's, and is externally synchronised.
    pub unsafe fn read(
        &mut self,
        driver: &DisplayFunctions,
        swapchain: SwapchainKHR,
        track: &mut Track,
    ) {
        let Some(timing) = driver.present_timing else {
            return;
        };
        let query = Tagged::new(PastOf {
            flags: 0,
            swapchain,
        });
        while self.free_slots < FRAMES_AWAITING_DISPLAY {
            let mut stages = [[StageTime::default(); 2]; RESULTS_PER_CALL];
            let mut results = stages.each_mut().map(room_for);
            let mut list = Tagged::new(PastList {
                properties_counter: 0,
                domains_counter: self.domains_counter,
                count: results.len() as u32,
                each: results.as_mut_ptr(),
            });
            // SAFETY: the caller's promise, and there is room for the two stages that we ask for.
            unsafe {
                let result = (timing.get_past)(driver.device, &query, &mut list);
                let count = written(result, list.body.count);
                for result in results.iter().take(count) {
                    self.free_slots += usize::from(result.body.complete != vk::FALSE);
                    // Drivers need not give back an id of the older kind.
                    let present_id = track.awaited.front().map_or(0, |frame| frame.id);
                    note(
                        track,
                        &PastTiming {
                            present_id,
                            ..result.body
                        },
                        true,
                    );
                }
                if count > 0 && list.body.domains_counter != self.domains_counter {
                    self.choose_domain(driver.device, timing, swapchain);
                }
                if count < RESULTS_PER_CALL {
                    break;
                }
            }
        }
    }
}

fn room_for(stages: &mut [StageTime; 2]) -> Tagged<PastTiming> {
    Tagged::new(PastTiming {
        present_id: 0,
        target_time: 0,
        stage_count: stages.len() as u32,
        stages: stages.as_mut_ptr(),
        domain: vk::TimeDomainKHR::DEVICE,
        domain_id: 0,
        complete: vk::FALSE,
    })
}

fn written(result: vk::Result, count: u32) -> usize {
    match result {
        vk::Result::SUCCESS | vk::Result::INCOMPLETE => count as usize,
        _ => 0,
    }
}

/// # Safety
/// The driver has filled `result` in.
unsafe fn note(track: &mut Track, result: &PastTiming, in_order: bool) {
    // A partial result comes again.
    if result.complete == vk::FALSE {
        return;
    }
    // SAFETY: the caller's promise.
    let stages = unsafe { array(result.stages, result.stage_count) };
    let reached = |stage| stages.iter().find(|it| it.stage == stage && it.time != 0);
    let shown = abi::SCREEN_STAGES.into_iter().find_map(reached).map(|it| {
        let clock = Clock {
            domain: result.domain,
            id: result.domain_id,
            stage: it.stage,
        };
        (clock, it.time)
    });
    track.report(result.present_id, shown, in_order);
}

fn note_google(track: &mut Track, results: &[vk::PastPresentationTimingGOOGLE]) {
    for result in results {
        let shown = (Clock::MONOTONIC, result.actual_present_time);
        track.report(result.present_id.into(), Some(shown), true);
    }
}

/// # Safety
/// The swapchain is live and externally synchronised.
pub unsafe fn read_google(driver: &DisplayFunctions, swapchain: SwapchainKHR, track: &mut Track) {
    let Some(get_past) = driver.display_timing else {
        return;
    };
    let mut results = [vk::PastPresentationTimingGOOGLE::default(); RESULTS_PER_CALL];
    for _ in 0..track.awaited.len().div_ceil(RESULTS_PER_CALL) {
        let mut count = results.len() as u32;
        // SAFETY: the caller's promise, and there is room for `count`.
        let result =
            unsafe { get_past(driver.device, swapchain, &mut count, results.as_mut_ptr()) };
        note_google(
            track,
            &results[..written(result, count).min(RESULTS_PER_CALL)],
        );
        if result != vk::Result::INCOMPLETE {
            break;
        }
    }
}

pub unsafe extern "system" fn get_past<const NEXT: usize>(
    handle: vk::Device,
    query: *const abi::PastQuery,
    list: *mut abi::PastTimings,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<abi::GetPastTimings>(handle, NEXT);
        let result = next(handle, query, list);
        let (query, list) = ((*query).body, (*list).body);
        let results = array(list.each, written(result, list.count) as u32);
        let in_order = query.flags & ALLOW_OUT_OF_ORDER == 0;
        contain(|| {
            device.display.overhear(query.swapchain, |track| {
                results
                    .iter()
                    .for_each(|it| note(track, &it.body, in_order));
            });
        });
        result
    }
}

pub unsafe extern "system" fn get_past_google<const NEXT: usize>(
    handle: vk::Device,
    swapchain: SwapchainKHR,
    count: *mut u32,
    results: *mut vk::PastPresentationTimingGOOGLE,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) =
            Device::hooked::<vk::PFN_vkGetPastPresentationTimingGOOGLE>(handle, NEXT);
        let result = next(handle, swapchain, count, results);
        let results = array(results, written(result, *count) as u32);
        contain(|| {
            device
                .display
                .overhear(swapchain, |track| note_google(track, results))
        });
        result
    }
}
