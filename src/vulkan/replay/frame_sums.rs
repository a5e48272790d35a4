//! The counters of frames. No query spans command buffers, so a frame's value is the sum over the
//! buffers that were submitted, to any queue, since the frame before.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use stagelight_format::counters::readings::{Amount, Gap, Readings, add_all};
use stagelight_format::counters::request::Collection;
use stagelight_format::limits;
use stagelight_format::timeline::{MissingCause, Note, StageBatch};

use super::Work;

/// Stands for work from before the program showed that it has frames.
const UNNUMBERED: u64 = 0;

/// One device's sums, for one collection.
#[derive(Debug)]
pub struct FrameSums {
    pub collection: Arc<Collection>,
    /// Earlier frames have work that was not counted.
    first_whole: u64,
    sums: BTreeMap<u64, Sum>,
}

#[derive(Debug)]
struct Sum {
    amounts: Vec<Amount>,
    /// The last of its work on each queue.
    work: Vec<Work>,
}

impl FrameSums {
    pub fn new(collection: Arc<Collection>, first_whole: u64) -> Self {
        Self {
            collection,
            first_whole,
            sums: BTreeMap::new(),
        }
    }

    /// Notes a batch's last buffer as it is submitted, or why its values will never come.
    pub fn expect(&mut self, frame: Option<u64>, work: Result<Work, Gap>) {
        if self.sums.len() > limits::FRAMES_IN_FLIGHT
            && let Some((oldest, _)) = self.sums.pop_first()
        {
            self.first_whole = self.first_whole.max(oldest + 1);
        }
        let sum = self.sums.entry(frame.unwrap_or(UNNUMBERED)).or_insert(Sum {
            amounts: vec![Amount::NotDue; self.collection.counters.len()],
            work: Vec::new(),
        });
        match work {
            Ok(work) => {
                sum.work.retain(|earlier| earlier.queue != work.queue);
                sum.work.push(work);
            }
            Err(gap) => sum.amounts.fill(Amount::Missing(gap)),
        }
    }

    pub fn add(&mut self, batch: &StageBatch) {
        let readings = batch.readings.as_deref();
        let Some(readings) =
            readings.filter(|readings| Arc::ptr_eq(&readings.collection, &self.collection))
        else {
            return;
        };
        for (place, buffer) in readings.stages.iter().enumerate() {
            let frame = batch.notes_on(buffer.stage).find_map(|note| match note {
                Note::Frame(number) => Some(*number),
                _ => None,
            });
            if let Some(sum) = self.sums.get_mut(&frame.unwrap_or(UNNUMBERED)) {
                let counters = &self.collection.counters;
                add_all(&mut sum.amounts, readings.amounts(place), counters);
            }
        }
    }

    /// A program's first frame boundary ends a frame that began with the device.
    fn of(&self, frame: u64, by_boundary: bool) -> impl Iterator<Item = &Sum> {
        let first = if by_boundary && frame == 1 {
            UNNUMBERED
        } else {
            frame
        };
        self.sums.range(first..=frame).map(|(_, sum)| sum)
    }

    /// Returns the work that the frame's values wait for.
    pub fn work(&self, frame: u64, by_boundary: bool) -> impl Iterator<Item = Work> {
        self.of(frame, by_boundary)
            .flat_map(|sum| sum.work.iter().copied())
    }

    /// Returns the readings for the frame's slice, which has the id `stage`. `finished` tells
    /// whether its work has.
    pub fn readings(
        &self,
        (frame, by_boundary): (u64, bool),
        finished: bool,
        (stage, time): (u64, Range<u64>),
    ) -> Option<Box<Readings>> {
        let counters = &self.collection.counters;
        let mut amounts = vec![Amount::NotDue; counters.len()];
        for sum in self.of(frame, by_boundary) {
            add_all(&mut amounts, &sum.amounts, counters);
        }
        let sampling = &self.collection.request.sampling;
        let gap = match frame.checked_sub(self.first_whole) {
            Some(place) if !sampling.takes(place) => return None,
            Some(_) => (!finished).then_some(MissingCause::Unfinished),
            None => Some(MissingCause::BeforeSession),
        };
        let mut readings = Readings::new(self.collection.clone());
        readings.push_frame(stage, time, amounts, gap.map(Gap::Untimed));
        Some(readings.into())
    }

    pub fn forget_before(&mut self, frame: u64) {
        if frame > 1 {
            self.sums = self.sums.split_off(&frame);
        }
    }
}
