//! Hooks that create, name and destroy the objects that we keep facts of.

use std::sync::Arc;

use ash::vk::{self, AllocationCallbacks, Handle, ObjectType};
use stagelight_format::timeline::Resource;
use stagelight_runtime::host;
use stagelight_runtime::host::panic::contain;

use super::{Facts, Key, RenderPass, key};
use crate::device::Device;
use crate::events::memory;
use crate::record::CommandBuffer;
use crate::{given_name, untraced};

/// # Safety
/// The object is live, and `name` is null or terminated.
unsafe fn rename(device: &Device, key: Key, name: *const std::ffi::c_char) {
    // Our locks may have been held by a thread that the fork left behind.
    if host::exit::is_forked() {
        return;
    }
    // SAFETY: the caller's promise.
    contain(|| unsafe {
        let name = given_name(name);
        match key.0 {
            ObjectType::COMMAND_BUFFER => {
                if let Some(buffer) = CommandBuffer::of(Handle::from_raw(key.1)) {
                    *host::lock(&buffer.name) = name.as_deref().map(Arc::from);
                }
            }
            ObjectType::PIPELINE
            | ObjectType::SHADER_EXT
            | ObjectType::SHADER_MODULE
            | ObjectType::RENDER_PASS
            | ObjectType::IMAGE_VIEW => device.objects.rename(key, name.as_deref()),
            _ => {}
        }
        if let Some(name) = name {
            device.compiles.rename(key, &name);
        }
    });
}

pub unsafe extern "system" fn set_name<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::DebugUtilsObjectNameInfoEXT,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        if let Some(next) = untraced::bypass::<vk::PFN_vkSetDebugUtilsObjectNameEXT>(handle, NEXT) {
            return next(handle, info);
        }
        let (device, next) = Device::hooked::<vk::PFN_vkSetDebugUtilsObjectNameEXT>(handle, NEXT);
        let key = ((*info).object_type, (*info).object_handle);
        rename(device, key, (*info).p_object_name);
        next(handle, info)
    }
}

pub unsafe extern "system" fn set_marker_name<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::DebugMarkerObjectNameInfoEXT,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkDebugMarkerSetObjectNameEXT>(handle, NEXT);
        // The two enumerations agree on the types whose names we keep.
        let key = (
            ObjectType::from_raw((*info).object_type.as_raw()),
            (*info).object,
        );
        rename(device, key, (*info).p_object_name);
        next(handle, info)
    }
}

type Create<Info, H> = unsafe extern "system" fn(
    vk::Device,
    *const Info,
    *const AllocationCallbacks,
    *mut H,
) -> vk::Result;

/// Defines a hook that keeps `Facts` of a new object.
macro_rules! creation_hook {
    ($hook:ident($info:ident: $Info:ident) -> $Handle:ident, $facts:expr) => {
        pub unsafe extern "system" fn $hook<const NEXT: usize>(
            handle: vk::Device,
            info: *const vk::$Info,
            allocator: *const vk::AllocationCallbacks,
            created: *mut vk::$Handle,
        ) -> vk::Result {
            // SAFETY: valid usage.
            unsafe {
                let (device, next) = Device::hooked::<Create<vk::$Info, vk::$Handle>>(handle, NEXT);
                let result = next(handle, info, allocator, created);
                if result == vk::Result::SUCCESS {
                    let $info = &*info;
                    device.objects.add(*created, || $facts);
                }
                result
            }
        }
    };
}

creation_hook!(create_image(info: ImageCreateInfo) -> Image, Facts::Format(info.format));
creation_hook!(create_image_view(info: ImageViewCreateInfo) -> ImageView, Facts::Format(info.format));
creation_hook!(create_query_pool(info: QueryPoolCreateInfo) -> QueryPool, match info.query_type {
    vk::QueryType::PIPELINE_STATISTICS => Facts::StatisticsPool,
    _ => Facts::None,
});
creation_hook!(create_render_pass(info: RenderPassCreateInfo) -> RenderPass,
    Facts::RenderPass(RenderPass::new(info).into()));
creation_hook!(create_render_pass2(info: RenderPassCreateInfo2) -> RenderPass,
    Facts::RenderPass(RenderPass::new2(info).into()));

macro_rules! destruction_hooks {
    ($($hook:ident($Handle:ident))*) => {$(
        pub unsafe extern "system" fn $hook<const NEXT: usize>(
            handle: vk::Device,
            object: vk::$Handle,
            allocator: *const AllocationCallbacks,
        ) {
            type Destroy = unsafe extern "system" fn(vk::Device, vk::$Handle, *const AllocationCallbacks);
            // SAFETY: valid usage.
            unsafe {
                let (device, next) = Device::hooked::<Destroy>(handle, NEXT);
                // First, because another thread may get the same handle at once.
                contain(|| device.objects.set(key(object), None));
                if vk::$Handle::TYPE == ObjectType::IMAGE {
                    memory::forget_resource(device, Resource::Image(object.as_raw()));
                }
                next(handle, object, allocator);
            }
        }
    )*};
}

destruction_hooks! {
    destroy_image(Image)
    destroy_image_view(ImageView)
    destroy_query_pool(QueryPool)
    destroy_render_pass(RenderPass)
    destroy_shader_module(ShaderModule)
    destroy_pipeline(Pipeline)
    destroy_shader(ShaderEXT)
}
