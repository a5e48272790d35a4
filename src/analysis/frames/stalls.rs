//! Tells the compiles that held up the GPU from those that ran in the background.

use super::activity::Evidence;
use super::causes::AwaitedCompile;
use crate::trace::{Buffer, Compile, Trace};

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
    let feeders = evidence.feeders(|queue| ends_frames[queue] || !has_frames[queue]);
    let feeds_at = |thread, time| feeders.get(&thread).is_some_and(|&since| since <= time);

    for compile in &mut trace.compiles {
        let pid = compile.process.pid;
        let queues = (0..trace.queues.len()).filter(|&queue| trace.queues[queue].pid == Some(pid));
        let is_frameless = !queues.clone().any(|queue| has_frames[queue]);
        let buffers = queues.map(|queue| &evidence.queues[queue].buffers[..]);
        compile.in_the_way = feeds_at((pid, compile.tid), compile.start)
            || (is_frameless && starves(compile, buffers));
    }
    for wait in awaited {
        let compile = &mut trace.compiles[wait.compile as usize];
        compile.in_the_way |= feeds_at(wait.waiting_thread, compile.start);
    }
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
