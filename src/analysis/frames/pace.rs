//! Which frames are slow, and which frames they are held against.

use super::{Breakdown, Cause, Frame, FrameTrack};

/// On each side.
const NEIGHBOURS: usize = 10;
/// With fewer, the median of the others says nothing.
pub const FEWEST_FRAMES: usize = 4;
/// Any less is jitter that no display shows, however short the frames are.
const LEAST_EXCESS: u64 = 2_000_000;

/// Which frames are slow: the stutters, and those over a threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Slowness {
    /// A stutter takes more than this many times the median of its neighbours, and 2 ms more.
    pub factor: f64,
    /// Frames that take longer are slow too.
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
    /// Refuses a factor that would make a stutter of every frame or of none.
    #[doc(hidden)]
    pub fn check_factor(factor: f64) -> Result<f64, String> {
        match factor > 1.0 && factor.is_finite() {
            true => Ok(factor),
            false => Err(format!(
                "a stutter's factor must be above 1, and not {factor}"
            )),
        }
    }
}

/// The frames of a track, sorted into slow ones and usual ones. It knows them by their index.
#[derive(Debug)]
pub struct Pace<'a> {
    frames: &'a [Frame],
    stutters: Vec<bool>,
    usual: Vec<usize>,
}

impl<'a> Pace<'a> {
    /// Takes time in proportion to the number of frames.
    pub fn new(track: &'a FrameTrack, slowness: Slowness) -> Self {
        let frames = track.frames();
        let stutters = |(index, frame): (usize, &Frame)| {
            let before = &frames[index.saturating_sub(NEIGHBOURS)..index];
            let after = frames[index + 1..].iter().take(NEIGHBOURS);
            let median = median(before.iter().chain(after).map(Frame::duration));
            frames.len() >= FEWEST_FRAMES
                && frame.duration() as f64 > median as f64 * slowness.factor
                && frame.duration() >= median + LEAST_EXCESS
        };
        let stutters: Vec<_> = frames.iter().enumerate().map(stutters).collect();
        let limit = slowness.threshold.unwrap_or(u64::MAX);
        let is_usual = |&index: &usize| !stutters[index] && frames[index].duration() <= limit;
        Self {
            usual: (0..frames.len()).filter(is_usual).collect(),
            frames,
            stutters,
        }
    }

    /// Whether the frame is far above the median of its neighbours.
    pub fn stutters(&self, index: usize) -> bool {
        self.stutters[index]
    }

    /// Whether it stutters or is over the threshold.
    pub fn is_slow(&self, index: usize) -> bool {
        self.usual.binary_search(&index).is_err()
    }

    /// The nearest frames that are not slow, so that a long slow spell is held against the time
    /// before and after it. In a steadily slow program there are none, but a stutter there still
    /// stands out from the frames around it.
    pub(super) fn peers(&self, index: usize) -> Vec<usize> {
        if self.usual.len() >= FEWEST_FRAMES - 1 {
            let at = self.usual.partition_point(|&it| it < index);
            let end = (at + NEIGHBOURS).min(self.usual.len());
            return self.usual[at.saturating_sub(NEIGHBOURS)..end].to_vec();
        }
        let around =
            index.saturating_sub(NEIGHBOURS)..self.frames.len().min(index + NEIGHBOURS + 1);
        Vec::from_iter(around.filter(|&it| self.stutters[index] && !self.stutters[it]))
    }

    /// For each cause, the median of the frame's peers.
    pub(super) fn usual_breakdown(&self, index: usize) -> Option<Breakdown> {
        let peers = self.peers(index);
        let usual = |cause| median(peers.iter().map(|&it| self.frames[it].spent[cause]));
        (!peers.is_empty()).then(|| Breakdown::from_fn(usual))
    }

    /// The cause that grew most, or the largest where no frame is fast enough to compare with.
    pub fn verdict(&self, index: usize) -> Cause {
        let usual = self.usual_breakdown(index).unwrap_or_default();
        let spent = &self.frames[index].spent;
        Breakdown::from_fn(|cause| spent[cause].saturating_sub(usual[cause])).largest()
    }
}

/// The lower one, where there are two. 0 of nothing.
pub fn median(values: impl Iterator<Item = u64>) -> u64 {
    let mut values: Vec<_> = values.collect();
    match values.len() {
        0 => 0,
        count => *values.select_nth_unstable((count - 1) / 2).1,
    }
}
