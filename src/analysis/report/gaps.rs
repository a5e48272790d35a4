//! What a program without frames was doing while it left the GPU idle.

use std::cmp::Reverse;
use std::ops::Range;

use serde::Serialize;

use crate::frames::{FunctionTime, Inquiry};
use crate::select::Filter;
use crate::stretch::length;
use crate::trace::{Process, Queue, Trace};

const MOST_GAPS: usize = 5;
/// Neither samples nor blocked threads tell anything of a shorter time.
const SHORTEST_GAP: u64 = 2_000_000;

/// Describes a time in which none of a process's queues had work.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct IdleGap {
    /// The queues are this process's.
    #[serde(flatten)]
    pub process: Process,
    /// The gap began at this time on the trace's clock.
    #[serde(rename = "start_ns")]
    pub start: u64,
    /// The gap lasted this long.
    #[serde(rename = "duration_ns")]
    pub duration: u64,
    /// The thread that ended the gap with a submission spent it in these functions.
    pub functions: Vec<FunctionTime>,
}

impl IdleGap {
    /// Returns the longest gaps of each process that has stacks and no frames.
    pub(super) fn longest(trace: &Trace, filter: &Filter) -> Vec<Self> {
        let mut processes = Vec::from_iter(trace.queues().iter().filter_map(|queue| {
            Some(Process {
                name: queue.process.clone(),
                pid: queue.pid?,
            })
        }));
        processes.sort_by_key(|process| process.pid);
        processes.dedup_by_key(|process| process.pid);
        processes.retain(|process| {
            filter.takes_process(process)
                && trace.stacks.threads_of(process.pid).next().is_some()
                && trace
                    .frame_tracks()
                    .iter()
                    .all(|track| track.process.pid != process.pid)
        });
        let of_process = |process: Process| {
            let queues = trace
                .queues()
                .iter()
                .filter(|queue| queue.pid == Some(process.pid));
            let gaps = gaps(queues, &filter.window(trace));
            gaps.into_iter()
                .map(move |time| Self::explain(trace, process.clone(), time))
        };
        processes.into_iter().flat_map(of_process).collect()
    }

    fn explain(trace: &Trace, process: Process, time: Range<u64>) -> Self {
        let last_submits = trace
            .stacks
            .threads_of(process.pid)
            .filter_map(|(id, thread)| {
                let earlier =
                    &thread.submits[..thread.submits.partition_point(|&submit| submit <= time.end)];
                Some((*earlier.last()?, id))
            });
        let inquiry = last_submits.max().map(|(_, thread)| Inquiry {
            stacks: &trace.stacks,
            thread,
            time: time.clone(),
            peers: Vec::new(),
            excess: length(&time),
        });
        Self {
            process,
            start: time.start,
            duration: length(&time),
            functions: inquiry.map_or_else(Vec::new, |inquiry| inquiry.functions()),
        }
    }
}

fn gaps<'a>(queues: impl Iterator<Item = &'a Queue>, window: &Range<u64>) -> Vec<Range<u64>> {
    let mut busy = Vec::from_iter(queues.flat_map(Queue::busy_stretches));
    busy.sort_unstable_by_key(|stretch| stretch.start);
    let mut gaps = Vec::new();
    let mut idle_since = busy.first().map_or(0, |first| first.end);
    for stretch in busy {
        let gap = idle_since..stretch.start;
        if length(&gap) >= SHORTEST_GAP && window.contains(&gap.start) {
            gaps.push(gap);
        }
        idle_since = idle_since.max(stretch.end);
    }
    gaps.sort_by_key(|gap| Reverse(length(gap)));
    gaps.truncate(MOST_GAPS);
    gaps
}
