//! What we keep of the program's objects, because it cannot be asked for later.

mod cache;
mod kernel;
mod render_pass;

mod spirv;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use ash::vk::{self, Handle, ObjectType};
use rustc_hash::FxHashMap;
use stagelight_runtime::host;
use stagelight_runtime::host::panic::contain;

pub use cache::{ObjectCache, Program};
pub use kernel::{module_properties, pipeline_properties, shader_properties};
pub use render_pass::{Attachment, RenderPass};

pub type Key = (ObjectType, u64);

pub fn key<H: Handle>(handle: H) -> Key {
    (H::TYPE, handle.as_raw())
}

/// An object is never changed: renaming or destroying an object marks this one stale.
#[derive(Debug, Default)]
pub struct Object {
    pub name: Option<Box<str>>,
    pub properties: Properties,
    stale: AtomicBool,
}

#[derive(Clone, Debug, Default)]
pub enum Properties {
    #[default]
    None,
    /// This is the format of an image or a view.
    Format(vk::Format),
    RenderPass(Arc<RenderPass>),
    Module(Arc<spirv::Module>),
    StatisticsPool,
    /// This describes a compute pipeline or shader.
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
        match (&object.name, &object.properties) {
            (Some(name), _) => Some(name.to_string()),
            (None, Properties::Kernel { derived_name, .. }) => Some(derived_name.to_string()),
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

    pub fn remove(&self, handle: impl Handle) {
        self.set(key(handle), None);
    }

    fn set(&self, key: Key, name_and_facts: Option<(Option<Box<str>>, Properties)>) {
        // The lock may have been held by a thread that the fork left behind.
        if host::exit::is_forked() {
            return;
        }
        let object = name_and_facts.map(|(name, properties)| Object {
            name,
            properties,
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

    pub fn add(&self, handle: impl Handle, properties: impl FnOnce() -> Properties) {
        let key = key(handle);
        contain(|| self.set(key, Some((None, properties()))));
    }

    pub fn rename(&self, key: Key, name: Option<&str>) {
        let properties = self.find(key).map(|old| old.properties.clone());
        self.set(
            key,
            Some((name.map(Box::from), properties.unwrap_or_default())),
        );
    }
}
