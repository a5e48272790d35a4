//! The queries of one recording or submission: which slots to reset, and where each value is.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use stagelight_format::timeline::MissingCause;

use super::Storage;
use super::counter_pools::{CounterSlots, PoolFormat};
use super::range::QueryRange;
use super::results::Region;
use super::slots::Block;
use super::source::ValueSource;
use crate::replay::Mark;

/// Says what becomes of the query slots when their timestamps are forgotten.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slots {
    /// About as many are kept as were last needed, so that the next use takes no lock.
    Keep,
    Release,
}

pub struct Queries {
    storage: Arc<Storage>,
    /// Whether the slots must come already reset, and so serve only once.
    needs_reset_slots: bool,
    blocks: Vec<Block>,
    /// Slots are counted across `blocks`.
    next_slot: u32,
    /// By how many slots the last reset and the last source can both simply grow.
    room: u32,
    regions: Vec<Region>,
    /// These slots must be reset before each execution.
    pub resets: Vec<QueryRange>,
    /// The sources stand in the order of their values.
    pub sources: Vec<ValueSource>,
    pub values: u32,
    /// Which of the values are counts, and not timestamps.
    pub counts: Vec<Range<u32>>,
    /// Whether any of the sources is a hardware counter's query.
    pub has_hardware: bool,
    counter_slots: Vec<CounterSlots>,
    /// So many sources are no longer merged with later ones.
    sealed: usize,
}

impl Queries {
    pub fn new(storage: Arc<Storage>, needs_reset_slots: bool) -> Self {
        Self {
            storage,
            needs_reset_slots,
            blocks: Vec::new(),
            next_slot: 0,
            room: 0,
            regions: Vec::new(),
            resets: Vec::new(),
            sources: Vec::new(),
            values: 0,
            counts: Vec::new(),
            has_hardware: false,
            counter_slots: Vec::new(),
            sealed: 0,
        }
    }

    /// Forgets every timestamp. With `keep`, it holds on to as many slots as it last needed.
    pub fn clear(&mut self, slots: Slots) {
        let needed = self.next_slot.div_ceil(Block::SLOTS) as usize;
        // Borrowed slots are scarce, and the rest of the last block is still reset.
        let (spent, next_slot) = match self.next_slot {
            _ if slots == Slots::Release => (self.blocks.len(), 0),
            used if self.needs_reset_slots => ((used / Block::SLOTS) as usize, used % Block::SLOTS),
            _ if self.blocks.len() > 2 * needed + 1 => (self.blocks.len(), 0),
            _ => (0, 0),
        };
        self.storage.return_blocks(self.blocks.drain(..spent));
        for region in self.regions.drain(..) {
            self.storage.return_region(region);
        }
        self.resets.clear();
        self.sources.clear();
        self.counts.clear();
        self.counter_slots.clear();
        self.has_hardware = false;
        self.room = 0;
        self.next_slot = next_slot;
        self.values = 0;
        self.sealed = 0;
    }

    /// Finds a slot for one timestamp. Under multiview it takes one per view, and the first counts.
    #[inline(always)]
    pub fn allocate(&mut self, views: u32) -> Result<(QueryRange, Mark), MissingCause> {
        let (1, 1.., Some(reset), Some(ValueSource::Slots(range))) = (
            views,
            self.room,
            self.resets.last_mut(),
            self.sources.last_mut(),
        ) else {
            return self.begin_range(views);
        };
        let slot = QueryRange {
            first: range.first + range.count,
            count: 1,
            ..*range
        };
        reset.count += 1;
        range.count += 1;
        self.room -= 1;
        self.next_slot += 1;
        self.values += 1;
        Ok((slot, Mark::Timestamp(self.values - 1)))
    }

    #[inline(never)]
    fn begin_range(&mut self, views: u32) -> Result<(QueryRange, Mark), MissingCause> {
        if self.next_slot % Block::SLOTS + views > Block::SLOTS {
            self.next_slot = self.next_slot.next_multiple_of(Block::SLOTS);
        }
        let index = (self.next_slot / Block::SLOTS) as usize;
        if index == self.blocks.len() {
            self.blocks.push(if self.needs_reset_slots {
                self.storage.take_reset_block()?
            } else {
                self.storage.take_block()?
            });
        }
        let block = self.blocks[index].range();
        let slot = QueryRange {
            first: block.first + self.next_slot % Block::SLOTS,
            count: 1,
            ..block
        };
        self.next_slot += views;
        self.add_reset(QueryRange {
            count: views,
            ..slot
        });
        let mark = Mark::Timestamp(self.values);
        self.add_source(ValueSource::Slots(slot));
        if views == 1 {
            self.room = self.next_slot.next_multiple_of(Block::SLOTS) - self.next_slot;
        }
        Ok((slot, mark))
    }

    /// Returns the slot of the last timestamp.
    pub fn last_slot(&self) -> Option<(vk::QueryPool, u32)> {
        self.sources.iter().rev().find_map(|source| match source {
            ValueSource::Slots(range) => Some((range.pool, range.last().first)),
            _ => None,
        })
    }

    /// Takes over the queries of counters. Returns the place of their first value.
    pub fn add_counter_slots(&mut self, slots: CounterSlots) -> u32 {
        let first = self.values;
        let width = slots.pools.width();
        let is_hardware = matches!(slots.pools.format, PoolFormat::Hardware { .. });
        for &range in &slots.ranges {
            self.has_hardware |= is_hardware;
            self.add_reset(range);
            self.add_source(if is_hardware {
                ValueSource::Hardware(range, width)
            } else {
                ValueSource::Statistics(range, width)
            });
        }
        self.counts.push(first..self.values);
        self.counter_slots.push(slots);
        first
    }

    /// To be called before another's values are added to ours. Returns the mark of its first.
    fn make_room_for(&mut self, other: &Self) -> Mark {
        let moved = |range: &Range<u32>| self.values + range.start..self.values + range.end;
        self.counts.extend(other.counts.iter().map(moved));
        Mark::Timestamp(self.values)
    }

    /// Takes over resetting and reading another's timestamps. Returns the mark of its first.
    pub fn adopt(&mut self, other: &Self) -> Mark {
        for &range in &other.resets {
            self.add_reset(range);
        }
        self.adopt_values(other)
    }

    /// Takes over reading another's timestamps. Returns the mark of its first.
    pub fn adopt_values(&mut self, other: &Self) -> Mark {
        self.has_hardware |= other.has_hardware;
        let first = self.make_room_for(other);
        for &source in &other.sources {
            self.add_source(source);
        }
        first
    }

    /// Records a copy of another's values into memory of our own. Returns the mark of its first.
    ///
    /// # Safety
    /// As for [`ValueSource::record_copies`].
    pub unsafe fn save(
        &mut self,
        buffer: vk::CommandBuffer,
        other: &Self,
    ) -> Result<Mark, MissingCause> {
        let region = self.storage.take_scratch_region(other.values)?;
        // SAFETY: the caller's promise, and the region has room.
        unsafe { ValueSource::record_copies(&self.storage.vk, buffer, &other.sources, &region, 0) };
        let first = self.make_room_for(other);
        self.add_source(ValueSource::Saved {
            buffer: region.buffer,
            offset: region.offset,
            count: other.values,
        });
        self.regions.push(region);
        Ok(first)
    }

    /// Ends a stretch of sources, and returns how many there are.
    pub fn seal(&mut self) -> usize {
        self.room = 0;
        self.sealed = self.sources.len();
        self.sealed
    }

    #[inline]
    fn add_reset(&mut self, range: QueryRange) {
        self.room = 0;
        let last = self.resets.last_mut();
        if !last.is_some_and(|last| last.absorb(range)) {
            self.resets.push(range);
        }
    }

    #[inline]
    fn add_source(&mut self, source: ValueSource) {
        self.room = 0;
        self.values += source.count();
        let merged = match (self.sources[self.sealed..].last_mut(), source) {
            (Some(ValueSource::Slots(last)), ValueSource::Slots(range)) => last.absorb(range),
            _ => false,
        };
        if !merged {
            self.sources.push(source);
        }
    }
}

impl Drop for Queries {
    fn drop(&mut self) {
        self.clear(Slots::Release);
    }
}
