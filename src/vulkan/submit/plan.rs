//! Decides what of ours goes where in a submit call. It makes no Vulkan call but to get queries.
//!
//! A buffer that the host cannot reset comes after its reset buffer. Buffers that cannot time
//! themselves get a timestamp on either side. Where the GPU copies results, it does so at the end
//! of each batch, and before a buffer runs a second time. A chain of buffers that suspend and
//! resume one pass is never split.

use std::ops::Range;
use std::sync::Arc;

use ash::vk::{self, Handle};
use stagelight_driver::Reset;
use stagelight_format::timeline::MissingCause;

use super::batch::SubmitBatch;
use super::context::SubmitContext;
use super::rewrite::Placement;
use crate::in_flight::Submission;
use crate::record::{BufferSummary, CommandBuffer};
use crate::replay::{Execution, Mark, Script, Span};
use crate::storage::{QueryRange, Readout};

/// Says how much we add to a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    Timing,
    /// We add only the reset buffers, which keep the timestamps in the program's buffers valid.
    Resets,
}

#[derive(Clone, Debug)]
pub enum Step {
    Place(Placement),
    /// The submission's `blocks_to_reset` are reset.
    ResetForOtherFamilies,
    Timestamp(QueryRange),
    /// The range indexes the submission's sources.
    Copy(Range<usize>),
}

pub struct Planner<'a> {
    queue: &'a SubmitContext<'a>,
    submission: &'a mut Submission,
    steps: &'a mut Vec<Step>,
    effort: Effort,
    /// This says why the current batch is not timed, if so.
    obstacle: Option<MissingCause>,
    /// This is where the stretch began that the next copy covers.
    segment: Segment,
}

#[derive(Clone, Copy, Default)]
struct Segment {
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
            let (entries, masks, protected, fixed_count) = unsafe {
                (
                    batch.entries(),
                    batch.device_masks(),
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
            // A buffer that runs on no card writes no timestamp, and a copy would wait for it.
            let is_opaque = fixed_count || masks.contains(&0);
            self.obstacle = self
                .queue
                .family
                .untimed
                .or(protected.then_some(MissingCause::Protected))
                .or(is_opaque.then_some(MissingCause::UnknownSubmitChain));

            if fixed_count {
                self.steps.push(Step::Place(Placement::Batch(None)));
                self.place_reset_buffers((0..entries.len()).map(member));
            }
            self.steps.push(Step::Place(Placement::Batch(Some(index))));
            if !entries.is_empty() {
                self.reset_for_other_families();
            }
            let mut start = 0;
            while start < entries.len() {
                let chain = start..chain_end(start, entries.len(), member);
                start = chain.end;
                let members = chain.clone().map(member);
                if members
                    .clone()
                    .any(|member| self.has_run_in_segment(member))
                {
                    self.close_segment();
                }
                if !fixed_count {
                    self.place_reset_buffers(members);
                }
                match self.effort {
                    Effort::Timing => self.time_chain(chain, member),
                    Effort::Resets => {
                        let buffers = chain.map(Placement::Program);
                        self.steps.extend(buffers.map(Step::Place));
                    }
                }
            }
            self.close_segment();
        }
    }

    fn place_reset_buffers<'b>(&mut self, members: impl Iterator<Item = Member<'b>>) {
        let buffers = members.filter_map(|member| member.ours?.1.reset_buffer);
        self.steps
            .extend(buffers.map(|buffer| Step::Place(Placement::Ours(buffer))));
    }

    fn close_segment(&mut self) {
        let sources = self.segment.sources..self.submission.queries.seal();
        self.segment = Segment {
            sources: sources.end,
            executions: self.submission.executions.len(),
        };
        if self.submission.readout == Readout::GpuCopy && !sources.is_empty() {
            self.steps.push(Step::Copy(sources));
        }
    }

    fn reset_for_other_families(&mut self) {
        let blocks = &mut self.submission.blocks_to_reset;
        let is_able = self.queue.family.reset == Reset::OnQueue && self.obstacle.is_none();
        if self.effort == Effort::Timing && is_able && blocks.is_empty() {
            self.queue.storage.take_blocks_to_reset(blocks);
            if !blocks.is_empty() {
                self.steps.push(Step::ResetForOtherFamilies);
            }
        }
    }

    /// Plans one buffer, or several with a suspended pass between them.
    fn time_chain<'b>(&mut self, range: Range<usize>, member: impl Fn(usize) -> Member<'b>) {
        let members = range.clone().map(&member);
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
            leader.followers = range.len() - 1;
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
        self.steps.push(Step::Place(Placement::Program(index)));
        let (buffer, summary) = member.ours.unzip();
        let Submission {
            queries,
            host_read,
            readout,
            ..
        } = self.submission;
        let recording = summary
            .and_then(|summary| summary.recording.as_ref())
            .map(|recording| {
                let first = self.obstacle.map(Mark::Missing).unwrap_or_else(|| {
                    let first = queries.adopt_values(&recording.queries);
                    recording.expect_read(host_read, queries.sources.len(), *readout);
                    first
                });
                (Arc::clone(recording), first)
            });
        self.submission.overlaps |= member.is(|summary| summary.repeats);
        self.submission.executions.push(Execution {
            id: 0,
            handle: member.handle.as_raw(),
            name: buffer.and_then(|buffer| buffer.name()),
            followers: 0,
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
