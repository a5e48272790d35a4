//! What surfaces support. The loader makes the surfaces themselves.

use ash::vk::{self, PresentModeKHR as Mode, SurfaceKHR};

use crate::driver::ffi::{Chain, Out, OutArray, Unused};
use crate::driver::instance::PhysicalDevice;
use crate::presentation::{self as new, FIRST_PIXEL_OUT, QUEUE_OPERATIONS_END};
use crate::{Card, Extension};

const CALL: &str = "vkGetPhysicalDeviceSurface*";

pub const MODES: [Mode; 3] = [Mode::FIFO, Mode::MAILBOX, Mode::IMMEDIATE];
pub const IMAGE_COUNTS: std::ops::RangeInclusive<u32> = 2..=8;
/// Like most real displays, it cannot tell when a pixel becomes visible.
pub const STAGES: u32 = QUEUE_OPERATIONS_END | FIRST_PIXEL_OUT;

const FORMAT: vk::SurfaceFormatKHR = vk::SurfaceFormatKHR {
    format: vk::Format::B8G8R8A8_UNORM,
    color_space: vk::ColorSpaceKHR::SRGB_NONLINEAR,
};

pub fn presents_from(card: &Card, family: u32) -> bool {
    let family = card.families.get(family as usize);
    let presenting = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
    card.has(Extension::Swapchain) && family.is_some_and(|it| it.flags.intersects(presenting))
}

pub extern "system" fn get_support(
    physical: &PhysicalDevice,
    family: u32,
    _: SurfaceKHR,
    out: Out<vk::Bool32>,
) -> vk::Result {
    out.write(presents_from(physical.card(CALL), family).into());
    vk::Result::SUCCESS
}

fn capabilities() -> vk::SurfaceCapabilitiesKHR {
    let square = |side| vk::Extent2D::default().width(side).height(side);
    vk::SurfaceCapabilitiesKHR {
        min_image_count: *IMAGE_COUNTS.start(),
        max_image_count: *IMAGE_COUNTS.end(),
        current_extent: square(u32::MAX),
        min_image_extent: square(1),
        max_image_extent: square(4096),
        max_image_array_layers: 1,
        supported_transforms: vk::SurfaceTransformFlagsKHR::IDENTITY,
        current_transform: vk::SurfaceTransformFlagsKHR::IDENTITY,
        supported_composite_alpha: vk::CompositeAlphaFlagsKHR::OPAQUE,
        supported_usage_flags: vk::ImageUsageFlags::COLOR_ATTACHMENT
            | vk::ImageUsageFlags::TRANSFER_DST,
    }
}

pub extern "system" fn get_capabilities(
    physical: &PhysicalDevice,
    _: SurfaceKHR,
    out: Out<vk::SurfaceCapabilitiesKHR>,
) -> vk::Result {
    physical.card_with(Extension::Swapchain, CALL);
    out.write(capabilities());
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn get_capabilities2(
    physical: &PhysicalDevice,
    _: Unused,
    out: &mut vk::SurfaceCapabilities2KHR,
) -> vk::Result {
    let card = physical.card_with(Extension::Swapchain, CALL);
    require!(
        physical.surface_capabilities2,
        "{CALL}: VK_KHR_get_surface_capabilities2 is not enabled"
    );
    out.surface_capabilities = capabilities();
    let supports = |extension| (card.display.surfaces_are_timed && card.has(extension)).into();
    // SAFETY: Vulkan's contract makes this a valid output chain.
    unsafe {
        let chain = Chain::new(out.p_next);
        chain.fill(|to: &mut new::PresentTimingSurfaceCapabilities| {
            to.present_timing_supported = supports(Extension::PresentTiming);
            to.present_at_absolute_time_supported = vk::FALSE;
            to.present_at_relative_time_supported = vk::FALSE;
            to.present_stage_queries = STAGES * to.present_timing_supported;
        });
        chain.fill(|to: &mut new::SurfaceCapabilitiesPresentId2| {
            to.present_id2_supported = supports(Extension::PresentId2);
        });
        chain.fill(|to: &mut new::SurfaceCapabilitiesPresentWait2| {
            to.present_wait2_supported = supports(Extension::PresentWait2);
        });
    }
    vk::Result::SUCCESS
}

pub extern "system" fn get_formats(
    physical: &PhysicalDevice,
    _: SurfaceKHR,
    count: &mut u32,
    out: OutArray<vk::SurfaceFormatKHR>,
) -> vk::Result {
    physical.card_with(Extension::Swapchain, CALL);
    out.fill(count, &[FORMAT], |to, from| *to = *from)
}

pub extern "system" fn get_formats2(
    physical: &PhysicalDevice,
    _: Unused,
    count: &mut u32,
    out: OutArray<vk::SurfaceFormat2KHR>,
) -> vk::Result {
    physical.card_with(Extension::Swapchain, CALL);
    out.fill(count, &[FORMAT], |to, from| to.surface_format = *from)
}

pub extern "system" fn get_modes(
    physical: &PhysicalDevice,
    _: SurfaceKHR,
    count: &mut u32,
    out: OutArray<Mode>,
) -> vk::Result {
    physical.card_with(Extension::Swapchain, CALL);
    out.fill(count, &MODES, |to, from| *to = *from)
}
