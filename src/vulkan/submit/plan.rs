//! Decides what of ours goes where in a submit call. It makes no Vulkan call but to get queries.
//!
//! A batch becomes `reset, buffers..., copy`, and starts over before a buffer that runs a second
//! time. Buffers that cannot time themselves get a timestamp on either side. A chain of buffers
//! that suspend and resume one pass is never split.

use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, Handle};
use stagelight_format::timeline::MissingCause;

use super::batch::SubmitBatch;
use super::context::SubmitContext;
use crate::in_flight::Submission;
use crate::record::{BufferSummary, CommandBuffer};
use crate::replay::{Execution, Mark, Script, Span, UNNAMED_BUFFER};
use crate::storage::QueryRange;

/// Says how much we add to a call. Each is the fallback for the one before.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    Timing,
    /// We add only what keeps the timestamps in the program's buffers valid.
    Resets,
    /// We add the resets, but create no buffer or fence.
    Fallback,
}

#[derive(Clone, Debug)]
pub enum Step {
    /// Starts the program's batch with this index, or else an extra one of ours.
    Batch(Option<usize>),
    /// The program's buffer with this index in its batch.
    Program(usize),
    /// The range indexes the submission's resets.
    Reset(Range<usize>),
    Timestamp(QueryRange),
    /// The range indexes the submission's sources.
    Copy(Range<usize>),
}

pub struct Planner<'a> {
    queue: &'a SubmitContext<'a>,
    submission: &'a mut Submission,
    steps: &'a mut Vec<Step>,

    effort: Effort,
    /// Why nothing of ours may go into the current batch, if so.
    obstacle: Option<MissingCause>,
    /// This is where the stretch between a reset and a copy began.
    segment: Segment,
}

#[derive(Clone, Copy, Default)]
struct Segment {
    reset_step: usize,
    resets: usize,
    sources: usize,
    executions: usize,
}

/// One buffer of a batch.
#[derive(Clone, Copy)]
struct Member<'a> {
    handle: vk::CommandBuffer,
    ours: Option<(&'a CommandBuffer, &'a BufferSummary)>,
}

impl Member<'_> {
    fn is(&self, test: impl FnOnce(&BufferSummary) -> bool) -> bool {
        self.ours.is_some_and(|(_, summary)| test(summary))
    }

    fn script_is(&self, test: impl FnOnce(&Script) -> bool) -> bool {
        self.is(|summary| {
            summary.instrumented
                && summary
                    .recording
                    .as_ref()
                    .is_some_and(|recording| test(&recording.script))
        })
    }
}

impl<'a> Planner<'a> {
    pub fn new(
        queue: &'a SubmitContext<'a>,
        submission: &'a mut Submission,
        steps: &'a mut Vec<Step>,
        effort: Effort,
    ) -> Self {
        steps.clear();
        Self {
            queue,
            submission,
            steps,
            effort,
            obstacle: None,
            segment: Segment::default(),
        }
    }

    /// # Safety
    /// The batches are valid.
    pub unsafe fn plan<B: SubmitBatch>(mut self, batches: &[B]) {
        for (index, batch) in batches.iter().enumerate() {
            // SAFETY: the caller's promise.
            let (entries, protected, fixed_count) = unsafe {
                (
                    batch.entries(),
                    batch.is_protected(),
                    batch.has_fixed_buffer_count(),
                )
            };
            let member = |at: usize| {
                let handle = B::buffer(&entries[at]);
                // SAFETY: a submitted buffer is live, and not being recorded.
                let ours =
                    unsafe { CommandBuffer::of(handle).map(|buffer| (buffer, buffer.summary())) };
                Member { handle, ours }
            };
            self.obstacle = self
                .queue
                .family
                .untimed
                .or(protected.then_some(MissingCause::Protected))
                .or(fixed_count.then_some(MissingCause::UnknownSubmitChain));

            // Resets also work from a batch ahead, though copies would not from one behind.
            self.steps
                .push(Step::Batch((!fixed_count).then_some(index)));
            self.open_segment();
            if fixed_count {
                self.steps.push(Step::Batch(Some(index)));
            }
            if !entries.is_empty() {
                self.reset_for_other_families();
            }
            let mut start = 0;
            while start < entries.len() {
                let end = chain_end(start, entries.len(), member);
                self.chain(start..end, member);
                start = end;
            }
            self.close_segment();
        }
    }

    fn open_segment(&mut self) {
        let (resets, sources) = self.submission.queries.seal();
        self.segment = Segment {
            reset_step: self.steps.len(),
            resets,
            sources,
            executions: self.submission.executions.len(),
        };
        self.steps.push(Step::Reset(0..0));
    }

    fn close_segment(&mut self) {
        let (resets, sources) = self.submission.queries.seal();
        self.steps[self.segment.reset_step] = Step::Reset(self.segment.resets..resets);
        self.steps.push(Step::Copy(self.segment.sources..sources));
    }

    fn reset_for_other_families(&mut self) {
        let Submission {
            queries,
            blocks_to_reset,
            ..
        } = self.submission;
        let able = self.queue.family.resets_on_queue() && self.obstacle.is_none();
        if self.effort == Effort::Timing && able && blocks_to_reset.is_empty() {
            self.queue.storage.take_blocks_to_reset(blocks_to_reset);
            blocks_to_reset
                .iter()
                .for_each(|block| queries.add_reset(block.range()));
        }
    }

    /// Plans one buffer, or several with a suspended pass between them.
    fn chain<'b>(&mut self, range: Range<usize>, member: impl Fn(usize) -> Member<'b>) {
        let members = range.clone().map(&member);
        if self.obstacle.is_none()
            && members
                .clone()
                .any(|member| self.has_run_in_segment(member))
        {
            self.close_segment();
            self.open_segment();
        }
        let is_empty = |member: Member| member.script_is(|script| script.is_at_start());
        let times_itself = |member: Member| member.script_is(|script| script.times_itself());
        let from_outside = match range.len() {
            1 => !times_itself(member(range.start)),
            _ => !members
                .clone()
                .all(|member| times_itself(member) || is_empty(member)),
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

    fn has_run_in_segment(&self, member: Member) -> bool {
        let earlier = &self.submission.executions[self.segment.executions..];
        member.is(|summary| {
            let holds_slots = summary
                .recording
                .as_ref()
                .is_some_and(|recording| recording.holds_slots());
            summary.repeats
                && holds_slots
                && earlier
                    .iter()
                    .any(|execution| execution.handle == member.handle.as_raw())
        })
    }

    fn timestamp(&mut self) -> Mark {
        match self.obstacle {
            Some(cause) => Mark::Missing(cause),
            None if self.effort != Effort::Timing => Mark::Missing(MissingCause::BeforeSession),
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
        let (buffer, summary) = member.ours.unzip();
        let queries = &mut self.submission.queries;
        let recording = summary
            .and_then(|summary| summary.recording.as_ref())
            .map(|recording| {
                let first = match self.obstacle {
                    None if self.effort == Effort::Timing => queries.adopt(&recording.queries),
                    obstacle => {
                        queries.adopt_resets(&recording.queries);
                        Mark::Missing(obstacle.unwrap_or(MissingCause::BeforeSession))
                    }
                };
                (Arc::clone(recording), first)
            });
        self.submission.overlaps |= member.is(|summary| summary.repeats);
        self.submission.executions.push(Execution {
            id: 0,
            handle: member.handle.as_raw(),
            name: buffer.and_then(|buffer| buffer.name()),
            recording,
            instrumented: member.is(|summary| summary.instrumented),
            labels: summary.map(|summary| summary.labels).unwrap_or_default(),
            span,
        });
    }
}

/// Returns the index after the first buffer from `start` on that leaves no pass suspended.
fn chain_end<'a>(start: usize, count: usize, member: impl Fn(usize) -> Member<'a>) -> usize {
    let mut suspended = false;
    let last = (start..count).find(|&index| {
        let member = member(index);
        suspended = member.is(|summary| summary.suspends)
            || (suspended && !member.is(|summary| summary.resumes));
        !suspended
    });
    last.map_or(count, |last| last + 1)
}
