//! Results that the GPU cannot copy, which the host reads out of the query pool: those of hardware
//! counters, and the timestamps of some queues.
//!
//! The program may run a buffer again as soon as it has finished, before our worker has looked.
//! So whoever is about to reset slots first rescues the values that are still wanted from them.

use std::sync::Mutex;

use ash::vk;
use stagelight_driver::Family;
use stagelight_format::counters::readings::UNAVAILABLE;
use stagelight_runtime::host::lock;

use super::range::QueryRange;
use super::source::ValueSource;
use crate::log::debug_once;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostReadId(u64);

struct Read {
    id: HostReadId,
    parts: Vec<Part>,
}

struct Part {
    range: QueryRange,
    /// How many hardware counters each query has. `None` for timestamps.
    counters: Option<u32>,
    /// The place of its first value among the submission's.
    first: usize,
    /// Once they have been read.
    values: Option<Vec<u64>>,
}

/// The reads that one device's submissions await.
pub struct HostReads {
    vk: ash::Device,
    awaited: Mutex<AwaitedReads>,
}

#[derive(Default)]
struct AwaitedReads {
    last_id: u64,
    reads: Vec<Read>,
}

impl HostReads {
    pub fn new(vk: ash::Device) -> Self {
        Self {
            vk,
            awaited: Mutex::default(),
        }
    }

    pub fn expect(&self, sources: &[ValueSource], family: &Family) -> HostReadId {
        let mut next = 0;
        let parts = sources.iter().filter_map(|&source| {
            let first = next;
            next += source.count() as usize;
            let (range, counters) = match source {
                ValueSource::Slots(range) if !family.copies_results => (range, None),
                ValueSource::Hardware(range, counters) => (range, Some(counters)),
                _ => return None,
            };
            Some(Part {
                range,
                counters,
                first,
                values: None,
            })
        });
        let mut awaited = lock(&self.awaited);
        awaited.last_id += 1;
        let id = HostReadId(awaited.last_id);
        awaited.reads.push(Read {
            id,
            parts: parts.collect(),
        });
        id
    }

    /// Reads every awaited value within `resets`. It does not wait.
    ///
    /// # Safety
    /// The device is live, and the work that last wrote those slots has finished.
    pub unsafe fn save_before_reset(&self, resets: &[QueryRange]) {
        let reads = &mut lock(&self.awaited).reads;
        for part in reads.iter_mut().flat_map(|read| &mut read.parts) {
            if part.values.is_none() && resets.iter().any(|reset| reset.overlaps(part.range)) {
                // SAFETY: the caller's promise.
                part.values = Some(unsafe { fetch(&self.vk, part.range, part.counters) });
            }
        }
    }

    /// Fills in the ticket's places among the submission's values.
    ///
    /// # Safety
    /// The device is live, and the ticket's submission has finished.
    pub unsafe fn read_into(&self, id: HostReadId, into: &mut [u64]) {
        // The lock is held while reading, so that nobody resets these slots meanwhile.
        let reads = &mut lock(&self.awaited).reads;
        for read in reads.extract_if(.., |read| read.id == id) {
            for mut part in read.parts {
                // SAFETY: the caller's promise.
                let values = part
                    .values
                    .take()
                    .unwrap_or_else(|| unsafe { fetch(&self.vk, part.range, part.counters) });
                into[part.first..][..values.len()].copy_from_slice(&values);
            }
        }
    }

    pub fn cancel(&self, id: HostReadId) {
        lock(&self.awaited).reads.retain(|read| read.id != id);
    }
}

/// Reads timestamps, or else queries of so many hardware counters. A timestamp that is not
/// available stays 0, and so counts as bad.
///
/// # Safety
/// The device is live.
pub unsafe fn fetch(vk: &ash::Device, range: QueryRange, counters: Option<u32>) -> Vec<u64> {
    let (width, blank, flags) = match counters {
        Some(counters) => (counters, UNAVAILABLE, vk::QueryResultFlags::empty()),
        None => (1, 0, vk::QueryResultFlags::TYPE_64),
    };
    let mut values = vec![blank; (range.count * width) as usize];
    let size = size_of_val(&values[..]);
    let data = values.as_mut_ptr().cast();
    let stride = u64::from(width) * 8;
    let get = vk.fp_v1_0().get_query_pool_results;
    // SAFETY: the caller's promise, and there is room for the run.
    let result = unsafe {
        get(
            vk.handle(),
            range.pool,
            range.first,
            range.count,
            size,
            data,
            stride,
            flags,
        )
    };
    match result {
        vk::Result::SUCCESS => {}
        // Counters that are not ready may have been written all the same.
        vk::Result::NOT_READY if counters.is_none() => {}
        error => {
            debug_once!(?error, "the host could not read query results");
            values.fill(blank);
        }
    }
    values
}
