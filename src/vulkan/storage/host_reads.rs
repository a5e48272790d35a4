//! Results that the host reads out of the query pools, which costs the GPU nothing.
//!
//! The program may run a buffer again as soon as it has finished, before our worker has looked. So
//! each recording keeps a [`ReadTicket`], and whoever is about to reset its slots first reads the
//! values that are still wanted from them.

use std::sync::{Arc, Mutex};

use ash::prelude::VkResult;
use ash::vk;
use stagelight_format::counters::readings::UNAVAILABLE;
use stagelight_runtime::host::lock;

use super::source::ValueSource;
use crate::log::debug_once;

/// Says who moves a submission's values out of the query pools.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Readout {
    #[default]
    Host,
    /// The GPU copies all but hardware counters, which few drivers can copy.
    GpuCopy,
}

impl Readout {
    fn leaves_to_host(self, source: ValueSource) -> bool {
        self == Self::Host || matches!(source, ValueSource::Hardware(..))
    }
}

/// What the host reads for one submission. It serves again when the submission does.
#[derive(Clone, Default)]
pub struct HostRead {
    progress: Arc<Mutex<Progress>>,
    /// This number tells one use from the next, so that old tickets do nothing.
    generation: u64,
}

#[derive(Default)]
struct Progress {
    generation: u64,
    readout: Readout,
    sources: Vec<ValueSource>,
    /// This many of the sources have been read.
    done: usize,
    /// These are the values of those sources, with zeros for what the GPU copies.
    values: Vec<u64>,
    /// Whether a value was not there when its execution had finished.
    has_gaps: bool,
}

/// Leads from a recording to the values of its latest execution.
pub struct ReadTicket {
    read: HostRead,
    /// This many of the submission's sources are complete once that execution has finished.
    sources: usize,
}

impl Progress {
    /// # Safety
    /// The device is live, and nobody is resetting the queries of the first `count` sources.
    unsafe fn read_up_to(&mut self, vk: &ash::Device, count: usize) {
        for &source in self.sources.iter().take(count).skip(self.done) {
            if self.readout.leaves_to_host(source) {
                // SAFETY: the caller's promise.
                self.has_gaps |= unsafe { fetch(vk, source, &mut self.values) }.is_err();
            } else {
                let count = self.values.len() + source.count() as usize;
                self.values.resize(count, 0);
            }
            self.done += 1;
        }
    }
}

impl HostRead {
    /// Returns the ticket for an execution whose values are among the first `sources`.
    pub fn ticket(&self, sources: usize) -> ReadTicket {
        ReadTicket {
            read: self.clone(),
            sources,
        }
    }

    /// Makes the tickets valid, now that the submission's sources are known.
    pub fn expect(&self, sources: &[ValueSource], readout: Readout) {
        let progress = &mut *lock(&self.progress);
        progress.generation = self.generation;
        progress.readout = readout;
        progress.sources.extend(sources);
    }

    /// Voids the tickets, and prepares for the submission's next use.
    pub fn clear(&mut self) {
        self.generation += 1;
        let progress = &mut *lock(&self.progress);
        progress.sources.clear();
        progress.values.clear();
        progress.done = 0;
        progress.has_gaps = false;
    }

    /// Reads the values that have come, and fails unless all have: with `INCOMPLETE` if the rest
    /// never will. It does not wait for the GPU.
    ///
    /// # Safety
    /// The device is live. The host is to read all values, and has reset their queries.
    pub unsafe fn poll(&self, vk: &ash::Device, has_ended: bool) -> VkResult<()> {
        let progress = &mut *lock(&self.progress);
        if has_ended {
            // SAFETY: the device is live, and slots are reset only after a ticket has had them read.
            unsafe { progress.read_up_to(vk, usize::MAX) };
        }
        let Progress {
            sources,
            done,
            values,
            has_gaps,
            ..
        } = progress;
        if let Some(&ValueSource::Slots(range)) = sources[*done..].last() {
            // Most polls come too early, and one query is enough to tell that.
            let (last, known) = (ValueSource::Slots(range.last()), values.len());
            // SAFETY: the device is live, and slots are reset only after a ticket has had them read.
            let result = unsafe { fetch(vk, last, values) };
            values.truncate(known);
            result?;
        }
        for &source in &sources[*done..] {
            let known = values.len();
            // SAFETY: the device is live, and slots are reset only after a ticket has had them read.
            unsafe { fetch(vk, source, values) }.inspect_err(|_| values.truncate(known))?;
            *done += 1;
        }
        if *has_gaps {
            return Err(vk::Result::INCOMPLETE);
        }
        Ok(())
    }

    /// Returns whether the timestamp with this index among the values has been written.
    ///
    /// # Safety
    /// The device is live, and the submission has finished or never will.
    pub unsafe fn has_timestamp(&self, vk: &ash::Device, index: u32) -> bool {
        let mut progress = lock(&self.progress);
        // SAFETY: the device is live, and slots are reset only after a ticket has had them read.
        unsafe { progress.read_up_to(vk, usize::MAX) };
        let value = progress.values.get(index as usize);
        value.is_some_and(|&ticks| ticks != 0)
    }

    /// Fills in the host's part of the submission's values.
    ///
    /// # Safety
    /// The device is live, and the submission has finished.
    pub unsafe fn read_into(&self, vk: &ash::Device, values: &mut [u64]) {
        let mut progress = lock(&self.progress);
        // SAFETY: the device is live, and slots are reset only after a ticket has had them read.
        unsafe { progress.read_up_to(vk, usize::MAX) };
        let mut first = 0;
        for &source in &progress.sources {
            let range = first..first + source.count() as usize;
            first = range.end;
            if progress.readout.leaves_to_host(source) {
                values[range.clone()].copy_from_slice(&progress.values[range]);
            }
        }
    }
}

impl ReadTicket {
    /// Reads the execution's values, unless the worker has done so. It does not wait for the GPU.
    ///
    /// # Safety
    /// The device is live, and the execution has finished.
    pub unsafe fn redeem(self, vk: &ash::Device) {
        let mut progress = lock(&self.read.progress);
        if progress.generation == self.read.generation {
            // SAFETY: the device is live, and slots are reset only after a ticket has had them
            // read. Work that was submitted before the execution has finished with it.
            unsafe { progress.read_up_to(vk, self.sources) };
        }
    }
}

/// Appends a source's values, without waiting for any. A timestamp that is not available is 0, and
/// so counts as bad. It fails unless all were available.
///
/// # Safety
/// The device is live, and nobody is resetting these queries on the host.
pub unsafe fn fetch(vk: &ash::Device, source: ValueSource, values: &mut Vec<u64>) -> VkResult<()> {
    let wide = vk::QueryResultFlags::TYPE_64;
    let (range, blank, flags) = match source {
        ValueSource::Slots(range) => (Some(range), 0, wide),
        ValueSource::Statistics(range, _) => (Some(range), UNAVAILABLE, wide),
        ValueSource::Hardware(range, _) => (Some(range), UNAVAILABLE, Default::default()),
        ValueSource::Saved { .. } => (None, 0, wide),
    };
    let first = values.len();
    values.resize(first + source.count() as usize, blank);
    let (Some(range), values) = (range, &mut values[first..]) else {
        return Ok(());
    };
    let size = size_of_val(values);
    let stride = size as u64 / u64::from(range.count);
    let get = vk.fp_v1_0().get_query_pool_results;
    // SAFETY: the caller's promise, and `values` has room for every query of the range.
    let result = unsafe {
        get(
            vk.handle(),
            range.pool,
            range.first,
            range.count,
            size,
            values.as_mut_ptr().cast(),
            stride,
            flags,
        )
    };
    match result {
        vk::Result::SUCCESS => {}
        // Hardware counters that are not ready may have been written all the same.
        vk::Result::NOT_READY if !matches!(source, ValueSource::Hardware(..)) => {}
        error => {
            debug_once!(?error, "the host could not read query results");
            values.fill(blank);
        }
    }
    result.result()
}
