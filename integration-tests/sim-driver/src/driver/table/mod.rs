//! Every command's entry point, by name.

use ash::vk;

use super::command::{self, pool};
use super::display::{present, surface, swapchain, timing};
use super::objects::{create, destroy};
use super::resources::{self, get_zero, ignore, unsupported};
use super::{calibration, device, entry, features, instance, memory, performance, physical};
use super::{checkpoints, executables, pipelines, query, submit, sync};
use crate::Extension;

pub type Address = *const ();

/// What a device must have for `vkGetDeviceProcAddr` to know a command.
#[derive(Clone, Copy)]
pub enum Needs {
    /// Vulkan 1.x.
    Core(u32),
    Extension(Extension),
    DebugUtils,
}

/// Looks `$name` up among names that lack their prefix.
macro_rules! lookup {
    ($name:expr; $($($command:ident)|+ => $function:expr,)*) => {
        match $name {
            $($(stringify!($command))|+ => Some($function as Address),)*
            _ => None,
        }
    };
}

mod recorded;

pub fn instance_command(name: &str) -> Option<Address> {
    lookup! { name.strip_prefix("vk")?;
        CreateInstance => instance::create,
        DestroyInstance => instance::destroy,
        EnumerateInstanceExtensionProperties => instance::enumerate_extensions,
        EnumerateInstanceVersion => instance::enumerate_version,
        EnumeratePhysicalDeviceGroups | EnumeratePhysicalDeviceGroupsKHR =>
            instance::enumerate_groups,
        EnumeratePhysicalDevices => instance::enumerate_physical_devices,
        GetInstanceProcAddr => entry::vk_icdGetInstanceProcAddr,
    }
}

pub fn physical_device_command(name: &str) -> Option<Address> {
    let Some(property) = name.strip_prefix("vkGetPhysicalDevice") else {
        return lookup! { name.strip_prefix("vk")?;
            CreateDevice => device::create,
            EnumerateDeviceExtensionProperties => physical::enumerate_extensions,
            EnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR =>
                performance::enumerate_counters,
        };
    };
    lookup! { property;
        CalibrateableTimeDomainsEXT => calibration::get_time_domains::<false>,
        CalibrateableTimeDomainsKHR => calibration::get_time_domains::<true>,
        ExternalBufferProperties | ExternalFenceProperties | ExternalSemaphoreProperties =>
            physical::get_external,
        Features => features::get,
        Features2 | Features2KHR => features::get2,
        FormatProperties => physical::get_format,
        FormatProperties2 | FormatProperties2KHR => physical::get_format2,
        ImageFormatProperties => physical::get_image_format,
        ImageFormatProperties2 | ImageFormatProperties2KHR => physical::get_image_format2,
        MemoryProperties => physical::get_memory,
        MemoryProperties2 | MemoryProperties2KHR => physical::get_memory2,
        Properties => physical::get_properties,
        Properties2 | Properties2KHR => physical::get_properties2,
        QueueFamilyPerformanceQueryPassesKHR => performance::get_passes,
        QueueFamilyProperties => physical::get_families,
        QueueFamilyProperties2 | QueueFamilyProperties2KHR => physical::get_families2,
        SparseImageFormatProperties => physical::get_sparse_formats,
        SparseImageFormatProperties2 | SparseImageFormatProperties2KHR =>
            physical::get_sparse_formats2,
        SurfaceCapabilities2KHR => surface::get_capabilities2,
        SurfaceCapabilitiesKHR => surface::get_capabilities,
        SurfaceFormats2KHR => surface::get_formats2,
        SurfaceFormatsKHR => surface::get_formats,
        SurfacePresentModesKHR => surface::get_modes,
        SurfaceSupportKHR => surface::get_support,
        ToolProperties => physical::get_tools,
        VideoCapabilitiesKHR | VideoFormatPropertiesKHR => physical::get_video_support,
    }
}

pub fn device_command(name: &str) -> Option<(Needs, Address)> {
    let name = name.strip_prefix("vk")?;
    if let Some((extension, core_name)) = alias(name) {
        return Some((Needs::Extension(extension), canonical(core_name)?.1));
    }
    canonical(name)
}

/// The extension and the core name of a command that was promoted.
fn alias(name: &str) -> Option<(Extension, &str)> {
    if name == "ResetQueryPoolEXT" {
        return Some((Extension::HostQueryReset, "ResetQueryPool"));
    }
    let core_name = name.strip_suffix("KHR")?;
    let extension = match core_name {
        "CmdBeginRendering" | "CmdEndRendering" => Extension::DynamicRendering,
        "CmdDispatchBase" | "CmdSetDeviceMask" | "GetDeviceGroupPeerMemoryFeatures" => {
            Extension::DeviceGroup
        }
        "CmdBeginRenderPass2" | "CmdEndRenderPass2" | "CmdNextSubpass2" | "CreateRenderPass2" => {
            Extension::CreateRenderpass2
        }
        "GetSemaphoreCounterValue" | "SignalSemaphore" | "WaitSemaphores" => {
            Extension::TimelineSemaphore
        }
        "CmdPipelineBarrier2"
        | "CmdResetEvent2"
        | "CmdSetEvent2"
        | "CmdWaitEvents2"
        | "CmdWriteTimestamp2"
        | "QueueSubmit2" => Extension::Synchronization2,
        "CmdBlitImage2"
        | "CmdCopyBuffer2"
        | "CmdCopyBufferToImage2"
        | "CmdCopyImage2"
        | "CmdCopyImageToBuffer2"
        | "CmdResolveImage2" => Extension::CopyCommands2,
        _ => return None,
    };
    Some((extension, core_name))
}

/// The first of `tables` that has the command, with what that table needs.
fn first_of<const N: usize>(tables: [(Needs, Option<Address>); N]) -> Option<(Needs, Address)> {
    tables
        .into_iter()
        .find_map(|(needs, found)| Some((needs, found?)))
}

fn canonical(name: &str) -> Option<(Needs, Address)> {
    if let Some(name) = name.strip_prefix("Cmd") {
        return recorded::command(name);
    }
    first_of([
        (Needs::Core(0), core_1_0(name)),
        (Needs::Core(1), core_1_1(name)),
        (Needs::Core(2), core_1_2(name)),
        (Needs::Core(3), core_1_3(name)),
        (Needs::DebugUtils, debug_utils(name)),
    ])
    .or_else(|| extension_command(name))
    .or_else(|| display_command(name))
}

fn core_1_0(name: &str) -> Option<Address> {
    lookup! { name;
        AllocateCommandBuffers => pool::allocate,
        AllocateDescriptorSets => resources::allocate_descriptor_sets,
        AllocateMemory => memory::allocate,
        BeginCommandBuffer => command::begin,
        BindBufferMemory => memory::bind_buffer,
        BindImageMemory | MergePipelineCaches | UpdateDescriptorSets => ignore,
        CreateBuffer => memory::create_buffer,
        CreateBufferView => create::<vk::BufferView>,
        CreateCommandPool => pool::create,
        CreateComputePipelines => pipelines::create_compute,
        CreateDescriptorPool => resources::create_descriptor_pool,
        CreateDescriptorSetLayout => create::<vk::DescriptorSetLayout>,
        CreateEvent => sync::create_event,
        CreateFence => sync::create_fence,
        CreateFramebuffer => create::<vk::Framebuffer>,
        CreateGraphicsPipelines => pipelines::create_graphics,
        CreateImage => memory::create_image,
        CreateImageView => create::<vk::ImageView>,
        CreatePipelineCache => pipelines::create_cache,
        CreatePipelineLayout => create::<vk::PipelineLayout>,
        CreateQueryPool => query::create_pool,
        CreateRenderPass => resources::create_render_pass,
        CreateSampler => create::<vk::Sampler>,
        CreateSemaphore => sync::create_semaphore,
        CreateShaderModule => pipelines::create_module,
        DestroyBuffer => destroy::<vk::Buffer>,
        DestroyBufferView => destroy::<vk::BufferView>,
        DestroyCommandPool => pool::destroy,
        DestroyDescriptorPool => resources::destroy_descriptor_pool,
        DestroyDescriptorSetLayout => destroy::<vk::DescriptorSetLayout>,
        DestroyDevice => device::destroy,
        DestroyEvent => destroy::<vk::Event>,
        DestroyFence => destroy::<vk::Fence>,
        DestroyFramebuffer => destroy::<vk::Framebuffer>,
        DestroyImage => destroy::<vk::Image>,
        DestroyImageView => destroy::<vk::ImageView>,
        DestroyPipeline => destroy::<vk::Pipeline>,
        DestroyPipelineCache => destroy::<vk::PipelineCache>,
        DestroyPipelineLayout => destroy::<vk::PipelineLayout>,
        DestroyQueryPool => destroy::<vk::QueryPool>,
        DestroyRenderPass => destroy::<vk::RenderPass>,
        DestroySampler => destroy::<vk::Sampler>,
        DestroySemaphore => destroy::<vk::Semaphore>,
        DestroyShaderModule => destroy::<vk::ShaderModule>,
        DeviceWaitIdle => device::device_wait_idle,
        EndCommandBuffer => command::end,
        FlushMappedMemoryRanges | InvalidateMappedMemoryRanges | UnmapMemory => ignore,
        FreeCommandBuffers => pool::free,
        FreeDescriptorSets => resources::free_descriptor_sets,
        FreeMemory => memory::free,
        GetBufferMemoryRequirements => memory::get_buffer_needs,
        GetDeviceMemoryCommitment => get_zero::<u64>,
        GetDeviceProcAddr => entry::get_device_proc_addr,
        GetDeviceQueue => device::get_queue,
        GetEventStatus => sync::get_event_status,
        GetFenceStatus => sync::get_fence_status,
        GetImageMemoryRequirements => memory::get_image_needs,
        GetImageSparseMemoryRequirements => get_zero::<u32>,
        GetImageSubresourceLayout => resources::get_subresource_layout,
        GetPipelineCacheData => get_zero::<usize>,
        GetQueryPoolResults => query::get_results,
        GetRenderAreaGranularity => resources::get_granularity,
        MapMemory => memory::map,
        QueueBindSparse => submit::bind_sparse,
        QueueSubmit => submit::submit,
        QueueWaitIdle => device::queue_wait_idle,
        ResetCommandBuffer => command::reset,
        ResetCommandPool => pool::reset,
        ResetDescriptorPool => resources::reset_descriptor_pool,
        ResetEvent => sync::set_event::<false>,
        ResetFences => sync::reset_fences,
        SetEvent => sync::set_event::<true>,
        WaitForFences => sync::wait_for_fences,
    }
}

fn core_1_1(name: &str) -> Option<Address> {
    lookup! { name;
        BindBufferMemory2 => memory::bind_buffers,
        BindImageMemory2 | UpdateDescriptorSetWithTemplate => ignore,
        CreateDescriptorUpdateTemplate => create::<vk::DescriptorUpdateTemplate>,
        CreateSamplerYcbcrConversion => create::<vk::SamplerYcbcrConversion>,
        DestroyDescriptorUpdateTemplate => destroy::<vk::DescriptorUpdateTemplate>,
        DestroySamplerYcbcrConversion => destroy::<vk::SamplerYcbcrConversion>,
        GetBufferMemoryRequirements2 => memory::get_buffer_needs2,
        GetDescriptorSetLayoutSupport => resources::get_layout_support,
        GetDeviceGroupPeerMemoryFeatures => resources::get_peer_features,
        GetDeviceQueue2 => device::get_queue2,
        GetImageMemoryRequirements2 => memory::get_image_needs2,
        GetImageSparseMemoryRequirements2 => get_zero::<u32>,
        TrimCommandPool => pool::trim,
    }
}

fn core_1_2(name: &str) -> Option<Address> {
    lookup! { name;
        CreateRenderPass2 => resources::create_render_pass2,
        GetBufferDeviceAddress | GetBufferOpaqueCaptureAddress => unsupported,
        GetDeviceMemoryOpaqueCaptureAddress => unsupported,
        GetSemaphoreCounterValue => sync::get_semaphore_value,
        ResetQueryPool => query::reset_pool,
        SignalSemaphore => sync::signal_semaphore,
        WaitSemaphores => sync::wait_semaphores,
    }
}

fn core_1_3(name: &str) -> Option<Address> {
    lookup! { name;
        CreatePrivateDataSlot | DestroyPrivateDataSlot => unsupported,
        GetDeviceBufferMemoryRequirements => memory::predict_buffer_needs,
        GetDeviceImageMemoryRequirements => memory::predict_image_needs,
        GetDeviceImageSparseMemoryRequirements => get_zero::<u32>,
        GetPrivateData | SetPrivateData => unsupported,
        QueueSubmit2 => submit::submit2,
    }
}

fn debug_utils(name: &str) -> Option<Address> {
    lookup! { name;
        QueueBeginDebugUtilsLabelEXT | QueueEndDebugUtilsLabelEXT => device::queue_label,
        QueueInsertDebugUtilsLabelEXT => device::queue_label,
        SetDebugUtilsObjectNameEXT | SetDebugUtilsObjectTagEXT => ignore,
    }
}

fn extension_command(name: &str) -> Option<(Needs, Address)> {
    let ext = lookup!(name; GetCalibratedTimestampsEXT => calibration::get_calibrated_timestamps,);
    let khr = lookup!(name; GetCalibratedTimestampsKHR => calibration::get_calibrated_timestamps,);
    let marker = lookup!(name; DebugMarkerSetObjectNameEXT | DebugMarkerSetObjectTagEXT => ignore,);
    let performance = lookup! { name;
        AcquireProfilingLockKHR => performance::acquire_lock,
        ReleaseProfilingLockKHR => performance::release_lock,
    };
    let video = lookup! { name;
        BindVideoSessionMemoryKHR | UpdateVideoSessionParametersKHR => ignore,
        CreateVideoSessionKHR => create::<vk::VideoSessionKHR>,
        CreateVideoSessionParametersKHR => create::<vk::VideoSessionParametersKHR>,
        DestroyVideoSessionKHR => destroy::<vk::VideoSessionKHR>,
        DestroyVideoSessionParametersKHR => destroy::<vk::VideoSessionParametersKHR>,
        GetVideoSessionMemoryRequirementsKHR => get_zero::<u32>,
    };
    let checkpoints = lookup! { name;
        GetQueueCheckpointData2NV => checkpoints::get2,
        GetQueueCheckpointDataNV => checkpoints::get,
    };
    let executables = lookup! { name;
        GetPipelineExecutableInternalRepresentationsKHR => executables::get_representations,
        GetPipelineExecutablePropertiesKHR => executables::get_properties,
        GetPipelineExecutableStatisticsKHR => executables::get_statistics,
    };
    first_of([
        (Needs::Extension(Extension::Checkpoints), checkpoints),
        (
            Needs::Extension(Extension::PipelineExecutables),
            executables,
        ),
        (Needs::Extension(Extension::CalibratedTimestampsExt), ext),
        (Needs::Extension(Extension::CalibratedTimestampsKhr), khr),
        (Needs::Extension(Extension::DebugMarker), marker),
        (Needs::Extension(Extension::PerformanceQuery), performance),
        (Needs::Extension(Extension::VideoQueue), video),
    ])
}

fn display_command(name: &str) -> Option<(Needs, Address)> {
    let swapchain = lookup! { name;
        AcquireNextImage2KHR => swapchain::acquire2,
        AcquireNextImageKHR => swapchain::acquire,
        CreateSwapchainKHR => swapchain::create,
        DestroySwapchainKHR => swapchain::destroy,
        GetSwapchainImagesKHR => swapchain::get_images,
        QueuePresentKHR => present::present,
    };
    let google = lookup! { name;
        GetPastPresentationTimingGOOGLE => timing::get_past_google,
        GetRefreshCycleDurationGOOGLE => timing::get_refresh_google,
    };
    let timing = lookup! { name;
        GetPastPresentationTimingEXT => timing::get_past,
        GetSwapchainTimeDomainPropertiesEXT => timing::get_domains,
        GetSwapchainTimingPropertiesEXT => timing::get_properties,
        SetSwapchainPresentTimingQueueSizeEXT => timing::set_queue_size,
    };
    let wait = lookup!(name; WaitForPresentKHR => timing::wait,);
    let wait2 = lookup!(name; WaitForPresent2KHR => timing::wait2,);
    first_of([
        (Needs::Extension(Extension::Swapchain), swapchain),
        (Needs::Extension(Extension::DisplayTiming), google),
        (Needs::Extension(Extension::PresentTiming), timing),
        (Needs::Extension(Extension::PresentWait), wait),
        (Needs::Extension(Extension::PresentWait2), wait2),
    ])
}
