//! Adds up the results of counter queries into the values of stages.
//!
//! The stages of one boundary never nest, so one running sum serves them all.

use std::ops::Range;
use std::sync::Arc;

use stagelight_format::counters::readings::{
    Amount, Gap, Measured, Number, Readings, UNAVAILABLE, add_all,
};
use stagelight_format::counters::request::Collection;
use stagelight_format::counters::{BackEnd, Counter, statistics};
use stagelight_format::timeline::{Boundary, Kind, MissingCause, StageBatch, Text};

use super::Time;
use super::labels::LabelStack;
use crate::replay::entry::Entry;
use crate::replay::{CounterEntry, Mark, Script};

/// A submission's results, and what they were collected for.
pub struct CounterResults<'a> {
    pub collection: &'a Arc<Collection>,
    pub family: u32,
    pub runs_shaders: bool,
    /// The words have the same indices as the submission's values.
    pub words: &'a [u64],
}

/// Where playback is.
#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    pub batch: &'a StageBatch,
    /// These are the labels of command buffers, without those of the queue.
    pub labels: &'a LabelStack,
}

/// Says where each back end's words begin for a buffer, or why it has none.
pub type Firsts = Result<[u32; BackEnd::QUERIES.len()], MissingCause>;

pub struct CounterSums<'a> {
    counts: CounterResults<'a>,
    boundary: Boundary,
    /// The columns are indexed by back end.
    columns: [Vec<usize>; BackEnd::QUERIES.len()],
    /// These belong to the buffer that is playing.
    firsts: Firsts,
    sum: Vec<Amount>,
    /// This has the time of each split in the primary that is playing, and the sum before it.
    parts: Vec<(u64, Vec<Amount>)>,
    /// Whether the sum is that of the next draw or dispatch alone.
    awaits_work: bool,
    /// Whether the open render pass is to get values.
    samples_pass: Option<bool>,
    queue_labels: &'a LabelStack,
    /// How many of the queue's stages have passed the request's filters.
    seen: &'a mut u64,
    pub readings: Readings,
}

impl<'a> CounterSums<'a> {
    pub fn new(
        counts: CounterResults<'a>,
        queue_labels: &'a LabelStack,
        seen: &'a mut u64,
    ) -> Self {
        let collection = counts.collection;
        Self {
            boundary: collection.request.boundary,
            columns: BackEnd::QUERIES.map(|back_end| collection.columns(back_end, counts.family)),
            firsts: Ok(Default::default()),
            sum: vec![Amount::NotDue; collection.counters.len()],
            parts: Vec::new(),
            awaits_work: false,
            samples_pass: None,
            queue_labels,
            seen,
            readings: Readings::new(collection.clone()),
            counts,
        }
    }

    pub fn begin_primary(&mut self) {
        if self.boundary == Boundary::Frame {
            self.sum.fill(Amount::NotDue);
        }
    }

    pub fn end_primary(&mut self, id: u64, [start, end]: [Time; 2]) {
        if self.boundary != Boundary::Frame {
            return;
        }
        let in_order = |start| {
            (end? >= start)
                .then_some(start..end?)
                .ok_or(MissingCause::BadTimestamp)
        };
        let time = start.and_then(in_order);
        let (collection, mut parts) = (self.counts.collection, std::mem::take(&mut self.parts));
        parts.push((end.unwrap_or(0), self.sum.clone()));
        self.sum.fill(Amount::NotDue);
        for (_, amounts) in &parts {
            add_all(&mut self.sum, amounts, &collection.counters);
        }
        // The first buffer of a suspended chain has the slice of all.
        if time == Err(MissingCause::SuspendedPass)
            && self.readings.extend_last(&self.sum).is_some()
        {
            return;
        }
        self.push(Kind::CommandBuffer, id, time.clone());
        if !collection.request.splits_at_labels {
            return;
        }
        let all = self
            .readings
            .parts
            .get_or_insert_with(|| Readings::new(collection.clone()).into());
        let Ok(Range { mut start, .. }) = time else {
            return all.push(
                Measured {
                    stage: id,
                    time: None,
                },
                &self.sum,
            );
        };
        for (end, amounts) in parts {
            let time = Some(std::mem::replace(&mut start, end)..end);
            all.push(Measured { stage: id, time }, &amounts);
        }
    }

    /// Ends a part of the primary that is playing.
    pub fn split(&mut self, at: Time) {
        if let (Ok(time), Ok(_)) = (at, self.firsts) {
            self.parts.push((time, self.sum.clone()));
            self.restart();
        }
    }

    /// Starts on a buffer whose values begin at `first`. Returns what [`Self::leave`] needs.
    pub fn enter(&mut self, script: Option<&Script>, first: Result<u32, MissingCause>) -> Firsts {
        let counted = script.and_then(|script| script.counted);
        let firsts = match counted.filter(|counted| counted.layout == self.counts.collection.layout)
        {
            _ if script.is_some_and(Script::overflowed) => Err(MissingCause::BufferTooLong),
            Some(counted) => first.map(|first| counted.firsts.map(|offset| first + offset)),
            None => Err(MissingCause::BeforeSession),
        };
        if let Err(cause) = firsts {
            if self.boundary != Boundary::Frame && self.hides_stages(script) {
                self.sum.fill(Amount::NotDue);
                self.push(Kind::CommandBuffer, 0, Err(cause));
            }
            self.mark_unmeasured(cause);
        }
        std::mem::replace(&mut self.firsts, firsts)
    }

    /// Whether a buffer may hold stages of the boundary that have no entry to be counted by.
    fn hides_stages(&self, script: Option<&Script>) -> bool {
        let draws = |entry: &Entry| matches!(entry, Entry::Draws(_));
        script.is_none_or(|script| {
            let lacks_draws = script.omitted.total() > 0 && script.entries.iter().any(draws);
            // One that only executes instrumented secondaries is never finished.
            let is_bare = script.end == Mark::Start && script.stage_counts().total() > 0;
            script.overflowed || is_bare || (self.boundary == Boundary::Draw && lacks_draws)
        })
    }

    pub fn leave(&mut self, parent: Firsts) {
        self.firsts = parent;
        if let Err(cause) = parent
            && (self.samples_pass.is_some() || self.boundary == Boundary::Frame)
        {
            self.mark_unmeasured(cause);
        }
    }

    pub fn begin_pass(&mut self, place: Cursor, name: Text) {
        if self.boundary == Boundary::Pass {
            self.samples_pass = Some(self.samples(place, name));
            self.restart();
        }
    }

    pub fn end_pass(&mut self, place: Cursor, index: Result<usize, MissingCause>) {
        if self.boundary == Boundary::Pass && self.samples_pass.take() != Some(false) {
            self.finish(place, Kind::RenderPass, index);
        }
    }

    pub fn end_work(
        &mut self,
        place: Cursor,
        kind: Kind,
        name: Text,
        index: Result<usize, MissingCause>,
    ) {
        if !std::mem::take(&mut self.awaits_work) {
            if self.firsts.is_ok() || !self.boundary.measures(kind) || self.samples_pass.is_some() {
                return;
            }
            self.restart();
        }
        if self.samples(place, name) {
            self.finish(place, kind, index);
        }
    }

    fn restart(&mut self) {
        self.sum.fill(Amount::NotDue);
        if let Err(cause) = self.firsts {
            self.mark_unmeasured(cause);
        }
    }

    /// Leaves the current stage without values.
    fn mark_unmeasured(&mut self, cause: MissingCause) {
        for back_end in BackEnd::QUERIES {
            self.miss(back_end, Gap::Untimed(cause));
        }
        // Unseen work may be such as a frame's value would have to include.
        if self.counts.runs_shaders && self.boundary == Boundary::Frame {
            self.miss(BackEnd::Hardware, Gap::NotOnQueue);
        }
    }

    fn miss(&mut self, back_end: BackEnd, gap: Gap) {
        let all = self.sum.iter_mut().zip(&self.counts.collection.counters);
        for (amount, counter) in all.filter(|(_, counter)| counter.back_end == back_end) {
            let on_queue = counter.queue_families.contains(&self.counts.family);
            if on_queue != (gap == Gap::NotOnQueue) {
                amount.add(Amount::Missing(gap), counter);
            }
        }
    }

    /// A buffer that has no words is treated as one that was never counted.
    pub fn follow(&mut self, count: CounterEntry) {
        let Ok(firsts) = self.firsts else {
            return;
        };
        match count {
            CounterEntry::Work => {
                self.restart();
                self.awaits_work = true;
            }
            CounterEntry::Split(_) => {}
            CounterEntry::Gap(back_end, gap) => self.miss(back_end, gap),
            CounterEntry::Piece {
                back_end,
                first,
                views,
            } => self.add_piece(back_end, firsts[back_end as usize] + first, views),
        }
    }

    /// Under multiview the driver may share a result among the views in any way.
    fn add_piece(&mut self, back_end: BackEnd, first: u32, views: u32) {
        let columns = &self.columns[back_end as usize];
        for view in 0..views as usize {
            let start = first as usize + view * columns.len();
            let words = self.counts.words.get(start..start + columns.len());
            for (index, &place) in columns.iter().enumerate() {
                let counter = &self.counts.collection.counters[place];
                let word = words
                    .map(|words| words[index])
                    .filter(|&word| word != UNAVAILABLE);
                let number = word.map(|word| Number::read(counter.value_type, word));
                let number = number.filter(|number| number.as_f64().is_finite());
                let amount = number.map_or(Amount::Missing(Gap::NoResult), Amount::Is);
                self.sum[place].add(amount, counter);
            }
        }
    }

    /// Whether the request wants values for a stage of this name in this place.
    fn samples(&mut self, Cursor { batch, labels }: Cursor, name: Text) -> bool {
        let sampling = &self.counts.collection.request.sampling;
        let labels = labels.iter().chain(self.queue_labels.iter());
        let labels = labels.filter_map(|label| label.name(batch));
        sampling.admits(batch.text.get(name), labels) && sampling.takes_next(self.seen)
    }

    /// Gives the sum to the stage at this index of the batch.
    fn finish(&mut self, place: Cursor, kind: Kind, index: Result<usize, MissingCause>) {
        let stage = index.map(|index| &place.batch.stages[index]);
        let id = stage.map_or(0, |stage| stage.id);
        self.push(kind, id, stage.map(|stage| stage.start..stage.end));
    }

    fn push(&mut self, kind: Kind, stage: u64, time: Result<Range<u64>, MissingCause>) {
        for (amount, counter) in self.sum.iter_mut().zip(&self.counts.collection.counters) {
            let on_queue = counter.queue_families.contains(&self.counts.family);
            if !concerns(counter, kind) {
                *amount = Amount::NotDue;
            } else if on_queue {
                let untimed = time.as_ref().err().map(|&cause| Gap::Untimed(cause));
                amount.add(untimed.map_or(Amount::NotDue, Amount::Missing), counter);
                amount.settle(counter);
            }
        }
        if self.sum.iter().any(|amount| *amount != Amount::NotDue) {
            let time = time.ok();
            self.readings.push(Measured { stage, time }, &self.sum);
        }
    }
}

/// A dispatch has no vertices, and a draw runs no compute shader.
fn concerns(counter: &Counter, kind: Kind) -> bool {
    let of_compute = counter.id == statistics::COMPUTE_INVOCATIONS;
    match (counter.back_end, kind) {
        (BackEnd::Statistics, Kind::Dispatch) => of_compute,
        (BackEnd::Statistics, Kind::Draw | Kind::RenderPass) => !of_compute,
        _ => true,
    }
}
