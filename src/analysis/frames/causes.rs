//! Gives each moment of a frame to one cause.
//!
//! The frame's queue is either busy, or in a gap before its next buffer or before the present.
//! Until the program makes that call, the gap goes to what its thread is doing. From then on, it
//! goes to what the buffer waits for. The CPU gets whatever nothing else claims.

use std::ops::Range;

use super::activity::{Call, CallKind, Evidence, Signal};
use super::running::Ran;
use crate::stretch::{length, shared};
use crate::trace::{Breakdown, Buffer, Cause, Frame, Thread};

/// A submission takes up to this long to start on an idle GPU, whatever other queues do.
const LAUNCH_LATENCY: u64 = 1_000_000;

/// The running time is read at most once a millisecond, so this much may lie outside its readings.
const UNREAD_TIME: u64 = 2_000_000;

/// Notes that a thread waited for a compile on another thread.
pub struct AwaitedCompile {
    /// This is an index into the trace's compiles.
    pub compile: u32,
    pub waiting_thread: Thread,
}

/// Shares out the frame's time, and adds to `awaited_compiles` what other threads held it up with.
pub fn account_for(
    frame: &mut Frame,
    queue: usize,
    evidence: &Evidence,
    awaited_compiles: &mut Vec<AwaitedCompile>,
) {
    let mut account = Account {
        evidence,
        queue,
        awaited_compiles,
        spent: Breakdown::default(),
        longest_queue_wait: None,
        longest_compile_wait: None,
        longest_thread_wait: None,
        ran: None,
    };
    let work = &evidence.queues[queue];
    let mut now = frame.start();
    for buffer in work.buffers_in(&frame.time) {
        if now < buffer.time.start {
            account.gap_before(buffer, now..buffer.time.start);
        }
        account.spent[Cause::Gpu] += shared(&buffer.time, &(now..frame.end()));
        now = buffer.time.end;
    }
    if let Some(thread) = evidence.presenter(work.pid, frame.end()) {
        account.time_before_call(thread, now..frame.end());
        // Even a frame without a gap has its parts, if the trace has any.
        account.wait_for_thread(thread, &(now..now));
    }
    account.spent[Cause::Cpu] = frame.duration() - account.spent.total();
    frame.spent = account.spent;
    let cpu = frame.spent[Cause::Cpu];
    let ran = account
        .ran
        .filter(|ran| ran.covered.saturating_add(UNREAD_TIME) >= cpu);
    frame.running = ran.map(|ran| ran.running.min(cpu));
    frame.awaited_thread = account.longest_thread_wait.map(|wait| wait.awaited);
    frame.awaited_queue = account.longest_queue_wait.map(|wait| wait.awaited);
    frame.awaited_compile = account.longest_compile_wait.map(|wait| wait.awaited);
}

/// Describes a single wait for a queue or a compile, which is known by its index in the trace, or
/// for the thread with this id.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Wait {
    time: u64,
    awaited: u32,
}

/// Collects the causes of one frame. No moment is claimed twice, so its sums cannot overflow.
struct Account<'a> {
    evidence: &'a Evidence,
    queue: usize,
    awaited_compiles: &'a mut Vec<AwaitedCompile>,
    spent: Breakdown,
    longest_queue_wait: Option<Wait>,
    longest_compile_wait: Option<Wait>,
    longest_thread_wait: Option<Wait>,
    /// This sums up the stretches that went to the CPU.
    ran: Option<Ran>,
}

impl Account<'_> {
    /// Shares out the idle time before a buffer, from its start onwards.
    fn gap_before(&mut self, buffer: &Buffer, mut gap: Range<u64>) {
        let evidence = self.evidence;
        // With timeline semaphores, the work that is waited for may be the last to be submitted.
        let own_submit = evidence.submit(self.queue, buffer.submission);
        let last_submit = evidence
            .signals(&buffer.awaited)
            .filter_map(|signal| evidence.submit(signal.queue, signal.submission))
            .chain(own_submit)
            .max_by_key(|submit| submit.time);
        if let Some(submit) = last_submit {
            self.time_before_call(submit.thread, take_until(&mut gap, submit.time));
        }
        if let Some(signal) = self.last_signal_of_other_queues(&buffer.awaited) {
            self.wait_for_queue(signal.queue, length(&take_until(&mut gap, signal.end)));
        }
        match buffer.waits_for {
            Some(Cause::Cpu) => {
                if let Some(submit) = own_submit {
                    self.wait_for_thread(submit.thread, &gap);
                }
            }
            Some(cause) => self.spent[cause] += length(&gap),
            None => {
                // Until the submit returns, the driver may still be at work on the CPU.
                let call = own_submit.and_then(|submit| {
                    evidence.call_before(submit.thread, submit.time.saturating_add(1))
                });
                if let Some((call, submit)) = call
                    .filter(|call| call.kind == CallKind::Submit)
                    .zip(own_submit)
                {
                    self.wait_for_thread(submit.thread, &take_until(&mut gap, call.time.end));
                }
                self.ready_but_not_started(gap);
            }
        }
    }

    fn last_signal_of_other_queues(&self, awaited: &Range<u32>) -> Option<Signal> {
        self.evidence
            .signals(awaited)
            .filter(|signal| signal.queue != self.queue)
            .max_by_key(|signal| signal.end)
    }

    /// Work that is ready may still have to share the GPU with another queue, of any process.
    fn ready_but_not_started(&mut self, time: Range<u64>) {
        let mut unexplained = length(&time);
        if unexplained > LAUNCH_LATENCY
            && let Some(rival) = self.busiest_rival(&time)
        {
            self.wait_for_queue(rival.awaited as usize, rival.time);
            unexplained -= rival.time;
        }
        self.spent[Cause::Unexplained] += unexplained;
    }

    /// Finds the other queue of the same GPU that ran for the most of `time`.
    fn busiest_rival(&self, time: &Range<u64>) -> Option<Wait> {
        let queues = &self.evidence.queues;
        let is_rival = |&other: &usize| {
            other != self.queue && queues[other].gpu_id == queues[self.queue].gpu_id
        };
        let wait_for = |rival: usize| {
            let buffers = queues[rival].buffers_in(time).iter();
            let busy = buffers.map(|buffer| shared(&buffer.time, time));
            Wait {
                time: busy.fold(0, u64::saturating_add).min(length(time)),
                awaited: rival as u32,
            }
        };
        (0..queues.len()).filter(is_rival).map(wait_for).max()
    }

    /// Shares out a time that ends as `thread` makes the call that the queue is waiting for.
    fn time_before_call(&mut self, thread: Thread, time: Range<u64>) {
        if time.is_empty() {
            return;
        }
        let mut between_calls = Vec::new();
        let mut now = time.start;
        for call in self.evidence.calls_in(thread, &time) {
            let part = call.time.start.max(time.start)..call.time.end.min(time.end);
            between_calls.push(now..part.start);
            now = part.end;
            match &call.kind {
                CallKind::Wait(awaited) => self.time_in_wait(thread, call, awaited, part),
                CallKind::Submit => self.wait_for_thread(thread, &part),
                _ => self.time_in_call(call, length(&part)),
            }
        }
        between_calls.push(now..time.end);
        for stretch in &between_calls {
            self.wait_for_thread(thread, stretch);
        }
        self.wait_for_another_thread(thread, &time, &between_calls);
    }

    fn time_in_wait(
        &mut self,
        thread: Thread,
        call: &Call,
        awaited: &Range<u32>,
        mut part: Range<u64>,
    ) {
        if let Some(signal) = self.last_signal_of_other_queues(awaited) {
            self.wait_for_queue(signal.queue, length(&take_until(&mut part, signal.end)));
            return self.wait_for_thread(thread, &part);
        }
        // A wait for no GPU work, right after an acquire, is a wait for that acquire's fence.
        let previous = self.evidence.call_before(thread, call.time.start);
        if awaited.is_empty() && previous.is_some_and(|call| call.kind == CallKind::Acquire) {
            self.spent[Cause::Display] += length(&part);
        } else {
            self.wait_for_thread(thread, &part);
        }
    }

    /// The trace does not show one thread waiting for another. A thread is taken to wait if the
    /// other's calls fill most of its time between calls, and it goes on soon after they end.
    fn wait_for_another_thread(
        &mut self,
        thread: Thread,
        time: &Range<u64>,
        between_calls: &[Range<u64>],
    ) {
        let evidence = self.evidence;
        let blocking_calls = |other: Thread| {
            between_calls.iter().flat_map(move |stretch| {
                evidence
                    .calls_in(other, stretch)
                    .iter()
                    .filter(|call| call.kind.cause().is_some())
                    .map(move |call| (call, shared(&call.time, stretch)))
            })
        };
        let outside_calls: u64 = between_calls.iter().map(length).sum();
        let time_held_by = |other: Thread| {
            let covered: u64 = blocking_calls(other).map(|(_, time)| time).sum();
            let (last_call, _) = blocking_calls(other).next_back()?;
            let delay = time.end.checked_sub(last_call.time.end)?;
            (covered > outside_calls / 2 && delay <= covered / 4).then_some(covered)
        };
        let (pid, _) = thread;
        let longest_holder = evidence
            .returning_in(pid, time)
            .into_iter()
            .filter(|&other| other != thread)
            .filter_map(|other| Some((time_held_by(other)?, other)))
            .max();
        let Some((_, holder)) = longest_holder else {
            return;
        };
        for (call, time) in blocking_calls(holder) {
            self.time_in_call(call, time);
            if let CallKind::Compile(compile) = call.kind {
                self.awaited_compiles.push(AwaitedCompile {
                    compile,
                    waiting_thread: thread,
                });
            }
        }
    }

    fn time_in_call(&mut self, call: &Call, time: u64) {
        if let Some(cause) = call.kind.cause() {
            self.spent[cause] += time;
        }
        if let CallKind::Compile(awaited) = call.kind {
            self.longest_compile_wait = self.longest_compile_wait.max(Some(Wait { time, awaited }));
        }
    }

    /// Notes how much the thread ran in a stretch that no other cause has claimed so far.
    fn wait_for_thread(&mut self, thread: Thread, time: &Range<u64>) {
        let (_, awaited) = thread;
        self.longest_thread_wait = self.longest_thread_wait.max(Some(Wait {
            time: length(time),
            awaited,
        }));
        if let Some(more) = self.evidence.ran_in(thread, time) {
            let ran = self.ran.get_or_insert_default();
            ran.running += more.running;
            ran.covered += more.covered;
        }
    }

    fn wait_for_queue(&mut self, queue: usize, time: u64) {
        if time > 0 {
            let awaited = queue as u32;
            self.spent[Cause::Queue] += time;
            self.longest_queue_wait = self.longest_queue_wait.max(Some(Wait { time, awaited }));
        }
    }
}

/// Cuts the part before `time` off a gap, and returns that part.
fn take_until(gap: &mut Range<u64>, time: u64) -> Range<u64> {
    let start = gap.start;
    gap.start = time.clamp(start, gap.end);
    start..gap.start
}
