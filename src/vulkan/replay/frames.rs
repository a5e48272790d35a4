//! Frames that wait for their work to finish.
//!
//! A frame ends when it has been presented and the work that the present waits for is done. The
//! next one begins there, so a frame's slice holds the GPU work and the idleness that made it long.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use stagelight_format::limits;
use stagelight_format::timeline::{Epoch, Note, QueueInfo, Stage, StageBatch, reserve_stage_ids};

use super::{FrameSums, Work};

/// A present or a frame boundary.
#[derive(Clone, Debug)]
pub struct FrameEnd {
    pub number: u64,
    pub id: Option<u64>,
    /// This is when the program made the call, and then when its work ended if that is later.
    pub time: u64,
    pub epoch: Epoch,
    pub queue: Arc<QueueInfo>,
    pub awaited: Vec<Work>,
    pub submission: u32,
    /// Whether some of its work has no time.
    pub partial: bool,
    /// Whether it is to get values from the book's sums.
    pub counted: bool,
}

#[derive(Debug)]
struct FrameTrack {
    info: Arc<QueueInfo>,
    /// The run of tracing to which `start` belongs.
    since: Epoch,
    /// This is where the first of `pending` begins, and whether that is only a guess.
    start: (u64, bool),
    pending: VecDeque<FrameEnd>,
}

/// One device's frames.
#[derive(Debug, Default)]
pub struct PendingFrames {
    tracks: Vec<FrameTrack>,
    /// This gives, for each queue, the id below which all its stages have finished.
    finished: FxHashMap<u64, (Arc<QueueInfo>, u64)>,
    /// Present once a session has wanted counters for each frame.
    pub sums: Option<FrameSums>,
}

impl PendingFrames {
    pub fn has_finished(&self, work: Work) -> bool {
        has_finished(&self.finished, work)
    }

    /// Begins a track's first frame at `start`, unless one is under way. Returns its index.
    pub fn open(&mut self, info: &Arc<QueueInfo>, since: Epoch, start: (u64, bool)) -> usize {
        let is_it = |track: &FrameTrack| Arc::ptr_eq(&track.info, info) && track.since == since;
        self.tracks.iter().position(is_it).unwrap_or_else(|| {
            let in_use =
                |track: &FrameTrack| Arc::strong_count(&track.info) > 1 && track.since == since;
            self.tracks
                .retain(|track| in_use(track) || !track.pending.is_empty());
            self.tracks.push(FrameTrack {
                info: info.clone(),
                since,
                start,
                pending: VecDeque::new(),
            });
            self.tracks.len() - 1
        })
    }

    /// Returns false if too many frames are waiting. `end.time` is taken while the book is held,
    /// so that all work of which it knows has ended before.
    pub fn close(&mut self, track: usize, mut end: FrameEnd) -> bool {
        for &work in &end.awaited {
            if let Some((queue, _)) = self.finished.get(&work.queue) {
                end.queue = queue.clone();
            }
        }
        end.awaited.retain(|&work| !self.has_finished(work));
        let pending = &mut self.tracks[track].pending;
        let has_room = pending.len() < limits::FRAMES_IN_FLIGHT;
        // The last one stands in for both, so that the next does not seem longer than it is.
        if !has_room {
            pending.pop_back();
            end.partial = true;
        }
        pending.push_back(end);
        has_room
    }

    /// `batch` holds all that was timed of its queue's stages with ids below `below`.
    pub fn work_ended(&mut self, batch: &StageBatch, below: u64) {
        let queue = &batch.queue;
        if let Some(sums) = &mut self.sums {
            sums.add(batch);
        }
        let known = self.finished.entry(queue.number);
        known.or_insert_with(|| (queue.clone(), 0)).1 = below;
        for frame in self.tracks.iter_mut().flat_map(|track| &mut track.pending) {
            let is_over = |work: &mut Work| work.queue == queue.number && work.stage < below;
            for work in frame.awaited.extract_if(.., is_over) {
                match batch.stages.iter().find(|stage| stage.id == work.stage) {
                    Some(stage) if stage.end >= frame.time => {
                        (frame.time, frame.queue) = (stage.end, queue.clone());
                        frame.submission = stage.submission;
                    }
                    Some(_) => {}
                    None => frame.partial = true,
                }
            }
        }
    }

    pub fn take_finished(&mut self) -> Vec<StageBatch> {
        let (mut batches, mut latest) = (Vec::new(), 0);
        for track in &mut self.tracks {
            while let Some(frame) = track
                .pending
                .front()
                .filter(|frame| frame.awaited.is_empty())
            {
                let sums = self.sums.as_ref().filter(|_| frame.counted);
                let (number, by_boundary) = (frame.number, frame.id.is_some());
                let has_ended = |work| has_finished(&self.finished, work);
                let summed = sums.is_none_or(|sums| sums.work(number, by_boundary).all(has_ended));
                if !summed && track.pending.len() <= limits::FRAMES_HELD_FOR_COUNTERS {
                    break;
                }
                batches.extend(track.pending.pop_front().map(|frame| {
                    let mut batch = track.slice(frame);
                    let Stage { id, start, end, .. } = batch.stages[0];
                    let slice = (id, start..end);
                    batch.readings =
                        sums.and_then(|sums| sums.readings((number, by_boundary), summed, slice));
                    batch
                }));
                latest = latest.max(number);
            }
        }
        if let Some(sums) = &mut self.sums {
            let waiting = self.tracks.iter().filter_map(|track| track.pending.front());
            sums.forget_before(waiting.map(|frame| frame.number).fold(latest, u64::min));
        }
        batches
    }

    pub fn pending(&self) -> impl Iterator<Item = &FrameEnd> {
        self.tracks.iter().flat_map(|track| &track.pending)
    }

    /// Gives up the frames whose work will never finish, and returns the epoch of each.
    pub fn abandon(&mut self) -> impl Iterator<Item = Epoch> {
        let frames = self.tracks.drain(..).flat_map(|track| track.pending);
        frames.map(|frame| frame.epoch)
    }
}

fn has_finished(finished: &FxHashMap<u64, (Arc<QueueInfo>, u64)>, work: Work) -> bool {
    let queue = finished.get(&work.queue);
    queue.is_some_and(|&(_, below)| work.stage < below)
}

impl FrameTrack {
    fn slice(&mut self, frame: FrameEnd) -> StageBatch {
        let (start, guessed) = self.start;
        let end = frame.time.max(start);
        self.start = (end, frame.partial);
        let id = reserve_stage_ids(1);
        let mut batch = StageBatch::new(self.info.clone(), frame.epoch);
        batch.stages.push(Stage {
            submission: frame.submission,
            ..Stage::frame(id, start..end, frame.epoch)
        });
        let notes = [
            Some(Note::Frame(frame.number)),
            Some(Note::Queue(frame.queue)),
            frame.id.map(Note::FrameId),
            (guessed || frame.partial).then_some(Note::Partial),
        ];
        batch.notes = notes.into_iter().flatten().map(|note| (id, note)).collect();
        batch
    }
}
