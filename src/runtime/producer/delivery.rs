//! Lets a thread wait until its results are outside the process.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use stagelight_format::limits;

use super::outbox::{self, Message};
use crate::host::{self, BoundedWait};

pub static WRITER: BoundedWait = BoundedWait::new();
static AWAITED: AtomicBool = AtomicBool::new(false);
static WARNED: AtomicBool = AtomicBool::new(false);

/// How much a delivery covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// All that has been published.
    Published,
    /// That, and the final accounts: the process is ending.
    Final,
}

/// The thread that asked for it goes on when this is dropped.
pub struct Delivery {
    pub extent: Extent,
    done: Arc<AtomicBool>,
}

impl Drop for Delivery {
    fn drop(&mut self) {
        self.done.store(true, Ordering::Release);
    }
}

/// Says whether a session or `stagelight record` is waiting to hear from this process.
pub fn set_awaited(awaited: bool) {
    AWAITED.store(awaited, Ordering::Release);
}

/// Waits, within a limit, until what has been published is outside the process.
pub fn deliver(extent: Extent) {
    let wanted = AWAITED.load(Ordering::Acquire) || super::demand().is_any();
    if !wanted || host::exit::is_forked() {
        return;
    }
    let done = Arc::new(AtomicBool::new(false));
    outbox::send(Message::Deliver(Delivery {
        extent,
        done: done.clone(),
    }));
    let delivered = WRITER.wait_until(limits::PERFETTO_WAIT, || done.load(Ordering::Acquire));
    if !delivered && !WARNED.swap(true, Ordering::Relaxed) {
        host::warn("the trace may lack its end: the tracing service did not answer in time");
    }
}
