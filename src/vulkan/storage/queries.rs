//! The queries of one recording or submission: which slots to reset, and where each value is.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use stagelight_format::timeline::MissingCause;

use super::{Block, Format, Loan, Region, Run, Source, Storage};
use crate::replay::Mark;

pub struct Queries {
    storage: Arc<Storage>,
    /// Whether the slots must come already reset, and so serve only once.
    borrowed: bool,
    blocks: Vec<Block>,
    /// Counted across `blocks`.
    next_slot: u32,
    /// By how many slots the last reset and the last source can both simply grow.
    room: u32,
    regions: Vec<Region>,
    /// The slots to reset before each execution.
    pub resets: Vec<Run>,
    /// In the order of their values.
    pub sources: Vec<Source>,
    pub values: u32,
    /// Which of the values are counts, and not timestamps.
    pub counts: Vec<Range<u32>>,
    /// Whether any of the resets is of a hardware counter's query.
    pub has_hardware: bool,
    loans: Vec<Loan>,
    /// So many resets and sources are no longer merged with later ones.
    sealed: (usize, usize),
}

impl Queries {
    pub fn new(storage: Arc<Storage>, borrowed: bool) -> Self {
        Self {
            storage,
            borrowed,
            blocks: Vec::new(),
            next_slot: 0,
            room: 0,
            regions: Vec::new(),
            resets: Vec::new(),
            sources: Vec::new(),
            values: 0,
            counts: Vec::new(),
            has_hardware: false,
            loans: Vec::new(),
            sealed: (0, 0),
        }
    }

    /// Forgets every timestamp. With `keep`, it holds on to as many slots as it last needed.
    pub fn clear(&mut self, keep: bool) {
        let needed = self.next_slot.div_ceil(Block::SLOTS) as usize;
        // Borrowed slots are scarce, and the rest of the last block is still reset.
        let (spent, next_slot) = match self.next_slot {
            _ if !keep => (self.blocks.len(), 0),
            used if self.borrowed => ((used / Block::SLOTS) as usize, used % Block::SLOTS),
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
        self.loans.clear();
        (self.has_hardware, self.room) = (false, 0);
        (self.next_slot, self.values, self.sealed) = (next_slot, 0, (0, 0));
    }

    /// Finds a slot for one timestamp. Under multiview it takes one per view, and the first counts.
    #[inline(always)]
    pub fn allocate(&mut self, views: u32) -> Result<(Run, Mark), MissingCause> {
        let lasts = (self.resets.last_mut(), self.sources.last_mut());
        let (1, 1.., (Some(reset), Some(Source::Slots(run)))) = (views, self.room, lasts) else {
            return self.begin_run(views);
        };
        let slot = Run {
            first: run.first + run.count,
            count: 1,
            ..*run
        };
        (reset.count, run.count) = (reset.count + 1, run.count + 1);
        (self.room, self.next_slot) = (self.room - 1, self.next_slot + 1);
        self.values += 1;
        Ok((slot, Mark::Timestamp(self.values - 1)))
    }

    #[inline(never)]
    fn begin_run(&mut self, views: u32) -> Result<(Run, Mark), MissingCause> {
        if self.next_slot % Block::SLOTS + views > Block::SLOTS {
            self.next_slot = self.next_slot.next_multiple_of(Block::SLOTS);
        }
        let index = (self.next_slot / Block::SLOTS) as usize;
        if index == self.blocks.len() {
            self.blocks.push(if self.borrowed {
                self.storage.take_clean_block()?
            } else {
                self.storage.take_block()?
            });
        }
        let block = self.blocks[index].run();
        let slot = Run {
            first: block.first + self.next_slot % Block::SLOTS,
            count: 1,
            ..block
        };
        self.next_slot += views;
        self.add_reset(Run {
            count: views,
            ..slot
        });
        let mark = Mark::Timestamp(self.values);
        self.add_source(Source::Slots(slot));
        if views == 1 {
            self.room = self.next_slot.next_multiple_of(Block::SLOTS) - self.next_slot;
        }
        Ok((slot, mark))
    }

    /// That of the last timestamp.
    pub fn last_slot(&self) -> Option<(vk::QueryPool, u32)> {
        self.sources.iter().rev().find_map(|source| match source {
            Source::Slots(run) => Some((run.pool, run.first + run.count - 1)),
            _ => None,
        })
    }

    /// Takes over the queries of counters. Returns the place of their first value.
    pub fn add_loan(&mut self, loan: Loan) -> u32 {
        let (first, width) = (self.values, loan.bank.width());
        let is_hardware = matches!(loan.bank.format, Format::Hardware { .. });
        for &run in &loan.runs {
            self.has_hardware |= is_hardware;
            self.add_reset(run);
            self.add_source(if is_hardware {
                Source::Hardware(run, width)
            } else {
                Source::Statistics(run, width)
            });
        }
        self.counts.push(first..self.values);
        self.loans.push(loan);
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
        self.adopt_resets(other);
        let first = self.make_room_for(other);
        for &source in &other.sources {
            self.add_source(source);
        }
        first
    }

    pub fn adopt_resets(&mut self, other: &Self) {
        self.has_hardware |= other.has_hardware;
        for &run in &other.resets {
            self.add_reset(run);
        }
    }

    /// Records a copy of another's values into memory of our own. Returns the mark of its first.
    ///
    /// # Safety
    /// As for [`Source::record_copies`].
    pub unsafe fn save(
        &mut self,
        buffer: vk::CommandBuffer,
        other: &Self,
    ) -> Result<Mark, MissingCause> {
        let region = self.storage.take_scratch_region(other.values)?;
        // SAFETY: the caller's promise, and the region has room.
        unsafe { Source::record_copies(&self.storage.vk, buffer, &other.sources, &region, 0) };
        let first = self.make_room_for(other);
        self.add_source(Source::Saved {
            buffer: region.buffer,
            offset: region.offset,
            count: other.values,
        });
        self.regions.push(region);
        Ok(first)
    }

    /// Ends a stretch of resets and sources, and returns how many of each there are.
    pub fn seal(&mut self) -> (usize, usize) {
        self.room = 0;
        self.sealed = (self.resets.len(), self.sources.len());
        self.sealed
    }

    #[inline]
    pub fn add_reset(&mut self, run: Run) {
        self.room = 0;
        let last = self.resets[self.sealed.0..].last_mut();
        if !last.is_some_and(|last| last.absorb(run)) {
            self.resets.push(run);
        }
    }

    #[inline]
    fn add_source(&mut self, source: Source) {
        self.room = 0;
        self.values += source.count();
        let merged = match (self.sources[self.sealed.1..].last_mut(), source) {
            (Some(Source::Slots(last)), Source::Slots(run)) => last.absorb(run),
            _ => false,
        };
        if !merged {
            self.sources.push(source);
        }
    }
}

impl Drop for Queries {
    fn drop(&mut self) {
        self.clear(false);
    }
}
