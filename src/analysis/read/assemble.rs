//! Turns what the parser has gathered into a [`Trace`].

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stagelight_format::facts::queue_track::Lane;

use super::catalogue::{Catalogue, TrackKey};
use super::parser::{Parser, Track};
use crate::numbered::Numbered;
use crate::{Frame, FrameTrack, Iteration, Queue, Trace, counters, frames};

pub fn trace(parser: Parser, iteration: Option<Iteration>) -> Trace {
    let mut catalogue = parser.catalogue;
    let (names, new_numbers) = catalogue.take_stage_names();
    let queues = queues(parser.tracks, &catalogue, &new_numbers);
    let mut trace = Trace::new(queues, names, parser.integrity);
    trace.stated = parser.about;
    trace.first_event = parser.ruler.start;
    trace.details = parser.details.numbered.into_values();
    for identity in trace
        .details
        .iter_mut()
        .flat_map(|detail| &mut detail.identity)
    {
        *identity = new_numbers[*identity as usize];
    }
    trace.frame_tracks = frame_tracks(parser.frames, &catalogue, trace.queues());
    frames::mark_partial(&mut trace.frame_tracks, parser.recording.cut_ns);
    trace.was_stopped = parser.recording.was_stopped || parser.recording.cut_ns.is_some();
    let activity = parser.events.finish(&catalogue, &mut trace);
    parser.pipelines.finish(&mut trace);
    parser.sampled.finish(&catalogue, &mut trace);
    if let Some(iteration) = iteration {
        iteration.replace_frames(&mut trace, &activity);
    }
    frames::explain(&mut trace, activity);
    counters::sum_over_frames(&mut trace);
    counters::count_unplaced(&mut trace);
    trace
}

/// Joins the tracks that belong to one queue.
fn queues(tracks: Vec<Track>, catalogue: &Catalogue, new_numbers: &[u32]) -> Vec<Queue> {
    let mut identities = Numbered::default();
    let mut queues = Vec::<Queue>::new();
    for (&key, mut track) in catalogue.tracks.values.iter().zip(tracks) {
        if track.count == 0 {
            continue;
        }
        let queue = catalogue.queue(key);
        let foreign_id = track.lane.is_none().then_some((key.name, key.id));
        let identity = (
            queue.gpu.clone(),
            queue.name.clone(),
            key.pid,
            key.machine,
            foreign_id,
        );
        let index = identities.number(identity) as usize;
        if index == queues.len() {
            queues.push(queue);
        }
        let counted = track.counted.iter_mut().map(|counted| &mut counted.stage);
        for stage in track.stages.iter_mut().chain(counted) {
            stage.name = new_numbers[stage.name as usize];
        }
        let queue = &mut queues[index];
        join(&mut queue.buffers, track.buffers);
        join(&mut queue.counted, track.counted);
        match track.lane {
            Some(Lane::Labels) => join(&mut queue.labels, track.stages),
            _ => join(&mut queue.work, track.stages),
        }
    }
    queues
}

/// Appends `more`, without a copy if `all` is empty.
fn join<T>(all: &mut Vec<T>, mut more: Vec<T>) {
    if all.is_empty() {
        *all = more;
    } else {
        all.append(&mut more);
    }
}

fn frame_tracks(
    frames: FxHashMap<TrackKey, Vec<(Frame, u32)>>,
    catalogue: &Catalogue,
    queues: &[Queue],
) -> Vec<FrameTrack> {
    let mut tracks = BTreeMap::new();
    for (key, frames) in frames {
        let Some(track) = catalogue.frame_track(key) else {
            continue;
        };
        let own_queues: Vec<_> = (0..)
            .zip(queues)
            .filter(|(_, queue)| track.has_queue(queue))
            .collect();
        // A queue that only presents has no stages, and tells nothing of the frame.
        let busiest = own_queues.iter().max_by_key(|(_, queue)| queue.work.len());
        let with_queue = |(mut frame, queue_name): (Frame, u32)| {
            let name = catalogue.text_of(queue_name);
            let named = own_queues.iter().find(|(_, queue)| queue.name == name);
            frame.queue = named.or(busiest).map(|&(index, _)| index);
            frame
        };
        let frames = frames.into_iter().map(with_queue).collect();
        let identity = (track.process.pid, track.gpu.clone(), track.name.clone());
        join(&mut tracks.entry(identity).or_insert(track).frames, frames);
    }
    for track in tracks.values_mut() {
        track
            .frames
            .sort_by_key(|frame| (frame.start(), frame.number()));
    }
    tracks.into_values().collect()
}
