//! Numbers a device's frames, and ends them at presents and frame boundaries.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use stagelight_format::counters::readings::Gap;
use stagelight_format::counters::request::Collection;
use stagelight_format::timeline::{Boundary, Epoch, QueueInfo, StageBatch, Topic};
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::producer;

use crate::device_info::DeviceInfo;
use crate::replay::{FrameEnd, FrameSums, PendingFrames, Signaller, Work};

#[derive(Default)]
pub struct Frames {
    ended: AtomicU64,
    /// Whether the program presents or marks boundaries, so that its work belongs to frames.
    in_use: AtomicBool,
    /// Whether a boundary has ended a frame, and nothing has been submitted since.
    at_boundary: AtomicBool,
    /// Whether work has gone unseen, so that a track's first frame may have begun earlier.
    missed_work: AtomicBool,
    /// Whether any work has been followed.
    saw_work: AtomicBool,
    boundary_track: OnceLock<Arc<QueueInfo>>,
    pending_frames: Mutex<PendingFrames>,
}

/// Describes what ends a frame.
pub struct Ending<'a> {
    pub number: u64,
    pub id: Option<u64>,
    pub epoch: Epoch,
    pub queue: &'a Arc<QueueInfo>,
    pub awaited: &'a [Signaller],
}

impl Frames {
    /// Notes that the program presents or marks boundaries.
    pub fn set_in_use(&self) {
        self.in_use.store(true, Relaxed);
    }

    /// Returns the track of the frames that `VK_EXT_frame_boundary` ends.
    pub fn boundary_track(&self, device: &DeviceInfo) -> &Arc<QueueInfo> {
        self.boundary_track
            .get_or_init(|| device.new_track("Frames by boundary".into(), 0))
    }
    #[inline]
    pub fn note_unseen_work(&self) {
        if !self.missed_work.load(Relaxed) {
            self.missed_work.store(true, Relaxed);
        }
    }

    pub fn has_missed_work(&self) -> bool {
        self.missed_work.load(Relaxed)
    }

    /// Returns the frame of work that is being submitted.
    pub fn number_for_work(&self) -> Option<u64> {
        self.at_boundary.store(false, Relaxed);
        self.in_use.load(Relaxed).then(|| self.current())
    }

    /// Notes a batch's last buffer, if it is timed, for the counters of its frame.
    pub fn expect_counts(
        &self,
        frame: Option<u64>,
        work: Option<Work>,
        wanted: Option<&Arc<Collection>>,
    ) {
        let is_first = !self.saw_work.swap(true, Relaxed) && !self.missed_work.load(Relaxed);
        let wanted = wanted.filter(|collection| collection.request.boundary == Boundary::Frame);
        if wanted.is_none() && !producer::demand().counters {
            return;
        }
        let sums = &mut lock(&self.pending_frames).sums;
        if let Some(wanted) = wanted {
            sums.take_if(|sums| !Arc::ptr_eq(&sums.collection, wanted));
            let first_whole = self.current() + u64::from(!is_first);
            sums.get_or_insert_with(|| FrameSums::new(wanted.clone(), first_whole));
        }
        if let Some(sums) = sums {
            sums.expect(frame, wanted.and(work).ok_or(Gap::LostWork));
        }
    }

    pub fn current(&self) -> u64 {
        self.ended.load(Relaxed) + 1
    }

    /// A program that marks a boundary and then presents has made one frame, not two.
    #[inline]
    pub fn number_for_present(&self) -> u64 {
        if self.at_boundary.swap(false, Relaxed) {
            self.ended.load(Relaxed)
        } else {
            self.ended.fetch_add(1, Relaxed) + 1
        }
    }

    pub fn number_for_boundary(&self) -> u64 {
        self.at_boundary.store(true, Relaxed);
        self.ended.fetch_add(1, Relaxed) + 1
    }

    /// Begins the track's first frame now, unless one is under way.
    pub fn open(&self, track: &Arc<QueueInfo>) {
        self.open_in(&mut lock(&self.pending_frames), track);
    }

    fn open_in(&self, pending_frames: &mut PendingFrames, track: &Arc<QueueInfo>) -> usize {
        let start = (host::boot_time(), self.has_missed_work());
        pending_frames.open(track, producer::tracing_since(), start)
    }

    /// To be called before the awaited work can be read back, or the call that may block.
    pub fn close(&self, track: &Arc<QueueInfo>, ending: &Ending) {
        let mut pending_frames = lock(&self.pending_frames);
        let index = self.open_in(&mut pending_frames, track);
        let end = FrameEnd {
            number: ending.number,
            id: ending.id,
            time: host::boot_time(),
            epoch: ending.epoch,
            queue: ending.queue.clone(),
            awaited: ending
                .awaited
                .iter()
                .filter_map(|signal| signal.work())
                .collect(),
            submission: 0,
            counted: pending_frames.sums.as_ref().is_some_and(|sums| {
                producer::counter_request()
                    .is_some_and(|request| Arc::ptr_eq(&request, &sums.collection.request))
            }),
            partial: ending.awaited.contains(&Signaller::Unknown),
        };
        if !pending_frames.close(index, end) {
            producer::count_lost_events(ending.epoch, Topic::Frames, 1);
        }
        producer::publish(pending_frames.take_finished());
    }

    /// Returns the frames that this ends.
    pub fn work_ended(&self, batch: &StageBatch, below: u64) -> Vec<StageBatch> {
        let mut pending_frames = lock(&self.pending_frames);
        pending_frames.work_ended(batch, below);
        pending_frames.take_finished()
    }

    pub fn has_finished(&self, work: Work) -> bool {
        lock(&self.pending_frames).has_finished(work)
    }

    pub fn unfinished(&self, epochs: &std::ops::Range<Epoch>) -> u64 {
        let pending_frames = lock(&self.pending_frames);
        pending_frames
            .pending()
            .filter(|frame| epochs.contains(&frame.epoch))
            .count() as u64
    }

    pub fn abandon(&self) {
        for epoch in lock(&self.pending_frames).abandon() {
            producer::count_lost_events(epoch, Topic::Frames, 1);
        }
    }
}
