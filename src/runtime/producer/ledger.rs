//! The process's live allocations, kept even with no session, since one may start at any time.
//!
//! Events are stamped and published under the ledger's lock, so their order is that of the totals.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use rustc_hash::FxHashMap;
use stagelight_format::timeline::{
    Allocation, Epoch, Event, MemoryChange, MemoryTrack, Resource, Topic,
};

use super::demand::demand;
use super::message::{Message, Statement};
use super::outbox;
use super::sdk::Instance;
use crate::host::{self, lock};

static LEDGER: LazyLock<Mutex<Ledger>> = LazyLock::new(Mutex::default);
/// While this is false, destroying a buffer or an image takes no lock.
static ANY_BOUND: AtomicBool = AtomicBool::new(false);

/// The first part of each key is the device.
#[derive(Default)]
struct Ledger {
    /// This is keyed by the handle of the memory.
    live: FxHashMap<(u64, u64), Allocation>,
    /// This holds only what was bound while a session looked on, each with its offset.
    bound: FxHashMap<(u64, Resource), (Allocation, u64)>,
    heaps: BTreeMap<(u64, u32), (Arc<MemoryTrack>, u64)>,
}

impl Ledger {
    fn total(&self) -> (Arc<MemoryTrack>, u64) {
        static TRACK: LazyLock<Arc<MemoryTrack>> = LazyLock::new(MemoryTrack::of_all_heaps);
        (
            TRACK.clone(),
            self.heaps.values().map(|(_, bytes)| bytes).sum(),
        )
    }

    fn publish(&self, allocation: Allocation, resource: Option<(Resource, u64)>, released: bool) {
        let demand = demand();
        if demand.topics.has(Topic::Memory) {
            let heap = self.heaps.get(&(allocation.device, allocation.heap));
            let heap = heap.filter(|_| resource.is_none());
            let change = MemoryChange {
                time: host::boot_time(),
                allocation,
                resource,
                released,
                totals: heap.map_or(Vec::new(), |heap| vec![self.total(), heap.clone()]),
            };
            outbox::publish_event(demand.epoch, Topic::Memory, Event::Memory(change));
        }
    }

    fn release(&mut self, allocation: Allocation) {
        if let Some((_, bytes)) = self.heaps.get_mut(&(allocation.device, allocation.heap)) {
            *bytes -= allocation.bytes;
        }
        self.publish(allocation, None, true);
    }
}

/// Enters an allocation, and sets its `since`.
pub fn allocate(mut allocation: Allocation, device_name: &str) {
    let mut ledger = lock(&LEDGER);
    allocation.since = demand().epoch;
    let Allocation { device, heap, .. } = allocation;
    let track = || (MemoryTrack::of_heap(heap, device_name), 0);
    let (_, bytes) = ledger.heaps.entry((device, heap)).or_insert_with(track);
    *bytes += allocation.bytes;
    ledger.live.insert((device, allocation.memory), allocation);
    ledger.publish(allocation, None, false);
}

pub fn free(device: u64, memory: u64) {
    let mut ledger = lock(&LEDGER);
    if let Some(allocation) = ledger.live.remove(&(device, memory)) {
        ledger.release(allocation);
    }
}

pub fn bind(device: u64, resource: Resource, memory: u64, offset: u64, bytes: u64) {
    let mut ledger = lock(&LEDGER);
    if let Some(&whole) = ledger.live.get(&(device, memory)) {
        let since = demand().epoch;
        let part = Allocation {
            bytes,
            since,
            ..whole
        };
        ANY_BOUND.store(true, Ordering::Relaxed);
        ledger.bound.insert((device, resource), (part, offset));
        ledger.publish(part, Some((resource, offset)), false);
    }
}

#[inline]
pub fn unbind(device: u64, resource: Resource) {
    if ANY_BOUND.load(Ordering::Relaxed) {
        let mut ledger = lock(&LEDGER);
        if let Some((part, offset)) = ledger.bound.remove(&(device, resource)) {
            ledger.publish(part, Some((resource, offset)), true);
        }
        ANY_BOUND.store(!ledger.bound.is_empty(), Ordering::Relaxed);
    }
}

/// Releases all that the program has left to go with the device.
pub fn forget_device(device: u64) {
    let mut ledger = lock(&LEDGER);
    let bound: Vec<_> = ledger
        .bound
        .extract_if(|&(owner, _), _| owner == device)
        .collect();
    for ((_, resource), (part, offset)) in bound {
        ledger.publish(part, Some((resource, offset)), true);
    }
    let live: Vec<_> = ledger
        .live
        .extract_if(|&(owner, _), _| owner == device)
        .collect();
    for (_, allocation) in live {
        ledger.release(allocation);
    }
    ledger.heaps.retain(|&(owner, _), _| owner != device);
}

/// Sends a session the totals, and the allocations from before the epoch `earlier_than`.
pub(super) fn send_statement(instance: Instance, earlier_than: Epoch) {
    let ledger = lock(&LEDGER);
    let mut earlier = Vec::new();
    if earlier_than > 0 {
        earlier.extend(
            ledger
                .live
                .values()
                .filter(|live| live.since < earlier_than),
        );
    }
    let heaps = ledger.heaps.values().cloned();
    let statement = Statement {
        time: host::boot_time(),
        earlier,
        totals: heaps.chain([ledger.total()]).collect(),
    };
    outbox::send(Message::Statement(instance, statement));
}
