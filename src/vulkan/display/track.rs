//! One swapchain's frames on their way to the screen, and the instants that they become.

use std::collections::VecDeque;
use std::sync::{Arc, Once};

use stagelight_format::limits;
use stagelight_format::timeline::{Epoch, Event, InstantEvent, Topic};
use stagelight_runtime::{host, producer};

use super::clock::DisplayClock;

/// How far a time may lie before its present, for the error of calibration, and how far ahead, for
/// a display that predicts its own latency.
const EARLY_NS: u64 = 2_000_000;
const AHEAD_NS: u64 = 1_000_000_000;

#[derive(Clone, Copy)]
pub struct PresentedFrame {
    pub number: u64,
    /// What the driver will call it. 0 where only the order tells.
    pub id: u64,
    pub epoch: Epoch,
    pub presented: u64,
    /// Whether the present has returned, and with success.
    pub accepted: bool,
    /// Whether its present mode lets a later frame take its place.
    pub replaceable: bool,
}

impl PresentedFrame {
    pub fn lose(&self) {
        // Most replaceable frames would have had no instant anyway.
        if !self.replaceable {
            producer::count_lost_events(self.epoch, Topic::Vsync, 1);
        }
    }
}

/// Whether a driver reports frames in the order of their presents.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ReportOrder {
    InOrder,
    Any,
}

pub struct VsyncTrack {
    name: Arc<str>,
    /// The frames stand in the order of their presents.
    pub awaited: VecDeque<PresentedFrame>,
    /// Shown, at a time that is yet to be converted.
    reported: Vec<(PresentedFrame, DisplayClock, u64)>,
}

impl VsyncTrack {
    pub fn new(number: u64, approximate: bool) -> Self {
        let suffix = if approximate { " (approximate)" } else { "" };
        Self {
            name: format!("VSync {number}{suffix}").into(),
            awaited: VecDeque::new(),
            reported: Vec::new(),
        }
    }

    pub fn is_idle(&self) -> bool {
        self.awaited.is_empty() && self.reported.is_empty()
    }

    /// Returns the epoch of each frame that is due an instant and has none yet.
    pub fn outstanding(&self) -> impl Iterator<Item = Epoch> {
        let due = self.awaited.iter().filter(|frame| !frame.replaceable);
        let shown = self.reported.iter().map(|(frame, ..)| frame);
        due.chain(shown).map(|frame| frame.epoch)
    }

    pub fn expect(&mut self, frame: PresentedFrame) {
        if self.awaited.len() >= limits::FRAMES_AWAITING_DISPLAY
            && let Some(oldest) = self.awaited.pop_front()
        {
            oldest.lose();
        }
        self.awaited.push_back(frame);
    }

    /// The driver has said when a frame was shown, or that it was not. If it reports `in_order`,
    /// those before it were not.
    pub fn report(&mut self, id: u64, shown: Option<(DisplayClock, u64)>, order: ReportOrder) {
        let Some(index) = self.awaited.iter().position(|frame| frame.id == id) else {
            return;
        };
        let first = if order == ReportOrder::InOrder {
            0
        } else {
            index
        };
        let frame = self.awaited.drain(first..=index).next_back();
        if let Some((frame, (clock, time))) = frame.zip(shown.filter(|&(_, time)| time != 0)) {
            self.reported.push((frame, clock, time));
        }
    }

    /// Publishes what has been reported. `offset_of` is as [`DisplayClock::offset`].
    pub fn convert(&mut self, mut offset_of: impl FnMut(DisplayClock) -> Option<u64>) {
        let mut known = None;
        for (frame, clock, time) in std::mem::take(&mut self.reported) {
            known = known.filter(|&(of, _)| of == clock);
            let (_, offset) = *known.get_or_insert_with(|| (clock, offset_of(clock)));
            let possible = frame.presented.saturating_sub(EARLY_NS)..host::boot_time() + AHEAD_NS;
            let time = offset.map(|offset| time.wrapping_add(offset));
            match time.filter(|time| possible.contains(time)) {
                Some(time) => self.publish(&frame, time),
                None => {
                    static WARNING: Once = Once::new();
                    let text = "VSync times are left out where the driver's cannot be converted";
                    WARNING.call_once(|| host::warn(text));
                    producer::count_lost_events(frame.epoch, Topic::Vsync, 1);
                }
            }
        }
    }

    pub fn publish(&self, frame: &PresentedFrame, time: u64) {
        let instant = InstantEvent {
            hang: None,
            track: self.name.clone(),
            name: "VSync",
            category: "vulkan.display",
            time,
            arguments: smallvec::smallvec![("frame", frame.number.into())],
        };
        producer::publish_event(frame.epoch, Topic::Vsync, Event::Instant(instant));
    }
}
