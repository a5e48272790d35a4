//! The creation of pipelines and shaders, as slices on the calling thread.
//!
//! Programs name an object only once they have it, so each slice is held back for a moment.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk::Handle;
use stagelight_format::limits;
use stagelight_format::timeline::{Call, Epoch, Event, Topic};
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::producer;

use crate::objects::{Key, key};
use crate::readback;

const NAMING_NS: u64 = 100_000_000;
/// Of the objects that one call creates.
pub(super) const MOST_NAMES: usize = 8;

struct Held {
    epoch: Epoch,
    call: Call,
    objects: Vec<(Key, Option<String>)>,
}

#[derive(Default)]
pub struct Compiles {
    held: Mutex<Vec<Held>>,
    any: AtomicBool,
}

impl Compiles {
    /// `name` gives what the object at an index is called, unless the program says otherwise.
    pub fn hold<H: Handle + Copy>(
        &self,
        (epoch, mut call): (Epoch, Call),
        created: &[H],
        name: impl Fn(usize) -> Option<String>,
    ) {
        call.arguments
            .push(("count", (created.len() as u64).into()));
        let named = created.iter().enumerate().take(MOST_NAMES);
        let objects = named.map(|(index, &it)| (key(it), name(index))).collect();
        let mut held = lock(&self.held);
        if held.len() == limits::UNNAMED_COMPILES {
            held.drain(..limits::UNNAMED_COMPILES / 2).for_each(publish);
        }
        held.push(Held {
            epoch,
            call,
            objects,
        });
        self.any.store(true, Ordering::Relaxed);
        drop(held);
        readback::wake();
    }

    #[inline]
    pub fn rename(&self, object: Key, name: &str) {
        if self.any.load(Ordering::Relaxed) {
            let mut held = lock(&self.held);
            // A handle may have been reused, so the latest is meant.
            let mut objects = held.iter_mut().rev().flat_map(|it| &mut it.objects);
            if let Some((_, known)) = objects.find(|it| it.0 == object) {
                *known = Some(name.into());
            }
        }
    }

    /// Publishes those that have waited long enough, or `all`. Returns whether none is left.
    pub fn release(&self, all: bool) -> bool {
        if self.any.load(Ordering::Relaxed) {
            let (mut held, now) = (lock(&self.held), host::boot_time());
            let due = held.extract_if(.., |it| all || it.call.end + NAMING_NS < now);
            due.for_each(publish);
            self.any.store(!held.is_empty(), Ordering::Relaxed);
        }
        !self.any.load(Ordering::Relaxed)
    }
}

fn publish(mut held: Held) {
    let names: Vec<_> = held.objects.into_iter().filter_map(|it| it.1).collect();
    if !names.is_empty() {
        held.call.arguments.push(("name", names.join(", ").into()));
    }
    producer::publish_event(held.epoch, Topic::Compiles, Event::Call(held.call));
}
