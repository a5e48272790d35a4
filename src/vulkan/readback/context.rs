//! What reading back a queue may touch.

use std::sync::Mutex;

use stagelight_driver::{Family, Quirks};
use stagelight_format::timeline::QueueInfo;

use super::reader::Reader;
use crate::clock::DeviceClock;
use crate::device_info::Loss;
use crate::dispatch::Dispatch;
use crate::events::Frames;
use crate::in_flight::InFlight;
use crate::storage::Storage;

/// The parts of a device and of one of its queues that the worker uses.
pub struct ReadbackContext<'a> {
    pub dispatch: &'a Dispatch,
    pub quirks: Quirks,
    pub loss: &'a Loss,
    pub clock: &'a DeviceClock,
    pub storage: &'a Storage,
    pub frames: &'a Frames,
    pub family: &'a Family,
    pub info: &'a QueueInfo,
    pub in_flight: &'a Mutex<InFlight>,
    pub reader: &'a Mutex<Reader>,
}
