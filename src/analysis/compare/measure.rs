//! Works out what stages and frames cost in one run.

use std::ops::Range;

use super::cost::Cost;
use super::series::Series;
use crate::loading::loading_length;
use crate::trace::{Frame, FrameTrack, Stage, Trace};

/// Says what is set apart at the start of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Start {
    /// The user has not said, so the loading is found.
    Loading,
    /// The user has chosen this stretch of time.
    Window(Range<u64>),
    /// The user has had so many executions of each stage skipped.
    Skipped(usize),
}

/// An execution is a stretch of time on the queue with this index in the trace.
#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
pub struct Execution {
    pub queue: u32,
    pub start: u64,
    pub duration: u64,
}

impl Execution {
    pub fn of(queue: u32, stage: Stage) -> Self {
        Self {
            queue,
            start: stage.start(),
            duration: stage.duration(),
        }
    }
}

/// Holds the frames by which the stages of some queues are counted.
struct SteadyFrames<'a> {
    /// These frames follow the loading. There is at least one.
    frames: &'a [Frame],
    loading: usize,
    /// These frames come before the loading, and have no frame time.
    untimed: &'a [Frame],
}

/// Measures stages of one trace.
pub struct Meter<'a> {
    start: Start,
    /// Each of the trace's frame tracks has an entry, which is `None` if it has no steady frame.
    tracks: Vec<Option<SteadyFrames<'a>>>,
    /// Each queue has the index of its track here, if it has one.
    track_of_queue: Vec<Option<usize>>,
}

impl<'a> Meter<'a> {
    pub fn new(trace: &'a Trace, start: Start) -> Self {
        let tracks = trace.frame_tracks();
        Self {
            tracks: tracks
                .iter()
                .map(|track| steady_frames(track, &start))
                .collect(),
            track_of_queue: trace
                .queues()
                .iter()
                .map(|queue| trace.main_frame_track(queue))
                .collect(),
            start,
        }
    }

    /// Adds one run of a stage to its series. There must be at least one execution.
    pub fn add_run(&self, series: &mut Series, mut executions: Vec<Execution>) {
        executions.sort_by_key(|execution| execution.start);
        series.add_run(self.cost(&executions), &durations_of(&executions));
    }

    /// The executions must be in order of their start, and there must be at least one.
    pub fn cost(&self, executions: &[Execution]) -> Cost {
        let all = durations_of(executions);
        let mut steady = Vec::new();
        let mut frames_by_track = Vec::<(usize, &[Frame])>::new();
        let (mut loading, mut untimed_frames) = (0, 0);
        for execution in executions {
            let track = self.track_of_queue[execution.queue as usize];
            let Some((index, track)) =
                track.and_then(|index| Some((index, self.tracks[index].as_ref()?)))
            else {
                return cost_of_each(&all, &self.start);
            };
            let known = frames_by_track.iter().find(|&&(known, _)| known == index);
            let frames = known.map(|&(_, frames)| frames).unwrap_or_else(|| {
                let frames = self.frames_from(track, execution.start);
                frames_by_track.push((index, frames));
                loading += track.loading;
                untimed_frames += track
                    .untimed
                    .iter()
                    .filter(|frame| frame.end() > execution.start)
                    .count();
                frames
            });
            if (frames[0].start()..frames[frames.len() - 1].end()).contains(&{ execution.start }) {
                steady.push(execution.duration);
            }
        }
        let frames = frames_by_track.iter().map(|(_, frames)| frames.len()).sum();
        let mut cost = Cost::new(&all, &steady, frames, loading);
        cost.untimed_frames = untimed_frames as u64;
        cost
    }

    /// Where executions were skipped, so were the frames that they ran in. Those are no more than
    /// the executions, so a stage that begins late still counts by all frames.
    fn frames_from(&self, track: &SteadyFrames<'a>, first_start: u64) -> &'a [Frame] {
        let Start::Skipped(executions) = self.start else {
            return track.frames;
        };
        let ended = track
            .frames
            .partition_point(|frame| frame.end() <= first_start);
        &track.frames[ended.min(executions).min(track.frames.len() - 1)..]
    }
}

fn durations_of(executions: &[Execution]) -> Vec<u64> {
    Vec::from_iter(executions.iter().map(|execution| execution.duration))
}

fn steady_frames<'a>(track: &'a FrameTrack, start: &Start) -> Option<SteadyFrames<'a>> {
    let mut frames = track.frames();
    if let Start::Window(window) = start {
        frames = &frames[track.starting_in(window)];
        frames = &frames[..frames.partition_point(|frame| frame.end() <= window.end)];
    }
    let (untimed, frames) = frames.split_at(frames.iter().position(Frame::has_frame_time)?);
    let durations: Vec<_> = frames.iter().map(Frame::duration).collect();
    let loading = length_of_loading(&durations, start);
    Some(SteadyFrames {
        frames: &frames[loading..],
        untimed,
        loading,
    })
}

/// Measures frames, or executions that are not counted by frames.
pub fn cost_of_each(durations: &[u64], start: &Start) -> Cost {
    let loading = length_of_loading(durations, start);
    Cost::new(durations, &durations[loading..], 0, loading)
}

fn length_of_loading(durations: &[u64], start: &Start) -> usize {
    match start {
        Start::Loading => loading_length(durations),
        Start::Window(_) | Start::Skipped(_) => 0,
    }
}
