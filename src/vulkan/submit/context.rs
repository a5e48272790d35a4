//! What submitting to a queue may touch.

use std::sync::{Arc, Mutex};

use stagelight_driver::Family;
use stagelight_format::timeline::QueueInfo;

use crate::counters::Counters;
use crate::device_info::DeviceInfo;
use crate::dispatch::Dispatch;
use crate::events::{DeviceSignals, Frames};
use crate::in_flight::InFlight;
use crate::storage::Storage;

/// The parts of a device and of one of its queues that a submit call uses.
pub struct SubmitContext<'a> {
    pub dispatch: &'a Dispatch,
    pub device: &'a DeviceInfo,
    pub storage: &'a Arc<Storage>,
    pub counters: &'a Counters,
    pub frames: &'a Frames,
    pub signals: &'a DeviceSignals,
    pub family: &'a Family,
    pub info: &'a Arc<QueueInfo>,
    pub in_flight: &'a Mutex<InFlight>,
}
