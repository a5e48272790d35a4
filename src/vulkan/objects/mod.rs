//! What we keep of the program's objects, because it cannot be asked for later.

mod cache;
mod pipeline;
mod render_pass;
mod shader;
mod spirv;

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, PoisonError, RwLock};

use ash::vk::{self, Handle, ObjectType};
use rustc_hash::FxHashMap;
use stagelight_format::timeline::{Epoch, Topic};
use stagelight_runtime::host::panic::contain;
use stagelight_runtime::{host, producer};

pub use cache::{ObjectCache, Program};
pub use pipeline::Pipeline;
pub use render_pass::{Attachment, RenderPass};
pub use shader::{Shader, read_module, stage_names};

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
    /// The sessions of this epoch were told of the pipeline when it was created or named.
    announced_in: Option<Epoch>,
}

impl Object {
    pub fn pipeline(&self) -> Option<&Pipeline> {
        match &self.properties {
            Properties::Pipeline(pipeline) => Some(pipeline),
            _ => None,
        }
    }

    fn announce(&self) {
        if let Some(pipeline) = self.pipeline() {
            pipeline.announce(self.name.as_deref());
        }
    }

    /// Returns what the program has called the object, or else what we have.
    fn name_or_derived(&self) -> Option<&str> {
        let derived = || Some(&*self.pipeline()?.kernel.as_ref()?.derived_name);
        self.name.as_deref().or_else(derived)
    }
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
    /// This describes a pipeline or a shader object.
    Pipeline(Arc<Pipeline>),
}

/// One device's objects.
#[derive(Default)]
pub struct Objects {
    table: RwLock<FxHashMap<Key, Arc<Object>>>,
    /// The sessions of this epoch have been told of all pipelines.
    announced_in: AtomicU32,
}

impl Objects {
    fn find(&self, key: Key) -> Option<Arc<Object>> {
        let table = self.table.read().unwrap_or_else(PoisonError::into_inner);
        table.get(&key).cloned()
    }

    /// What the program has called the object, or else what we have.
    pub fn name_of(&self, handle: impl Handle) -> Option<String> {
        Some(self.find(key(handle))?.name_or_derived()?.into())
    }

    pub fn hash_of(&self, handle: impl Handle) -> Option<u64> {
        Some(self.find(key(handle))?.pipeline()?.facts.hash)
    }

    /// Returns `None` if the code of a stage or of a library is unknown.
    ///
    /// # Safety
    /// The stages are valid.
    pub unsafe fn describe_pipeline(
        &self,
        stages: &[vk::PipelineShaderStageCreateInfo],
        libraries: &[vk::Pipeline],
    ) -> Option<Pipeline> {
        let mut pipeline = Pipeline::default();
        for &library in libraries {
            let library = self.find(key(library))?;
            pipeline.add_part(library.pipeline().filter(|part| part.is_known())?);
        }
        for stage in stages {
            let object = self.find(key(stage.module));
            let module = object.as_ref().and_then(|object| match &object.properties {
                Properties::Module(module) => Some((&**module, object.name.as_deref())),
                _ => None,
            });
            // SAFETY: the caller's promise.
            pipeline.add_shader(unsafe { Shader::of_stage(stage, module) }?);
        }
        Some(pipeline)
    }

    /// Tells a session that has just begun of the pipelines that were there before it.
    pub fn announce_earlier_pipelines(&self) {
        let demand = producer::demand();
        if !demand.topics.has(Topic::Pipelines)
            || self.announced_in.load(Ordering::Relaxed) == demand.epoch
        {
            return;
        }
        let is_due = |object: &&Arc<Object>| {
            object.pipeline().is_some() && object.announced_in != Some(demand.epoch)
        };
        let table = self.table.read().unwrap_or_else(PoisonError::into_inner);
        // This is under the lock, so that `set` knows whether what it removes has been seen here.
        self.announced_in.store(demand.epoch, Ordering::Relaxed);
        let due: Vec<_> = table.values().filter(is_due).cloned().collect();
        drop(table);
        due.iter().for_each(|object| object.announce());
    }

    /// An object of which nothing is known gets a blank entry, for a later name to make stale.
    fn get(&self, key: Key) -> Arc<Object> {
        self.find(key).unwrap_or_else(|| {
            let mut table = self.table.write().unwrap_or_else(PoisonError::into_inner);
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
            announced_in: match &properties {
                Properties::Pipeline(pipeline) => pipeline.announce(name.as_deref()),
                _ => None,
            },
            name,
            properties,
            stale: AtomicBool::new(false),
        });
        let object = object.map(Arc::new);
        let mut table = self.table.write().unwrap_or_else(PoisonError::into_inner);
        let pipeline = object
            .as_ref()
            .filter(|object| object.pipeline().is_some())
            .cloned();
        let is_removal = object.is_none();
        let old = match object {
            Some(object) => table.insert(key, object),
            None => table.remove(&key),
        };
        if let Some(old) = &old {
            old.stale.store(true, Ordering::Relaxed);
        }
        let epoch = producer::demand().epoch;
        let is_unseen = is_removal && self.announced_in.load(Ordering::Relaxed) != epoch;
        drop(table);
        // A session that has just begun may have stages of a pipeline that it will no longer find.
        if let Some(old) = old.filter(|old| is_unseen && old.announced_in != Some(epoch)) {
            old.announce();
        }
        // A session may have begun, and looked through the table, since the announcement.
        if let Some(object) = pipeline
            && object.announced_in != Some(epoch)
        {
            object.announce();
        }
    }

    pub fn add(&self, handle: impl Handle, properties: impl FnOnce() -> Properties) {
        let key = key(handle);
        // Describing a pipeline looks up its modules, under a lock that a fork may find held.
        if !host::exit::is_forked() {
            contain(|| self.set(key, Some((None, properties()))));
        }
    }

    pub fn rename(&self, key: Key, name: Option<&str>) {
        let old = self.find(key);
        if old.as_ref().is_some_and(|old| old.name.as_deref() == name) {
            return;
        }
        let properties = old.map(|old| old.properties.clone());
        self.set(
            key,
            Some((name.map(Box::from), properties.unwrap_or_default())),
        );
    }
}
