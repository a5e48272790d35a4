//! Finds the slow frames, and the frames that each of them is held against.

use crate::distribution::median;
use crate::trace::{Breakdown, Cause, Frame, FrameTrack};

/// A frame is held against this many frames on each side.
const NEIGHBOURS: usize = 10;
/// With fewer frames than this, the median of the others says nothing.
pub const FEWEST_FRAMES: usize = 4;
/// A smaller excess is jitter that no display shows, however short the frames are.
const LEAST_EXCESS: u64 = 2_000_000;

/// Says which frames are slow: the stutters, and those over a threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Slowness {
    /// A stutter takes more than this many times the median of its neighbours, and 2 ms more.
    pub factor: f64,
    /// Frames that take longer than this are slow too.
    pub threshold: Option<u64>,
}

impl Default for Slowness {
    /// The factor is below 2, so that one missed refresh is a stutter despite jitter.
    fn default() -> Self {
        Self {
            factor: 1.75,
            threshold: None,
        }
    }
}

impl Slowness {
    /// Sets the factor of a stutter, and no threshold. It refuses a factor that would make a
    /// stutter of every frame or of none.
    pub fn with_factor(factor: f64) -> Result<Self, String> {
        if factor > 1.0 && factor.is_finite() {
            Ok(Self {
                factor,
                threshold: None,
            })
        } else {
            Err(format!(
                "a stutter's factor must be above 1, and not {factor}"
            ))
        }
    }
}

/// Sorts the frames of a track into slow ones and usual ones. A frame is known by its index in
/// [`FrameTrack::frames`].
#[derive(Debug)]
pub struct Pace<'a> {
    frames: &'a [Frame],
    stutters: Vec<bool>,
    /// The frames at these indices are neither slow nor partial.
    usual: Vec<usize>,
}

impl<'a> Pace<'a> {
    /// Looks at every frame of the track, in a time that grows in proportion to their number.
    pub fn new(track: &'a FrameTrack, slowness: Slowness) -> Self {
        let frames = track.frames();
        let is_stutter = |(index, frame): (usize, &Frame)| {
            let before = &frames[index.saturating_sub(NEIGHBOURS)..index];
            let after = frames[index + 1..].iter().take(NEIGHBOURS);
            let neighbours = before
                .iter()
                .chain(after)
                .filter(|frame| !frame.is_partial());
            let usual = median(neighbours.clone().map(Frame::duration));
            neighbours.count() + 1 >= FEWEST_FRAMES
                && !frame.is_partial()
                && frame.duration() as f64 > usual as f64 * slowness.factor
                && frame.duration().saturating_sub(usual) >= LEAST_EXCESS
        };
        let stutters: Vec<_> = frames.iter().enumerate().map(is_stutter).collect();
        let threshold = slowness.threshold.unwrap_or(u64::MAX);
        let is_usual = |&index: &usize| {
            let frame = &frames[index];
            !stutters[index] && !frame.is_partial() && frame.duration() <= threshold
        };
        Self {
            usual: (0..frames.len()).filter(is_usual).collect(),
            frames,
            stutters,
        }
    }

    /// Tells whether the frame is far above the median of its neighbours.
    pub fn stutters(&self, index: usize) -> bool {
        self.stutters[index]
    }

    /// Tells whether the frame stutters or is over the threshold. A partial frame does neither.
    pub fn is_slow(&self, index: usize) -> bool {
        !self.frames[index].is_partial() && self.usual.binary_search(&index).is_err()
    }

    /// Returns the cause that grew most in the frame. Where no frame is fast enough to compare it
    /// with, that is its largest cause.
    pub fn verdict(&self, index: usize) -> Cause {
        let usual = self.usual_breakdown(index).unwrap_or_default();
        let spent = &self.frames[index].spent;
        Breakdown::from_fn(|cause| spent[cause].saturating_sub(usual[cause])).largest()
    }

    /// Returns the nearest frames that are not slow, so that a long slow spell is held against the
    /// time before and after it. A steadily slow program has no such frames, but a stutter there
    /// still stands out from the frames around it.
    pub(super) fn peers(&self, index: usize) -> Vec<usize> {
        if self.usual.len() >= FEWEST_FRAMES - 1 {
            let position = self.usual.partition_point(|&usual| usual < index);
            let end = (position + NEIGHBOURS).min(self.usual.len());
            return self.usual[position.saturating_sub(NEIGHBOURS)..end].to_vec();
        }
        if !self.stutters[index] {
            return Vec::new();
        }
        let end = (index + NEIGHBOURS + 1).min(self.frames.len());
        let neighbours = index.saturating_sub(NEIGHBOURS)..end;
        neighbours
            .filter(|&neighbour| !self.stutters[neighbour] && !self.frames[neighbour].is_partial())
            .collect()
    }

    /// Returns the median of the frame's peers for each cause.
    pub(super) fn usual_breakdown(&self, index: usize) -> Option<Breakdown> {
        let peers = self.peers(index);
        let usual = |cause| median(peers.iter().map(|&peer| self.frames[peer].spent[cause]));
        (!peers.is_empty()).then(|| Breakdown::from_fn(usual))
    }
}
