//! Timestamp queries, handed out in blocks so that recording threads seldom meet at the lock.

use std::vec::Drain;

use ash::vk;
use stagelight_format::timeline::MissingCause;
use stagelight_runtime::host::lock;

use super::{Run, Storage};

const BLOCKS_PER_POOL: u32 = 64;
/// How many blocks are kept reset for families that cannot reset their own.
const CLEAN_STOCK: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pool: vk::QueryPool,
    first: u32,
    markers: vk::Buffer,
}

impl Block {
    /// The most that one timestamp can take: one for each of 32 views, twice.
    pub const SLOTS: u32 = 64;

    pub fn run(self) -> Run {
        Run {
            pool: self.pool,
            first: self.first,
            count: Self::SLOTS,
            markers: self.markers,
        }
    }
}

#[derive(Default)]
pub struct Slots {
    pools: Vec<vk::QueryPool>,
    free: Vec<Block>,
    /// Free, and known to have been reset.
    clean: Vec<Block>,
    being_cleaned: usize,
}

impl Slots {
    fn take(&mut self, storage: &Storage) -> Result<Block, MissingCause> {
        if self.free.is_empty() {
            let (vk, count) = (&storage.vk, BLOCKS_PER_POOL * Block::SLOTS);
            let info = vk::QueryPoolCreateInfo::default()
                .query_type(vk::QueryType::TIMESTAMP)
                .query_count(count);
            // SAFETY: storage is only asked during the program's calls on its device.
            let pool = unsafe { vk.create_query_pool(&info, None) };
            let pool = pool.map_err(|_| MissingCause::OutOfMemory)?;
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

    pub fn take_clean_block(&self) -> Result<Block, MissingCause> {
        lock(&self.slots)
            .clean
            .pop()
            .ok_or(MissingCause::NoQueryReset)
    }

    pub fn return_blocks(&self, blocks: Drain<Block>) {
        if blocks.len() > 0 {
            lock(&self.slots).free.extend(blocks.rev());
        }
    }

    /// Fills `blocks` with some for the caller to reset, if the clean stock is running low.
    pub fn take_for_cleaning(&self, blocks: &mut Vec<Block>) {
        if self.lends_resets {
            let mut slots = lock(&self.slots);
            if slots.clean.len() + slots.being_cleaned <= CLEAN_STOCK / 2 {
                blocks.extend((0..CLEAN_STOCK).map_while(|_| slots.take(self).ok()));
                slots.being_cleaned += blocks.len();
            }
        }
    }

    pub fn return_from_cleaning(&self, blocks: &mut Vec<Block>, were_reset: bool) {
        if !blocks.is_empty() {
            let mut slots = lock(&self.slots);
            slots.being_cleaned = slots.being_cleaned.saturating_sub(blocks.len());
            let list = if were_reset {
                &mut slots.clean
            } else {
                &mut slots.free
            };
            list.extend(blocks.drain(..).rev());
        }
    }
}
