//! A command pool's own view of the device's objects, so that recording takes no shared lock.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk::Handle;
use rustc_hash::FxHashMap;
use stagelight_format::timeline::{Text, TextStore};

use super::{Key, Object, Objects, Properties, key};

const CAPACITY: usize = 8192;

/// What work takes from the pipeline or shader that it runs.
#[derive(Clone, Copy, Default)]
pub struct Program {
    pub name: Option<Text>,
    pub workgroup: Option<[u32; 3]>,
}

struct Cached {
    object: Arc<Object>,
    /// The recording that holds the text of `program`, or 0.
    recording: u64,
    program: Program,
}

#[derive(Default)]
pub struct ObjectCache {
    cached: FxHashMap<Key, Cached>,
    recordings: u64,
}

impl ObjectCache {
    pub fn next_recording(&mut self) -> u64 {
        self.recordings += 1;
        self.recordings
    }

    pub fn get(&mut self, objects: &Objects, handle: impl Handle) -> &Object {
        &self.entry(objects, key(handle)).object
    }

    /// Each name goes into a recording's text once.
    #[inline(always)]
    pub fn program(
        &mut self,
        objects: &Objects,
        key: Key,
        (recording, text): (u64, &mut TextStore),
    ) -> Program {
        match self.cached.get(&key) {
            Some(entry) if entry.recording == recording && !is_stale(&entry.object) => {
                entry.program
            }
            _ => self.first_use(objects, key, (recording, text)),
        }
    }

    #[inline(never)]
    fn first_use(
        &mut self,
        objects: &Objects,
        key: Key,
        (recording, text): (u64, &mut TextStore),
    ) -> Program {
        let cached = self.entry(objects, key);
        let (derived_name, workgroup) = match &cached.object.properties {
            Properties::Kernel {
                derived_name,
                workgroup,
            } => (Some(&**derived_name), *workgroup),
            _ => (None, None),
        };
        let name = cached.object.name.as_deref().or(derived_name);
        let name = name.map(|name| text.add(name));
        (cached.recording, cached.program) = (recording, Program { name, workgroup });
        cached.program
    }

    fn entry(&mut self, objects: &Objects, key: Key) -> &mut Cached {
        // Destroyed objects leave only this way.
        if self.cached.len() >= CAPACITY {
            self.cached.clear();
        }
        let fetch = || Cached {
            object: objects.get(key),
            recording: 0,
            program: Program::default(),
        };
        let cached = self.cached.entry(key).or_insert_with(fetch);
        if is_stale(&cached.object) {
            *cached = fetch();
        }
        cached
    }
}

#[inline]
fn is_stale(object: &Object) -> bool {
    object.stale.load(Ordering::Relaxed)
}
