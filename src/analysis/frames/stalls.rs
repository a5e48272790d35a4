//! Tells the compiles that held up the GPU from those that ran in the background.

use stagelight_format::level::Kind;

use super::activity::Evidence;
use super::causes::AwaitedCompile;
use crate::trace::{Buffer, Compile, Queue, Stage, Trace};

/// Sets [`Compile::in_the_way`] on each of the trace's compiles.
pub fn mark_compiles(trace: &mut Trace, evidence: &Evidence, awaited: &[AwaitedCompile]) {
    let tracks = &trace.frame_tracks;
    let mut ends_frames = vec![false; trace.queues.len()];
    for queue in tracks
        .iter()
        .flat_map(|track| &track.frames)
        .filter_map(|frame| frame.queue)
    {
        ends_frames[queue as usize] = true;
    }
    let has_frames: Vec<bool> = trace
        .queues
        .iter()
        .map(|queue| tracks.iter().any(|track| track.has_queue(queue)))
        .collect();

    // In a program that has frames, a thread that only uploads holds nothing up by compiling.
    let loaded: Vec<u64> = trace
        .queues
        .iter()
        .map(|queue| end_of_loading(trace, queue))
        .collect();
    let is_work = |queue: usize, buffer: &Buffer| buffer.time.end > loaded[queue];
    let feeders = evidence.feeders(|queue, buffer| {
        (ends_frames[queue] || !has_frames[queue]) && is_work(queue, buffer)
    });
    let feeds_at = |thread, time| feeders.get(&thread).is_some_and(|&since| since <= time);

    for compile in &mut trace.compiles {
        let pid = compile.process.pid;
        let queues = (0..trace.queues.len()).filter(|&queue| trace.queues[queue].pid == Some(pid));
        let is_frameless = !queues.clone().any(|queue| has_frames[queue]);
        let buffers = queues.map(|queue| {
            let buffers = &evidence.queues[queue].buffers;
            &buffers[buffers.partition_point(|buffer| !is_work(queue, buffer))..]
        });
        compile.in_the_way = feeds_at((pid, compile.tid), compile.start)
            || (is_frameless && starves(compile, buffers));
    }
    for wait in awaited {
        let compile = &mut trace.compiles[wait.compile as usize];
        compile.in_the_way |= feeds_at(wait.waiting_thread, compile.start);
    }
}

/// Returns when the queue's process began what it is there for: its first frame, and work other
/// than uploads. It is 0 where the trace shows neither.
fn end_of_loading(trace: &Trace, queue: &Queue) -> u64 {
    let tracks = trace
        .frame_tracks
        .iter()
        .filter(|track| track.has_queue(queue));
    let first_frame = tracks
        .filter_map(|track| Some(track.frames.first()?.start()))
        .min();
    let is_real_work = |stage: &&Stage| {
        use Kind::{Barrier, CommandBuffer, Label, Transfer};
        !matches!(
            trace.kind_of(**stage),
            CommandBuffer | Label | Transfer | Barrier
        )
    };
    let own_queues = trace.queues.iter().filter(|other| other.pid == queue.pid);
    let first_work = own_queues
        .filter_map(|queue| Some(queue.work.iter().find(is_real_work)?.start()))
        .min();
    first_frame.max(first_work).unwrap_or(0)
}

/// Tells whether queues that had begun to work got nothing during a compile, ran dry, and went on
/// after it. Nothing else shows when a compute program waits for another thread to compile.
fn starves<'a>(compile: &Compile, queues: impl Iterator<Item = &'a [Buffer]>) -> bool {
    let end = compile.start.saturating_add(compile.duration);
    let mut worked_before = false;
    let mut worked_after = false;
    for buffers in queues {
        let begun = buffers.partition_point(|buffer| buffer.time.start < end);
        if let Some(last) = buffers[..begun].last() {
            if last.time.start >= compile.start || last.time.end >= end {
                return false;
            }
            worked_before = true;
        }
        worked_after |= begun < buffers.len();
    }
    worked_before && worked_after
}
