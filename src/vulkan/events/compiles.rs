//! The creation of pipelines and shaders, as slices on the calling thread.
//!
//! Programs name an object only once they have it, so each slice is held back for a moment.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use ash::vk::Handle;
use stagelight_format::limits;
use stagelight_format::timeline::{Call, Epoch, Event, Topic};
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::{Urgency, producer, worker};

use crate::objects::{Key, key};

const NAMING_WAIT_NS: u64 = 100_000_000;
/// A slice names at most this many of the objects that one call creates.
pub const MOST_NAMES: usize = 8;

struct HeldCompile {
    epoch: Epoch,
    call: Call,
    objects: Vec<(Key, Option<String>)>,
}

#[derive(Default)]
pub struct Compiles {
    held: Mutex<Vec<HeldCompile>>,
    holds_any: AtomicBool,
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
        let objects = named
            .map(|(index, &handle)| (key(handle), name(index)))
            .collect();
        let mut held = lock(&self.held);
        if held.len() == limits::UNNAMED_COMPILES {
            held.drain(..limits::UNNAMED_COMPILES / 2).for_each(publish);
        }
        held.push(HeldCompile {
            epoch,
            call,
            objects,
        });
        self.holds_any.store(true, Ordering::Relaxed);
        drop(held);
        worker::wake();
    }

    #[inline]
    pub fn rename(&self, object: Key, name: &str) {
        if self.holds_any.load(Ordering::Relaxed) {
            let mut held = lock(&self.held);
            // A handle may have been reused, so the latest is meant.
            let mut objects = held
                .iter_mut()
                .rev()
                .flat_map(|compile| &mut compile.objects);
            if let Some((_, known)) = objects.find(|(key, _)| *key == object) {
                *known = Some(name.into());
            }
        }
    }

    /// Publishes those that have waited long enough, or `all`. Returns whether none is left.
    pub fn release(&self, urgency: Urgency) -> bool {
        if self.holds_any.load(Ordering::Relaxed) {
            let mut held = lock(&self.held);
            let now = host::boot_time();
            let due = held.extract_if(.., |compile| {
                urgency == Urgency::Now || compile.call.end + NAMING_WAIT_NS < now
            });
            due.for_each(publish);
            self.holds_any.store(!held.is_empty(), Ordering::Relaxed);
        }
        !self.holds_any.load(Ordering::Relaxed)
    }
}

fn publish(mut held: HeldCompile) {
    let names: Vec<_> = held
        .objects
        .into_iter()
        .filter_map(|(_, name)| name)
        .collect();
    if !names.is_empty() {
        held.call.arguments.push(("name", names.join(", ").into()));
    }
    producer::publish_event(held.epoch, Topic::Compiles, Event::Call(held.call));
}
