//! Finds the frames whose duration is no frame time.

use std::collections::BTreeMap;

use crate::trace::{Extent, Frame, FrameTrack};

/// Adds to the frames that the layer has marked. A flight recorder has dropped all up to `cut`.
pub fn mark_partial(tracks: &mut [FrameTrack], cut: Option<u64>) {
    // Each device counts its frames from 1, over all of its swapchains.
    let mut lowest_numbers = BTreeMap::new();
    for track in tracks.iter() {
        let lowest = lowest_numbers.entry(device_of(track)).or_insert(u64::MAX);
        *lowest = track
            .frames
            .iter()
            .map(Frame::number)
            .fold(*lowest, u64::min);
    }
    for track in tracks {
        let has_lost_its_start = lowest_numbers[&device_of(track)] > 1;
        let began_before_cut = |frame: &Frame| cut.is_some_and(|cut| frame.start() < cut);
        for frame in track
            .frames
            .iter_mut()
            .take_while(|frame| began_before_cut(frame))
        {
            frame.extent = Extent::Partial;
        }
        let [first, rest @ ..] = &mut track.frames[..] else {
            continue;
        };
        // A ring buffer leaves no word of its cut, which lies after the end of the last frame that
        // it has dropped.
        if has_lost_its_start && cut.is_none() {
            first.extent = Extent::Partial;
        } else if !track.marked_by_label && first.has_frame_time() && is_short(first, rest) {
            first.extent = Extent::ShortFirst;
        }
    }
}

fn device_of(track: &FrameTrack) -> (i32, String) {
    (track.process.pid, track.gpu.clone())
}

/// A first frame that is long all the same has a cause, such as loading, and counts.
fn is_short(first: &Frame, rest: &[Frame]) -> bool {
    let usual = crate::distribution::median(rest.iter().map(Frame::duration));
    first.duration() < usual
}
