//! Plays one submission's scripts against its timestamps.

use stagelight_format::limits;
use stagelight_format::shaders::UNKNOWN_PIPELINE;
use stagelight_format::timeline::{
    Detail, Kind, Lane, Level, MissingCause, Stage, StageBatch, SubmitCall, Text,
};

use super::counting::{CounterSums, Cursor};
use super::labels::{LabelStack, OpenLabel, SpanningLabel};
use super::{Execution, Recorded, Span, Time};
use crate::replay::entry::{Entry, Secondary, Uninstrumented};
use crate::replay::{CounterEntry, Mark, Subject};

/// The `end` of a stage that is open. One that still has it when playback ends is removed.
const NO_END: u64 = 0;
const UNNAMED_BUFFER: &str = "CommandBuffer";
const UNNAMED_SECONDARY: &str = "SecondaryBuffer";

pub struct Playback<'a> {
    batch: &'a mut StageBatch,
    call: SubmitCall,
    times: &'a [u64],
    labels: &'a mut LabelStack,
    closed_labels: Vec<SpanningLabel>,
    next_id: u64,
    /// The open render pass: its index among the stages, and its handle.
    pass: Option<(Result<usize, MissingCause>, u64)>,
    counting: Option<CounterSums<'a>>,
}

/// One run of one script.
#[derive(Clone, Copy)]
struct Invocation {
    buffer: u64,
    /// This is where the script's timestamps begin among the submission's.
    first: Result<u32, MissingCause>,
    start: Time,
    text_offset: u32,
}

impl<'a> Playback<'a> {
    pub fn new(
        batch: &'a mut StageBatch,
        call: SubmitCall,
        times: &'a [u64],
        labels: &'a mut LabelStack,
        counting: Option<CounterSums<'a>>,
    ) -> Self {
        Self {
            batch,
            call,
            times,
            labels,
            closed_labels: Vec::new(),
            next_id: 0,
            pass: None,
            counting,
        }
    }

    /// Returns when the work began and ended, and the labels of earlier submissions that closed.
    pub fn play<R: Recorded>(
        mut self,
        executions: &[Execution<R>],
    ) -> (Option<[Time; 2]>, Vec<SpanningLabel>) {
        let recordings = executions
            .iter()
            .filter_map(|execution| execution.recording.as_ref());
        let inner: u64 = recordings
            .map(|(recording, _)| recording.script().stage_counts().total())
            .sum();
        self.batch.stages.reserve(executions.len() + inner as usize);

        let mut whole: Option<[Time; 2]> = None;
        for execution in executions {
            let [start, end] = self.primary(execution);
            // A buffer in the middle of a suspended chain has no bounds, and hides none.
            whole = Some(whole.map_or([start, end], |[first, last]| [first, end.or(last)]));
        }
        self.give_up_pass();
        self.labels.carry_beyond(self.batch);
        self.batch.readings = self.counting.map(|sums| sums.readings.into());
        self.batch.stages.retain(|stage| stage.end != NO_END);
        // Room for stages that turned out untimed would count against the backlog.
        self.batch.stages.shrink_to(2 * self.batch.stages.len());
        (whole, self.closed_labels)
    }

    fn primary<R: Recorded>(&mut self, execution: &Execution<R>) -> [Time; 2] {
        self.next_id = execution.id;
        let submission = Invocation {
            buffer: execution.handle,
            first: Ok(0),
            start: Err(MissingCause::InternalError),
            text_offset: 0,
        };
        let subject = Subject {
            kind: Kind::CommandBuffer,
            name: match (execution.name.as_deref(), execution.followers) {
                (None, 0) => Text::Fixed(UNNAMED_BUFFER),
                (Some(name), 0) => self.batch.text.add(name),
                // The slice covers the whole chain, and must not pass for one buffer's time.
                (name, more) => {
                    let name = name.unwrap_or(UNNAMED_BUFFER);
                    self.batch
                        .text
                        .add_formatted(format_args!("{name} + {more} more"))
                }
            },
            has_debug_name: execution.name.is_some() && execution.followers == 0,
            detail: if execution.instrumented {
                Detail::None
            } else {
                Detail::NotInstrumented
            },
            pipeline: 0,
        };
        let recording = execution.recording.as_ref();
        let recording = recording.map(|(recording, first)| (&**recording, *first));
        let outside = match execution.span {
            Span::Own => None,
            Span::Outside(marks) => Some(marks),
        };
        self.count(|sums, _| sums.begin_primary());
        let bounds = self.buffer(subject, execution.handle, submission, recording, outside);
        self.count(|sums, _| sums.end_primary(execution.id, bounds));
        if recording.is_none() {
            // Only a buffer that resumes a pass can follow one that left it open.
            let (labels, resumes) = (execution.labels, true);
            self.skip_uninstrumented(Uninstrumented { labels, resumes });
        }
        bounds
    }

    /// Adds a buffer's slice and all within it. The marks given are those of `parent`.
    fn buffer<R: Recorded>(
        &mut self,
        subject: Subject,
        handle: u64,
        parent: Invocation,
        recording: Option<(&R, Mark)>,
        outside: Option<[Mark; 2]>,
    ) -> [Time; 2] {
        let outside = outside.map(|marks| marks.map(|mark| self.time(parent, mark)));
        let mut bounds = outside.unwrap_or([Err(MissingCause::BeforeSession); 2]);
        let mut invocation = Invocation {
            buffer: handle,
            start: bounds[0],
            text_offset: 0,
            ..parent
        };
        if let Some((recording, first)) = recording {
            invocation.first = Self::index(parent, first);
            invocation.start = self.time(invocation, recording.script().start);
            if outside.is_none() {
                bounds = [
                    invocation.start,
                    self.time(invocation, recording.script().end),
                ];
            }
        }
        self.batch.tally.timestamps_requested += 2;
        _ = self.work(invocation, subject, bounds);
        let script = recording.map(|(recording, _)| recording.script());
        let parent = self.count(|sums, _| sums.enter(script, invocation.first));
        if let Some((recording, _)) = recording {
            self.entries(recording, invocation);
        }
        parent.and_then(|parent| self.count(|sums, _| sums.leave(parent)));
        bounds
    }

    fn entries<R: Recorded>(&mut self, recording: &R, mut invocation: Invocation) {
        let script = recording.script();
        self.batch
            .tally
            .miss(MissingCause::BeforeSession, script.omitted);
        self.batch.disturbed |= script
            .counted
            .is_some_and(|counted| counted.disturbs_timing);
        if script.overflowed {
            // The labels that it closes are in its census.
            self.labels.skip(
                script.labels,
                MissingCause::BufferTooLong,
                &mut self.batch.tally,
            );
            // A dynamic pass may end in there, and is then in the census.
            self.pass.take_if(|(_, handle)| *handle == 0);
            return self
                .batch
                .tally
                .miss(MissingCause::BufferTooLong, script.stage_counts());
        }
        self.batch.tally.timestamps_requested += script.timestamps_requested;
        invocation.text_offset = self.batch.text.append(&script.text);
        for entry in &script.entries {
            match *entry {
                Entry::Work(subject, marks) => {
                    let index = self.work(
                        invocation,
                        subject,
                        marks.map(|mark| self.time(invocation, mark)),
                    );
                    let name = subject.name.moved_by(invocation.text_offset);
                    self.count(|sums, place| sums.end_work(place, subject.kind, name, index));
                }
                Entry::OpenLabel(name, at) => self.open_label(invocation, name, at),
                Entry::CloseLabel(at) => self.close_label(self.time(invocation, at)),
                Entry::InsertLabel(name, at) => {
                    let time = self
                        .time(invocation, at)
                        .or(invocation.start)
                        .unwrap_or(self.call.time);
                    self.batch
                        .inserted
                        .push((time, name.moved_by(invocation.text_offset)));
                }
                Entry::OpenPass {
                    subject,
                    handle,
                    at,
                } => {
                    self.give_up_pass();
                    self.pass = Some((Err(MissingCause::InternalError), handle));
                    self.pass = Some((
                        self.open(invocation, subject, self.time(invocation, at)),
                        handle,
                    ));
                    let name = subject.name.moved_by(invocation.text_offset);
                    self.count(|sums, place| sums.begin_pass(place, name));
                }
                Entry::ClosePass(at) => {
                    let pass = self.pass.take();
                    let index = pass.map_or(Err(MissingCause::BeforeSession), |(index, _)| index);
                    let index = self.close(index, Level::Pass, self.time(invocation, at));
                    self.count(|sums, place| sums.end_pass(place, index));
                }
                Entry::Draws(count) => self.add_draws(count),
                Entry::DrewWith(hash) => self.add_pipeline(hash),
                Entry::Counter(CounterEntry::Split(at)) => {
                    let time = self.time(invocation, at);
                    self.count(|sums, _| sums.split(time));
                }
                Entry::Counter(count) => _ = self.count(|sums, _| sums.follow(count)),
                Entry::Secondary(secondary) => self.secondary(recording, invocation, secondary),
                Entry::Uninstrumented(unseen) => self.skip_uninstrumented(unseen),
            }
        }
    }

    fn secondary<R: Recorded>(
        &mut self,
        recording: &R,
        invocation: Invocation,
        secondary: Secondary,
    ) {
        let name = secondary
            .name
            .map(|name| name.moved_by(invocation.text_offset));
        let subject = Subject {
            kind: secondary.kind,
            name: name.unwrap_or(Text::Fixed(UNNAMED_SECONDARY)),
            has_debug_name: name.is_some(),
            detail: match secondary.child {
                Some(_) => Detail::None,
                None => Detail::NotInstrumented,
            },
            pipeline: 0,
        };
        let child = secondary.child;
        let child = child.map(|(index, first)| (recording.child(index), first));
        _ = self.buffer(
            subject,
            secondary.handle,
            invocation,
            child,
            secondary.outside,
        );
    }

    /// Runs `step` if counters are wanted.
    fn count<T>(&mut self, step: impl FnOnce(&mut CounterSums, Cursor) -> T) -> Option<T> {
        let (batch, labels) = (&*self.batch, &*self.labels);
        self.counting
            .as_mut()
            .map(|counting| step(counting, Cursor { batch, labels }))
    }

    /// Returns the stage's index, if it has a slice. So does `close`.
    fn work(
        &mut self,
        invocation: Invocation,
        subject: Subject,
        [start, end]: [Time; 2],
    ) -> Result<usize, MissingCause> {
        let index = self.open(invocation, subject, start);
        self.close(index, subject.kind.level(), end)
    }

    fn open(
        &mut self,
        invocation: Invocation,
        subject: Subject,
        start: Time,
    ) -> Result<usize, MissingCause> {
        let mut detail = subject.detail;
        if let Detail::Pass { attachments, .. } = &mut detail {
            *attachments = attachments.moved_by(invocation.text_offset);
        }
        self.next_id += 1;
        self.batch.stages.push(Stage {
            id: self.next_id - 1,
            start: start?,
            end: NO_END,
            kind: subject.kind,
            lane: Lane::Work,
            name: subject.name.moved_by(invocation.text_offset),
            has_debug_name: subject.has_debug_name,
            detail,
            pipeline: subject.pipeline,
            command_buffer: invocation.buffer,
            render_pass: self.pass.map_or(0, |(_, handle)| handle),
            submission: self.call.id,
            epoch: self.call.epoch,
        });
        Ok(self.batch.stages.len() - 1)
    }

    fn close(
        &mut self,
        index: Result<usize, MissingCause>,
        level: Level,
        end: Time,
    ) -> Result<usize, MissingCause> {
        let closed = index.and_then(|index| {
            let stage = &mut self.batch.stages[index];
            if end? < stage.start {
                return Err(MissingCause::BadTimestamp);
            }
            stage.end = end?;
            Ok(index)
        });
        closed.inspect_err(|&cause| self.batch.tally.miss_one(cause, level))
    }

    fn add_draws(&mut self, count: u32) {
        if let Some((Ok(index), _)) = self.pass
            && let Detail::Pass { draws, .. } = &mut self.batch.stages[index].detail
        {
            *draws = draws.saturating_add(count);
        }
    }

    fn add_pipeline(&mut self, hash: u64) {
        let Some((Ok(index), _)) = self.pass else {
            return;
        };
        let pass = self.batch.stages[index].id;
        let has_room = self.batch.pipelines_of(pass).len() < limits::PIPELINES_LISTED;
        let is_listed = |hash| self.batch.pipelines_of(pass).any(|known| known == hash);
        let hash = if has_room || is_listed(hash) {
            hash
        } else {
            UNKNOWN_PIPELINE
        };
        if !is_listed(hash) {
            self.batch.pipelines.push((pass, hash));
        }
    }

    fn open_label(&mut self, invocation: Invocation, name: Text, at: Mark) {
        let subject = Subject {
            kind: Kind::Label,
            has_debug_name: false,
            name,
            detail: Detail::None,
            pipeline: 0,
        };
        let index = self.open(invocation, subject, self.time(invocation, at));
        let label = index.map_or_else(OpenLabel::Untimed, OpenLabel::InBatch);
        self.labels.push(label, &mut self.batch.tally);
    }

    fn close_label(&mut self, end: Time) {
        match self.labels.pop() {
            Some(OpenLabel::InBatch(index)) => _ = self.close(Ok(index), Level::Pass, end),
            Some(label) => match label
                .close_after_its_work()
                .and_then(|stage| stage.ending_at(end))
            {
                Ok(label) => self.closed_labels.push(label),
                Err(cause) => self.batch.tally.miss_one(cause, Level::Pass),
            },
            None => {}
        }
    }

    fn skip_uninstrumented(&mut self, unseen: Uninstrumented) {
        let (tally, cause) = (&mut self.batch.tally, MissingCause::BeforeSession);
        let closed = self.labels.skip(unseen.labels, cause, tally);
        tally.miss(cause, closed);
        // The next end of a pass that we see may be that of another.
        if let Some((index, _)) = self.pass.as_mut().filter(|_| unseen.resumes) {
            *index = index.and(Err(MissingCause::BeforeSession));
        }
    }

    /// Counts the open pass, if any: its end was not seen.
    fn give_up_pass(&mut self) {
        if let Some((index, _)) = self.pass.take() {
            let index = self.close(index, Level::Pass, Err(MissingCause::BeforeSession));
            self.count(|sums, place| sums.end_pass(place, index));
        }
    }

    fn index(invocation: Invocation, mark: Mark) -> Result<u32, MissingCause> {
        match mark {
            Mark::Timestamp(index) => Ok(invocation.first? + index),
            Mark::Missing(cause) => Err(cause),
            Mark::Start => invocation.first,
        }
    }

    fn time(&self, invocation: Invocation, mark: Mark) -> Time {
        if mark == Mark::Start {
            return invocation.start;
        }
        match self.times.get(Self::index(invocation, mark)? as usize) {
            None | Some(0) => Err(MissingCause::BadTimestamp),
            Some(&time) => Ok(time),
        }
    }
}
