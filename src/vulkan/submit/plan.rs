//! Decides what of ours goes where in a submit call. It makes no Vulkan call but to get queries.
//!
//! A batch becomes `reset, buffers..., copy`, and starts over before a buffer that runs a second
//! time. Buffers that cannot time themselves get a timestamp on either side. A chain of buffers
//! that suspend and resume one pass is never split.

use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, Handle};
use stagelight_format::timeline::MissingCause;
use stagelight_runtime::host::lock;

use super::batch::SubmitBatch;
use crate::flight::Submission;
use crate::queue::Queue;
use crate::record::{CommandBuffer, Outline};
use crate::replay::{Execution, Mark, Script, Span, UNNAMED_BUFFER};
use crate::storage::Run;

#[derive(Clone, Debug)]
pub enum Step {
    /// Starts the program's batch with this index, or else an extra one of ours.
    Batch(Option<usize>),
    /// The program's buffer with this index in its batch.
    Program(usize),
    /// Of the submission's resets.
    Reset(Range<usize>),
    Timestamp(Run),
    /// Of the submission's sources.
    Copy(Range<usize>),
}

pub struct Planner<'a> {
    queue: &'a Queue,
    submission: &'a mut Submission,
    steps: &'a mut Vec<Step>,
    /// Whether to take and collect timestamps, and not only to reset queries.
    timed: bool,
    /// Why nothing of ours may go into the current batch, if so.
    obstacle: Option<MissingCause>,
    /// Where the stretch between a reset and a copy began.
    stretch: Stretch,
}

#[derive(Clone, Copy, Default)]
struct Stretch {
    reset_step: usize,
    resets: usize,
    sources: usize,
    executions: usize,
}

/// One buffer of a batch.
#[derive(Clone, Copy)]
struct Member<'a> {
    handle: vk::CommandBuffer,
    ours: Option<(&'a CommandBuffer, &'a Outline)>,
}

impl Member<'_> {
    fn is(&self, test: impl FnOnce(&Outline) -> bool) -> bool {
        self.ours.is_some_and(|(_, outline)| test(outline))
    }

    fn script_is(&self, test: impl FnOnce(&Script) -> bool) -> bool {
        self.is(|it| it.instrumented && it.recording.as_ref().is_some_and(|it| test(&it.script)))
    }
}

impl<'a> Planner<'a> {
    pub fn new(
        queue: &'a Queue,
        submission: &'a mut Submission,
        steps: &'a mut Vec<Step>,
        timed: bool,
    ) -> Self {
        steps.clear();
        Self {
            queue,
            submission,
            steps,
            timed,
            obstacle: None,
            stretch: Stretch::default(),
        }
    }

    /// # Safety
    /// The batches are valid.
    pub unsafe fn plan<B: SubmitBatch>(mut self, batches: &[B]) {
        for (index, batch) in batches.iter().enumerate() {
            // SAFETY: the caller's promise.
            let (entries, protected, rigid) =
                unsafe { (batch.entries(), batch.is_protected(), batch.is_rigid()) };
            let member = |at: usize| {
                let handle = B::buffer(&entries[at]);
                // SAFETY: a submitted buffer is live, and not being recorded.
                let ours = unsafe { CommandBuffer::of(handle).map(|it| (it, it.outline())) };
                Member { handle, ours }
            };
            self.obstacle = self
                .queue
                .family
                .untimed
                .or(protected.then_some(MissingCause::Protected))
                .or(rigid.then_some(MissingCause::UnknownSubmitChain));

            // Resets also work from a batch ahead, though copies would not from one behind.
            self.steps.push(Step::Batch((!rigid).then_some(index)));
            self.open_stretch();
            if rigid {
                self.steps.push(Step::Batch(Some(index)));
            }
            if !entries.is_empty() {
                self.lend_resets();
            }
            let mut start = 0;
            while start < entries.len() {
                let end = chain_end(start, entries.len(), member);
                self.chain(start..end, member);
                start = end;
            }
            self.close_stretch();
        }
    }

    fn open_stretch(&mut self) {
        let (resets, sources) = self.submission.queries.seal();
        self.stretch = Stretch {
            reset_step: self.steps.len(),
            resets,
            sources,
            executions: self.submission.executions.len(),
        };
        self.steps.push(Step::Reset(0..0));
    }

    fn close_stretch(&mut self) {
        let (resets, sources) = self.submission.queries.seal();
        self.steps[self.stretch.reset_step] = Step::Reset(self.stretch.resets..resets);
        self.steps.push(Step::Copy(self.stretch.sources..sources));
    }

    fn lend_resets(&mut self) {
        let Submission {
            queries, cleaning, ..
        } = self.submission;
        let able = self.queue.family.resets_on_queue() && self.obstacle.is_none();
        if self.timed && able && cleaning.is_empty() {
            self.queue.device.storage.take_for_cleaning(cleaning);
            cleaning
                .iter()
                .for_each(|block| queries.add_reset(block.run()));
        }
    }

    /// Plans one buffer, or several with a suspended pass between them.
    fn chain<'b>(&mut self, range: Range<usize>, member: impl Fn(usize) -> Member<'b>) {
        let members = range.clone().map(&member);
        if self.obstacle.is_none() && members.clone().any(|it| self.has_run_in_stretch(it)) {
            self.close_stretch();
            self.open_stretch();
        }
        let is_empty = |it: Member| it.script_is(|script| script.is_at_start());
        let times_itself = |it: Member| it.script_is(|script| script.times_itself());
        let from_outside = match range.len() {
            1 => !times_itself(member(range.start)),
            _ => !members.clone().all(|it| times_itself(it) || is_empty(it)),
        };

        let start = from_outside.then(|| self.timestamp());
        let first = self.submission.executions.len();
        for index in range.clone() {
            let span = if !from_outside && times_itself(member(index)) {
                Span::Own
            } else {
                Span::Outside(
                    [Mark::Missing(self.obstacle.unwrap_or(MissingCause::SuspendedPass)); 2],
                )
            };
            self.execute(member(index), span, index);
        }
        if let Some(start) = start {
            let end = if members.clone().all(is_empty) {
                start
            } else {
                self.timestamp()
            };
            let leader = &mut self.submission.executions[first];
            leader.span = Span::Outside([start, end]);
            if let more @ 1.. = range.len() - 1 {
                // The slice covers the whole chain, and must not pass for one buffer's time.
                let name = leader.name.as_deref().unwrap_or(UNNAMED_BUFFER);
                leader.name = Some(format!("{name} + {more} more").into());
            }
        }
    }

    fn has_run_in_stretch(&self, member: Member) -> bool {
        let earlier = &self.submission.executions[self.stretch.executions..];
        member.is(|outline| {
            let holds_slots = outline
                .recording
                .as_ref()
                .is_some_and(|it| it.holds_slots());
            outline.repeats
                && holds_slots
                && earlier.iter().any(|it| it.handle == member.handle.as_raw())
        })
    }

    fn timestamp(&mut self) -> Mark {
        match self.obstacle {
            Some(cause) => Mark::Missing(cause),
            None if !self.timed => Mark::Missing(MissingCause::BeforeSession),
            None => match self.submission.queries.allocate(1) {
                Ok((slot, mark)) => {
                    self.steps.push(Step::Timestamp(slot));
                    mark
                }
                Err(cause) => Mark::Missing(cause),
            },
        }
    }

    fn execute(&mut self, member: Member, span: Span, index: usize) {
        self.steps.push(Step::Program(index));
        let (buffer, outline) = member.ours.unzip();
        let queries = &mut self.submission.queries;
        let recording = outline
            .and_then(|it| it.recording.as_ref())
            .map(|recording| {
                let first = match self.obstacle {
                    None if self.timed => queries.adopt(&recording.queries),
                    obstacle => {
                        queries.adopt_resets(&recording.queries);
                        Mark::Missing(obstacle.unwrap_or(MissingCause::BeforeSession))
                    }
                };
                (Arc::clone(recording), first)
            });
        self.submission.overlaps |= member.is(|it| it.repeats);
        self.submission.executions.push(Execution {
            id: 0,
            handle: member.handle.as_raw(),
            name: buffer.and_then(|buffer| lock(&buffer.name).clone()),
            recording,
            instrumented: member.is(|it| it.instrumented),
            labels: outline.map(|it| it.labels).unwrap_or_default(),
            span,
        });
    }
}

/// The index after the first buffer from `start` on that leaves no pass suspended.
fn chain_end<'a>(start: usize, count: usize, member: impl Fn(usize) -> Member<'a>) -> usize {
    let mut suspended = false;
    let last = (start..count).find(|&index| {
        let member = member(index);
        suspended = member.is(|it| it.suspends) || (suspended && !member.is(|it| it.resumes));
        !suspended
    });
    last.map_or(count, |last| last + 1)
}
