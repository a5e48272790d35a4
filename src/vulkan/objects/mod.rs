//! What we keep of the program's objects, because it cannot be asked for later.

mod cache;
mod render_pass;
pub mod shaders;
mod spirv;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use ash::vk::{self, AllocationCallbacks, Handle, ObjectType};
use rustc_hash::FxHashMap;

pub use cache::{ObjectCache, Program};
pub use render_pass::{Attachment, RenderPass};

use super::device::Device;
use super::record::CommandBuffer;
use super::{given_name, memory};
use crate::host::{self, panic::contain};
use crate::timeline::{Cause, Resource};

pub type Key = (ObjectType, u64);

pub fn key<H: Handle>(handle: H) -> Key {
    (H::TYPE, handle.as_raw())
}

/// Never changed: renaming or destroying an object marks this one stale.
#[derive(Debug, Default)]
pub struct Object {
    pub name: Option<Box<str>>,
    pub facts: Facts,
    stale: AtomicBool,
}

#[derive(Clone, Debug, Default)]
pub enum Facts {
    #[default]
    None,
    /// Of an image or a view.
    Format(vk::Format),
    RenderPass(Arc<RenderPass>),
    Module(Arc<spirv::Module>),
    StatisticsPool,
    /// Of a compute pipeline or shader.
    Kernel {
        derived_name: Arc<str>,
        workgroup: Option<[u32; 3]>,
    },
}

/// One device's objects.
#[derive(Default)]
pub struct Objects(RwLock<FxHashMap<Key, Arc<Object>>>);

impl Objects {
    fn find(&self, key: Key) -> Option<Arc<Object>> {
        let table = self.0.read().unwrap_or_else(PoisonError::into_inner);
        table.get(&key).cloned()
    }

    /// What the program has called the object, or else what we have.
    pub fn name_of(&self, handle: impl Handle) -> Option<String> {
        let object = self.find(key(handle))?;
        match (&object.name, &object.facts) {
            (Some(name), _) => Some(name.to_string()),
            (None, Facts::Kernel { derived_name, .. }) => Some(derived_name.to_string()),
            (None, _) => None,
        }
    }

    /// An object of which nothing is known gets a blank entry, for a later name to make stale.
    fn get(&self, key: Key) -> Arc<Object> {
        self.find(key).unwrap_or_else(|| {
            let mut table = self.0.write().unwrap_or_else(PoisonError::into_inner);
            table.entry(key).or_default().clone()
        })
    }

    fn set(&self, key: Key, name_and_facts: Option<(Option<Box<str>>, Facts)>) {
        // The lock may have been held by a thread that the fork left behind.
        if host::exit::is_forked() {
            return;
        }
        let object = name_and_facts.map(|(name, facts)| Object {
            name,
            facts,
            stale: AtomicBool::new(false),
        });
        let object = object.map(Arc::new);
        let mut table = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let old = match object {
            Some(object) => table.insert(key, object),
            None => table.remove(&key),
        };
        if let Some(old) = old {
            old.stale.store(true, Ordering::Relaxed);
        }
    }

    fn add(&self, handle: impl Handle, facts: impl FnOnce() -> Facts) {
        let key = key(handle);
        contain(|| self.set(key, Some((None, facts()))));
    }

    /// # Safety
    /// The object is live.
    unsafe fn rename(&self, key: Key, name: Option<&str>) {
        match key.0 {
            ObjectType::COMMAND_BUFFER => {
                // SAFETY: the caller's promise.
                if let Some(buffer) = unsafe { CommandBuffer::of(Handle::from_raw(key.1)) } {
                    *host::lock(&buffer.name) = name.map(Arc::from);
                }
            }
            ObjectType::PIPELINE
            | ObjectType::SHADER_EXT
            | ObjectType::SHADER_MODULE
            | ObjectType::RENDER_PASS
            | ObjectType::IMAGE_VIEW => {
                let facts = self.find(key).map(|old| old.facts.clone());
                self.set(key, Some((name.map(Box::from), facts.unwrap_or_default())));
            }
            _ => {}
        }
    }
}

/// # Safety
/// The object is live, and `name` is null or terminated.
unsafe fn rename(device: &Device, key: Key, name: *const std::ffi::c_char) {
    // As in `Objects::set`.
    if host::exit::is_forked() {
        return;
    }
    // SAFETY: the caller's promise.
    contain(|| unsafe {
        let name = given_name(name);
        device.objects.rename(key, name.as_deref());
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

/// A performance query may have to be the first and the last command of its buffer. Its pool may
/// be created after that buffer has begun, but the lock has to be taken before.
pub unsafe extern "system" fn acquire_profiling_lock<const NEXT: usize>(
    handle: vk::Device,
    info: *const vk::AcquireProfilingLockInfoKHR,
) -> vk::Result {
    // SAFETY: valid usage.
    unsafe {
        let (device, next) = Device::hooked::<vk::PFN_vkAcquireProfilingLockKHR>(handle, NEXT);
        _ = device.outside_only.set(Cause::PerformanceQuery);
        next(handle, info)
    }
}
