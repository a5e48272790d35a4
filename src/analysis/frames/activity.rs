//! What the queues and the program's threads did. It serves to explain the frames, and is then
//! dropped.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::running::{Ran, ThreadClock};
use crate::stretch::{Split, overlapping};
use crate::trace::{Buffer, Cause, OffCpu, Queue, Stacks, Thread};

/// Describes the call that made a submission.
#[derive(Clone, Copy)]
pub struct Submit {
    pub id: u32,
    pub thread: Thread,
    pub time: u64,
}

impl Submit {
    /// The id of a submission is unique only within its process.
    fn key(&self) -> (i32, u32) {
        let (pid, _) = self.thread;
        (pid, self.id)
    }
}

/// Describes a Vulkan call that can block its thread.
pub struct Call {
    pub time: Range<u64>,
    pub kind: CallKind,
}

#[derive(PartialEq, Eq)]
pub enum CallKind {
    Submit,
    Present,
    Acquire,
    WaitForPresent,
    /// This range of [`Activity::awaited`] names the buffers that ended the wait.
    Wait(Range<u32>),
    /// The number is an index into the trace's compiles.
    Compile(u32),
}

impl CallKind {
    /// Returns what the time in such a call goes to, where the kind alone tells.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Present | Self::Acquire | Self::WaitForPresent => Some(Cause::Display),
            Self::Compile(_) => Some(Cause::Compile),
            Self::Submit | Self::Wait(_) => None,
        }
    }
}

/// Holds the calls as the reader finds them, in no order.
#[derive(Default)]
pub struct Activity {
    pub submits: Vec<Submit>,
    /// Calls and buffers waited for the buffers with these event ids.
    pub awaited: Vec<u64>,
    /// Each thread had run for so long in all at each time.
    pub thread_times: FxHashMap<Thread, Vec<(u64, u64)>>,
    calls: FxHashMap<Thread, Vec<Call>>,
}

impl Activity {
    pub fn add_call(&mut self, thread: Thread, call: Call) {
        self.calls.entry(thread).or_default().push(call);
    }

    /// Returns when the process came back from each of its waits, in order.
    pub fn ends_of_waits(&self, pid: i32) -> Vec<u64> {
        let own = self
            .calls
            .iter()
            .filter(|((process, _), _)| *process == pid);
        let waits = own
            .flat_map(|(_, calls)| calls)
            .filter(|call| matches!(call.kind, CallKind::Wait(_)));
        let mut ends: Vec<_> = waits.map(|call| call.time.end).collect();
        ends.sort_unstable();
        ends
    }

    fn sort(&mut self) {
        self.submits.sort_unstable_by_key(Submit::key);
        for calls in self.calls.values_mut() {
            calls.sort_by_key(|call| call.time.start);
            // One thread's calls overlap only in a damaged trace.
            calls.dedup_by(|later, earlier| later.time.start < earlier.time.end);
        }
    }

    /// Returns the thread's calls that wait for the GPU or for the display.
    fn waits(&self, thread: Thread) -> impl Iterator<Item = Range<u64>> {
        let calls = self.calls.get(&thread).into_iter().flatten();
        let waits =
            calls.filter(|call| !matches!(call.kind, CallKind::Submit | CallKind::Compile(_)));
        waits.map(|call| call.time.clone())
    }

    fn take_clocks(&mut self, stacks: &Stacks) -> FxHashMap<Thread, ThreadClock> {
        let readings = std::mem::take(&mut self.thread_times).into_iter();
        let clock = |(thread, readings)| {
            // Context switches tell for certain when a thread did not run.
            let clock = match stacks.threads.get(&thread) {
                Some(sampled) => ThreadClock::new(
                    readings,
                    sampled.off_cpu.iter().map(|stretch| stretch.time.clone()),
                ),
                None => ThreadClock::new(readings, self.waits(thread)),
            };
            (thread, clock)
        };
        readings.map(clock).collect()
    }

    /// Takes out of the stacks the time that has a cause of its own, and adds when each thread
    /// submitted.
    fn trim(&self, stacks: &mut Stacks) {
        for (&id, thread) in &mut stacks.threads {
            let waits = Vec::from_iter(self.waits(id));
            thread.samples.retain(|&(time, _)| {
                overlapping(&waits, |wait| wait, &(time..time + 1)).is_empty()
            });
            for stretch in std::mem::take(&mut thread.off_cpu) {
                let mut split = Split::default();
                split.add(stretch.time.clone(), &waits);
                let parts = split.outside.into_iter().filter(|time| !time.is_empty());
                thread
                    .off_cpu
                    .extend(parts.map(|time| OffCpu { time, ..stretch }));
            }
        }
        for submit in &self.submits {
            if let Some(thread) = stacks.threads.get_mut(&submit.thread) {
                thread.submits.push(submit.time);
            }
        }
        stacks
            .threads
            .values_mut()
            .for_each(|thread| thread.submits.sort_unstable());
    }

    /// Returns the moments that `pick` finds among the calls of all threads.
    fn moments(&self, pick: fn(&Call) -> Option<u64>) -> Moments {
        Moments::new(self.calls.iter().flat_map(|(&thread, calls)| {
            calls
                .iter()
                .filter_map(move |call| Some((thread, pick(call)?)))
        }))
    }
}

/// Holds the command buffers that one queue ran.
pub struct QueueWork {
    pub pid: i32,
    pub gpu_id: i32,
    /// Buffers that others enclose are left out, so both the starts and the ends are in order.
    pub buffers: Vec<Buffer>,
}

impl QueueWork {
    fn take_from(queue: &mut Queue) -> Self {
        let mut buffers = std::mem::take(&mut queue.buffers);
        // Where the buffers of a batch start together, the first has the lowest id and the waits.
        buffers.sort_unstable_by_key(|buffer| (buffer.time.start, buffer.id));
        let mut covered_until = 0;
        buffers.retain(|buffer| {
            let extends = buffer.time.end > covered_until;
            covered_until = covered_until.max(buffer.time.end);
            extends
        });
        Self {
            pid: queue.pid.unwrap_or(0),
            gpu_id: queue.gpu_id,
            buffers,
        }
    }

    pub fn buffers_in(&self, time: &Range<u64>) -> &[Buffer] {
        overlapping(&self.buffers, |buffer| &buffer.time, time)
    }
}

/// Describes a buffer that something waited for.
#[derive(Clone, Copy)]
pub struct Signal {
    pub queue: usize,
    pub submission: u32,
    pub end: u64,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Moment {
    pid: i32,
    time: u64,
    tid: u32,
}

/// Finds the threads of a process by when they did one kind of thing.
struct Moments(Vec<Moment>);

impl Moments {
    fn new(moments: impl Iterator<Item = (Thread, u64)>) -> Self {
        let mut moments: Vec<_> = moments
            .map(|((pid, tid), time)| Moment { pid, time, tid })
            .collect();
        moments.sort_unstable();
        Self(moments)
    }

    /// Returns the index that follows the process's last moment at or before `time`.
    fn index_after(&self, pid: i32, time: u64) -> usize {
        self.0
            .partition_point(|moment| (moment.pid, moment.time) <= (pid, time))
    }

    fn last_thread_until(&self, pid: i32, time: u64) -> Option<Thread> {
        let last = self.0[..self.index_after(pid, time)].last()?;
        (last.pid == pid).then_some((pid, last.tid))
    }

    fn threads_in(&self, pid: i32, time: &Range<u64>) -> Vec<Thread> {
        let moments = &self.0[self.index_after(pid, time.start)..self.index_after(pid, time.end)];
        let mut threads: Vec<_> = moments.iter().map(|moment| (pid, moment.tid)).collect();
        threads.sort_unstable();
        threads.dedup();
        threads
    }

    fn iter(&self) -> impl Iterator<Item = (Thread, u64)> {
        self.0
            .iter()
            .map(|moment| ((moment.pid, moment.tid), moment.time))
    }
}

/// Holds an [`Activity`] that has been sorted and indexed, so that it can answer questions.
pub struct Evidence {
    /// Each of the trace's queues has its work at the same index.
    pub queues: Vec<QueueWork>,
    activity: Activity,
    /// An awaited id has no signal if its buffer is not in the trace.
    signals: FxHashMap<u64, Option<Signal>>,
    /// At these moments a thread returned from a call that has a cause of its own.
    returns: Moments,
    presents: Moments,
    submits: Moments,
    clocks: FxHashMap<Thread, ThreadClock>,
}

impl Evidence {
    /// Takes the buffers out of the queues, and the waits for Vulkan out of the stacks.
    pub fn gather(queues: &mut [Queue], stacks: &mut Stacks, mut activity: Activity) -> Self {
        let mut signals: FxHashMap<_, _> = activity.awaited.iter().map(|&id| (id, None)).collect();
        for (index, queue) in queues.iter().enumerate() {
            for buffer in &queue.buffers {
                if let Some(signal) = signals.get_mut(&buffer.id) {
                    *signal = Some(Signal {
                        queue: index,
                        submission: buffer.submission,
                        end: buffer.time.end,
                    });
                }
            }
        }
        activity.sort();
        let clocks = activity.take_clocks(stacks);
        activity.trim(stacks);
        let submits = activity.submits.iter();
        Self {
            queues: queues.iter_mut().map(QueueWork::take_from).collect(),
            signals,
            clocks,
            returns: activity.moments(|call| call.kind.cause().map(|_| call.time.end)),
            presents: activity
                .moments(|call| (call.kind == CallKind::Present).then_some(call.time.start)),
            submits: Moments::new(submits.map(|submit| (submit.thread, submit.time))),
            activity,
        }
    }

    pub fn submit(&self, queue: usize, submission: u32) -> Option<Submit> {
        let submits = &self.activity.submits;
        let key = (self.queues[queue].pid, submission);
        let index = submits.binary_search_by_key(&key, Submit::key).ok()?;
        Some(submits[index])
    }

    /// Returns the signals of those awaited buffers that are in the trace.
    pub fn signals(&self, awaited: &Range<u32>) -> impl Iterator<Item = Signal> {
        let ids = &self.activity.awaited[awaited.start as usize..awaited.end as usize];
        ids.iter().filter_map(|id| *self.signals.get(id)?)
    }

    /// Returns `None` if the thread's running time was never read.
    pub fn ran_in(&self, thread: Thread, time: &Range<u64>) -> Option<Ran> {
        Some(self.clocks.get(&thread)?.ran_in(time))
    }

    fn calls(&self, thread: Thread) -> &[Call] {
        self.activity.calls.get(&thread).map_or(&[], Vec::as_slice)
    }

    pub fn calls_in(&self, thread: Thread, time: &Range<u64>) -> &[Call] {
        overlapping(self.calls(thread), |call| &call.time, time)
    }

    /// Returns the thread's last call that began before `time`.
    pub fn call_before(&self, thread: Thread, time: u64) -> Option<&Call> {
        let calls = self.calls(thread);
        calls[..calls.partition_point(|call| call.time.start < time)].last()
    }

    /// Returns the threads that came back from a compile or from the display within `time`.
    pub fn returning_in(&self, pid: i32, time: &Range<u64>) -> Vec<Thread> {
        self.returns.threads_in(pid, time)
    }

    /// Returns the thread that ended a frame at `time`: the last to present, or else to submit.
    pub fn presenter(&self, pid: i32, time: u64) -> Option<Thread> {
        let presenter = self.presents.last_thread_until(pid, time);
        presenter.or_else(|| self.submits.last_thread_until(pid, time))
    }

    /// Returns since when each thread has presented, or submitted a buffer that counts. `counts`
    /// gets the index of a queue, and one of its buffers.
    pub fn feeders(&self, counts: impl Fn(usize, &Buffer) -> bool) -> FxHashMap<Thread, u64> {
        let mut feeders = FxHashMap::default();
        let mut note = |thread: Thread, time: u64| {
            let since = feeders.entry(thread).or_insert(time);
            *since = time.min(*since);
        };
        for (queue, work) in self.queues.iter().enumerate() {
            for buffer in work.buffers.iter().filter(|buffer| counts(queue, buffer)) {
                if let Some(submit) = self.submit(queue, buffer.submission) {
                    note(submit.thread, submit.time);
                }
            }
        }
        for (thread, time) in self.presents.iter() {
            note(thread, time);
        }
        feeders
    }
}
