//! Works out what each frame's time went to, and which frames are slow.
//!
//! `docs/verdicts.md` has the reasoning. The reader collects an [`Activity`], and [`explain`] turns
//! it into a breakdown for each frame. [`Pace`] then finds the slow frames, and [`SlowFrame`] holds
//! each against its neighbours.

mod activity;
mod causes;
mod conditions;
mod functions;
mod growth;
mod iteration;
mod pace;
mod pacing;
mod partial;
mod running;
mod slow;
mod stalls;

pub(crate) use activity::{Activity, Call, CallKind, Submit};
pub use conditions::Coincidence;
pub(crate) use conditions::throttling;
pub(crate) use functions::Inquiry;
pub use functions::{FunctionTime, ThreadState};
pub use growth::StageGrowth;
pub use iteration::Iteration;
pub(crate) use pace::FEWEST_FRAMES;
pub use pace::{Pace, Slowness};
pub(crate) use pacing::beat;
pub(crate) use partial::mark_partial;
pub(crate) use slow::PACED;
pub use slow::SlowFrame;

use crate::trace::{Cause, FrameMark, Trace};
use activity::Evidence;

/// Works out what each frame's time went to, and which compiles were in the way.
pub(crate) fn explain(trace: &mut Trace, activity: Activity) {
    let evidence = Evidence::gather(&mut trace.queues, &mut trace.stacks, activity);
    mark_frames(trace, &evidence);
    let mut awaited_compiles = Vec::new();
    for frame in trace
        .frame_tracks
        .iter_mut()
        .flat_map(|track| &mut track.frames)
    {
        match frame.queue {
            Some(queue) => {
                causes::account_for(frame, queue as usize, &evidence, &mut awaited_compiles);
            }
            None => frame.spent[Cause::Unexplained] = frame.duration(),
        }
    }
    stalls::mark_compiles(trace, &evidence, &awaited_compiles);
}

/// Notes on each queue which frame its work belongs to. The command buffers say so themselves.
/// On a queue whose buffers say nothing, the frames that a label marks decide.
fn mark_frames(trace: &mut Trace, evidence: &Evidence) {
    for (index, (queue, work)) in (0..).zip(trace.queues.iter_mut().zip(&evidence.queues)) {
        let marks = &mut queue.frame_marks;
        for buffer in &work.buffers {
            let frame = (buffer.frame != 0).then_some(buffer.frame);
            if marks.last().and_then(|mark| mark.frame) != frame {
                let from = buffer.time.start;
                marks.push(FrameMark { from, frame });
            }
        }
        if !marks.is_empty() {
            continue;
        }
        let tracks = trace.frame_tracks.iter();
        let labelled = tracks.filter(|track| track.queue_of_label() == Some(index));
        for frame in labelled.flat_map(|track| &track.frames) {
            let edges = [(frame.start(), Some(frame.number)), (frame.end(), None)];
            marks.extend(edges.map(|(from, frame)| FrameMark { from, frame }));
        }
        marks.sort_by_key(|mark| mark.from);
    }
}
