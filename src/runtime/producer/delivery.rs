//! Lets a thread wait until its results are outside the process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use stagelight_format::limits;

use super::demand::demand;
use super::message::{Delivery, Extent, Message};
use super::outbox;
use crate::host::halt;
use crate::host::{self, BoundedWait};

pub static WRITER: BoundedWait = BoundedWait::new();
static IS_AWAITED: AtomicBool = AtomicBool::new(false);
static HAS_WARNED: AtomicBool = AtomicBool::new(false);

/// Says whether a session or `stagelight record` is waiting to hear from this process.
pub fn set_awaited(awaited: bool) {
    IS_AWAITED.store(awaited, Ordering::Release);
}

/// Waits, within a limit, until what has been published is outside the process.
pub fn deliver(extent: Extent) {
    let wanted = IS_AWAITED.load(Ordering::Acquire) || demand().is_any();
    if !wanted || halt::is_writer_gone() {
        return;
    }
    let done = Arc::new(AtomicBool::new(false));
    outbox::send(Message::Deliver(Delivery::new(extent, done.clone())));
    let is_over = || done.load(Ordering::Acquire) || halt::is_writer_gone();
    let delivered = WRITER.wait_until(limits::PERFETTO_WAIT, is_over);
    if !delivered && !HAS_WARNED.swap(true, Ordering::Relaxed) {
        host::warn("the trace may lack its end: the tracing service did not answer in time");
    }
}
