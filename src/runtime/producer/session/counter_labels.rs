//! The counters of frames that are labels: the sum of their queue's work within their time.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use stagelight_format::counters::readings::{Amount, Gap, Readings, add_all};
use stagelight_format::counters::request::Collection;
use stagelight_format::limits;
use stagelight_format::timeline::{Detail, MissingCause, Stage, StageBatch};

/// Holds the recent work of each queue, by the queue's number.
#[derive(Default)]
pub struct LabelSums(FxHashMap<u64, Recent>);

/// Holds a queue's work since its last frame began. A label is written only once it has ended.
struct Recent {
    collection: Arc<Collection>,
    parts: VecDeque<(Range<u64>, Vec<Amount>)>,
    /// No work after this time is missing, and why earlier work may be.
    whole_since: (u64, Gap),
    frames: u64,
    /// The queue's last call had this serial number.
    serial: Option<u64>,
    /// A call has been lost since the last part.
    lacks_call: bool,
}

impl LabelSums {
    /// Every call that has a batch must pass through here.
    pub fn add(&mut self, queue: u64, serial: u64, readings: Option<&Readings>) {
        if let Some(recent) = self.0.get_mut(&queue) {
            let last = recent.serial.replace(serial);
            recent.lacks_call |= last.is_some_and(|last| last + 1 != serial);
        }
        let Some(readings) = readings else {
            return;
        };
        let parts = readings.parts.as_deref().unwrap_or(readings);
        let mut starts = parts.stages.iter().filter_map(|stage| stage.time.clone());
        let first = starts.next().map_or(0, |time| time.start);
        let fresh = || Recent {
            collection: readings.collection.clone(),
            parts: VecDeque::new(),
            whole_since: (first, Gap::Untimed(MissingCause::BeforeSession)),
            frames: 0,
            serial: None,
            lacks_call: false,
        };
        if self.0.len() > limits::COUNTED_QUEUES {
            self.0.clear();
        }
        let recent = self.0.entry(queue).or_insert_with(fresh);
        if !Arc::ptr_eq(&recent.collection, &readings.collection) {
            *recent = fresh();
        }
        recent.serial = Some(serial);
        if first > 0 && std::mem::take(&mut recent.lacks_call) {
            recent.whole_since = (first, Gap::LostWork);
        }
        for (index, part) in parts.stages.iter().enumerate() {
            // One with no time has a gap, which then falls to the frame that came just after.
            let latest = recent.parts.back().map_or(first, |(time, _)| time.end);
            let time = part.time.clone().unwrap_or(latest..latest + 1);
            recent.parts.push_back((time, parts.amounts(index).into()));
        }
        let most = limits::COUNTER_VALUES_PER_LABEL / readings.collection.counters.len().max(1);
        let surplus = recent.parts.len().saturating_sub(most);
        if let Some((time, _)) = recent.parts.drain(..surplus).next_back() {
            recent.whole_since = (time.end, Gap::FrameTooLong);
        }
    }

    /// Gives a batch of one queue's frames its values.
    pub fn attach(&mut self, frames: &mut StageBatch) {
        let Some(recent) = self.0.get_mut(&frames.queue.number) else {
            return;
        };
        let mut readings = Readings::new(recent.collection.clone());
        for frame in &frames.stages {
            if recent
                .collection
                .request
                .sampling
                .takes_next(&mut recent.frames)
            {
                let (amounts, gap) = recent.sum(frame);
                readings.push_frame(frame.id, frame.start..frame.end, amounts, gap);
            }
        }
        let earliest = frames
            .stages
            .iter()
            .map(|frame| frame.start)
            .min()
            .unwrap_or(0);
        let over = recent
            .parts
            .partition_point(|(time, _)| time.end <= earliest);
        if let Some((time, _)) = recent.parts.drain(..over).next_back() {
            recent.whole_since = (time.end, Gap::FrameTooLong);
        }
        frames.readings = Some(readings.into());
    }
}

impl Recent {
    fn sum(&self, frame: &Stage) -> (Vec<Amount>, Option<Gap>) {
        let counters = &self.collection.counters;
        let mut amounts = vec![Amount::NotDue; counters.len()];
        let (since, why) = self.whole_since;
        let mut gap = (frame.start < since).then_some(why);
        if frame.detail == Detail::Unfinished {
            gap = Some(Gap::Untimed(MissingCause::Unfinished));
        }
        let first = self
            .parts
            .partition_point(|(time, _)| time.end <= frame.start);
        for (time, more) in self
            .parts
            .range(first..)
            .take_while(|(time, _)| time.start < frame.end)
        {
            if time.start < frame.start || time.end > frame.end {
                gap.get_or_insert(Gap::DividedByLabel);
            }
            add_all(&mut amounts, more, counters);
        }
        (amounts, gap)
    }
}
