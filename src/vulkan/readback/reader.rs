//! Turns a queue's finished items into batches.

use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use stagelight_driver::Family;
use stagelight_format::timeline::{QueueInfo, StageBatch};
use stagelight_runtime::clock::{GpuClock, Lifetime, QueueClock};

use crate::in_flight::{Item, Pending};
use crate::replay::{Assembler, CounterResults};

pub struct Reader {
    pub assembler: Assembler,
    pub clock: QueueClock,
    /// This is the slot of the last timestamp that the queue has finished.
    pub last_slot: Option<(vk::QueryPool, u32)>,
    family: Family,
    values: Vec<u64>,
    /// These are the values as they came from the GPU, kept if any are counts.
    words: Vec<u64>,
}

impl Reader {
    pub fn new(info: Arc<QueueInfo>, family: &Family) -> Self {
        Self {
            assembler: Assembler::new(info),
            last_slot: None,
            clock: QueueClock::new(family.valid_bits),
            family: *family,
            words: Vec::new(),
            values: Vec::new(),
        }
    }

    /// `finished` is when the item was seen to have finished.
    ///
    /// # Safety
    /// The device is live, and the item has finished.
    pub unsafe fn read(
        &mut self,
        vk: &ash::Device,
        clock: &mut GpuClock,
        pending: &mut Pending,
        finished: u64,
    ) -> StageBatch {
        let (epoch, resync) = (pending.epoch, pending.resync);
        let submission = match &mut pending.item {
            Item::OpenLabel(id, name) => {
                return self.assembler.open_queue_label(epoch, resync, (*id, name));
            }
            Item::CloseLabel => return self.assembler.close_queue_label(epoch, resync),
            Item::Submission(submission) => submission,
        };
        self.last_slot = submission.queries.last_slot().or(self.last_slot);
        let call = submission.call;
        self.values.clear();
        let value_count = submission.queries.values;
        if let Some(region) = &mut submission.results {
            // SAFETY: the device is live, and a finished submission no longer writes its region.
            unsafe { region.take_values(value_count, &mut self.values) };
        }
        self.values.resize(value_count as usize, 0);
        // SAFETY: the device is live, and the submission that wrote the queries has finished.
        unsafe { submission.host_read.read_into(vk, &mut self.values) };
        let counted = self.set_counts_apart(&submission.queries.counts);
        let counts = submission
            .collection
            .as_ref()
            .map(|collection| CounterResults {
                collection,
                family: self.family.index,
                runs_shaders: self.family.copies_results,
                words: &self.words,
            });
        let life = Lifetime {
            submitted: call.time,
            finished,
        };
        let clock_error = clock.convert(&mut self.values, life, &mut self.clock);
        let mut batch =
            self.assembler
                .submission(call, resync, &submission.executions, &self.values, counts);
        batch.tally.timestamps_written -= counted;
        batch.clock_error = clock_error;
        // By now even a signal that was submitted after the wait is known.
        let waits = submission.waits.iter();
        let waits = waits.filter_map(|(stage, wait)| Some((*stage, wait.signaller().note()?)));
        batch.notes = submission.notes.drain(..).chain(waits).collect();
        batch.notes.sort_by_key(|&(stage, _)| stage);
        batch
    }

    /// Leaves only timestamps among the values. Returns how many were not.
    fn set_counts_apart(&mut self, counts: &[Range<u32>]) -> u64 {
        self.words.clear();
        if !counts.is_empty() {
            self.words.extend(&self.values);
        }
        let mut moved = 0;
        for range in counts {
            let counts = self
                .values
                .get_mut(range.start as usize..range.end as usize);
            let counts = counts.unwrap_or_default();
            counts.fill(0);
            moved += counts.len() as u64;
        }
        moved
    }
}
