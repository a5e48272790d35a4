//! What the queues and threads did. It serves to explain the frames, and is then dropped.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Cause;
use crate::Queue;

/// A process's id and a thread's.
pub type Thread = (i32, u32);

/// One execution of a command buffer.
#[derive(Clone, Debug)]
pub struct Buffer {
    pub time: Range<u64>,
    pub id: u64,
    pub submission: u32,
    /// 0 if it has none.
    pub frame: u32,
    /// Where in [`Activity::awaited`] the buffers are that signal its semaphores.
    pub awaited: Range<u32>,
    /// Who signals its other semaphores.
    pub waits_for: Option<Cause>,
}

#[derive(Clone, Copy)]
pub struct Submit {
    pub id: u32,
    pub thread: Thread,
    pub time: u64,
}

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
    /// With where in [`Activity::awaited`] the buffers are that ended it.
    Wait(Range<u32>),
    /// With its index among the trace's compiles.
    Compile(u32),
}

impl CallKind {
    /// What the time in such a call goes to, where the kind alone tells.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Present | Self::Acquire | Self::WaitForPresent => Some(Cause::Display),
            Self::Compile(_) => Some(Cause::Compile),
            Self::Submit | Self::Wait(_) => None,
        }
    }
}

/// As the reader finds it, in no order.
#[derive(Default)]
pub struct Activity {
    pub submits: Vec<Submit>,
    /// Event ids.
    pub awaited: Vec<u64>,
    calls: FxHashMap<Thread, Vec<Call>>,
}

impl Activity {
    pub fn add_call(&mut self, thread: Thread, call: Call) {
        self.calls.entry(thread).or_default().push(call);
    }
}

/// The work of one queue.
pub struct Lane {
    pub pid: i32,
    pub gpu_id: i32,
    /// Without those that others enclose, so that both their starts and their ends are in order.
    pub buffers: Vec<Buffer>,
}

impl Lane {
    pub fn buffers_in(&self, time: &Range<u64>) -> &[Buffer] {
        overlapping(&self.buffers, |it| &it.time, time)
    }
}

/// A buffer that something waited for.
#[derive(Clone, Copy)]
pub struct Signal {
    pub queue: usize,
    pub submission: u32,
    pub end: u64,
}

/// An [`Activity`] in order, and ready to be asked.
pub struct Evidence {
    /// One for each of the trace's queues.
    pub lanes: Vec<Lane>,
    activity: Activity,
    signals: FxHashMap<u64, Option<Signal>>,
    /// The process, the end and the thread of each call that has a cause of its own.
    returns: Vec<(i32, u64, u32)>,
    /// The process, the start and the thread of each present, and of each submit.
    presents: Vec<(i32, u64, u32)>,
    submits: Vec<(i32, u64, u32)>,
}

impl Evidence {
    /// Takes the queues' buffers.
    pub fn gather(queues: &mut [Queue], mut activity: Activity) -> Self {
        let mut signals: FxHashMap<_, _> = activity.awaited.iter().map(|&id| (id, None)).collect();
        let lane = |(index, queue): (usize, &mut Queue)| {
            let mut buffers = std::mem::take(&mut queue.buffers);
            for buffer in &buffers {
                if let Some(signal) = signals.get_mut(&buffer.id) {
                    *signal = Some(Signal {
                        queue: index,
                        submission: buffer.submission,
                        end: buffer.time.end,
                    });
                }
            }
            // Of those that start together, the first of a batch has the lowest id, and the waits.
            buffers.sort_unstable_by_key(|it| (it.time.start, it.id));
            let mut covered = 0;
            buffers.retain(|it| {
                let extends = it.time.end > covered;
                covered = covered.max(it.time.end);
                extends
            });
            Lane {
                pid: queue.pid.unwrap_or(0),
                gpu_id: queue.gpu_id,
                buffers,
            }
        };
        let lanes = queues.iter_mut().enumerate().map(lane).collect();

        (activity.submits).sort_unstable_by_key(|it| (it.thread.0, it.id));
        let submits = activity.submits.iter();
        let mut submits = Vec::from_iter(submits.map(|it| (it.thread.0, it.time, it.thread.1)));
        let (mut returns, mut presents) = (Vec::new(), Vec::new());
        for (&(pid, tid), calls) in &mut activity.calls {
            calls.sort_by_key(|it| it.time.start);
            // One thread's calls overlap only in a damaged trace.
            calls.dedup_by(|later, earlier| later.time.start < earlier.time.end);
            for call in calls.iter() {
                returns.extend(call.kind.cause().map(|_| (pid, call.time.end, tid)));
                if call.kind == CallKind::Present {
                    presents.push((pid, call.time.start, tid));
                }
            }
        }
        for moments in [&mut returns, &mut presents, &mut submits] {
            moments.sort_unstable();
        }
        Self {
            lanes,
            activity,
            signals,
            returns,
            presents,
            submits,
        }
    }

    pub fn submit(&self, queue: usize, submission: u32) -> Option<Submit> {
        let (submits, wanted) = (&self.activity.submits, (self.lanes[queue].pid, submission));
        let index = submits.binary_search_by_key(&wanted, |it| (it.thread.0, it.id));
        Some(submits[index.ok()?])
    }

    /// Those of some awaited buffers that are in the trace.
    pub fn signals(&self, awaited: &Range<u32>) -> impl Iterator<Item = Signal> {
        let ids = &self.activity.awaited[awaited.start as usize..awaited.end as usize];
        ids.iter().filter_map(|id| *self.signals.get(id)?)
    }

    fn calls(&self, thread: Thread) -> &[Call] {
        self.activity.calls.get(&thread).map_or(&[], |calls| calls)
    }

    pub fn calls_in(&self, thread: Thread, time: &Range<u64>) -> &[Call] {
        overlapping(self.calls(thread), |it| &it.time, time)
    }

    /// The thread's last call that began before a time.
    pub fn call_before(&self, thread: Thread, time: u64) -> Option<&Call> {
        let calls = self.calls(thread);
        calls[..calls.partition_point(|it| it.time.start < time)].last()
    }

    /// The threads that returned from a compile or from the display within a time.
    pub fn returning_in(&self, pid: i32, time: &Range<u64>) -> Vec<Thread> {
        let after = |time| (self.returns).partition_point(|it| (it.0, it.1) <= (pid, time));
        let returns = &self.returns[after(time.start)..after(time.end)];
        let mut threads = Vec::from_iter(returns.iter().map(|it| (pid, it.2)));
        threads.sort_unstable();
        threads.dedup();
        threads
    }

    /// The thread that ended a frame at this time: the last to present, or else to submit.
    pub fn presenter(&self, pid: i32, time: u64) -> Option<Thread> {
        [&self.presents, &self.submits].iter().find_map(|moments| {
            let after = moments.partition_point(|it| (it.0, it.1) <= (pid, time));
            let last = moments[..after].last().filter(|it| it.0 == pid)?;
            Some((pid, last.2))
        })
    }

    /// The threads that present, or submit to a queue that counts, and since when.
    pub fn feeders(&self, counts: impl Fn(usize) -> bool) -> FxHashMap<Thread, u64> {
        let lanes = self.lanes.iter().enumerate().filter(|it| counts(it.0));
        let submits = lanes.flat_map(|(queue, lane)| {
            let submits =
                (lane.buffers.iter()).filter_map(move |it| self.submit(queue, it.submission));
            submits.map(|it| (it.thread, it.time))
        });
        let presents = (self.presents.iter()).map(|&(pid, time, tid)| ((pid, tid), time));
        let mut feeders = FxHashMap::default();
        for (thread, time) in submits.chain(presents) {
            let since = feeders.entry(thread).or_insert(time);
            *since = time.min(*since);
        }
        feeders
    }
}

/// Of items whose starts and ends are both in order, those that reach into a time.
fn overlapping<'a, T>(
    items: &'a [T],
    time_of: fn(&T) -> &Range<u64>,
    time: &Range<u64>,
) -> &'a [T] {
    let items = &items[items.partition_point(|it| time_of(it).end <= time.start)..];
    &items[..items.partition_point(|it| time_of(it).start < time.end)]
}
