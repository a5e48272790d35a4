//! Lines for `gpu.log`.

use std::sync::Mutex;

use super::{demand, outbox};
use crate::host::{self, lock};
use crate::limits;
use crate::timeline::{Epoch, Event, LogLine, Severity, Topic};

/// Instances and devices are created before even a waiting session has begun, and that is when
/// drivers and validation say most. `None` once the first session has had them.
static EARLY: Mutex<Option<Vec<LogLine>>> = Mutex::new(Some(Vec::new()));

/// `text` is called only if the line is wanted.
pub fn log(severity: Severity, tag: &'static str, text: impl FnOnce() -> String) {
    let wanted = || demand().topics.has(Topic::Log);
    if host::exit::is_forked() || !(wanted() || super::startup::is_under_way()) {
        return;
    }
    let line = LogLine {
        time: host::boot_time(),
        severity,
        tag,
        text: text(),
    };
    let mut early = lock(&EARLY);
    match &mut *early {
        Some(lines) if lines.len() < limits::EARLY_LOG_LINES && !wanted() => lines.push(line),
        _ => outbox::publish_event(demand().epoch, Topic::Log, Event::Log(line)),
    }
}

/// Hands the early lines to a session that begins in `epoch`, if it is the one that was awaited.
pub(super) fn release_early_lines(epoch: Epoch) {
    let too_old = host::boot_time().saturating_sub(limits::PERFETTO_WAIT.as_nanos() as u64);
    let lines = lock(&EARLY).take().unwrap_or_default();
    for line in lines.into_iter().filter(|line| line.time > too_old) {
        outbox::publish_event(epoch, Topic::Log, Event::Log(line));
    }
}
