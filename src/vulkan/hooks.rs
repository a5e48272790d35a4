//! Every device command that we hook, and its place in a device's table of next functions.
//!
//! A hook takes that place as its `NEXT` parameter. So one function serves a command and its
//! aliases, and still forwards to the very name that the program called.

use std::ffi::CStr;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::commands::{self, binding, labels, passes, queries};
use crate::display::timing;
use crate::events::{memory, pipelines, signals, swapchain, waits};
use crate::loader::Address;
use crate::objects::{hooks as objects, shaders};
use crate::record::{lifecycle, secondaries};
use crate::submit::{self, sparse};
use crate::{counters, device_setup, queue};

macro_rules! hooks {
    ($($($name:ident)|+ => $module:ident :: $hook:ident,)*) => {
        #[allow(non_camel_case_types)]
        enum Hook { $($($name,)+)* }

        const HOOKS: &[(&str, Address)] = &[$($((
            stringify!($name),
            Address($module::$hook::<{ commands::HOOKS.len() + Hook::$name as usize }> as *const ()),
        ),)+)*];
    };
}

hooks! {
    vkDestroyDevice => device_setup::destroy,
    vkGetDeviceQueue => queue::get,
    vkGetDeviceQueue2 => queue::get2,
    vkQueueSubmit => submit::submit,
    vkQueueSubmit2 | vkQueueSubmit2KHR => submit::submit2,
    vkQueueBindSparse => sparse::bind,
    vkQueueBeginDebugUtilsLabelEXT => queue::begin_label,
    vkQueueEndDebugUtilsLabelEXT => queue::end_label,
    vkQueueInsertDebugUtilsLabelEXT => queue::insert_label,

    vkCreateSwapchainKHR => swapchain::create,
    vkDestroySwapchainKHR => swapchain::destroy,
    vkAcquireNextImageKHR => swapchain::acquire,
    vkAcquireNextImage2KHR => swapchain::acquire2,
    vkQueuePresentKHR => swapchain::present,
    vkWaitForPresentKHR => swapchain::wait_for_present,
    vkWaitForPresent2KHR => swapchain::wait_for_present2,
    vkGetPastPresentationTimingEXT => timing::get_past,
    vkGetPastPresentationTimingGOOGLE => timing::get_past_google,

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

    vkCreateCommandPool => lifecycle::create_pool,
    vkDestroyCommandPool => lifecycle::destroy_pool,
    vkAllocateCommandBuffers => lifecycle::allocate,
    vkFreeCommandBuffers => lifecycle::free,
    vkResetCommandPool => lifecycle::reset_pool,
    vkResetCommandBuffer => lifecycle::reset,
    vkBeginCommandBuffer => lifecycle::begin,
    vkEndCommandBuffer => lifecycle::end,
    vkCmdExecuteCommands => secondaries::execute,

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
    vkAcquireProfilingLockKHR => counters::acquire_for_program,
    vkCreateShaderModule => shaders::create_module,
    vkDestroyShaderModule => objects::destroy_shader_module,
    vkCreateComputePipelines => shaders::create_compute_pipelines,
    vkCreateGraphicsPipelines => pipelines::graphics,
    vkCreateRayTracingPipelinesKHR => pipelines::ray_tracing,
    vkCreateRayTracingPipelinesNV => pipelines::ray_tracing_nv,
    vkDestroyPipeline => objects::destroy_pipeline,
    vkCreateShadersEXT => shaders::create_shaders,
    vkDestroyShaderEXT => objects::destroy_shader,
}

pub const COUNT: usize = commands::HOOKS.len() + HOOKS.len();

/// In the order of their places.
pub fn all() -> impl Iterator<Item = &'static (&'static str, Address)> {
    commands::HOOKS.iter().chain(HOOKS)
}

pub fn name(place: usize) -> &'static str {
    all().nth(place).map_or("", |&(name, _)| name)
}

pub fn find(name: &CStr) -> Option<Address> {
    static BY_NAME: LazyLock<FxHashMap<&[u8], Address>> =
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
