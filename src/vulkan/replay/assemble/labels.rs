//! Labels that stay open from one command buffer or submission to the next.

use std::collections::VecDeque;

use stagelight_format::limits;
use stagelight_format::timeline::{
    Detail, Epoch, Kind, Lane, Level, MissingCause, Stage, StageBatch, StageCounts, SubmitCall,
    Tally,
};

use super::Time;
use crate::replay::{LabelBalance, Resync};

#[derive(Clone, Debug)]
pub enum OpenLabel {
    /// The label was opened by the submission that is being assembled, at this index of its stages.
    InBatch(usize),
    Carried(SpanningLabel),
    /// A queue label under which nothing has run yet.
    Waiting(SpanningLabel),
    Untimed(MissingCause),
}

/// A label that belongs to no single batch, and so owns its name.
#[derive(Clone, Debug)]
pub struct SpanningLabel {
    pub stage: Stage,
    pub name: Box<str>,
}

impl SpanningLabel {
    pub fn ending_at(mut self, end: Time) -> Result<Self, MissingCause> {
        // Each submission is placed on the host's clock by itself, so a label with no work in it
        // may seem to end just before it began.
        self.stage.end = end?.max(self.stage.start);
        Ok(self)
    }
}

impl OpenLabel {
    pub fn on_queue(id: u64, name: &str, epoch: Epoch) -> Self {
        let stage = Stage {
            lane: Lane::Labels,
            ..Stage::blank(id, Kind::Label, 0..0, epoch)
        };
        let name = name.into();
        Self::Waiting(SpanningLabel { stage, name })
    }

    /// Closes a queue label, which ends where the last work under it did.
    pub fn close_after_its_work(self) -> Result<SpanningLabel, MissingCause> {
        match self {
            Self::Carried(label) => Ok(label),
            Self::Untimed(cause) => Err(cause),
            Self::Waiting(_) | Self::InBatch(_) => Err(MissingCause::EmptyLabel),
        }
    }

    /// Unknown for one that has no slice. `batch` is the one that is being assembled.
    pub fn name<'a>(&'a self, batch: &'a StageBatch) -> Option<&'a str> {
        match self {
            Self::InBatch(index) => Some(batch.text.get(batch.stages[*index].name)),
            Self::Carried(label) | Self::Waiting(label) => Some(&label.name),
            Self::Untimed(_) => None,
        }
    }

    pub fn cut_off_at(&self, end: u64) -> Result<SpanningLabel, MissingCause> {
        let mut label = self.clone().close_after_its_work()?.ending_at(Ok(end))?;
        label.stage.detail = Detail::Unfinished;
        Ok(label)
    }

    /// Returns when the label `within` it began, if that has the same name. Unless it is closed
    /// after all, the program has forgotten to close it, as llama.cpp does for every token. Ending
    /// it there gives a row of slices in place of a staircase, under which the same work lies.
    pub fn begun_again_at(&self, within: &Self) -> Option<u64> {
        let (Self::Carried(outer), Self::Carried(inner)) = (self, within) else {
            return None;
        };
        let again = outer.name == inner.name && outer.stage.start < inner.stage.start;
        again.then_some(inner.stage.start)
    }

    pub fn starts_with_and_encloses(&self, inner: &Stage) -> bool {
        matches!(self, Self::Carried(SpanningLabel { stage, .. })
            if stage.start == inner.start && stage.id < inner.id)
    }
}

/// A bounded stack: a program that never closes its labels must not fill memory.
#[derive(Clone, Debug, Default)]
pub struct LabelStack {
    open: VecDeque<OpenLabel>,
    /// Labels beneath `open` that were given up, and counted then.
    forgotten: u64,
}

impl LabelStack {
    pub fn iter(&self) -> impl Iterator<Item = &OpenLabel> + Clone {
        self.open.iter()
    }

    pub fn push(&mut self, label: OpenLabel, tally: &mut Tally) {
        if self.open.len() == limits::OPEN_LABELS {
            self.forgotten += 1;
            match self.open.pop_front() {
                Some(OpenLabel::Untimed(cause)) => tally.miss_one(cause, Level::Pass),
                _ => tally.miss_one(MissingCause::TooManyLabels, Level::Pass),
            }
        }
        self.open.push_back(label);
    }

    /// Makes room in a full stack without loss, if its outermost label was begun again.
    pub fn take_abandoned(&mut self) -> Option<SpanningLabel> {
        if self.open.len() < limits::OPEN_LABELS {
            return None;
        }
        let end = self.open[0].begun_again_at(&self.open[1])?;
        let label = self.open[0].cut_off_at(end).ok()?;
        self.open.pop_front();
        self.forgotten += 1;
        Some(label)
    }

    /// `None` for a label that was given up, and for one end too many.
    pub fn pop(&mut self) -> Option<OpenLabel> {
        let label = self.open.pop_back();
        if label.is_none() {
            self.forgotten = self.forgotten.saturating_sub(1);
        }
        label
    }

    /// Follows the labels of a buffer whose entries are not known. Returns those that it closed.
    pub fn skip(
        &mut self,
        balance: LabelBalance,
        cause: MissingCause,
        tally: &mut Tally,
    ) -> StageCounts {
        let mut closed = StageCounts::default();
        for _ in 0..balance.closes {
            closed.count_many(Level::Pass, self.pop().is_some().into());
        }
        for _ in 0..balance.opens {
            self.push(OpenLabel::Untimed(cause), tally);
        }
        closed
    }

    /// Lets the labels that `batch` leaves open outlive it.
    pub fn carry_beyond(&mut self, batch: &StageBatch) {
        for label in self.open.iter_mut().rev() {
            match *label {
                OpenLabel::InBatch(index) => {
                    let stage = batch.stages[index];
                    let name = batch.text.get(stage.name).into();
                    *label = OpenLabel::Carried(SpanningLabel { stage, name });
                }
                OpenLabel::Carried(_) => break,
                OpenLabel::Waiting(_) | OpenLabel::Untimed(_) => {}
            }
        }
    }

    pub fn resync(&mut self, Resync { kept, depth }: Resync, tally: &mut Tally) {
        self.forgotten = self.forgotten.min(kept);
        self.open.truncate((kept - self.forgotten) as usize);
        let unseen = depth.saturating_sub(self.forgotten + self.open.len() as u64);
        for _ in 0..unseen {
            self.push(OpenLabel::Untimed(MissingCause::BeforeSession), tally);
        }
    }

    /// Stretches the open queue labels over a submission.
    pub fn work_ran(&mut self, call: SubmitCall, start: Time, end: Time) {
        for label in &mut self.open {
            let stretched = match std::mem::replace(label, OpenLabel::InBatch(0)) {
                OpenLabel::Waiting(mut label) => start.and_then(|start| {
                    label.stage.start = start;
                    label.stage.submission = call.id;
                    label.ending_at(end)
                }),
                other => other
                    .close_after_its_work()
                    .and_then(|stage| stage.ending_at(end)),
            };
            *label = stretched.map_or_else(OpenLabel::Untimed, OpenLabel::Carried);
        }
    }
}

/// Holds closed labels on their way to the sibling track.
#[derive(Clone, Debug, Default)]
pub struct SpanningLabels(Vec<SpanningLabel>);

impl SpanningLabels {
    pub fn close(&mut self, label: SpanningLabel) {
        self.0.push(label);
    }

    /// Moves those that are `ready` into the batch, in the order in which they were opened.
    pub fn release(&mut self, batch: &mut StageBatch, ready: impl Fn(&Stage) -> bool) {
        self.0.sort_unstable_by_key(|label| label.stage.id);
        let crowded = self.0.len() > limits::OPEN_LABELS;
        for label in self
            .0
            .extract_if(.., |label| crowded || ready(&label.stage))
        {
            batch.stages.push(Stage {
                name: batch.text.add(&label.name),
                lane: Lane::Labels,
                ..label.stage
            });
        }
    }
}
