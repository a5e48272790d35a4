//! Holds the descriptions of pipelines whose creation is deferred, until they have handles.

use std::sync::Mutex;

use ash::vk::{self, Handle};
use rustc_hash::FxHashMap;
use stagelight_runtime::host::lock_unless_forked;

use crate::objects::{Objects, Pipeline, Properties};

struct Creation {
    /// The driver writes one handle for each description to this address of the program's.
    created: usize,
    pipelines: Vec<Pipeline>,
}

#[derive(Default)]
pub struct DeferredPipelines(Mutex<FxHashMap<vk::DeferredOperationKHR, Creation>>);

impl DeferredPipelines {
    pub fn hold(
        &self,
        operation: vk::DeferredOperationKHR,
        created: *mut vk::Pipeline,
        pipelines: Vec<Pipeline>,
    ) {
        if let Some(mut held) = lock_unless_forked(&self.0) {
            let created = created.expose_provenance();
            held.insert(operation, Creation { created, pipelines });
        }
    }

    /// The lock keeps every other thread from learning of the end, and freeing the handles' array,
    /// until this one has read it.
    ///
    /// # Safety
    /// The operation has completed, and the program has not been told so yet.
    pub unsafe fn complete(&self, operation: vk::DeferredOperationKHR, objects: &Objects) {
        let Some(mut held) = lock_unless_forked(&self.0) else {
            return;
        };
        let Some(Creation { created, pipelines }) = held.remove(&operation) else {
            return;
        };
        let created = std::ptr::with_exposed_provenance::<vk::Pipeline>(created);
        for (index, pipeline) in pipelines.into_iter().enumerate() {
            // SAFETY: the program keeps the array until it knows that the operation has completed.
            let handle = unsafe { created.add(index).read() };
            if !handle.is_null() {
                objects.add(handle, || Properties::Pipeline(pipeline.into()));
            }
        }
    }

    pub fn forget(&self, operation: vk::DeferredOperationKHR) {
        if let Some(mut held) = lock_unless_forked(&self.0) {
            held.remove(&operation);
        }
    }
}
