//! How far the GPU has come in an unfinished submission.

use std::hash::{BuildHasher, Hash};

use ash::vk::{self, Handle};
use rustc_hash::{FxBuildHasher, FxHashSet};
use stagelight_runtime::host::{self, lock};

use super::trail::{Trail, checkpoint};
use crate::flight::Suspect;
use crate::queue::Queue;
use crate::replay::StuckStage;
use crate::storage::{self, Run, Source};

#[derive(Default)]
pub struct Evidence {
    /// Changes when the GPU is seen to move.
    pub fingerprint: u64,
    /// Whether it would show that the submission has begun.
    pub would_tell: bool,
    /// How many values it has passed of how many, and what proves that.
    proof: Option<(usize, usize, &'static str)>,
}

impl Evidence {
    /// # Safety
    /// The device is live.
    pub unsafe fn gather(queue: &Queue, suspect: &Suspect) -> Self {
        let device = &queue.device;
        // With the place of each timestamp among the values, which also hold counts.
        let (mut runs, mut places, mut values) = (Vec::new(), Vec::new(), 0);
        for &source in &suspect.sources {
            let first = values;
            values += source.count() as usize;
            if let Source::Slots(run) = source {
                runs.push(run);
                places.extend(first..values);
            }
        }
        let slots = || {
            runs.iter()
                .flat_map(|it| it.slots().map(|slot| (it.pool, slot)))
        };
        // A slot that serves twice does not tell which time it was written.
        let is_saved = |source: &Source| matches!(source, Source::Saved { .. });
        let is_plain = !suspect.sources.iter().any(is_saved)
            && slots().collect::<FxHashSet<_>>().len() == slots().count();

        let mut evidence = Self::default();
        let mut weigh = |name, seen: u64, passed: Option<Vec<bool>>| {
            evidence.fingerprint ^= seen;
            if let Some(passed) = passed.filter(|_| is_plain && evidence.proof.is_none()) {
                evidence.would_tell = true;
                let last = passed.iter().rposition(|&passed| passed);
                evidence.proof = last.map(|last| (places[last] + 1, values, name));
            }
        };
        let lost = device.loss.is_known();
        match device.trail {
            _ if !queue.family.copies_results => {}
            Trail::Markers(_) => {
                // SAFETY: the caller's promise.
                let set = unsafe { device.storage.read_markers(&runs) };
                // Markers are cleared on submit, when another execution may yet set them.
                weigh(
                    "buffer markers",
                    hash(&set),
                    set.filter(|_| !suspect.overlaps),
                );
            }
            Trail::Checkpoints(_, get) if lost => {
                // SAFETY: the caller's promise, and the device is lost.
                let last = unsafe { last_checkpoint(queue, get) };
                // Slots serve again, so the last of an earlier submission proves nothing.
                let earlier = lock(&queue.reader)
                    .last_slot
                    .map(|(pool, slot)| checkpoint(pool, slot));
                let last = last.filter(|&last| Some(last) != earlier);
                let passed = slots().map(|(pool, slot)| Some(checkpoint(pool, slot)) == last);
                weigh("checkpoints", 0, Some(passed.collect()));
            }
            Trail::Checkpoints(..) | Trail::None => {}
        }
        if !lost && device.reads_pending_queries() {
            // SAFETY: the caller's promise, and each of the device's queries has been reset.
            let fetch = |&run: &Run| unsafe { storage::fetch(&device.vk, run, None) };
            let ticks: Vec<u64> = runs.iter().flat_map(fetch).collect();
            // SAFETY: the caller's promise.
            weigh(
                "queries",
                hash(&ticks),
                Some(unsafe { are_fresh(queue, suspect, &ticks) }),
            );
        }
        evidence
    }

    /// With the name of what proves it.
    pub fn stage(&self, queue: &Queue, suspect: &Suspect) -> Option<(StuckStage, &'static str)> {
        let (reached, timestamps, name) = self.proof?;
        let assembler = &lock(&queue.reader).assembler;
        let stage = assembler.stuck_stage(suspect.resync, &suspect.executions, reached, timestamps);
        Some((stage?, name))
    }
}

fn hash(seen: &impl Hash) -> u64 {
    FxBuildHasher.hash_one(seen)
}

/// Until the submission has begun and reset them, its queries hold an earlier one's results.
///
/// # Safety
/// The device is live.
unsafe fn are_fresh(queue: &Queue, suspect: &Suspect, ticks: &[u64]) -> Vec<bool> {
    let device = &queue.device;
    // SAFETY: the caller's promise.
    let sample = unsafe { device.sample_clocks() };
    let (reader, mut clock) = (lock(&queue.reader), lock(&device.clock));
    if let Some(sample) = sample {
        clock.calibrate(sample);
    }
    let life = suspect.call.time..host::boot_time();
    let is_fresh = |&tick: &u64| clock.is_new(tick, &life, &reader.clock);
    ticks.iter().map(is_fresh).collect()
}

/// The last checkpoint before which all work has completed.
///
/// # Safety
/// The device is live, and lost.
unsafe fn last_checkpoint(queue: &Queue, get: vk::PFN_vkGetQueueCheckpointDataNV) -> Option<usize> {
    let (handle, mut count) = (vk::Queue::from_raw(queue.info.handle), 0);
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
        .find(|it| it.stage == vk::PipelineStageFlags::BOTTOM_OF_PIPE);
    completed.map(|it| it.p_checkpoint_marker.addr())
}
