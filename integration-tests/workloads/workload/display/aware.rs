//! Programs that time their own frames. Each gives its frames the ids 100, 110 and so on, and
//! reports the ids of the results that it got as `told`.

use std::ffi::{CStr, c_void};
use std::ptr::from_ref;

use ash::vk::{self, PresentModeKHR as Mode};
use ash::{ext, google, khr};
use integration_tests::gpu::{Gpu, Setup};
use integration_tests::workload::fact;
use integration_tests::{vulkan, workloads};
use sim_driver::presentation as new;

use super::unaware::settle;

workloads![
    own_display_timing,
    own_present_timing,
    own_present_wait,
    own_ids
];

const FRAMES: usize = 8;

fn ids() -> impl Iterator<Item = u64> {
    (100..).step_by(10).take(FRAMES)
}

fn gpu_with(extensions: &[&CStr], features: *const c_void) -> Gpu {
    Gpu::new(Setup {
        instance_extensions: &[
            khr::surface::NAME,
            khr::get_surface_capabilities2::NAME,
            ext::headless_surface::NAME,
        ],
        extensions: &[extensions, &[khr::swapchain::NAME]].concat(),
        features: Some(features),
        ..Setup::default()
    })
}

fn own_display_timing() {
    let gpu = gpu_with(&[google::display_timing::NAME], std::ptr::null());
    let timing = google::display_timing::Device::new(&gpu.instance, &gpu.device);
    let mut window = gpu.window(Mode::FIFO);
    for id in ids() {
        let times = [vk::PresentTimeGOOGLE::default().present_id(id as u32)];
        let chain = vk::PresentTimesInfoGOOGLE::default().times(&times);
        window.frame_with(&[], from_ref(&chain).cast()).unwrap();
    }
    settle(&gpu);
    for result in vulkan!(timing.get_past_presentation_timing(window.swapchain)).unwrap() {
        fact("told", result.present_id);
    }
}

fn own_present_timing() {
    type SetQueueSize = unsafe extern "system" fn(vk::Device, vk::SwapchainKHR, u32) -> vk::Result;
    type GetDomains = unsafe extern "system" fn(
        vk::Device,
        vk::SwapchainKHR,
        &mut new::SwapchainTimeDomainProperties,
        Option<&mut u64>,
    ) -> vk::Result;
    type GetPast = unsafe extern "system" fn(
        vk::Device,
        &new::PastPresentationTimingInfo,
        &mut new::PastPresentationTimingProperties,
    ) -> vk::Result;

    let mut with_ids = new::PhysicalDevicePresentId2Features {
        present_id2: vk::TRUE,
        ..Default::default()
    };
    let features = new::PhysicalDevicePresentTimingFeatures {
        p_next: (&raw mut with_ids).cast(),
        present_timing: vk::TRUE,
        ..Default::default()
    };
    let extensions = [
        new::PRESENT_TIMING,
        new::PRESENT_ID_2,
        khr::calibrated_timestamps::NAME,
    ];
    let gpu = gpu_with(&extensions, from_ref(&features).cast());
    let device = gpu.device.handle();
    let set_size: SetQueueSize = command(&gpu, c"vkSetSwapchainPresentTimingQueueSizeEXT");
    let get_domains: GetDomains = command(&gpu, c"vkGetSwapchainTimeDomainPropertiesEXT");
    let get_past: GetPast = command(&gpu, c"vkGetPastPresentationTimingEXT");

    let flags = new::CREATE_PRESENT_TIMING | new::CREATE_PRESENT_ID_2;
    let mut window = gpu.window_with(Mode::FIFO, flags);
    let swapchain = window.swapchain;
    // With no slot to spare, a request of anybody else's would make a present fail.
    vulkan!(set_size(device, swapchain, FRAMES as u32))
        .result()
        .unwrap();
    let mut request = new::PresentTimingInfo {
        present_stage_queries: new::FIRST_PIXEL_OUT,
        ..Default::default()
    };
    let mut domain = vk::TimeDomainKHR::DEVICE;
    let mut domains = new::SwapchainTimeDomainProperties {
        time_domain_count: 1,
        p_time_domains: &mut domain,
        p_time_domain_ids: &mut request.time_domain_id,
        ..Default::default()
    };
    vulkan!(get_domains(device, swapchain, &mut domains, None))
        .result()
        .unwrap();

    for id in ids() {
        let mut named = new::PresentId2 {
            swapchain_count: 1,
            p_present_ids: &id,
            ..Default::default()
        };
        let chain = new::PresentTimingsInfo {
            p_next: (&raw mut named).cast(),
            swapchain_count: 1,
            p_timing_infos: &request,
            ..Default::default()
        };
        window.frame_with(&[], from_ref(&chain).cast()).unwrap();
    }
    settle(&gpu);
    let query = new::PastPresentationTimingInfo {
        swapchain,
        ..Default::default()
    };
    let mut stages = [new::PresentStageTime::default(); FRAMES];
    let mut each = stages.each_mut().map(|stage| new::PastPresentationTiming {
        present_stage_count: 1,
        p_present_stages: stage,
        ..Default::default()
    });
    let mut results = new::PastPresentationTimingProperties {
        presentation_timing_count: FRAMES as u32,
        p_presentation_timings: each.as_mut_ptr(),
        ..Default::default()
    };
    vulkan!(get_past(device, &query, &mut results))
        .result()
        .unwrap();
    for result in &each[..results.presentation_timing_count as usize] {
        fact("told", result.present_id);
    }
}

fn command<F: Copy>(gpu: &Gpu, name: &CStr) -> F {
    let found = vulkan!(
        gpu.instance
            .get_device_proc_addr(gpu.device.handle(), name.as_ptr())
    );
    // SAFETY: callers name the command's own type.
    unsafe { std::mem::transmute_copy(&found.unwrap()) }
}

fn with_ids(waits: bool) {
    let mut with_waits = vk::PhysicalDevicePresentWaitFeaturesKHR::default().present_wait(true);
    let mut features = vk::PhysicalDevicePresentIdFeaturesKHR::default().present_id(true);
    let mut extensions = vec![khr::present_id::NAME];
    if waits {
        features.p_next = (&raw mut with_waits).cast();
        extensions.push(khr::present_wait::NAME);
    }
    let gpu = gpu_with(&extensions, from_ref(&features).cast());
    let waiter = khr::present_wait::Device::new(&gpu.instance, &gpu.device);
    let mut window = gpu.window(Mode::FIFO);
    for id in ids() {
        let named = [id];
        let chain = vk::PresentIdKHR::default().present_ids(&named);
        window.frame_with(&[], from_ref(&chain).cast()).unwrap();
        if waits {
            vulkan!(waiter.wait_for_present(window.swapchain, id, u64::MAX)).unwrap();
            fact("told", id);
        }
    }
    // An id of anybody else's here could be lower than the one before.
    window.frame(&[]);
    settle(&gpu);
}

fn own_present_wait() {
    with_ids(true);
}

fn own_ids() {
    with_ids(false);
}
