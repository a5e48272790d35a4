//! Results that the GPU cannot copy, which the host reads out of the query pool: those of hardware
//! counters, and the timestamps of some queues.
//!
//! The program may run a buffer again as soon as it has finished, before our worker has looked.
//! So whoever is about to reset slots first rescues the values that are still wanted from them.

use std::sync::Mutex;

use ash::vk;
use stagelight_format::counters::readings::UNAVAILABLE;
use stagelight_runtime::host::lock;

use super::{Run, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(u64);

struct Read {
    ticket: Ticket,
    parts: Vec<Part>,
}

struct Part {
    run: Run,
    /// How many hardware counters each query has. `None` for timestamps.
    counters: Option<u32>,
    /// The place of its first value among the submission's.
    first: usize,
    /// Once they have been read.
    values: Option<Vec<u64>>,
}

#[derive(Default)]
pub struct HostReads(Mutex<(u64, Vec<Read>)>);

impl HostReads {
    /// `copied` tells whether the GPU copies the timestamps among `sources`.
    pub fn expect(&self, sources: &[Source], copied: bool) -> Ticket {
        let mut next = 0;
        let parts = sources.iter().filter_map(|&source| {
            let first = next;
            next += source.count() as usize;
            let (run, counters) = match source {
                Source::Slots(run) if !copied => (run, None),
                Source::Hardware(run, counters) => (run, Some(counters)),
                _ => return None,
            };
            Some(Part {
                run,
                counters,
                first,
                values: None,
            })
        });
        let (issued, reads) = &mut *lock(&self.0);
        *issued += 1;
        let (ticket, parts) = (Ticket(*issued), parts.collect());
        reads.push(Read { ticket, parts });
        ticket
    }

    /// Reads every awaited value within `resets`. It does not wait.
    ///
    /// # Safety
    /// The device is live, and the work that last wrote those slots has finished.
    pub unsafe fn rescue(&self, vk: &ash::Device, resets: &[Run]) {
        let reads = &mut lock(&self.0).1;
        for part in reads.iter_mut().flat_map(|read| &mut read.parts) {
            if part.values.is_none() && resets.iter().any(|reset| reset.overlaps(part.run)) {
                // SAFETY: the caller's promise.
                part.values = Some(unsafe { fetch(vk, part.run, part.counters) });
            }
        }
    }

    /// Fills in the ticket's places among the submission's values.
    ///
    /// # Safety
    /// The device is live, and the ticket's submission has finished.
    pub unsafe fn redeem(&self, vk: &ash::Device, ticket: Ticket, into: &mut [u64]) {
        // The lock is held while reading, so that nobody resets these slots meanwhile.
        let reads = &mut lock(&self.0).1;
        for read in reads.extract_if(.., |read| read.ticket == ticket) {
            for mut part in read.parts {
                // SAFETY: the caller's promise.
                let values = part
                    .values
                    .take()
                    .unwrap_or_else(|| unsafe { fetch(vk, part.run, part.counters) });
                into[part.first..][..values.len()].copy_from_slice(&values);
            }
        }
    }

    pub fn cancel(&self, ticket: Ticket) {
        lock(&self.0).1.retain(|read| read.ticket != ticket);
    }
}

/// Reads timestamps, or else queries of so many hardware counters. A timestamp that is not
/// available stays 0, and so counts as bad.
///
/// # Safety
/// The device is live.
pub unsafe fn fetch(vk: &ash::Device, run: Run, counters: Option<u32>) -> Vec<u64> {
    let (width, blank, flags) = match counters {
        Some(counters) => (counters, UNAVAILABLE, vk::QueryResultFlags::empty()),
        None => (1, 0, vk::QueryResultFlags::TYPE_64),
    };
    let mut values = vec![blank; (run.count * width) as usize];
    let (size, data) = (size_of_val(&values[..]), values.as_mut_ptr().cast());
    let (get, stride) = (vk.fp_v1_0().get_query_pool_results, u64::from(width) * 8);
    // SAFETY: the caller's promise, and there is room for the run.
    match unsafe {
        get(
            vk.handle(),
            run.pool,
            run.first,
            run.count,
            size,
            data,
            stride,
            flags,
        )
    } {
        vk::Result::SUCCESS => {}
        // Counters that are not ready may have been written all the same.
        vk::Result::NOT_READY if counters.is_none() => {}
        _ => values.fill(blank),
    }
    values
}
