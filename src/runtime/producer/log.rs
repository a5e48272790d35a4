//! Lines for `gpu.log`.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use stagelight_format::limits;
use stagelight_format::timeline::{Epoch, Event, LogLine, Severity, Topic};

use super::demand::demand;
use super::{expectation, outbox};
use crate::host::{self, lock};

/// Instances and devices are created before even a waiting session has begun, and that is when
/// drivers and validation say most. This keeps their lines, and is `None` once the first session
/// has had them.
static EARLY: Mutex<Option<Vec<LogLine>>> = Mutex::new(Some(Vec::new()));
static EARLY_LINES_LOST: AtomicU64 = AtomicU64::new(0);

/// Writes a line to the sessions that want the log. `text` is called only if there are any.
pub fn log(severity: Severity, tag: &'static str, text: impl FnOnce() -> String) {
    let wanted = || demand().topics.has(Topic::Log);
    if host::exit::is_forked() || !(wanted() || expectation::is_session_expected()) {
        return;
    }
    let line = LogLine {
        time: host::boot_time(),
        severity,
        tag,
        text: text(),
    };
    let mut early = lock(&EARLY);
    match early.as_mut().filter(|_| !wanted()) {
        Some(lines) if lines.len() < limits::EARLY_LOG_LINES => lines.push(line),
        Some(_) => _ = EARLY_LINES_LOST.fetch_add(1, Ordering::Relaxed),
        None => outbox::publish_event(demand().epoch, Topic::Log, Event::Log(line)),
    }
}

/// Hands the early lines to a session that begins in `epoch`, if it is the one that was awaited.
pub(super) fn release_early_lines(epoch: Epoch) {
    let too_old = host::boot_time().saturating_sub(limits::PERFETTO_WAIT.as_nanos() as u64);
    let lines = lock(&EARLY).take().unwrap_or_default();
    if lines.last().is_none_or(|line| line.time < too_old) {
        return;
    }
    outbox::count_lost_events(epoch, Topic::Log, EARLY_LINES_LOST.load(Ordering::Relaxed));
    for line in lines {
        outbox::publish_event(epoch, Topic::Log, Event::Log(line));
    }
}
