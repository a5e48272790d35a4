//! Gives each moment of a frame to one cause.
//!
//! The frame's queue is either busy, or in a gap before its next buffer or before the present.
//! Until the program makes that call, the gap goes to what its thread is doing. From then on, it
//! goes to what the buffer waits for. The CPU gets whatever nothing else claims.

use std::ops::Range;

use super::activity::{Buffer, Call, CallKind, Evidence, Thread};
use super::{Breakdown, Cause, Frame};
use crate::stretch::{length, shared};

/// A submission takes up to this long to start on an idle GPU, whatever other queues do.
const LAUNCH: u64 = 1_000_000;

/// Adds to `held` each compile that another thread waited for, with that thread.
pub fn account_for(
    frame: &mut Frame,
    queue: usize,
    evidence: &Evidence,
    held: &mut Vec<(u32, Thread)>,
) {
    let mut account = Account {
        evidence,
        queue,
        held,
        spent: Breakdown::default(),
        longest_queue: None,
        longest_compile: None,
    };
    let (lane, mut now) = (&evidence.lanes[queue], frame.start());
    for buffer in lane.buffers_in(&frame.time) {
        if now < buffer.time.start {
            account.gap_before(buffer, now..buffer.time.start);
        }
        account.spent[Cause::Gpu] += shared(&buffer.time, &(now..frame.end()));
        now = buffer.time.end;
    }
    if let Some(thread) = evidence.presenter(lane.pid, frame.end()) {
        account.late_call(thread, now..frame.end());
    }
    account.spent[Cause::Cpu] = frame.duration() - account.spent.total();
    frame.spent = account.spent;
    frame.awaited_queue = account.longest_queue.map(|it| it.1);
    frame.awaited_compile = account.longest_compile.map(|it| it.1);
}

struct Account<'a> {
    evidence: &'a Evidence,
    queue: usize,
    held: &'a mut Vec<(u32, Thread)>,
    spent: Breakdown,
    /// The longest single wait of each kind, and who was waited for.
    longest_queue: Option<(u64, u32)>,
    longest_compile: Option<(u64, u32)>,
}

impl Account<'_> {
    fn gap_before(&mut self, buffer: &Buffer, gap: Range<u64>) {
        let evidence = self.evidence;
        let mut rest = gap;
        let mut take_until = |time: u64| {
            let start = rest.start;
            rest.start = time.clamp(start, rest.end);
            start..rest.start
        };
        // With timeline semaphores, the work that is waited for may be the last to be submitted.
        let own = evidence.submit(self.queue, buffer.submission);
        let signals = || evidence.signals(&buffer.awaited);
        let theirs = signals().filter_map(|it| evidence.submit(it.queue, it.submission));
        if let Some(last) = theirs.chain(own).max_by_key(|it| it.time) {
            self.late_call(last.thread, take_until(last.time));
        }
        let others = signals().filter(|it| it.queue != self.queue);
        if let Some(last) = others.max_by_key(|it| it.end) {
            self.wait_on_queue(last.queue, length(&take_until(last.end)));
        }
        match buffer.waits_for {
            Some(Cause::Cpu) => {}
            Some(cause) => self.spent[cause] += length(&rest),
            None => {
                // Until the call returns, the driver may still be at work on the CPU.
                let call = own.and_then(|it| evidence.call_before(it.thread, it.time + 1));
                if let Some(call) = call.filter(|it| it.kind == CallKind::Submit) {
                    take_until(call.time.end);
                }
                self.unstarted(rest);
            }
        }
    }

    /// Work that is ready may still share the GPU with another queue, of any process.
    fn unstarted(&mut self, time: Range<u64>) {
        let lanes = &self.evidence.lanes;
        let rivals = (lanes.iter().enumerate())
            .take_while(|_| length(&time) > LAUNCH)
            .filter(|(index, it)| *index != self.queue && it.gpu_id == lanes[self.queue].gpu_id);
        let busiest = rivals.map(|(index, lane)| {
            let buffers = lane.buffers_in(&time).iter();
            let busy = buffers.map(|it| shared(&it.time, &time));
            (busy.fold(0, u64::saturating_add).min(length(&time)), index)
        });
        let (busy, queue) = busiest.max().unwrap_or_default();
        self.wait_on_queue(queue, busy);
        self.spent[Cause::Unexplained] += length(&time) - busy;
    }

    /// A time that ends as `thread` makes the call that the queue is waiting for.
    fn late_call(&mut self, thread: Thread, time: Range<u64>) {
        if time.is_empty() {
            return;
        }
        let (mut between_calls, mut now) = (Vec::new(), time.start);
        for call in self.evidence.calls_in(thread, &time) {
            let part = call.time.start.max(time.start)..call.time.end.min(time.end);
            between_calls.push(now..part.start);
            now = part.end;
            match &call.kind {
                CallKind::Wait(awaited) => self.wait_call(thread, call, awaited, part),
                _ => self.blocked_in(call, length(&part)),
            }
        }
        between_calls.push(now..time.end);
        self.wait_for_a_thread(thread, &time, &between_calls);
    }

    fn wait_call(&mut self, thread: Thread, call: &Call, awaited: &Range<u32>, part: Range<u64>) {
        let evidence = self.evidence;
        let others = (evidence.signals(awaited)).filter(|it| it.queue != self.queue);
        if let Some(last) = others.max_by_key(|it| it.end) {
            return self.wait_on_queue(last.queue, shared(&part, &(0..last.end)));
        }
        // A wait for no GPU work, right after an acquire, is for that acquire's fence.
        let previous = evidence.call_before(thread, call.time.start);
        if awaited.is_empty() && previous.is_some_and(|it| it.kind == CallKind::Acquire) {
            self.spent[Cause::Display] += length(&part);
        }
    }

    /// The trace does not show one thread waiting for another. It is taken to, if the other's
    /// calls fill most of its time between calls, and it goes on soon after they have stopped.
    fn wait_for_a_thread(&mut self, thread: Thread, time: &Range<u64>, between: &[Range<u64>]) {
        let evidence = self.evidence;
        let blocking = |other| {
            let calls = between.iter().flat_map(move |stretch| {
                let calls = evidence.calls_in(other, stretch).iter();
                calls.map(move |call| (call, shared(&call.time, stretch)))
            });
            calls.filter(|(call, _)| call.kind.cause().is_some())
        };
        let free: u64 = between.iter().map(length).sum();
        let holding = |other| {
            let covered: u64 = blocking(other).map(|it| it.1).sum();
            let delay = time
                .end
                .checked_sub(blocking(other).next_back()?.0.time.end)?;
            (covered > free / 2 && delay <= covered / 4).then_some((covered, other))
        };
        let others = evidence.returning_in(thread.0, time).into_iter();
        let Some((_, other)) = others.filter(|&it| it != thread).filter_map(holding).max() else {
            return;
        };
        for (call, time) in blocking(other) {
            self.blocked_in(call, time);
            if let CallKind::Compile(index) = call.kind {
                self.held.push((index, thread));
            }
        }
    }

    fn blocked_in(&mut self, call: &Call, time: u64) {
        if let Some(cause) = call.kind.cause() {
            self.spent[cause] += time;
        }
        if let CallKind::Compile(index) = call.kind {
            self.longest_compile = self.longest_compile.max(Some((time, index)));
        }
    }

    fn wait_on_queue(&mut self, queue: usize, time: u64) {
        if time > 0 {
            self.spent[Cause::Queue] += time;
            self.longest_queue = self.longest_queue.max(Some((time, queue as u32)));
        }
    }
}
