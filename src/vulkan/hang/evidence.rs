//! How far the GPU has come in an unfinished submission.

use std::hash::{BuildHasher, Hash};

use ash::vk::{self, Handle};
use rustc_hash::{FxBuildHasher, FxHashSet};
use stagelight_runtime::host::{self, lock};

use crate::in_flight::SubmissionSnapshot;
use crate::readback::ReadbackContext;
use crate::replay::StuckStage;
use crate::storage::{self, Breadcrumbs, ValueSource, checkpoint};

#[derive(Default)]
pub struct Evidence {
    /// Changes when the GPU is seen to move.
    pub fingerprint: u64,
    /// Whether it would show that the submission has begun.
    pub would_tell: bool,
    /// How many values it has passed of how many, and what proves that.
    proof: Option<Proof>,
}

/// Shows that the GPU has passed `reached` of a submission's `total` values.
#[derive(Clone, Copy)]
struct Proof {
    reached: usize,
    total: usize,
    /// The report names this kind of evidence.
    source: &'static str,
}

impl Evidence {
    /// # Safety
    /// The device is live.
    pub unsafe fn gather(queue: &ReadbackContext, snapshot: &SubmissionSnapshot) -> Self {
        // With the place of each timestamp among the values, which also hold counts.
        let mut ranges = Vec::new();
        let mut value_indices = Vec::new();
        let mut values = 0;
        for &source in &snapshot.sources {
            let first = values;
            values += source.count() as usize;
            if let ValueSource::Slots(range) = source {
                ranges.push(range);
                value_indices.extend(first..values);
            }
        }
        let slots = || {
            ranges
                .iter()
                .flat_map(|range| range.slots().map(|slot| (range.pool, slot)))
        };
        // A slot that serves twice does not tell which time it was written.
        let is_saved = |source: &ValueSource| matches!(source, ValueSource::Saved { .. });
        let is_plain = !snapshot.sources.iter().any(is_saved)
            && slots().collect::<FxHashSet<_>>().len() == slots().count();

        let mut evidence = Self::default();
        let mut weigh = |name, seen: u64, passed: Option<Vec<bool>>| {
            evidence.fingerprint ^= seen;
            if let Some(passed) = passed.filter(|_| is_plain && evidence.proof.is_none()) {
                evidence.would_tell = true;
                let last = passed.iter().rposition(|&passed| passed);
                evidence.proof = last.map(|last| Proof {
                    reached: value_indices[last] + 1,
                    total: values,
                    source: name,
                });
            }
        };
        let lost = queue.loss.is_known();
        match queue.storage.breadcrumbs {
            _ if !queue.family.copies_results => {}
            Breadcrumbs::Markers(_) => {
                // SAFETY: the caller's promise.
                let set = unsafe { queue.storage.read_markers(&ranges) };
                // Markers are cleared on submit, when another execution may yet set them.
                weigh(
                    "buffer markers",
                    hash(&set),
                    set.filter(|_| !snapshot.overlaps),
                );
            }
            Breadcrumbs::Checkpoints(_, get) if lost => {
                // SAFETY: the caller's promise, and the device is lost.
                let last = unsafe { last_checkpoint(queue, get) };
                // Slots serve again, so the last of an earlier submission proves nothing.
                let earlier = lock(queue.reader)
                    .last_slot
                    .map(|(pool, slot)| checkpoint(pool, slot));
                let last = last.filter(|&last| Some(last) != earlier);
                let passed = slots().map(|(pool, slot)| Some(checkpoint(pool, slot)) == last);
                weigh("checkpoints", 0, Some(passed.collect()));
            }
            Breadcrumbs::Checkpoints(..) | Breadcrumbs::Off | Breadcrumbs::Unsupported => {}
        }
        // The host may look at unfinished queries only if each has been reset, and if that does not
        // block.
        if !lost && queue.dispatch.reset_on_host.is_some() && !queue.quirks.blocking_query_reads {
            let mut ticks = Vec::new();
            let no_resets = queue.storage.hold_host_resets();
            for &range in &ranges {
                // SAFETY: the device is live, each of its queries has once been reset, and the host
                // resets none meanwhile.
                _ = unsafe {
                    storage::fetch(&queue.dispatch.vk, ValueSource::Slots(range), &mut ticks)
                };
            }
            drop(no_resets);
            // SAFETY: the caller's promise.
            weigh(
                "queries",
                hash(&ticks),
                Some(unsafe { are_fresh(queue, snapshot, &ticks) }),
            );
        }
        evidence
    }

    /// Returns the stuck stage, with the name of what proves it.
    pub fn stage(
        &self,
        queue: &ReadbackContext,
        snapshot: &SubmissionSnapshot,
    ) -> Option<(StuckStage, &'static str)> {
        let Proof {
            reached,
            total,
            source,
        } = self.proof?;
        let assembler = &lock(queue.reader).assembler;
        let stage = assembler.stuck_stage(snapshot.resync, &snapshot.executions, reached, total);
        Some((stage?, source))
    }
}

fn hash(seen: &impl Hash) -> u64 {
    FxBuildHasher.hash_one(seen)
}

/// Queries that the queue resets hold an earlier submission's results until this one has begun.
///
/// # Safety
/// The device is live.
unsafe fn are_fresh(
    queue: &ReadbackContext,
    snapshot: &SubmissionSnapshot,
    ticks: &[u64],
) -> Vec<bool> {
    // SAFETY: the caller's promise.
    let sample = unsafe { queue.clock.sample() };
    let reader = lock(queue.reader);
    let mut clock = queue.clock.lock();
    if let Some(sample) = sample {
        clock.calibrate(sample);
    }
    let life = snapshot.call.time..host::boot_time();
    let is_fresh = |&tick: &u64| clock.is_new(tick, &life, &reader.clock);
    ticks.iter().map(is_fresh).collect()
}

/// Returns the last checkpoint before which all work has completed.
///
/// # Safety
/// The device is live, and lost.
unsafe fn last_checkpoint(
    queue: &ReadbackContext,
    get: vk::PFN_vkGetQueueCheckpointDataNV,
) -> Option<usize> {
    let handle = vk::Queue::from_raw(queue.info.handle);
    let mut count = 0;
    // SAFETY: the caller's promise, and there is room for `count`.
    let all = unsafe {
        get(handle, &mut count, std::ptr::null_mut());
        let mut all = vec![vk::CheckpointDataNV::default(); count as usize];
        get(handle, &mut count, all.as_mut_ptr());
        all.truncate(count as usize);
        all
    };
    let completed = all
        .iter()
        .find(|checkpoint| checkpoint.stage == vk::PipelineStageFlags::BOTTOM_OF_PIPE);
    completed.map(|checkpoint| checkpoint.p_checkpoint_marker.addr())
}
