//! What a physical device says about itself.

use std::mem::MaybeUninit;

use ash::vk;

use super::checkpoints::STAGES;
use super::ffi::{self, Chain, Out, OutArray, Unused};
use super::instance::{PhysicalDevice, describe_extension};
use super::{check_alive, limits, memory};
use crate::{Card, Extension, Family};

const DRIVER_NAME: &[u8] = b"sim-driver";
const DRIVER_UUID: [u8; 16] = *b"sim-driver-00000";
const MAX_VIEWS: u32 = 8;

fn properties(card: &Card) -> vk::PhysicalDeviceProperties {
    let mut properties = vk::PhysicalDeviceProperties {
        api_version: card.api_version,
        driver_version: card.driver_version,
        vendor_id: card.vendor_id,
        device_id: card.device_id,
        device_type: match card.integrated {
            true => vk::PhysicalDeviceType::INTEGRATED_GPU,
            false => vk::PhysicalDeviceType::DISCRETE_GPU,
        },
        pipeline_cache_uuid: DRIVER_UUID,
        limits: limits::limits(card),
        ..Default::default()
    };
    ffi::set_text(&mut properties.device_name, card.name.as_bytes());
    properties
}

pub extern "system" fn get_properties(
    physical: &PhysicalDevice,
    out: Out<vk::PhysicalDeviceProperties>,
) {
    out.write(properties(physical.card("vkGetPhysicalDeviceProperties")));
}

pub unsafe extern "system" fn get_properties2(
    physical: &PhysicalDevice,
    out: &mut vk::PhysicalDeviceProperties2,
) {
    let card = physical.card("vkGetPhysicalDeviceProperties2");
    out.properties = properties(card);
    // SAFETY: Vulkan's contract makes this a valid output chain.
    unsafe {
        let chain = Chain::new(out.p_next);
        // As on a real driver, a structure that the card does not know is left as it came.
        if card.api_version >= vk::API_VERSION_1_1 {
            fill_core_properties(card, chain);
        }
        if card.has(Extension::PciBusInfo) {
            chain.fill(|to: &mut vk::PhysicalDevicePCIBusInfoPropertiesEXT| {
                (to.pci_domain, to.pci_bus) = (card.pci.domain, card.pci.bus);
                (to.pci_device, to.pci_function) = (card.pci.device, card.pci.function);
            });
        }
        if card.has(Extension::NestedCommandBuffer) {
            chain.fill(
                |to: &mut vk::PhysicalDeviceNestedCommandBufferPropertiesEXT| {
                    to.max_command_buffer_nesting_level = u32::MAX;
                },
            );
        }
        if card.has(Extension::PerformanceQuery) {
            chain.fill(|to: &mut vk::PhysicalDevicePerformanceQueryPropertiesKHR| {
                to.allow_command_buffer_query_copies = card.copies_counters.into();
            });
        }
    }
}

/// # Safety
/// `chain` must be one for output.
unsafe fn fill_core_properties(card: &Card, chain: Chain) {
    // Each group of fields is found both in a structure of its own and in that of its version.
    macro_rules! fill {
        ($($structure:ident),* => |$to:ident| $body:block) => {
            // SAFETY: the caller's promise.
            $(unsafe { chain.fill(|$to: &mut vk::$structure| $body) };)*
        };
    }
    fill!(PhysicalDeviceIDProperties, PhysicalDeviceVulkan11Properties => |to| {
        (to.device_uuid, to.driver_uuid) = (card.uuid, DRIVER_UUID);
        to.device_luid_valid = vk::FALSE;
    });
    fill!(PhysicalDeviceMultiviewProperties, PhysicalDeviceVulkan11Properties => |to| {
        (to.max_multiview_view_count, to.max_multiview_instance_index) = (MAX_VIEWS, 1 << 27);
    });
    fill!(PhysicalDeviceMaintenance3Properties, PhysicalDeviceVulkan11Properties => |to| {
        (to.max_per_set_descriptors, to.max_memory_allocation_size) = (1024, memory::HEAP_SIZE);
    });
    fill!(PhysicalDeviceDriverProperties, PhysicalDeviceVulkan12Properties => |to| {
        to.driver_id = vk::DriverId::from_raw(card.driver_id);
        ffi::set_text(&mut to.driver_name, DRIVER_NAME);
        ffi::set_text(&mut to.driver_info, b"");
    });
    fill!(PhysicalDeviceTimelineSemaphoreProperties, PhysicalDeviceVulkan12Properties => |to| {
        to.max_timeline_semaphore_value_difference = u64::MAX;
    });
    fill!(PhysicalDeviceMaintenance4Properties, PhysicalDeviceVulkan13Properties => |to| {
        to.max_buffer_size = memory::HEAP_SIZE;
    });
}

fn family_properties(family: &Family) -> vk::QueueFamilyProperties {
    vk::QueueFamilyProperties {
        queue_flags: family.flags,
        queue_count: family.queues,
        timestamp_valid_bits: family.timestamp_valid_bits,
        min_image_transfer_granularity: vk::Extent3D::default().width(1).height(1).depth(1),
    }
}

pub extern "system" fn get_families(
    physical: &PhysicalDevice,
    count: &mut u32,
    out: OutArray<vk::QueueFamilyProperties>,
) {
    let card = physical.card("vkGetPhysicalDeviceQueueFamilyProperties");
    let _ = out.fill(count, &card.families, |to, family| {
        *to = family_properties(family);
    });
}

pub unsafe extern "system" fn get_families2(
    physical: &PhysicalDevice,
    count: &mut u32,
    out: OutArray<vk::QueueFamilyProperties2>,
) {
    let card = physical.card("vkGetPhysicalDeviceQueueFamilyProperties2");
    let _ = out.fill(count, &card.families, |to, family| {
        to.queue_family_properties = family_properties(family);
        if card.has(Extension::Checkpoints) {
            // SAFETY: Vulkan's contract makes this a valid output chain.
            unsafe {
                Chain::new(to.p_next).fill(|to: &mut vk::QueueFamilyCheckpointPropertiesNV| {
                    to.checkpoint_execution_stage_mask = STAGES[0] | STAGES[1];
                });
            }
        }
    });
}

pub extern "system" fn enumerate_extensions(
    physical: &PhysicalDevice,
    _layer: Unused,
    count: &mut u32,
    out: OutArray<vk::ExtensionProperties>,
) -> vk::Result {
    let card = physical.card("vkEnumerateDeviceExtensionProperties");
    let names: Vec<_> = card.extensions.iter().map(|it| it.name()).collect();
    out.fill(count, &names, |to, name| describe_extension(to, name))
}

pub extern "system" fn get_memory(_: Unused, out: Out<vk::PhysicalDeviceMemoryProperties>) {
    check_alive("vkGetPhysicalDeviceMemoryProperties");
    out.write(memory::properties());
}

pub unsafe extern "system" fn get_memory2(
    physical: &PhysicalDevice,
    out: &mut vk::PhysicalDeviceMemoryProperties2,
) {
    let card = physical.card("vkGetPhysicalDeviceMemoryProperties2");
    out.memory_properties = memory::properties();
    // SAFETY: Vulkan's contract makes this a valid output chain.
    unsafe {
        Chain::new(out.p_next).fill(|to: &mut vk::PhysicalDeviceMemoryBudgetPropertiesEXT| {
            require!(
                card.has(Extension::MemoryBudget),
                "the card tells no memory budget"
            );
            for (heap, usage) in memory::usage().into_iter().enumerate() {
                (to.heap_usage[heap], to.heap_budget[heap]) = (usage, card.heap_budget);
            }
        });
    }
}

pub extern "system" fn get_format(_: Unused, format: vk::Format, out: Out<vk::FormatProperties>) {
    check_alive("vkGetPhysicalDeviceFormatProperties");
    out.write(limits::format(format));
}

pub unsafe extern "system" fn get_format2(
    _: Unused,
    format: vk::Format,
    out: &mut vk::FormatProperties2,
) {
    check_alive("vkGetPhysicalDeviceFormatProperties2");
    let from = limits::format(format);
    out.format_properties = from;
    let widen = |it: vk::FormatFeatureFlags| vk::FormatFeatureFlags2::from_raw(it.as_raw().into());
    // SAFETY: Vulkan's contract makes this a valid output chain.
    unsafe {
        Chain::new(out.p_next).fill(|to: &mut vk::FormatProperties3| {
            to.linear_tiling_features = widen(from.linear_tiling_features);
            to.optimal_tiling_features = widen(from.optimal_tiling_features);
            to.buffer_features = widen(from.buffer_features);
        });
    }
}

pub extern "system" fn get_image_format(
    _: Unused,
    _: vk::Format,
    _: vk::ImageType,
    _: vk::ImageTiling,
    _: vk::ImageUsageFlags,
    _: vk::ImageCreateFlags,
    out: Out<vk::ImageFormatProperties>,
) -> vk::Result {
    check_alive("vkGetPhysicalDeviceImageFormatProperties");
    out.write(limits::image_format());
    vk::Result::SUCCESS
}

pub extern "system" fn get_image_format2(
    _: Unused,
    _: Unused,
    out: &mut vk::ImageFormatProperties2,
) -> vk::Result {
    check_alive("vkGetPhysicalDeviceImageFormatProperties2");
    out.image_format_properties = limits::image_format();
    vk::Result::SUCCESS
}

pub extern "system" fn get_sparse_formats(
    _: Unused,
    _: vk::Format,
    _: vk::ImageType,
    _: vk::SampleCountFlags,
    _: vk::ImageUsageFlags,
    _: vk::ImageTiling,
    count: Out<u32>,
) {
    check_alive("vkGetPhysicalDeviceSparseImageFormatProperties");
    count.write(0);
}

pub extern "system" fn get_sparse_formats2(_: Unused, _: Unused, count: Out<u32>) {
    check_alive("vkGetPhysicalDeviceSparseImageFormatProperties2");
    count.write(0);
}

pub extern "system" fn get_tools(_: Unused, count: Out<u32>) -> vk::Result {
    check_alive("vkGetPhysicalDeviceToolProperties");
    count.write(0);
    vk::Result::SUCCESS
}

/// The layout that the properties of external buffers, fences and semaphores share.
#[repr(C)]
pub struct ExternalProperties {
    header: vk::BaseOutStructure<'static>,
    capabilities: MaybeUninit<[u32; 3]>,
}

pub extern "system" fn get_external(_: Unused, _: Unused, out: &mut ExternalProperties) {
    check_alive("vkGetPhysicalDeviceExternal*Properties");
    out.capabilities.write([0; 3]);
}

pub extern "system" fn get_video_support() -> vk::Result {
    check_alive("vkGetPhysicalDeviceVideo*");
    vk::Result::ERROR_VIDEO_PROFILE_OPERATION_NOT_SUPPORTED_KHR
}
