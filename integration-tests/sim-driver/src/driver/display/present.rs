//! `vkQueuePresentKHR`.

use ash::vk;

use super::timing::Request;
use super::{Frame, surface};
use crate::Extension;
use crate::driver::device::{Device, Queue};
use crate::driver::features::Feature;
use crate::driver::ffi::{self, Chain};
use crate::driver::submit::{self, Batch, PRESENT as CALL};
use crate::presentation::{self as new, CREATE_PRESENT_ID_2, CREATE_PRESENT_TIMING};
use crate::record;

/// Reads what the chain asks for the swapchain at `index`.
///
/// # Safety
/// `info` must meet Vulkan's contract.
unsafe fn read_request(device: &Device, info: &vk::PresentInfoKHR, index: usize) -> Request {
    /// # Safety
    /// As for [`ffi::slice`].
    unsafe fn entry<T: Copy>(items: *const T, count: u32, of: (usize, u32)) -> Option<T> {
        require!(count == of.1, "{CALL}: a chained swapchainCount differs");
        // SAFETY: the caller's promise.
        unsafe { ffi::slice(items, count) }.get(of.0).copied()
    }
    let (enabled, of) = (&device.enabled, (index, info.swapchain_count));
    let mut request = Request::default();
    // SAFETY: the caller's promise.
    unsafe {
        let chain = Chain::new(info.p_next);
        if let Some(ids) = chain.get::<vk::PresentIdKHR>() {
            enabled.require(Feature::PresentId, CALL);
            request.id = entry(ids.p_present_ids, ids.swapchain_count, of).unwrap_or(0);
        }
        if let Some(ids) = chain.get::<new::PresentId2>() {
            require!(request.id == 0, "{CALL}: there are two present ids");
            request.needs |= CREATE_PRESENT_ID_2;
            request.id = entry(ids.p_present_ids, ids.swapchain_count, of).unwrap_or(0);
        }
        if let Some(times) = chain.get::<vk::PresentTimesInfoGOOGLE>() {
            enabled.require_extension(Extension::DisplayTiming, CALL);
            request.google = entry(times.p_times, times.swapchain_count, of);
        }
        if let Some(timings) = chain.get::<new::PresentTimingsInfo>() {
            request.needs |= CREATE_PRESENT_TIMING;
            if let Some(timing) = entry(timings.p_timing_infos, timings.swapchain_count, of) {
                require!(
                    timing.target_time == 0 && timing.present_stage_queries & !surface::STAGES == 0,
                    "{CALL}: the surface supports no target time, or not those stages"
                );
                request.stages = timing.present_stage_queries;
                request.domain_id = Some(timing.time_domain_id);
            }
        }
    }
    request
}

pub unsafe extern "system" fn present(queue: &Queue, info: &vk::PresentInfoKHR) -> vk::Result {
    let _visit = queue.enter(CALL);
    let device = queue.device;
    require!(
        surface::presents_from(&device.gpu.card, queue.family),
        "{CALL}: family {} cannot present",
        queue.family
    );
    // SAFETY: Vulkan's contract.
    let (chain, handles, images, waits) = unsafe {
        (
            Chain::new(info.p_next),
            ffi::slice(info.p_swapchains, info.swapchain_count),
            ffi::slice(info.p_image_indices, info.swapchain_count),
            ffi::slice(info.p_wait_semaphores, info.wait_semaphore_count),
        )
    };
    let kinds = chain.raw_types();
    require!(
        (1..kinds.len()).all(|at| !kinds[..at].contains(&kinds[at])),
        "{CALL}: a structure is in the chain twice"
    );
    let mut state = device.lock(CALL);
    if state.lost {
        return vk::Result::ERROR_DEVICE_LOST;
    }
    let mut batch = Batch::new(chain);
    batch.waits = waits.iter().map(|&semaphore| (semaphore, 1)).collect();
    let mut outcome = vk::Result::SUCCESS;
    for (index, (&handle, &image)) in handles.iter().zip(images).enumerate() {
        state.engine.frames += 1;
        let number = state.engine.frames;
        // SAFETY: Vulkan's contract.
        let request = unsafe { read_request(device, info, index) };
        let result = ffi::status(|| {
            let swapchain = state.engine.exclusive(handle, CALL)?;
            let image = image as usize;
            if image >= swapchain.images.len() || swapchain.returned.contains(&image) {
                violation!("{CALL}: image {image} is not acquired");
                return Err(ffi::REJECTED);
            }
            let frame = Frame {
                image,
                request,
                due_ns: None,
                truth: record::Present {
                    process: std::process::id(),
                    device: device.number,
                    swapchain: swapchain.number,
                    frame: number,
                    id: request.id,
                    chain: kinds.clone(),
                    adds_a_submit: request.stages & new::QUEUE_OPERATIONS_END != 0,
                    ready_ns: None,
                    shown_ns: None,
                },
            };
            // A present that is refused still gives its image back.
            swapchain.returned.push_back(image);
            if swapchain.outdated {
                frame.record();
                return Err(vk::Result::ERROR_OUT_OF_DATE_KHR);
            }
            swapchain.admit(&request, &device.gpu.card, CALL)?;
            swapchain.images[image].uses += 1;
            swapchain.queue.push_back(frame);
            Ok(())
        });
        if !info.p_results.is_null() {
            // SAFETY: Vulkan's contract gives room for a result per swapchain.
            unsafe { info.p_results.add(index).write(result) };
        }
        match result {
            vk::Result::SUCCESS => batch.frames.push(number),
            _ => outcome = result,
        }
    }
    submit::enqueue_present(queue, &mut state, batch);
    outcome
}
