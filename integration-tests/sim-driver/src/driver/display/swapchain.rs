//! Making swapchains, and taking images from them.

use ash::vk::{self, PresentModeKHR as Mode, SwapchainKHR};

use super::{Image, Swapchain, surface};
use crate::driver::device::{Device, State};
use crate::driver::features::Feature;
use crate::driver::ffi::{self, Out, OutArray, Unused};
use crate::driver::sync::{Fence, Semaphore};
use crate::presentation::{CREATE_PRESENT_ID_2, CREATE_PRESENT_TIMING, CREATE_PRESENT_WAIT_2};

const CREATE: &str = "vkCreateSwapchainKHR";
const ACQUIRE: &str = "vkAcquireNextImageKHR";

fn check_request(device: &Device, info: &vk::SwapchainCreateInfoKHR) {
    require!(
        surface::IMAGE_COUNTS.contains(&info.min_image_count)
            && surface::MODES.contains(&info.present_mode),
        "{CREATE}: the surface does not support that image count or present mode"
    );
    for (flag, feature) in [
        (CREATE_PRESENT_ID_2, Feature::PresentId2),
        (CREATE_PRESENT_WAIT_2, Feature::PresentWait2),
        (CREATE_PRESENT_TIMING, Feature::PresentTiming),
    ] {
        if info.flags.contains(flag) {
            device.enabled.require(feature, CREATE);
            require!(
                device.gpu.card.display.surfaces_are_timed,
                "{CREATE}: the surface does not support {}",
                feature.name()
            );
        }
    }
}

pub extern "system" fn create(
    device: &Device,
    info: &vk::SwapchainCreateInfoKHR,
    _: Unused,
    out: Out<SwapchainKHR>,
) -> vk::Result {
    let state = &mut *device.lock(CREATE);
    let (engine, objects) = (&mut state.engine, &mut state.objects);
    check_request(device, info);
    ffi::status(|| {
        if info.old_swapchain != SwapchainKHR::null() {
            let old = engine.exclusive(info.old_swapchain, CREATE)?;
            require!(!old.retired, "{CREATE}: oldSwapchain is already retired");
            old.retired = true;
        }
        let mut others = engine.swapchains.values();
        if others.any(|it| it.surface == info.surface && !it.retired) {
            return Err(vk::Result::ERROR_NATIVE_WINDOW_IN_USE_KHR);
        }
        let images = (0..info.min_image_count).map(|_| Image {
            handle: objects.insert(()),
            uses: 0,
            signals: Default::default(),
        });
        let swapchain = Swapchain {
            number: engine.created,
            surface: info.surface,
            flags: info.flags,
            mode: info.present_mode,
            refresh_ns: device.gpu.card.display.refresh_ns,
            images: images.collect(),
            returned: (0..info.min_image_count as usize).collect(),
            on_screen: None,
            queue: Default::default(),
            last_due_ns: 0,
            retired: false,
            outdated: false,
            acquiring: false,
            reports: Default::default(),
        };
        engine.created += 1;
        let handle = *out.write(objects.insert(()));
        engine.swapchains.insert(handle, swapchain);
        Ok(())
    })
}

pub extern "system" fn destroy(device: &Device, handle: SwapchainKHR, _: Unused) {
    const CALL: &str = "vkDestroySwapchainKHR";
    let state = &mut *device.lock(CALL);
    state.objects.remove(handle, CALL);
    let Some(swapchain) = state.engine.swapchains.remove(&handle) else {
        return;
    };
    require!(
        !swapchain.acquiring && swapchain.reports.waiters == 0,
        "{CALL}: another thread is waiting in the swapchain"
    );
    let next_tick = device.gpu.lock().elapsed_now() + 1;
    for mut image in swapchain.images {
        image.release(&mut state.objects, next_tick);
        state.objects.remove(image.handle, CALL);
    }
    swapchain.queue.into_iter().for_each(super::Frame::record);
    device.work_arrived.notify_one();
    device.progress.notify_all();
}

pub extern "system" fn get_images(
    device: &Device,
    handle: SwapchainKHR,
    count: &mut u32,
    out: OutArray<vk::Image>,
) -> vk::Result {
    const CALL: &str = "vkGetSwapchainImagesKHR";
    match device.lock(CALL).engine.get(handle, CALL) {
        Ok(swapchain) => out.fill(count, &swapchain.images, |to, from| *to = from.handle),
        Err(error) => error,
    }
}

impl Swapchain {
    fn take_image(&mut self, blocks: bool) -> Option<usize> {
        let mut returned = self.returned.iter();
        let free = returned.position(|&image| self.images[image].uses == 0);
        // The image that was presented last stays on the screen.
        let promised = !blocks && self.mode == Mode::FIFO && self.returned.len() > 1;
        self.returned.remove(free.or(promised.then_some(0))?)
    }
}

pub extern "system" fn acquire(
    device: &Device,
    handle: SwapchainKHR,
    timeout_ns: u64,
    semaphore: vk::Semaphore,
    fence: vk::Fence,
    out: Out<u32>,
) -> vk::Result {
    let mut entered = false;
    let outcome = device.wait(ACQUIRE, timeout_ns, |state| {
        let swapchain = match std::mem::replace(&mut entered, true) {
            false => state.engine.exclusive(handle, ACQUIRE)?,
            true => state.engine.get(handle, ACQUIRE)?,
        };
        swapchain.acquiring = true;
        require!(!swapchain.retired, "{ACQUIRE}: the swapchain is retired");
        if state.lost {
            return Ok(false);
        } else if swapchain.outdated || swapchain.retired {
            return Err(vk::Result::ERROR_OUT_OF_DATE_KHR);
        } else if swapchain.returned.len() < 2 && timeout_ns == u64::MAX {
            violation!("{ACQUIRE}: waits for ever, with too many images acquired");
            return Err(ffi::REJECTED);
        }
        let Some(index) = swapchain.take_image(device.gpu.card.display.acquire_blocks) else {
            return Ok(false);
        };
        out.write(index as u32);
        let image = &mut swapchain.images[index];
        image.signals.push_back((semaphore, fence));
        let in_use = image.uses > 0;
        admit_signals(state, semaphore, fence)?;
        if !in_use {
            let image = &mut state.engine.get(handle, ACQUIRE)?.images[index];
            image.release(&mut state.objects, device.gpu.lock().elapsed_now());
        }
        Ok(true)
    });
    if let Some(swapchain) = device.lock(ACQUIRE).engine.swapchains.get_mut(&handle) {
        swapchain.acquiring = false;
    }
    match outcome {
        Err(vk::Result::TIMEOUT) if timeout_ns == 0 => vk::Result::NOT_READY,
        _ => ffi::status(|| outcome),
    }
}

fn admit_signals(
    state: &mut State,
    semaphore: vk::Semaphore,
    fence: vk::Fence,
) -> Result<(), vk::Result> {
    let (has_semaphore, has_fence) = (semaphore != Default::default(), fence != Default::default());
    require!(
        has_semaphore || has_fence,
        "{ACQUIRE}: there is neither a semaphore nor a fence"
    );
    if has_semaphore {
        let pending = state.any_pending_handle(|it| it == vk::Handle::as_raw(semaphore));
        let found = state.objects.get::<Semaphore>(semaphore, ACQUIRE)?;
        let signalled = std::mem::replace(&mut found.will_be_signalled, true);
        require!(
            !found.is_timeline && !signalled && !pending,
            "{ACQUIRE}: {semaphore:?} is a timeline, is signalled, or is in use"
        );
    }
    if has_fence {
        let before = std::mem::replace(state.objects.get(fence, ACQUIRE)?, Fence::Pending);
        require!(
            before == Fence::Unsignalled,
            "{ACQUIRE}: fence {fence:?} is signalled or pending"
        );
    }
    Ok(())
}

pub extern "system" fn acquire2(
    device: &Device,
    info: &vk::AcquireNextImageInfoKHR,
    out: Out<u32>,
) -> vk::Result {
    let (semaphore, fence) = (info.semaphore, info.fence);
    acquire(device, info.swapchain, info.timeout, semaphore, fence, out)
}
