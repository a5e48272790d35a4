//! Every device command that we hook, and its place in a device's table of next functions.
//!
//! A hook takes that place as its `NEXT` parameter. So one function serves a command and its
//! aliases, and still forwards to the very name that the program called.

mod command_buffers;
mod compile;
mod deferred;
mod devices;
pub mod listeners;
mod memory;
mod objects;
mod pipelines;
mod queues;
mod signals;
mod stopwatch;
mod submit;
mod swapchain;
mod waits;

use std::ffi::CStr;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::commands::{self, binding, labels, passes, queries};
use crate::dispatch::MOST_HOOKS;
use crate::loader::HookAddress;

macro_rules! hooks {
    ($($($name:ident)|+ => $module:ident :: $hook:ident,)*) => {
        #[allow(non_camel_case_types)]
        enum Hook { $($($name,)+)* }

        const HOOKS: &[(&str, HookAddress)] = &[$($((
            stringify!($name),
            HookAddress($module::$hook::<{ commands::HOOKS.len() + Hook::$name as usize }> as *const ()),
        ),)+)*];
    };
}

hooks! {
    vkDestroyDevice => devices::destroy,
    vkGetDeviceQueue => queues::get,
    vkGetDeviceQueue2 => queues::get2,
    vkQueueSubmit => submit::submit,
    vkQueueSubmit2 | vkQueueSubmit2KHR => submit::submit2,
    vkQueueBindSparse => submit::bind_sparse,
    vkQueueBeginDebugUtilsLabelEXT => queues::begin_label,
    vkQueueEndDebugUtilsLabelEXT => queues::end_label,
    vkQueueInsertDebugUtilsLabelEXT => queues::insert_label,

    vkCreateSwapchainKHR => swapchain::create,
    vkDestroySwapchainKHR => swapchain::destroy,
    vkAcquireNextImageKHR => swapchain::acquire,
    vkAcquireNextImage2KHR => swapchain::acquire2,
    vkQueuePresentKHR => swapchain::present,
    vkWaitForPresentKHR => swapchain::wait_for_present,
    vkWaitForPresent2KHR => swapchain::wait_for_present2,
    vkGetPastPresentationTimingEXT => swapchain::get_past_timing,
    vkGetPastPresentationTimingGOOGLE => swapchain::get_past_timing_google,

    vkCreateSemaphore => signals::create_semaphore,
    vkImportSemaphoreFdKHR => signals::import_semaphore,
    vkSignalSemaphore | vkSignalSemaphoreKHR => signals::signal_semaphore,
    vkDestroySemaphore => signals::destroy_semaphore,
    vkImportFenceFdKHR => signals::import_fence,
    vkDestroyFence => signals::destroy_fence,
    vkWaitForFences => waits::fences,
    vkWaitSemaphores | vkWaitSemaphoresKHR => waits::semaphores,
    vkGetFenceStatus => waits::poll_fence,
    vkGetSemaphoreCounterValue | vkGetSemaphoreCounterValueKHR => waits::poll_semaphore,
    vkQueueWaitIdle => waits::queue_idle,
    vkDeviceWaitIdle => waits::device_idle,

    vkAllocateMemory => memory::allocate,
    vkFreeMemory => memory::free,
    vkBindBufferMemory => memory::bind_buffer,
    vkBindImageMemory => memory::bind_image,
    vkBindBufferMemory2 | vkBindBufferMemory2KHR => memory::bind_buffers,
    vkBindImageMemory2 | vkBindImageMemory2KHR => memory::bind_images,
    vkDestroyBuffer => memory::destroy_buffer,

    vkCreateCommandPool => command_buffers::create_pool,
    vkDestroyCommandPool => command_buffers::destroy_pool,
    vkAllocateCommandBuffers => command_buffers::allocate,
    vkFreeCommandBuffers => command_buffers::free,
    vkResetCommandPool => command_buffers::reset_pool,
    vkResetCommandBuffer => command_buffers::reset,
    vkBeginCommandBuffer => command_buffers::begin,
    vkEndCommandBuffer => command_buffers::end,
    vkCmdExecuteCommands => command_buffers::execute,

    vkCmdBindPipeline => binding::bind_pipeline,
    vkCmdBindShadersEXT => binding::bind_shaders,
    vkCmdBeginDebugUtilsLabelEXT => labels::begin_label,
    vkCmdDebugMarkerBeginEXT => labels::begin_marker,
    vkCmdEndDebugUtilsLabelEXT | vkCmdDebugMarkerEndEXT => labels::end,
    vkCmdInsertDebugUtilsLabelEXT => labels::insert_label,
    vkCmdDebugMarkerInsertEXT => labels::insert_marker,
    vkCmdBeginRenderPass => passes::begin,
    vkCmdBeginRenderPass2 | vkCmdBeginRenderPass2KHR => passes::begin2,
    vkCmdNextSubpass => passes::next_subpass,
    vkCmdNextSubpass2 | vkCmdNextSubpass2KHR => passes::next_subpass2,
    vkCmdBeginRendering | vkCmdBeginRenderingKHR => passes::begin_rendering,
    vkCmdEndRenderPass | vkCmdEndRendering | vkCmdEndRenderingKHR => passes::end,
    vkCmdEndRenderPass2 | vkCmdEndRenderPass2KHR => passes::end2,
    vkCmdEndRendering2EXT | vkCmdEndRendering2KHR => passes::end2,
    vkCmdBeginPerTileExecutionQCOM => passes::begin_per_tile,
    vkCmdEndPerTileExecutionQCOM => passes::end_per_tile,
    vkCmdBeginQuery => queries::begin_query,
    vkCmdBeginQueryIndexedEXT => queries::begin_indexed_query,
    vkCmdEndQuery => queries::end_query,
    vkCmdEndQueryIndexedEXT => queries::end_indexed_query,
    vkCmdBeginVideoCodingKHR => queries::begin_video_coding,

    vkSetDebugUtilsObjectNameEXT => objects::set_name,
    vkDebugMarkerSetObjectNameEXT => objects::set_marker_name,
    vkCreateImage => objects::create_image,
    vkDestroyImage => objects::destroy_image,
    vkCreateImageView => objects::create_image_view,
    vkDestroyImageView => objects::destroy_image_view,
    vkCreateQueryPool => objects::create_query_pool,
    vkDestroyQueryPool => objects::destroy_query_pool,
    vkCreateRenderPass => objects::create_render_pass,
    vkCreateRenderPass2 | vkCreateRenderPass2KHR => objects::create_render_pass2,
    vkDestroyRenderPass => objects::destroy_render_pass,
    vkAcquireProfilingLockKHR => devices::acquire_profiling_lock,
    vkCreateShaderModule => pipelines::create_module,
    vkDestroyShaderModule => objects::destroy_shader_module,
    vkCreateComputePipelines => pipelines::create_compute_pipelines,
    vkCreateGraphicsPipelines => pipelines::graphics,
    vkCreateRayTracingPipelinesKHR => pipelines::ray_tracing,
    vkCreateRayTracingPipelinesNV => pipelines::ray_tracing_nv,
    vkDestroyPipeline => objects::destroy_pipeline,
    vkCreateShadersEXT => pipelines::create_shaders,
    vkDestroyShaderEXT => objects::destroy_shader,
    vkDeferredOperationJoinKHR => deferred::join,
    vkGetDeferredOperationResultKHR => deferred::get_result,
    vkGetDeferredOperationMaxConcurrencyKHR => deferred::get_concurrency,
    vkDestroyDeferredOperationKHR => deferred::destroy,
}

const _: () = assert!(commands::HOOKS.len() + HOOKS.len() <= MOST_HOOKS);

/// Lists the hooks in the order of their indices.
pub fn all() -> impl Iterator<Item = &'static (&'static str, HookAddress)> {
    commands::HOOKS.iter().chain(HOOKS)
}

pub fn name(hook: usize) -> &'static str {
    all().nth(hook).map_or("", |&(name, _)| name)
}

pub fn find(name: &CStr) -> Option<HookAddress> {
    static BY_NAME: LazyLock<FxHashMap<&[u8], HookAddress>> =
        LazyLock::new(|| all().map(|&(name, hook)| (name.as_bytes(), hook)).collect());
    BY_NAME.get(name.to_bytes()).copied()
}

/// These belong to an instance extension, so some loaders and layers know them by instance only.
pub fn is_debug_utils(name: &CStr) -> bool {
    name.to_str().is_ok_and(|name| name.contains("DebugUtils"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_commands_left_to_hand_written_hooks_all_have_one() {
        let hooked = HOOKS.iter().map(|(name, _)| *name);
        let mut hooked: Vec<_> = hooked.filter(|name| name.starts_with("vkCmd")).collect();
        hooked.sort_unstable();
        assert_eq!(hooked, commands::BY_HAND);
    }
}
