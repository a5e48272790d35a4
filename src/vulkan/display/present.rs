//! What we add to a present, and what we note of it.

use std::ffi::c_void;

use ash::vk::{self, PresentModeKHR as Mode};
use stagelight_driver::chain;
use stagelight_driver::display::abi::{Ids2, Tagged, TimingRequest, TimingRequests};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::Topic;
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::{producer, worker};

use super::track::PresentedFrame;
use super::{Display, TimedSwapchain, TimingSource};

/// The memory behind a changed `VkPresentInfoKHR`, with an entry for each swapchain.
#[derive(Default)]
pub struct PresentAdditions {
    ids: Vec<u64>,
    times: Vec<vk::PresentTimeGOOGLE>,
    requests: Vec<Tagged<TimingRequest>>,
    results: Vec<vk::Result>,
    ids_link: vk::PresentIdKHR<'static>,
    ids2_link: Option<Tagged<Ids2>>,
    times_link: vk::PresentTimesInfoGOOGLE<'static>,
    requests_link: Option<Tagged<TimingRequests>>,
}

/// What the program's own chain says, by swapchain. A list that it lacks is empty.
struct ProgramsChain<'a> {
    ids: &'a [u64],
    times: &'a [vk::PresentTimeGOOGLE],
    requests: &'a [Tagged<TimingRequest>],
    modes: &'a [Mode],
}

impl ProgramsChain<'_> {
    /// # Safety
    /// `head` is the valid chain of a present, and outlives the result.
    unsafe fn read(head: *const c_void) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let ids = chain::find::<vk::PresentIdKHR>(head);
            let ids2 = chain::find::<Tagged<Ids2>>(head);
            let times = chain::find::<vk::PresentTimesInfoGOOGLE>(head);
            let requests = chain::find::<Tagged<TimingRequests>>(head);
            let modes = chain::find::<vk::SwapchainPresentModeInfoEXT>(head);
            let ids = ids.map(|info| array(info.p_present_ids, info.swapchain_count));
            let ids2 = ids2.map(|info| array(info.body.each, info.body.count));
            Self {
                ids: ids2.or(ids).unwrap_or_default(),
                times: times.map_or(&[], |info| array(info.p_times, info.swapchain_count)),
                requests: requests.map_or(&[], |info| array(info.body.each, info.body.count)),
                modes: modes.map_or(&[], |info| {
                    array(info.p_present_modes, info.swapchain_count)
                }),
            }
        }
    }
}

/// Some structures of a present cover all its swapchains, and need a flag on each.
#[derive(Clone, Copy)]
struct Allowed {
    requests: bool,
    ids2: bool,
}

impl Display {
    /// Publishes what has become known of earlier frames, and asks to be told of these.
    ///
    /// # Safety
    /// `info` is that of a valid present, which is under way. If there is a result, `info` is valid
    /// while that lives, and goes to [`Self::after_present`].
    pub unsafe fn before_present(
        &self,
        info: &mut vk::PresentInfoKHR,
        number: u64,
    ) -> Option<Box<PresentAdditions>> {
        let demand = producer::demand();
        let wanted = demand.topics.has(Topic::Vsync);
        let mut swapchains = self.swapchains_if(wanted || self.is_busy())?;
        // SAFETY: the caller's promise.
        let (handles, given) = unsafe {
            (
                array(info.p_swapchains, info.swapchain_count),
                ProgramsChain::read(info.p_next),
            )
        };
        for swapchain in swapchains
            .iter_mut()
            .filter(|swapchain| handles.contains(&swapchain.handle))
        {
            // SAFETY: a present has its swapchains to itself.
            unsafe { swapchain.collect(&self.driver) };
        }
        self.set_busy(
            wanted
                || swapchains
                    .iter()
                    .any(|swapchain| !swapchain.track.is_idle()),
        );
        if !wanted {
            return None;
        }

        let all = |test: fn(&TimingSource) -> bool| {
            let find = |&handle| {
                swapchains
                    .iter()
                    .find(|swapchain| swapchain.handle == handle)
            };
            handles
                .iter()
                .all(|handle| find(handle).is_some_and(|swapchain| test(&swapchain.source)))
        };
        let allowed = Allowed {
            requests: all(|source| matches!(source, TimingSource::PresentTiming(_))),
            ids2: all(|source| matches!(source, TimingSource::PresentWait2)),
        };
        let mut additions = Box::<PresentAdditions>::default();
        let presented = host::boot_time();
        for (index, &handle) in handles.iter().enumerate() {
            let Some(swapchain) = swapchains.iter_mut().find(|known| known.handle == handle) else {
                continue;
            };
            swapchain.mode = given.modes.get(index).copied().unwrap_or(swapchain.mode);
            let mut frame = PresentedFrame {
                number,
                id: given.ids.get(index).copied().unwrap_or(0),
                epoch: demand.epoch,
                presented,
                accepted: false,
                replaceable: ![Mode::FIFO, Mode::FIFO_RELAXED, Mode::IMMEDIATE]
                    .contains(&swapchain.mode),
            };
            let place = (index, handles.len());
            if self.ask(
                swapchain,
                &mut frame,
                (&given, allowed),
                &mut additions,
                place,
            ) {
                swapchain.track.expect(frame);
            }
        }
        additions.link(info, allowed);
        Some(additions)
    }

    /// Gives `frame` its id. Returns whether we will be told of it.
    fn ask(
        &self,
        swapchain: &mut TimedSwapchain,
        frame: &mut PresentedFrame,
        (given, allowed): (&ProgramsChain, Allowed),
        additions: &mut PresentAdditions,
        (index, count): (usize, usize),
    ) -> bool {
        let owns_ids = !self.driver.program_has_ids;
        swapchain.presents += 1;
        match &mut swapchain.source {
            TimingSource::PresentTiming(queue) if allowed.requests => {
                let asks = queue.free_slots > 0 && !swapchain.ended;
                if asks {
                    queue.free_slots -= 1
                } else {
                    frame.lose()
                }
                additions.requests.push(Tagged::new(TimingRequest {
                    flags: 0,
                    target_time: 0,
                    domain_id: queue.domain_id,
                    stages: if asks { queue.stage } else { 0 },
                    target_stage: 0,
                }));
                asks
            }
            TimingSource::PresentTiming(_) => {
                frame.lose();
                false
            }
            TimingSource::ProgramsPresentTiming => {
                frame.id != 0
                    && given
                        .requests
                        .get(index)
                        .is_some_and(|request| request.body.stages != 0)
            }
            TimingSource::DisplayTiming if swapchain.ended => {
                frame.lose();
                false
            }
            TimingSource::DisplayTiming => {
                let id = swapchain.presents as u32;
                additions.times.resize(count, Default::default());
                (additions.times[index].present_id, frame.id) = (id, id.into());
                true
            }
            TimingSource::ProgramsDisplayTiming => {
                frame.id = given
                    .times
                    .get(index)
                    .map_or(0, |time| time.present_id.into());
                frame.id != 0
            }
            // A wait also ends when its frame is replaced, and nothing tells that from being shown.
            TimingSource::PresentWait | TimingSource::PresentWait2
                if frame.replaceable || swapchain.ended =>
            {
                false
            }
            TimingSource::PresentWait2 if owns_ids && !allowed.ids2 => {
                frame.lose();
                false
            }
            TimingSource::PresentWait | TimingSource::PresentWait2 => {
                if owns_ids {
                    additions.ids.resize(count, 0);
                    (additions.ids[index], frame.id) = (swapchain.presents, swapchain.presents);
                }
                frame.id != 0
            }
        }
    }

    /// # Safety
    /// The present was made with `info`, as [`Self::before_present`] left it, and gave `result`.
    pub unsafe fn after_present(&self, info: &vk::PresentInfoKHR, result: vk::Result) {
        // SAFETY: the caller's promise.
        let (handles, results) = unsafe {
            let count = info.swapchain_count;
            (
                array(info.p_swapchains, count),
                array(info.p_results, count),
            )
        };
        let mut swapchains = lock(&self.swapchains);
        for (index, &handle) in handles.iter().enumerate() {
            let Some(swapchain) = swapchains.iter_mut().find(|known| known.handle == handle) else {
                continue;
            };
            let failed =
                result.as_raw() < 0 && results.get(index).is_none_or(|own| own.as_raw() < 0);
            let awaited = &mut swapchain.track.awaited;
            match awaited.back_mut().filter(|frame| !frame.accepted) {
                Some(frame) if !failed => frame.accepted = true,
                Some(_) => {
                    awaited.pop_back();
                    // Whether a result comes for it is unknown, so order would no longer tell.
                    swapchain.ended |= matches!(swapchain.source, TimingSource::PresentTiming(_));
                }
                None => {}
            }
            if swapchain.source.is_approximate() {
                worker::wake();
            }
        }
    }
}

impl PresentAdditions {
    fn link(&mut self, info: &mut vk::PresentInfoKHR, allowed: Allowed) {
        let (count, head) = (info.swapchain_count, &mut info.p_next);
        if !self.requests.is_empty() {
            let each = self.requests.as_ptr();
            let link = Tagged::new(TimingRequests { count, each });
            self.requests_link.insert(link).prepend_to(head);
        }
        if !self.ids.is_empty() && allowed.ids2 {
            let link = Tagged::new(Ids2 {
                count,
                each: self.ids.as_ptr(),
            });
            self.ids2_link.insert(link).prepend_to(head);
        } else if !self.ids.is_empty() {
            let link = &mut self.ids_link;
            (link.swapchain_count, link.p_present_ids) = (count, self.ids.as_ptr());
            link.p_next = std::mem::replace(head, std::ptr::from_ref(link).cast());
        }
        if !self.times.is_empty() {
            let link = &mut self.times_link;
            (link.swapchain_count, link.p_times) = (count, self.times.as_ptr());
            link.p_next = std::mem::replace(head, std::ptr::from_ref(link).cast());
        }
        if count > 1 && info.p_results.is_null() {
            self.results
                .resize(count as usize, vk::Result::ERROR_UNKNOWN);
            info.p_results = self.results.as_mut_ptr();
        }
    }
}
