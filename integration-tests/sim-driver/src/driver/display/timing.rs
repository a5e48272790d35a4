//! The three ways to learn when a frame was shown: present timing, display timing and present wait.

use std::collections::VecDeque;

use ash::vk::{self, SwapchainKHR, TimeDomainKHR as Domain};

use super::{Frame, Swapchain};
use crate::driver::clock::{host_ns, now_ns};
use crate::driver::device::Device;
use crate::driver::features::Feature;
use crate::driver::ffi::{self, Out, OutArray};
use crate::presentation::{self as new, FIRST_PIXEL_OUT, QUEUE_OPERATIONS_END};
use crate::{Card, HostClock};

/// How many results of display timing a swapchain keeps.
const HISTORY: usize = 16;

/// What a present's chain asks for.
#[derive(Clone, Copy, Default)]
pub struct Request {
    pub id: u64,
    pub google: Option<vk::PresentTimeGOOGLE>,
    pub stages: u32,
    pub domain_id: Option<u64>,
    pub needs: vk::SwapchainCreateFlagsKHR,
}

#[derive(Default)]
pub struct Reports {
    last_id: u64,
    settled_id: u64,
    pub waiters: u32,
    google: VecDeque<vk::PastPresentationTimingGOOGLE>,
    slots: u32,
    slots_taken: u32,
    /// Each with when it was ready and when it was shown.
    complete: VecDeque<(Request, [Option<u64>; 2])>,
}

impl Reports {
    /// The frame has been shown or replaced.
    pub(super) fn settle(&mut self, frame: &Frame) {
        let (request, truth) = (frame.request, &frame.truth);
        self.settled_id = self.settled_id.max(request.id);
        if let (Some(asked), Some(shown_ns)) = (request.google, truth.shown_ns) {
            let time = read_in(Domain::CLOCK_MONOTONIC, 0, shown_ns);
            self.google.push_back(vk::PastPresentationTimingGOOGLE {
                present_id: asked.present_id,
                desired_present_time: asked.desired_present_time,
                actual_present_time: time,
                earliest_present_time: time,
                present_margin: shown_ns - truth.ready_ns.unwrap_or(shown_ns),
            });
            if self.google.len() > HISTORY {
                self.google.pop_front();
            }
        }
        if request.stages != 0 {
            let times = [truth.ready_ns, truth.shown_ns];
            self.complete.push_back((request, times));
        }
    }
}

/// The time domains of a swapchain, each with its id.
fn domains(card: &Card) -> Vec<(Domain, u64)> {
    let host = card.display.host_clock.map(HostClock::domain);
    let all = std::iter::once(new::STAGE_LOCAL).chain(host);
    all.zip(70..).collect()
}

fn domain_of(card: &Card, id: u64) -> Option<Domain> {
    let found = domains(card).into_iter().find(|it| it.1 == id);
    found.map(|it| it.0)
}

/// What a clock read at a time of `CLOCK_BOOTTIME`. Each stage's own clock is days away from it.
fn read_in(domain: Domain, stage: u32, boot_ns: u64) -> u64 {
    let clock = match domain {
        Domain::CLOCK_MONOTONIC => libc::CLOCK_MONOTONIC,
        Domain::CLOCK_MONOTONIC_RAW => libc::CLOCK_MONOTONIC_RAW,
        _ => return boot_ns + u64::from(stage) * 100_000_000_000_000,
    };
    let sample = |_| {
        let (before, host, after) = (now_ns(), host_ns(clock), now_ns());
        (after - before, host.wrapping_sub(before.midpoint(after)))
    };
    boot_ns.wrapping_add((0..3).map(sample).min().unwrap_or_default().1)
}

/// The stage-local clock, for calibrated timestamps.
pub fn read_stage_clock(
    device: &Device,
    info: Option<&new::SwapchainCalibratedTimestampInfo>,
    boot_ns: u64,
    call: &str,
) -> u64 {
    device.enabled.require(Feature::PresentTiming, call);
    let info = info.copied().unwrap_or_default();
    require!(
        device
            .lock(call)
            .engine
            .exclusive(info.swapchain, call)
            .is_ok()
            && info.present_stage.is_power_of_two()
            && domain_of(&device.gpu.card, info.time_domain_id) == Some(new::STAGE_LOCAL),
        "{call}: a stage-local time needs a swapchain, one stage and the domain's id"
    );
    read_in(new::STAGE_LOCAL, info.present_stage, boot_ns)
}

impl Swapchain {
    fn require_flags(&self, flags: vk::SwapchainCreateFlagsKHR, call: &str) {
        require!(
            self.flags.contains(flags),
            "{call}: the swapchain was created without flags {:#x}",
            flags.as_raw()
        );
    }

    pub(super) fn admit(
        &mut self,
        request: &Request,
        card: &Card,
        call: &str,
    ) -> Result<(), vk::Result> {
        self.require_flags(request.needs, call);
        let reports = &mut self.reports;
        require!(
            (request.domain_id).is_none_or(|id| domain_of(card, id).is_some()),
            "{call}: the swapchain has no such time domain"
        );
        require!(
            request.id == 0 || request.id > reports.last_id,
            "{call}: present id {} follows {}",
            request.id,
            reports.last_id
        );
        if request.stages != 0 {
            if reports.slots_taken >= reports.slots {
                return Err(new::ERROR_QUEUE_FULL);
            }
            reports.slots_taken += 1;
        }
        reports.last_id = reports.last_id.max(request.id);
        Ok(())
    }
}

/// Runs a command that wants its swapchain externally synchronised.
fn alone_in(
    device: &Device,
    handle: SwapchainKHR,
    call: &str,
    body: impl FnOnce(&mut Swapchain) -> vk::Result,
) -> vk::Result {
    let mut state = device.lock(call);
    state
        .engine
        .exclusive(handle, call)
        .map_or_else(|error| error, body)
}

pub extern "system" fn get_refresh_google(
    device: &Device,
    handle: SwapchainKHR,
    out: Out<u64>,
) -> vk::Result {
    alone_in(device, handle, "vkGetRefreshCycleDurationGOOGLE", |it| {
        out.write(it.refresh_ns);
        vk::Result::SUCCESS
    })
}

pub extern "system" fn get_past_google(
    device: &Device,
    handle: SwapchainKHR,
    count: &mut u32,
    out: OutArray<vk::PastPresentationTimingGOOGLE>,
) -> vk::Result {
    alone_in(device, handle, "vkGetPastPresentationTimingGOOGLE", |it| {
        let (history, takes) = (&mut it.reports.google, out.is_given());
        let asked = *count as usize;
        let result = out.fill(count, history.make_contiguous(), |to, from| *to = *from);
        let erased = match (device.gpu.card.display.is_gamescope, takes) {
            (true, _) => asked,
            (false, true) => *count as usize,
            (false, false) => 0,
        };
        require!(
            erased <= history.len(),
            "vkGetPastPresentationTimingGOOGLE: gamescope would erase results that it does not have"
        );
        history.drain(..erased.min(history.len()));
        result
    })
}

pub extern "system" fn set_queue_size(
    device: &Device,
    handle: SwapchainKHR,
    size: u32,
) -> vk::Result {
    const CALL: &str = "vkSetSwapchainPresentTimingQueueSizeEXT";
    alone_in(device, handle, CALL, |it| {
        it.require_flags(new::CREATE_PRESENT_TIMING, CALL);
        if size < it.reports.slots_taken {
            return vk::Result::NOT_READY;
        }
        it.reports.slots = size;
        vk::Result::SUCCESS
    })
}

pub extern "system" fn get_properties(
    device: &Device,
    handle: SwapchainKHR,
    out: &mut new::SwapchainTimingProperties,
    counter: Option<Out<u64>>,
) -> vk::Result {
    alone_in(device, handle, "vkGetSwapchainTimingPropertiesEXT", |it| {
        (out.refresh_duration, out.refresh_interval) = (it.refresh_ns, it.refresh_ns);
        counter.map(|counter| counter.write(1));
        vk::Result::SUCCESS
    })
}

pub unsafe extern "system" fn get_domains(
    device: &Device,
    handle: SwapchainKHR,
    out: &mut new::SwapchainTimeDomainProperties,
    counter: Option<Out<u64>>,
) -> vk::Result {
    const CALL: &str = "vkGetSwapchainTimeDomainPropertiesEXT";
    alone_in(device, handle, CALL, |_| {
        require!(
            out.p_time_domains.is_null() == out.p_time_domain_ids.is_null(),
            "{CALL}: only one of the arrays is given"
        );
        counter.map(|counter| counter.write(1));
        let (all, count) = (domains(&device.gpu.card), &mut out.time_domain_count);
        // SAFETY: Vulkan's contract gives room for `count` in each.
        unsafe {
            _ = OutArray::new(out.p_time_domain_ids).fill(count, &all, |to, it| *to = it.1);
            OutArray::new(out.p_time_domains).fill(count, &all, |to, it| *to = it.0)
        }
    })
}

pub unsafe extern "system" fn get_past(
    device: &Device,
    info: &new::PastPresentationTimingInfo,
    out: &mut new::PastPresentationTimingProperties,
) -> vk::Result {
    const CALL: &str = "vkGetPastPresentationTimingEXT";
    if device.gpu.lock().faults.hold_present_times {
        out.presentation_timing_count = 0;
        return vk::Result::SUCCESS;
    }
    let mut state = device.lock(CALL);
    let reports = match state.engine.get(info.swapchain, CALL) {
        Ok(swapchain) => &mut swapchain.reports,
        Err(error) => return error,
    };
    (out.timing_properties_counter, out.time_domains_counter) = (1, 1);
    // SAFETY: Vulkan's contract gives room for `count`.
    let array = unsafe { OutArray::new(out.p_presentation_timings) };
    let (takes, count) = (array.is_given(), &mut out.presentation_timing_count);
    let complete = reports.complete.make_contiguous();
    let result = array.fill(count, complete, |to, (request, times)| {
        (to.present_id, to.target_time) = (request.id, 0);
        to.time_domain_id = request.domain_id.unwrap_or(0);
        let domain = domain_of(&device.gpu.card, to.time_domain_id).unwrap_or(new::STAGE_LOCAL);
        (to.time_domain, to.report_complete) = (domain, vk::TRUE);
        let stages = [QUEUE_OPERATIONS_END, FIRST_PIXEL_OUT]
            .into_iter()
            .zip(*times);
        let stages: Vec<_> = stages.filter(|it| request.stages & it.0 != 0).collect();
        // SAFETY: Vulkan's contract gives room for that many stages.
        let array = unsafe { OutArray::new(to.p_present_stages) };
        let given = array.is_given();
        let fits = array.fill(&mut to.present_stage_count, &stages, |to, &(stage, ns)| {
            (to.stage, to.time) = (stage, ns.map_or(0, |ns| read_in(domain, stage, ns)));
        });
        require!(
            given && fits == vk::Result::SUCCESS,
            "{CALL}: there is no room for the stages"
        );
    });
    if takes {
        // As in Mesa 26.1, the complete results that did not fit are gone too.
        reports.slots_taken -= reports.complete.drain(..).len() as u32;
    }
    result
}

fn wait_for(
    device: &Device,
    handle: SwapchainKHR,
    (id, timeout_ns): (u64, u64),
    call: &str,
) -> Result<(), vk::Result> {
    {
        let mut state = device.lock(call);
        let swapchain = state.engine.get(handle, call)?;
        require!(!swapchain.retired, "{call}: the swapchain is retired");
        swapchain.reports.waiters += 1;
    }
    let outcome = device.wait(call, timeout_ns, |state| {
        let swapchain = state.engine.get(handle, call)?;
        match swapchain.reports.settled_id >= id {
            false if swapchain.outdated => Err(vk::Result::ERROR_OUT_OF_DATE_KHR),
            settled => Ok(settled),
        }
    });
    device.lock(call).engine.get(handle, call)?.reports.waiters -= 1;
    outcome
}

pub extern "system" fn wait(
    device: &Device,
    handle: SwapchainKHR,
    id: u64,
    timeout_ns: u64,
) -> vk::Result {
    const CALL: &str = "vkWaitForPresentKHR";
    device.enabled.require(Feature::PresentWait, CALL);
    ffi::status(|| wait_for(device, handle, (id, timeout_ns), CALL))
}

pub extern "system" fn wait2(
    device: &Device,
    handle: SwapchainKHR,
    info: &new::PresentWait2Info,
) -> vk::Result {
    const CALL: &str = "vkWaitForPresent2KHR";
    if let Ok(swapchain) = device.lock(CALL).engine.get(handle, CALL) {
        swapchain.require_flags(new::CREATE_PRESENT_WAIT_2, CALL);
        require!(
            (1..=swapchain.reports.last_id).contains(&info.present_id),
            "{CALL}: no present has id {}",
            info.present_id
        );
    }
    ffi::status(|| wait_for(device, handle, (info.present_id, info.timeout), CALL))
}
