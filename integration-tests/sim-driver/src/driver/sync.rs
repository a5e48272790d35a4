//! Fences, semaphores and events, as the host sees them.

use ash::vk;

use super::device::Device;
use super::features::Feature;
use super::ffi::{self, Chain, Out, Unused};
use super::objects;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fence {
    Unsignalled,
    Pending,
    Signalled,
}

pub struct Semaphore {
    pub is_timeline: bool,
    /// For a binary semaphore, 1 while it is signalled.
    pub value: u64,
    /// The elapsed tick of the last signal.
    pub signalled_at: u64,
    /// Whether a binary semaphore is signalled once all submitted work has run.
    pub will_be_signalled: bool,
}

impl Semaphore {
    pub fn signal(&mut self, value: u64, elapsed: u64, call: &str) {
        require!(
            !self.is_timeline || value > self.value,
            "{call}: a timeline semaphore at {} is signalled with {value}",
            self.value
        );
        self.value = self.value.max(value);
        self.signalled_at = elapsed;
    }
}

pub struct Event {
    pub is_set: bool,
}

pub extern "system" fn create_fence(
    device: &Device,
    info: &vk::FenceCreateInfo,
    _: Unused,
    out: Out<vk::Fence>,
) -> vk::Result {
    device.check("vkCreateFence");
    if device.gpu.lock().faults.fail_fences {
        return vk::Result::ERROR_OUT_OF_HOST_MEMORY;
    }
    let fence = match info.flags.contains(vk::FenceCreateFlags::SIGNALED) {
        true => Fence::Signalled,
        false => Fence::Unsignalled,
    };
    objects::create_with(device, fence, out)
}

pub unsafe extern "system" fn reset_fences(
    device: &Device,
    count: u32,
    fences: *const vk::Fence,
) -> vk::Result {
    const CALL: &str = "vkResetFences";
    // SAFETY: Vulkan's contract.
    let fences = unsafe { ffi::slice(fences, count) };
    let mut state = device.lock(CALL);
    ffi::status(|| {
        for &handle in fences {
            match state.objects.get(handle, CALL)? {
                Fence::Pending => violation!("{CALL}: fence {handle:?} is pending"),
                fence => *fence = Fence::Unsignalled,
            }
        }
        Ok(())
    })
}

pub extern "system" fn get_fence_status(device: &Device, fence: vk::Fence) -> vk::Result {
    const CALL: &str = "vkGetFenceStatus";
    let mut state = device.lock(CALL);
    let lost = state.lost;
    ffi::status(|| match *state.objects.get(fence, CALL)? {
        Fence::Signalled => Ok(()),
        _ if lost => Err(vk::Result::ERROR_DEVICE_LOST),
        _ => Err(vk::Result::NOT_READY),
    })
}

pub unsafe extern "system" fn wait_for_fences(
    device: &Device,
    count: u32,
    fences: *const vk::Fence,
    wait_all: vk::Bool32,
    timeout_ns: u64,
) -> vk::Result {
    const CALL: &str = "vkWaitForFences";
    // SAFETY: Vulkan's contract.
    let fences = unsafe { ffi::slice(fences, count) };
    let needed = if wait_all == vk::FALSE { 1 } else { count };
    ffi::status(|| {
        device.wait(CALL, timeout_ns, |state| {
            let mut met = 0;
            for &fence in fences {
                met += u32::from(*state.objects.get::<Fence>(fence, CALL)? == Fence::Signalled);
            }
            Ok(met >= needed)
        })
    })
}

pub unsafe extern "system" fn create_semaphore(
    device: &Device,
    info: &vk::SemaphoreCreateInfo,
    _: Unused,
    out: Out<vk::Semaphore>,
) -> vk::Result {
    // SAFETY: Vulkan's contract.
    let timeline = unsafe { Chain::new(info.p_next) }
        .get::<vk::SemaphoreTypeCreateInfo>()
        .filter(|it| it.semaphore_type == vk::SemaphoreType::TIMELINE);
    if timeline.is_some() {
        device
            .enabled
            .require(Feature::TimelineSemaphore, "vkCreateSemaphore");
    }
    let semaphore = Semaphore {
        is_timeline: timeline.is_some(),
        value: timeline.map_or(0, |it| it.initial_value),
        signalled_at: 0,
        will_be_signalled: false,
    };
    objects::create_with(device, semaphore, out)
}

fn timeline<'a>(
    objects: &'a mut objects::Objects,
    handle: vk::Semaphore,
    call: &str,
) -> Result<&'a mut Semaphore, vk::Result> {
    let semaphore = objects.get::<Semaphore>(handle, call)?;
    if !semaphore.is_timeline {
        violation!("{call}: {handle:?} is a binary semaphore");
        return Err(ffi::REJECTED);
    }
    Ok(semaphore)
}

pub extern "system" fn get_semaphore_value(
    device: &Device,
    semaphore: vk::Semaphore,
    out: Out<u64>,
) -> vk::Result {
    const CALL: &str = "vkGetSemaphoreCounterValue";
    let mut state = device.lock(CALL);
    ffi::status(|| {
        out.write(timeline(&mut state.objects, semaphore, CALL)?.value);
        match state.lost {
            true => Err(vk::Result::ERROR_DEVICE_LOST),
            false => Ok(()),
        }
    })
}

pub extern "system" fn signal_semaphore(
    device: &Device,
    info: &vk::SemaphoreSignalInfo,
) -> vk::Result {
    const CALL: &str = "vkSignalSemaphore";
    let mut state = device.lock(CALL);
    ffi::status(|| {
        let next_tick = device.gpu.lock().elapsed_now() + 1;
        timeline(&mut state.objects, info.semaphore, CALL)?.signal(info.value, next_tick, CALL);
        device.work_arrived.notify_one();
        device.progress.notify_all();
        Ok(())
    })
}

pub unsafe extern "system" fn wait_semaphores(
    device: &Device,
    info: &vk::SemaphoreWaitInfo,
    timeout_ns: u64,
) -> vk::Result {
    const CALL: &str = "vkWaitSemaphores";
    let count = info.semaphore_count;
    // SAFETY: Vulkan's contract.
    let (semaphores, values) = unsafe {
        (
            ffi::slice(info.p_semaphores, count),
            ffi::slice(info.p_values, count),
        )
    };
    let any = info.flags.contains(vk::SemaphoreWaitFlags::ANY);
    ffi::status(|| {
        device.wait(CALL, timeout_ns, |state| {
            let mut met = 0;
            for (&semaphore, &value) in semaphores.iter().zip(values) {
                met += u32::from(timeline(&mut state.objects, semaphore, CALL)?.value >= value);
            }
            Ok(met >= if any { 1 } else { count })
        })
    })
}

pub extern "system" fn create_event(
    device: &Device,
    _info: Unused,
    _: Unused,
    out: Out<vk::Event>,
) -> vk::Result {
    objects::create_with(device, Event { is_set: false }, out)
}

pub extern "system" fn get_event_status(device: &Device, event: vk::Event) -> vk::Result {
    const CALL: &str = "vkGetEventStatus";
    match device.lock(CALL).objects.get(event, CALL) {
        Ok(Event { is_set: true }) => vk::Result::EVENT_SET,
        Ok(Event { is_set: false }) => vk::Result::EVENT_RESET,
        Err(error) => error,
    }
}

pub extern "system" fn set_event<const SET: bool>(device: &Device, event: vk::Event) -> vk::Result {
    let call = if SET { "vkSetEvent" } else { "vkResetEvent" };
    ffi::status(|| {
        device.lock(call).objects.get::<Event>(event, call)?.is_set = SET;
        Ok(())
    })
}
