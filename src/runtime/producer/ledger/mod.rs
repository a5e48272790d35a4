//! The process's live allocations, kept even with no session, since one may start at any time.
//!
//! Events are stamped and published under the ledger's lock, so their order is that of the totals.

mod census;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use rustc_hash::FxHashMap;
use stagelight_format::facts::MemoryCensus;
use stagelight_format::facts::memory_total::Figure;
use stagelight_format::timeline::{
    Allocation, Epoch, Event, MemoryChange, MemoryTrack, Resource, Topic,
};

use super::demand::demand;
use super::message::{Message, Statement};
use super::outbox;
use super::sdk::Instance;
use crate::host::{self, lock};
use census::Sums;

static LEDGER: LazyLock<Mutex<Ledger>> = LazyLock::new(Mutex::default);
/// While this is false, destroying a buffer or an image takes no lock.
static KNOWS_RESOURCES: AtomicBool = AtomicBool::new(false);
/// Whether something has been bound while no session looked on.
static HAS_MISSED_A_BIND: AtomicBool = AtomicBool::new(false);

/// The first part of each key is the device.
#[derive(Default)]
struct Ledger {
    /// This is keyed by the handle of the memory.
    live: FxHashMap<(u64, u64), Allocation>,
    /// This holds only what was bound while a session looked on, each with its offset.
    bound: FxHashMap<(u64, Resource), (Allocation, u64)>,
    heaps: BTreeMap<(u64, u32), (Arc<MemoryTrack>, u64)>,
    /// This has the usage and then the budget of each of a device's heaps, as the driver last gave them.
    budgets: BTreeMap<u64, Vec<(Arc<MemoryTrack>, u64)>>,
    sums: Sums,
    /// This is the highest point since the last statement.
    peak: Option<Peak>,
}

struct Peak {
    /// The allocated bytes come first, and then the rank of the sums.
    height: (u64, [u64; 3]),
    time: u64,
    epoch: Epoch,
    census: MemoryCensus,
}

impl Ledger {
    fn total(&self) -> (Arc<MemoryTrack>, u64) {
        static TRACK: LazyLock<Arc<MemoryTrack>> = LazyLock::new(MemoryTrack::of_all_heaps);
        (TRACK.clone(), self.allocated())
    }

    fn allocated(&self) -> u64 {
        self.heaps.values().map(|(_, bytes)| bytes).sum()
    }

    fn heed_missed_binds(&mut self) {
        if HAS_MISSED_A_BIND.swap(false, Ordering::Relaxed) {
            self.sums.follow_nothing();
        }
    }

    fn census(&mut self) -> MemoryCensus {
        self.heed_missed_binds();
        self.sums.census(self.allocated())
    }

    /// This comes before anything is released, because a peak ends there.
    #[inline]
    fn note_peak(&mut self) {
        let demand = demand();
        if !demand.topics.has(Topic::Memory) {
            return;
        }
        let height = (self.allocated(), self.sums.rank());
        if self.peak.as_ref().is_none_or(|peak| peak.height < height) {
            self.peak = Some(Peak {
                height,
                time: host::boot_time(),
                epoch: demand.epoch,
                census: self.census(),
            });
        }
    }

    fn unbind(&mut self, device: u64, resource: Resource) {
        if let Some((part, offset)) = self.bound.remove(&(device, resource)) {
            self.note_peak();
            self.sums.remove((device, resource), part.bytes);
            self.publish(part, Some((resource, offset)), true);
        }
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
        self.note_peak();
        self.sums.free((allocation.device, allocation.memory));
        if let Some((_, bytes)) = self.heaps.get_mut(&(allocation.device, allocation.heap)) {
            *bytes -= allocation.bytes;
        }
        self.publish(allocation, None, true);
    }
}

/// Enters an allocation, and sets its `since`.
pub fn allocate(mut allocation: Allocation, device_name: &str) {
    let mut ledger = lock(&LEDGER);
    let demand = demand();
    allocation.since = demand.epoch;
    let Allocation { device, heap, .. } = allocation;
    let track = || {
        (
            MemoryTrack::of_heap(heap, device_name, Figure::Allocated),
            0,
        )
    };
    let (_, bytes) = ledger.heaps.entry((device, heap)).or_insert_with(track);
    *bytes += allocation.bytes;
    ledger.live.insert((device, allocation.memory), allocation);
    if demand.topics.has(Topic::Memory) {
        ledger.heed_missed_binds();
        ledger
            .sums
            .follow((device, allocation.memory), allocation.bytes);
    }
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
        KNOWS_RESOURCES.store(true, Ordering::Relaxed);
        // Only a program that breaks Vulkan's rules binds a resource twice.
        ledger.unbind(device, resource);
        ledger.bound.insert((device, resource), (part, offset));
        ledger.sums.add((device, resource), bytes);
        ledger
            .sums
            .cover((device, memory), offset..offset.saturating_add(bytes));
        ledger.publish(part, Some((resource, offset)), false);
    }
}

/// Notes that memory serves a sparse resource or a plane of an image, so that none of it counts as
/// never bound.
pub fn bind_in_part(device: u64, memory: u64) {
    lock(&LEDGER).sums.cover((device, memory), 0..u64::MAX);
}

#[inline]
pub fn miss_bind() {
    HAS_MISSED_A_BIND.store(true, Ordering::Relaxed);
}

#[inline]
pub fn rename(device: u64, resource: Resource, name: Option<&str>) {
    let is_watched = demand().topics.has(Topic::Memory);
    if !is_watched && !KNOWS_RESOURCES.load(Ordering::Relaxed) {
        return;
    }
    let key = (device, resource);
    let ledger = &mut *lock(&LEDGER);
    KNOWS_RESOURCES.store(true, Ordering::Relaxed);
    let bytes = ledger.bound.get(&key).map(|(part, _)| part.bytes);
    bytes.inspect(|&bytes| ledger.sums.remove(key, bytes));
    ledger
        .sums
        .set_name(key, name.filter(|_| is_watched || bytes.is_some()));
    bytes.inspect(|&bytes| ledger.sums.add(key, bytes));
}

/// Forgets a resource that is being destroyed.
#[inline]
pub fn unbind(device: u64, resource: Resource) {
    if KNOWS_RESOURCES.load(Ordering::Relaxed) {
        let mut ledger = lock(&LEDGER);
        ledger.unbind(device, resource);
        ledger.sums.set_name((device, resource), None);
        KNOWS_RESOURCES.store(!ledger.sums.knows_no_resource(), Ordering::Relaxed);
    }
}

/// Enters what the driver says of a device's heaps: the usage and then the budget of each.
pub fn note_budgets(device: u64, device_name: &str, heaps: &[[u64; 2]]) {
    let mut ledger = lock(&LEDGER);
    let new_tracks = || {
        let of_heap = |heap| {
            [Figure::Usage, Figure::Budget]
                .map(|figure| (MemoryTrack::of_heap(heap, device_name, figure), u64::MAX))
        };
        (0..heaps.len() as u32).flat_map(of_heap).collect()
    };
    let tracks = ledger.budgets.entry(device).or_insert_with(new_tracks);
    let mut changed = Vec::new();
    for ((track, known), &bytes) in tracks.iter_mut().zip(heaps.as_flattened()) {
        if std::mem::replace(known, bytes) != bytes {
            changed.push((track.clone(), bytes));
        }
    }
    if !changed.is_empty() {
        let event = Event::MemoryTotals(host::boot_time(), changed);
        outbox::publish_event(demand().epoch, Topic::Memory, event);
    }
}

/// Releases all that the program has left to go with the device.
pub fn forget_device(device: u64) {
    let mut ledger = lock(&LEDGER);
    let bound = ledger.bound.keys().filter(|(owner, _)| *owner == device);
    for (_, resource) in Vec::from_iter(bound.copied()) {
        ledger.unbind(device, resource);
    }
    ledger.sums.forget_names(device);
    if let Some(tracks) = ledger
        .budgets
        .remove(&device)
        .filter(|_| demand().topics.has(Topic::Memory))
    {
        let usages = tracks.into_iter().step_by(2).map(|(track, _)| (track, 0));
        let event = Event::MemoryTotals(host::boot_time(), usages.collect());
        outbox::publish_event(demand().epoch, Topic::Memory, event);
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
    let mut ledger = lock(&LEDGER);
    if let Some(Peak {
        time,
        epoch,
        census,
        ..
    }) = ledger.peak.take()
    {
        outbox::publish_event(
            epoch,
            Topic::Memory,
            Event::MemoryCensus(time, census.into()),
        );
    }
    let census = ledger.census();
    let mut earlier = Vec::new();
    if earlier_than > 0 {
        // The driver has not been asked since the last session.
        ledger.budgets.clear();
        earlier.extend(
            ledger
                .live
                .values()
                .filter(|live| live.since < earlier_than),
        );
    }
    let heaps = ledger
        .heaps
        .values()
        .chain(ledger.budgets.values().flatten())
        .cloned();
    let statement = Statement {
        time: host::boot_time(),
        earlier,
        totals: heaps.chain([ledger.total()]).collect(),
        census: census.into(),
    };
    outbox::send(Message::Statement(instance, statement));
}
