//! Timestamp queries, handed out in blocks so that recording threads seldom meet at the lock.

use std::vec::Drain;

use ash::vk;
use stagelight_format::timeline::MissingCause;
use stagelight_runtime::host::lock;

use super::Storage;
use super::range::QueryRange;
use crate::log::debug_once;

const BLOCKS_PER_POOL: u32 = 64;
/// How many blocks are kept reset for families that cannot reset their own.
const RESET_RESERVE: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pool: vk::QueryPool,
    first: u32,
    markers: vk::Buffer,
}

impl Block {
    /// The most that one timestamp can take: one for each of 32 views, twice.
    pub const SLOTS: u32 = 64;

    pub fn range(self) -> QueryRange {
        QueryRange {
            pool: self.pool,
            first: self.first,
            count: Self::SLOTS,
            markers: self.markers,
        }
    }
}

/// Whether the GPU has executed a submission, and so the resets in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Executed {
    Yes,
    No,
}

#[derive(Default)]
pub struct BlockAllocator {
    pools: Vec<vk::QueryPool>,
    free: Vec<Block>,
    /// Free, and known to have been reset.
    reset_blocks: Vec<Block>,
    being_reset: usize,
}

impl BlockAllocator {
    fn take(&mut self, storage: &Storage) -> Result<Block, MissingCause> {
        if self.free.is_empty() {
            let vk = &storage.vk;
            let count = BLOCKS_PER_POOL * Block::SLOTS;
            let info = vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::TIMESTAMP)
                .query_count(count);
            // SAFETY: storage is only asked during the program's calls on its device.
            let pool = unsafe { vk.create_query_pool(&info, None) };
            let pool = pool.map_err(|error| {
                debug_once!(?error, "a pool of timestamp queries could not be created");
                MissingCause::OutOfMemory
            })?;
            self.pools.push(pool);
            if let Some(reset) = storage.reset_on_host {
                // SAFETY: the feature is enabled, and the pool is new.
                unsafe { reset(vk.handle(), pool, 0, count) };
            }
            let markers = storage.add_markers(pool, count);
            // Blocks are taken in rising order, so that neighbours merge into one reset and copy.
            let firsts = (0..BLOCKS_PER_POOL).rev().map(|index| index * Block::SLOTS);
            self.free.extend(firsts.map(|first| Block {
                pool,
                first,
                markers,
            }));
        }
        self.free.pop().ok_or(MissingCause::OutOfMemory)
    }

    /// # Safety
    /// As for [`Storage::destroy`].
    pub unsafe fn destroy(&mut self, vk: &ash::Device) {
        for pool in std::mem::take(self).pools {
            // SAFETY: the caller's promise.
            unsafe { vk.destroy_query_pool(pool, None) };
        }
    }
}

impl Storage {
    pub fn take_block(&self) -> Result<Block, MissingCause> {
        lock(&self.slots).take(self)
    }

    pub fn take_reset_block(&self) -> Result<Block, MissingCause> {
        lock(&self.slots)
            .reset_blocks
            .pop()
            .ok_or(MissingCause::NoQueryReset)
    }

    pub fn return_blocks(&self, blocks: Drain<Block>) {
        if blocks.len() > 0 {
            lock(&self.slots).free.extend(blocks.rev());
        }
    }

    /// Fills `blocks` with some for the caller to reset, if the clean stock is running low.
    pub fn take_blocks_to_reset(&self, blocks: &mut Vec<Block>) {
        if self.resets_for_other_families {
            let mut slots = lock(&self.slots);
            if slots.reset_blocks.len() + slots.being_reset <= RESET_RESERVE / 2 {
                blocks.extend((0..RESET_RESERVE).map_while(|_| slots.take(self).ok()));
                slots.being_reset += blocks.len();
            }
        }
    }

    pub fn return_reset_blocks(&self, blocks: &mut Vec<Block>, executed: Executed) {
        if !blocks.is_empty() {
            let mut slots = lock(&self.slots);
            slots.being_reset = slots.being_reset.saturating_sub(blocks.len());
            let list = if executed == Executed::Yes {
                &mut slots.reset_blocks
            } else {
                &mut slots.free
            };
            list.extend(blocks.drain(..).rev());
        }
    }
}
