//! A command pool's own view of the device's objects, so that recording takes no shared lock.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk::{self, Handle};
use rustc_hash::{FxHashMap, FxHashSet};
use stagelight_format::timeline::{Epoch, Text, TextStore};
use stagelight_runtime::producer;

use super::{Key, Object, Objects, Pipeline, key};

const CAPACITY: usize = 8192;

/// What work takes from the pipeline or shader that it runs.
#[derive(Clone, Copy, Default)]
pub struct Program {
    pub name: Option<Text>,
    /// This is 0 if the shaders are unknown.
    pub hash: u64,
    pub workgroup: Option<[u32; 3]>,
    pub registers: Option<u16>,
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
    /// The sessions of each epoch have been told of the shader objects with this hash together.
    combinations: FxHashSet<(u64, Epoch)>,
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
        let pipeline = cached.object.pipeline();
        cached.recording = recording;
        cached.program = Program {
            name: cached.object.name_or_derived().map(|name| text.add(name)),
            hash: pipeline.map_or(0, |pipeline| pipeline.facts.hash),
            workgroup: pipeline.and_then(|pipeline| pipeline.kernel.as_ref()?.workgroup),
            registers: pipeline.and_then(Pipeline::registers),
        };
        cached.program
    }

    /// Returns the hash of these shader objects together, or 0 if one is unknown. Null ones are left
    /// out, and the first that has a name gives it to all.
    #[inline(never)]
    pub fn combine(&mut self, objects: &Objects, shaders: &[vk::ShaderEXT]) -> u64 {
        let shaders = || shaders.iter().copied().filter(|shader| !shader.is_null());
        let sum = shaders().try_fold(0u64, |sum, shader| {
            Some(sum.wrapping_add(self.get(objects, shader).pipeline()?.facts.hash))
        });
        let Some(hash @ 1..) = sum else {
            return 0;
        };
        if self.combinations.len() >= CAPACITY {
            self.combinations.clear();
        }
        if self.combinations.insert((hash, producer::demand().epoch)) {
            let (mut whole, mut name) = (Pipeline::default(), None);
            for shader in shaders() {
                let object = self.get(objects, shader);
                object.pipeline().inspect(|part| whole.add_part(part));
                name = name.or_else(|| object.name.clone());
            }
            whole.announce(name.as_deref());
        }
        hash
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
