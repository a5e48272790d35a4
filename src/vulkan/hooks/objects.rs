//! Hooks that create, name and destroy the objects whose properties we keep.

use std::ffi::c_char;

use ash::vk::{self, Handle, ObjectType};
use stagelight_format::timeline::Resource;
use stagelight_runtime::host;
use stagelight_runtime::host::panic::contain;

use super::memory;
use crate::device::Device;
use crate::names::given_name;
use crate::objects::{Key, Properties, RenderPass};
use crate::record::CommandBuffer;
use crate::untraced;

/// # Safety
/// The object is live, and `name` is null or terminated.
unsafe fn rename(device: &Device, key: Key, name: *const c_char) {
    // Our locks may have been held by a thread that the fork left behind.
    if host::exit::is_forked() {
        return;
    }
    let (object_type, handle) = key;
    contain(|| {
        // SAFETY: the caller guarantees a null or terminated name.
        let name = unsafe { given_name(name) };
        match object_type {
            ObjectType::COMMAND_BUFFER => {
                // SAFETY: the caller guarantees that the buffer is live.
                if let Some(buffer) = unsafe { CommandBuffer::of(Handle::from_raw(handle)) } {
                    buffer.set_name(name.as_deref());
                }
            }
            ObjectType::PIPELINE
            | ObjectType::SHADER_EXT
            | ObjectType::SHADER_MODULE
            | ObjectType::RENDER_PASS
            | ObjectType::IMAGE_VIEW => device.objects().rename(key, name.as_deref()),
            ObjectType::BUFFER => {
                memory::rename_resource(device, Resource::Buffer(handle), name.as_deref())
            }
            ObjectType::IMAGE => {
                memory::rename_resource(device, Resource::Image(handle), name.as_deref())
            }
            _ => {}
        }
        if let Some(name) = name {
            device.events.compiles.rename(key, &name);
        }
    });
}

pub unsafe extern "system" fn set_name<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::DebugUtilsObjectNameInfoEXT,
) -> vk::Result {
    type Next = vk::PFN_vkSetDebugUtilsObjectNameEXT;
    // SAFETY: the device is live, `Next` is this command's type, and the arguments are the
    // program's.
    unsafe {
        if let Some(next) = untraced::bypass::<Next>(handle, NEXT) {
            return next(handle, info);
        }
    }
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) = unsafe { Device::hooked::<Next>(handle, NEXT) };
    // SAFETY: Vulkan requires a valid info.
    let naming = unsafe { &*info };
    let key = (naming.object_type, naming.object_handle);
    // SAFETY: a valid info has a live object, and a null or terminated name.
    unsafe { rename(device, key, naming.p_object_name) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, info) }
}

pub unsafe extern "system" fn set_marker_name<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::DebugMarkerObjectNameInfoEXT,
) -> vk::Result {
    // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
    let (device, next) =
        unsafe { Device::hooked::<vk::PFN_vkDebugMarkerSetObjectNameEXT>(handle, NEXT) };
    // SAFETY: Vulkan requires a valid info.
    let naming = unsafe { &*info };
    // The two enumerations agree on the types whose names we keep.
    let object_type = ObjectType::from_raw(naming.object_type.as_raw());
    // SAFETY: a valid info has a live object and a terminated name.
    unsafe { rename(device, (object_type, naming.object), naming.p_object_name) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(handle, info) }
}

type Create<Info, Object> = unsafe extern "system" fn(
    vk::Device,
    *const Info,
    *const vk::AllocationCallbacks,
    *mut Object,
) -> vk::Result;
type Destroy<Object> =
    unsafe extern "system" fn(vk::Device, Object, *const vk::AllocationCallbacks);

/// Defines hooks that keep the [`Properties`] which a function reads from a new object's info.
macro_rules! creation_hooks {
    ($($hook:ident($Info:ident) -> $Object:ident, $properties:expr;)*) => {$(
        pub unsafe extern "system" fn $hook<const NEXT: usize>(
            handle: vk::Device,
            info: *const vk::$Info,
            allocator: *const vk::AllocationCallbacks,
            created: *mut vk::$Object,
        ) -> vk::Result {
            type Next<'a> = Create<vk::$Info<'a>, vk::$Object>;
            // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
            let (device, next) = unsafe { Device::hooked::<Next>(handle, NEXT) };
            // SAFETY: the program's arguments go to the next layer unchanged.
            let result = unsafe { next(handle, info, allocator, created) };
            if result == vk::Result::SUCCESS {
                // SAFETY: Vulkan requires a valid info, and the call has written the handle.
                unsafe { device.objects().add(*created, || $properties(&*info)) };
            }
            result
        }
    )*};
}

creation_hooks! {
    create_image(ImageCreateInfo) -> Image, image_properties;
    create_image_view(ImageViewCreateInfo) -> ImageView, view_properties;
    create_query_pool(QueryPoolCreateInfo) -> QueryPool, query_pool_properties;
    create_render_pass(RenderPassCreateInfo) -> RenderPass,
        |info| Properties::RenderPass(RenderPass::new(info).into());
    create_render_pass2(RenderPassCreateInfo2) -> RenderPass,
        |info| Properties::RenderPass(RenderPass::new2(info).into());
}

fn image_properties(info: &vk::ImageCreateInfo) -> Properties {
    Properties::Format(info.format)
}

fn view_properties(info: &vk::ImageViewCreateInfo) -> Properties {
    Properties::Format(info.format)
}

fn query_pool_properties(info: &vk::QueryPoolCreateInfo) -> Properties {
    match info.query_type {
        vk::QueryType::PIPELINE_STATISTICS => Properties::StatisticsPool,
        _ => Properties::None,
    }
}

/// Defines hooks that forget an object.
macro_rules! destruction_hooks {
    ($($hook:ident($Object:ident))*) => {$(
        pub unsafe extern "system" fn $hook<const NEXT: usize>(
            handle: vk::Device,
            object: vk::$Object,
            allocator: *const vk::AllocationCallbacks,
        ) {
            // SAFETY: Vulkan requires a live device, and `NEXT` is this command's index.
            let (device, next) = unsafe { Device::hooked::<Destroy<vk::$Object>>(handle, NEXT) };
            // We go first, because another thread may get the same handle as soon as it is free.
            contain(|| device.objects().remove(object));
            if vk::$Object::TYPE == ObjectType::IMAGE {
                memory::forget_resource(device, Resource::Image(object.as_raw()));
            }
            // SAFETY: the program's arguments go to the next layer unchanged.
            unsafe { next(handle, object, allocator) };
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
