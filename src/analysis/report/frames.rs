//! The frame times of one track, and a verdict on each slow frame.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;

use crate::counters::{self, CounterSummary};
use crate::distribution::Distribution;
use crate::frames::{self, Pace, SlowFrame, Slowness};
use crate::trace::{Breakdown, Cause, CpuParts, Frame, FrameTrack, Process, Trace};

/// Holds one [`FrameTrack`]'s part of a report.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FrameReport {
    /// This repeats [`FrameTrack::name`].
    pub name: String,
    /// This repeats [`FrameTrack::gpu`].
    pub gpu: String,
    /// This process made the frames.
    #[serde(flatten)]
    pub process: Process,
    /// The count and the total are those of all frames. The other figures leave out partial
    /// frames, and a short first one.
    #[serde(flatten)]
    pub durations: Distribution,
    /// So many frames began before the trace, or have work without a time.
    pub partial: u64,
    /// So many of the slow frames are stutters.
    pub stutters: u64,
    /// This cause sets the pace: it is the largest part of `spent`.
    pub verdict: Cause,
    /// The time of all frames but the partial ones went to these causes.
    #[serde(rename = "spent_ns")]
    pub spent: Breakdown,
    /// The CPU's share of that time had these parts, if the trace tells them for every frame.
    #[serde(rename = "cpu_ns")]
    pub cpu: Option<CpuParts>,
    /// This is true if the program sleeps to keep its rate, so that the CPU's share is no fault.
    pub paced: bool,
    /// The slow frames are in order of their start.
    pub slow: Vec<SlowFrame>,
    /// The values of the frames are summarised by the counter's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counters: BTreeMap<String, CounterSummary>,
}

impl FrameReport {
    /// Reports on all frames of one of the trace's tracks.
    pub fn of_track(trace: &Trace, track: &FrameTrack, slowness: Slowness) -> Self {
        Self::new(trace, track, 0..track.frames().len(), slowness)
    }

    /// Reports on the frames at these indices. The track's other frames still serve as neighbours.
    pub(super) fn new(
        trace: &Trace,
        track: &FrameTrack,
        indices: Range<usize>,
        slowness: Slowness,
    ) -> Self {
        let frames = &track.frames()[indices.clone()];
        let pace = Pace::new(track, slowness);
        let stutters = indices
            .clone()
            .filter(|&index| pace.stutters(index))
            .count();
        let whole = || frames.iter().filter(|frame| !frame.is_partial());
        let spent = Breakdown::from_fn(|cause| {
            let times = whole().map(|frame| frame.spent()[cause]);
            times.fold(0, u64::saturating_add)
        });
        let slow: Vec<_> = indices.filter(|&index| pace.is_slow(index)).collect();
        let beat = frames::beat(trace, track, frames);
        Self {
            name: track.name.clone(),
            gpu: track.gpu.clone(),
            process: track.process.clone(),
            durations: Distribution::of_frames(frames),
            partial: (frames.len() - whole().count()) as u64,
            stutters: stutters as u64,
            verdict: spent.largest(),
            spent,
            cpu: CpuParts::sum(whole()),
            paced: beat.is_some(),
            slow: SlowFrame::explain(trace, track, &pace, &slow, beat),
            counters: counters::summarise_frames(trace, frames),
        }
    }
}

impl Distribution {
    /// Measures frames as [`FrameReport::durations`] says.
    pub(crate) fn of_frames(frames: &[Frame]) -> Self {
        let timed = frames.iter().filter(|frame| frame.has_frame_time());
        let mut frame_times: Vec<_> = timed.map(Frame::duration).collect();
        Self {
            count: frames.len() as u64,
            total: frames
                .iter()
                .map(Frame::duration)
                .fold(0, u64::saturating_add),
            ..Self::of(&mut frame_times)
        }
    }
}
