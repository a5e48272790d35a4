//! Results from queues that cannot copy them, which the host reads out of the query pool.
//!
//! The program may run a buffer again as soon as it has finished, before our worker has looked.
//! So whoever is about to reset slots first rescues the values that are still wanted from them.

use std::sync::Mutex;

use ash::vk;

use super::{Run, Source};
use crate::host::lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(u64);

struct Read {
    ticket: Ticket,
    /// Each run with its values, once they have been read.
    runs: Vec<(Run, Option<Vec<u64>>)>,
}

#[derive(Default)]
pub struct HostReads(Mutex<(u64, Vec<Read>)>);

impl HostReads {
    pub fn expect(&self, sources: &[Source]) -> Ticket {
        let runs = sources.iter().filter_map(|source| match source {
            Source::Slots(run) => Some((*run, None)),
            Source::Saved { .. } => None,
        });
        let (issued, reads) = &mut *lock(&self.0);
        *issued += 1;
        let (ticket, runs) = (Ticket(*issued), runs.collect());
        reads.push(Read { ticket, runs });
        ticket
    }

    /// Reads every awaited value within `resets`. It does not wait.
    ///
    /// # Safety
    /// The device is live, and the work that last wrote those slots has finished.
    pub unsafe fn rescue(&self, vk: &ash::Device, resets: &[Run]) {
        let reads = &mut lock(&self.0).1;
        for (run, values) in reads.iter_mut().flat_map(|read| &mut read.runs) {
            if values.is_none() && resets.iter().any(|reset| reset.overlaps(*run)) {
                // SAFETY: the caller's promise.
                *values = Some(unsafe { fetch(vk, *run) });
            }
        }
    }

    /// # Safety
    /// The device is live, and the ticket's submission has finished.
    pub unsafe fn redeem(&self, vk: &ash::Device, ticket: Ticket, into: &mut Vec<u64>) {
        // The lock is held while reading, so that nobody resets these slots meanwhile.
        let reads = &mut lock(&self.0).1;
        for read in reads.extract_if(.., |read| read.ticket == ticket) {
            for (run, values) in read.runs {
                // SAFETY: the caller's promise.
                into.extend(values.unwrap_or_else(|| unsafe { fetch(vk, run) }));
            }
        }
    }

    pub fn cancel(&self, ticket: Ticket) {
        lock(&self.0).1.retain(|read| read.ticket != ticket);
    }
}

/// A value that is not available stays 0, and so counts as bad.
///
/// # Safety
/// The device is live.
pub unsafe fn fetch(vk: &ash::Device, run: Run) -> Vec<u64> {
    let mut values = vec![0u64; run.count as usize];
    let flags = vk::QueryResultFlags::TYPE_64;
    // SAFETY: the caller's promise, and there is room for the run.
    match unsafe { vk.get_query_pool_results(run.pool, run.first, &mut values, flags) } {
        Ok(()) | Err(vk::Result::NOT_READY) => {}
        Err(_) => values.fill(0),
    }
    values
}
