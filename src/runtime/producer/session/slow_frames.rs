//! Decides which frames fire the trigger `stagelight.slow_frame`.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use stagelight_format::settings::FrameLimit;
use stagelight_format::timeline::{Lane, Note, Stage, StageBatch};

/// A program is taken to be loading for so many presents, and a factor needs as many frames before.
const FIRST_FRAMES: usize = 10;
/// The usual time is the median of so many frames.
const RECENT_FRAMES: usize = 21;
/// A smaller excess, in nanoseconds, is jitter that no display shows.
const LEAST_EXCESS: u64 = 2_000_000;

/// Holds the times of the recent frames, by the number of their queue.
#[derive(Default)]
pub struct SlowFrames(FxHashMap<u64, VecDeque<u64>>);

impl SlowFrames {
    pub fn is_slow(&mut self, limit: FrameLimit, batch: &StageBatch, frame: &Stage) -> bool {
        if limit.is_off() || !batch.has_frame_time(frame) || is_loading(batch, frame) {
            return false;
        }
        let time = frame.end - frame.start;
        match limit {
            FrameLimit::Off => false,
            FrameLimit::Time(limit) => u128::from(time) > limit.as_nanos(),
            FrameLimit::Percent(percent) => {
                let recent = self.0.entry(batch.queue.number).or_default();
                let is_slow = stands_out(time, recent, percent);
                recent.truncate(RECENT_FRAMES - 1);
                recent.push_front(time);
                is_slow
            }
        }
    }
}

/// A label marks only what its user takes for a frame, so none of those is loading.
fn is_loading(batch: &StageBatch, frame: &Stage) -> bool {
    let is_early =
        |note: &Note| matches!(*note, Note::Frame(number) if number <= FIRST_FRAMES as u64);
    frame.lane != Lane::Frames && batch.notes_on(frame.id).any(is_early)
}

fn stands_out(time: u64, recent: &VecDeque<u64>, percent: u32) -> bool {
    // A frame is far above the median if it is far above most frames.
    let is_far_below = |&&usual: &&u64| {
        time.saturating_sub(usual) > LEAST_EXCESS
            && u128::from(time) * 100 > u128::from(usual) * u128::from(percent)
    };
    recent.len() >= FIRST_FRAMES && recent.iter().filter(is_far_below).count() * 2 > recent.len()
}
