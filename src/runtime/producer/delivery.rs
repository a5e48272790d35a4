//! Lets a thread wait until its results are outside the process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use stagelight_format::limits;

use super::demand::demand;
use super::message::{Delivery, Extent, Message};
use super::outbox;
use crate::host::halt;
use crate::host::{self, BoundedWait};

pub static WRITER: BoundedWait = BoundedWait::new();
static IS_AWAITED: AtomicBool = AtomicBool::new(false);
static HAS_WARNED: AtomicBool = AtomicBool::new(false);
static POLLS: AtomicU64 = AtomicU64::new(0);

/// Returns a number that rises while any thread waits in [`deliver`], which it does not for ever.
pub fn delivery_polls() -> u64 {
    POLLS.load(Ordering::Relaxed)
}

/// Says whether a session or `stagelight record` is waiting to hear from this process.
pub fn set_awaited(awaited: bool) {
    IS_AWAITED.store(awaited, Ordering::Release);
}

/// Waits until what has been published is outside the process, unless the service stops taking it.
pub fn deliver(extent: Extent) {
    let wanted = IS_AWAITED.load(Ordering::Acquire) || demand().is_any();
    if !wanted || halt::is_writer_gone() {
        return;
    }
    let done = Arc::new(AtomicBool::new(false));
    outbox::send(Message::Deliver(Delivery::new(extent, done.clone())));
    let is_over = || {
        POLLS.fetch_add(1, Ordering::Relaxed);
        done.load(Ordering::Acquire) || halt::is_writer_gone()
    };
    let delivered = WRITER.wait_while_progressing(limits::PERFETTO_WAIT, is_over);
    if !delivered && !HAS_WARNED.swap(true, Ordering::Relaxed) {
        host::warn("the trace may lack its end: the tracing service did not answer in time");
    }
}
