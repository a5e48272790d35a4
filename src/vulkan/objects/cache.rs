//! A command pool's own view of the device's objects, so that recording takes no shared lock.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk::Handle;
use rustc_hash::FxHashMap;

use super::{Key, Object, Objects, key};

const CAPACITY: usize = 8192;

#[derive(Default)]
pub struct ObjectCache(FxHashMap<Key, Arc<Object>>);

impl ObjectCache {
    #[inline]
    pub fn get(&mut self, objects: &Objects, handle: impl Handle) -> &Object {
        // Destroyed objects leave only this way.
        if self.0.len() >= CAPACITY {
            self.0.clear();
        }
        let key = key(handle);
        let object = self.0.entry(key).or_insert_with(|| objects.get(key));
        if object.stale.load(Ordering::Relaxed) {
            *object = objects.get(key);
        }
        object
    }
}
