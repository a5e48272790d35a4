//! Builds the batches that the driver gets, when buffers of ours join the program's.

use std::ops::Range;

use ash::vk;
use stagelight_driver::chain::ChainCopy;

use super::batch::{BatchLists, SubmitBatch};

/// One element of the rewritten call.
#[derive(Clone, Copy, Debug)]
pub enum Placement {
    /// The program's batch with this index starts, or else an extra one of ours.
    Batch(Option<usize>),
    /// This is the program's buffer with this index in its batch.
    Program(usize),
    Ours(vk::CommandBuffer),
}

/// The memory of the rewritten batches, which is valid for one call and reused by the next.
#[derive(Default)]
pub struct Rewritten {
    pub placements: Vec<Placement>,
    lists: BatchLists,
    /// This gives, for each new batch, the program's batch that it stands for, and its entries.
    layout: Vec<(Option<usize>, Range<usize>)>,
    /// Each entry has a device mask here.
    masks: Vec<u32>,
    chains: Vec<ChainCopy>,
}

impl Rewritten {
    /// Returns the batches to forward, which are the program's own unless we have added a buffer.
    ///
    /// # Safety
    /// The placements are empty, or have been planned for `originals`, which are valid.
    pub unsafe fn batches<'a, B: SubmitBatch>(&'a mut self, originals: &'a [B]) -> &'a [B] {
        let is_ours = |placement: &Placement| matches!(placement, Placement::Ours(_));
        if !self.placements.iter().any(is_ours) {
            return originals;
        }
        // SAFETY: the caller's promise.
        unsafe { self.lay_out(originals) };
        let (batches, entries) = B::lists(&mut self.lists);
        batches.clear();
        self.chains.clear();
        for (original, range) in &self.layout {
            let mut batch = original.map_or_else(B::default, |index| originals[index]);
            // SAFETY: the batch is a copy of a valid one, or is empty.
            if range.len() != unsafe { batch.entries() }.len() {
                let (entries, masks) = (&entries[range.clone()], &self.masks[range.clone()]);
                // SAFETY: the entries, the masks and the copied chain stay put until the next call.
                self.chains
                    .extend(unsafe { batch.set_entries(entries, masks) });
            }
            if original.is_some() || !range.is_empty() {
                batches.push(batch);
            }
        }
        batches
    }

    /// # Safety
    /// The placements have been planned for `originals`, which are valid.
    unsafe fn lay_out<B: SubmitBatch>(&mut self, originals: &[B]) {
        // Only devices of one card are rewritten.
        const THE_CARD: u32 = 1;
        let (_, entries) = B::lists(&mut self.lists);
        entries.clear();
        self.masks.clear();
        self.layout.clear();
        let (mut programs_entries, mut programs_masks): (&[B::Entry], &[u32]) = (&[], &[]);
        for &placement in &self.placements {
            let (entry, mask) = match placement {
                Placement::Batch(index) => {
                    if let Some(batch) = index.map(|index| &originals[index]) {
                        // SAFETY: the caller guarantees that the program's batches are valid.
                        (programs_entries, programs_masks) =
                            unsafe { (batch.entries(), batch.device_masks()) };
                    }
                    self.layout.push((index, entries.len()..entries.len()));
                    continue;
                }
                Placement::Program(index) => (programs_entries[index], programs_masks.get(index)),
                Placement::Ours(buffer) => (B::entry(buffer), None),
            };
            entries.push(entry);
            self.masks.push(mask.copied().unwrap_or(THE_CARD));
            if let Some((_, range)) = self.layout.last_mut() {
                range.end = entries.len();
            }
        }
    }
}
