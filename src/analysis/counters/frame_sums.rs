//! Adds up the counters of each frame's stages.

use rustc_hash::FxHashMap;

use super::gaps::Expected;
use crate::trace::{Frame, FrameTrack, Stage, Trace};

/// Gives each frame that has no values of its own the sums over its stages.
pub fn sum_over_frames(trace: &mut Trace) {
    if !trace.has_counters() || trace.counter_notes().are_of_frames() {
        return;
    }
    for track in 0..trace.frame_tracks.len() {
        let sums = sums_of(trace, &trace.frame_tracks[track]);
        for (frame, sums) in trace.frame_tracks[track].frames.iter_mut().zip(sums) {
            if frame.values.is_empty() {
                let whole_sums = (0..).zip(sums).filter(|(_, sum)| sum.is_finite());
                frame.values = trace.counters.keep_indexed(whole_sums);
            }
        }
    }
}

/// Returns a sum for each frame and counter. A sum is NaN if it has a gap or would mean nothing.
fn sums_of(trace: &Trace, track: &FrameTrack) -> Vec<Vec<f64>> {
    let frames = track.frames();
    let counters = trace.counter_notes().collected.iter();
    let zeros: Vec<_> = counters
        .map(|counter| if counter.sums { 0.0 } else { f64::NAN })
        .collect();
    let mut sums = vec![zeros; frames.len()];

    let numbered = NumberedFrames::new(frames);
    let label_queue = track.queue_of_label();
    for (index, queue) in (0..).zip(trace.queues()) {
        if !track.has_queue(queue) || label_queue.is_some_and(|labelled| labelled != index) {
            continue;
        }
        let expected = Expected::on(queue, trace);
        for (stage, values) in trace.stages_with_values(queue) {
            let frame = match label_queue {
                Some(_) => enclosing_frame(frames, stage),
                None => queue
                    .frame_of(stage)
                    .and_then(|number| numbered.find(number, stage)),
            };
            let Some(frame) = frame else {
                continue;
            };
            for reading in expected.readings(stage, values) {
                sums[frame][reading.counter] += reading.value.unwrap_or(f64::NAN);
            }
        }
    }
    sums
}

fn enclosing_frame(frames: &[Frame], stage: Stage) -> Option<usize> {
    let begun = frames.partition_point(|frame| frame.start() <= stage.start());
    let last_begun = begun.checked_sub(1)?;
    (stage.end() <= frames[last_begun].end()).then_some(last_begun)
}

/// Finds frames by their number. Several may have one number, because a program that creates its
/// device anew counts from 1 again.
struct NumberedFrames<'a> {
    frames: &'a [Frame],
    indices: FxHashMap<u64, Vec<usize>>,
}

impl<'a> NumberedFrames<'a> {
    fn new(frames: &'a [Frame]) -> Self {
        let mut indices = FxHashMap::<u64, Vec<usize>>::default();
        for (index, frame) in frames.iter().enumerate() {
            indices.entry(frame.number()).or_default().push(index);
        }
        Self { frames, indices }
    }

    /// Returns the first frame of that number that had not ended when the stage began, or else the
    /// last.
    fn find(&self, number: u64, stage: Stage) -> Option<usize> {
        let candidates = self.indices.get(&number)?;
        let ended = candidates.partition_point(|&index| self.frames[index].end() < stage.start());
        candidates.get(ended).or(candidates.last()).copied()
    }
}
