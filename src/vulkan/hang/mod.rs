//! Reports a lost device, and a submission that could run and makes no progress.
//!
//! It only ever reads: a program that is merely slow must not suffer for our suspicion.

mod evidence;

use std::sync::Mutex;
use std::time::Duration;

use ash::vk::{self, Handle};
use smallvec::smallvec;
use stagelight_format::facts;
use stagelight_format::link::triggers;
use stagelight_format::timeline::{Arguments, Event, InstantEvent, SubmitCall, Topic};
use stagelight_format::trace_names::category::HANG;
use stagelight_format::trace_names::hang::{DEVICE_LOST, FINISHED, TRACK, UNKNOWN};
use stagelight_runtime::host::{self, lock};
use stagelight_runtime::producer;

use crate::in_flight::SubmissionSnapshot;
use crate::readback::ReadbackContext;
use crate::replay::{Signaller, StuckStage, Wait, Work};
use crate::storage::Breadcrumbs;
use evidence::Evidence;

const LONGEST_CHECK_PERIOD: Duration = Duration::from_millis(500);
/// Lavapipe shows no progress within a submission. That the process computes is a sign of progress,
/// but an endless loop computes too, so such a submission only gets this many times as long.
const PATIENCE_WHILE_COMPUTING: u32 = 12;
/// A process computes if it uses more than one part in so many of a CPU.
const LEAST_CPU_PART: u32 = 8;

/// Holds what the worker remembers of one queue's oldest unfinished submission.
#[derive(Default)]
pub struct HangWatch {
    submission: Option<SubmitCall>,
    last_check: u64,
    /// The process had used this much CPU time at the last look, on a driver where that matters.
    cpu_time: Option<u64>,
    /// This is what showed at the last look, if the submission was free to run then.
    seen: Option<u64>,
    quiet: Duration,
    /// This much of `quiet` counts towards the timeout.
    suspect: Duration,
    reported: bool,
}

/// Looks for a hang on one queue. The worker calls this on each poll.
///
/// # Safety
/// The device is live.
pub unsafe fn watch(queue: &ReadbackContext, watch: &Mutex<HangWatch>) {
    let Some(timeout) = producer::hang_timeout() else {
        return;
    };
    let oldest = lock(queue.in_flight).oldest_call();
    let now = host::boot_time();
    let watch = &mut *lock(watch);
    if watch.submission.map(|call| call.id) != oldest.map(|call| call.id) {
        let was_only_long = watch.reported && !queue.loss.is_possible();
        if let Some(call) = watch.submission.filter(|_| was_only_long) {
            take_back(queue, call);
        }
        *watch = HangWatch {
            submission: oldest,
            last_check: now,
            ..HangWatch::default()
        };
    }
    let period = (timeout / 4).min(LONGEST_CHECK_PERIOD);
    let elapsed = Duration::from_nanos(now - watch.last_check);
    if watch.reported || oldest.is_none() || elapsed < period {
        return;
    }
    watch.last_check = now;
    let is_computing = queue.quirks.blocking_query_reads && watch.has_computed(elapsed);
    let Some(snapshot) = lock(queue.in_flight).snapshot() else {
        return;
    };
    // SAFETY: the caller's promise.
    let (evidence, is_unblocked) = unsafe { examine(queue, &snapshot) };
    let stage = evidence.stage(queue, &snapshot);
    let seen = (is_unblocked == Some(true) || stage.is_some()).then_some(evidence.fingerprint);
    if seen.is_none() || std::mem::replace(&mut watch.seen, seen) != seen {
        watch.seen = seen;
        watch.quiet = Duration::ZERO;
        watch.suspect = Duration::ZERO;
        return;
    }
    // A debugger or a suspend stops us and maybe the GPU too, which is no hang.
    let elapsed = elapsed.min(2 * period);
    watch.quiet += elapsed;
    watch.suspect += if is_computing {
        elapsed / PATIENCE_WHILE_COMPUTING
    } else {
        elapsed
    };
    if watch.suspect >= timeout {
        watch.reported = true;
        let timeouts = watch.quiet.div_duration_f64(timeout) as u32;
        let quiet = humantime::format_duration(timeout * timeouts);
        let what = format!("has shown no progress for {quiet}");
        report(Topic::Hangs, queue, snapshot.call, &what, stage);
    }
}

impl HangWatch {
    /// Whether the process has computed since the last call, which was `elapsed` ago.
    fn has_computed(&mut self, elapsed: Duration) -> bool {
        let now = host::process_cpu_time();
        let before = self.cpu_time.replace(now);
        before.is_none_or(|before| {
            Duration::from_nanos(now.saturating_sub(before)) > elapsed / LEAST_CPU_PART
        })
    }
}

/// Tells all who have heard of a hang that its submission has finished.
fn take_back(queue: &ReadbackContext, call: SubmitCall) {
    let (id, name) = (call.id, &queue.info.name);
    let instant = InstantEvent {
        track: TRACK.into(),
        name: FINISHED,
        category: HANG,
        time: host::boot_time(),
        arguments: smallvec![
            ("queue", name.clone().into()),
            ("submission_id", u64::from(id).into()),
        ],
        hang: Some(facts::Hang {
            has_finished: true,
            ..facts::Hang::default()
        }),
    };
    let epoch = producer::demand().epoch;
    producer::publish_event(epoch, Topic::Hangs, Event::Instant(instant));
    host::warn(format_args!(
        "submission {id} on {name} has finished after all: it was only long"
    ));
    producer::fire(triggers::FINISHED);
}

/// Reports a lost device. Call it once, while the unfinished submissions are still in flight.
///
/// # Safety
/// The device is live, and lost.
pub unsafe fn report_loss<'a>(
    device_name: &str,
    queues: impl Iterator<Item = ReadbackContext<'a>>,
) {
    if !producer::demand().topics.has(Topic::DeviceLoss) {
        return;
    }
    let mut any = false;
    for queue in queues {
        let Some(snapshot) = lock(queue.in_flight).snapshot() else {
            continue;
        };
        // SAFETY: the caller's promise.
        let (evidence, is_unblocked) = unsafe { examine(&queue, &snapshot) };
        let stage = evidence.stage(&queue, &snapshot);
        if is_unblocked != Some(false) || stage.is_some() {
            any = true;
            let what = "was not seen to finish before the device was lost";
            report(Topic::DeviceLoss, &queue, snapshot.call, what, stage);
        }
    }
    if !any {
        let arguments = smallvec![("queue", UNKNOWN.into()), ("stage", UNKNOWN.into())];

        let text =
            format!("{device_name} was lost while no traced submission ran; the stage is unknown");
        announce(Topic::DeviceLoss, arguments, false, &text);
    }
}

/// Describes the stuck submission, and tells whether all that it waits for has happened, if that is
/// known.
///
/// # Safety
/// The device is live.
unsafe fn examine(
    queue: &ReadbackContext,
    snapshot: &SubmissionSnapshot,
) -> (Evidence, Option<bool>) {
    // SAFETY: the caller's promise.
    let evidence = unsafe { Evidence::gather(queue, snapshot) };
    let is_met = |wait: &Wait| {
        let signaller = wait.signaller();
        let is_own = |work: Work| {
            snapshot
                .executions
                .iter()
                .any(|execution| execution.id == work.stage)
        };
        if signaller.work().is_some_and(is_own) {
            return Some(true);
        }
        let reached = || match wait {
            Wait::Timeline(timeline, value) => timeline.with_handle(|handle| {
                // SAFETY: the caller's promise, and the semaphore lives while this runs.
                Some(
                    unsafe {
                        queue
                            .dispatch
                            .semaphore_value(vk::Semaphore::from_raw(handle))
                    }? >= *value,
                )
            }),
            Wait::Binary(_) => None,
        };
        reached().or(match signaller {
            Signaller::Work(work) => Some(queue.frames.has_finished(work)),
            // A hidden window may keep its image for long. Only with nothing better to go by is
            // the promise taken, that an acquired image becomes ready.
            Signaller::Display => (!evidence.would_tell).then_some(true),
            Signaller::Host | Signaller::Earlier => Some(true),
            Signaller::Unknown => None,
        })
    };
    let answers: Vec<_> = snapshot.waits.iter().map(is_met).collect();
    let is_blocked = answers.contains(&Some(false));
    let is_unblocked = (is_blocked || !answers.contains(&None)).then_some(!is_blocked);
    (evidence, is_unblocked)
}

fn report(
    topic: Topic,
    queue: &ReadbackContext,
    call: SubmitCall,
    what: &str,
    stage: Option<(StuckStage, &'static str)>,
) {
    let info = queue.info;
    let mut arguments: Arguments = smallvec![
        ("queue", info.name.clone().into()),
        ("device", info.device_name.clone().into()),
        ("submission_id", u64::from(call.id).into()),
    ];
    let stage_is_known = stage.is_some();
    let location = match stage {
        Some((StuckStage { name, kind, labels }, evidence)) => {
            let (kind, labels) = (kind.name(), labels.join(" > "));
            let within = if labels.is_empty() {
                String::new()
            } else {
                format!(" within {labels:?}")
            };
            let location = format!(
                "the first unfinished stage is the {kind} {name:?}{within}, as {evidence} show"
            );
            arguments.extend([("stage", name.into()), ("kind", kind.into())]);
            arguments.extend([("labels", labels.into()), ("evidence", evidence.into())]);
            location
        }
        None => {
            arguments.push(("stage", UNKNOWN.into()));
            let markers_are_off = matches!(queue.storage.breadcrumbs, Breadcrumbs::Off);
            if topic == Topic::DeviceLoss && markers_are_off {
                "the stage is unknown, and a run with --hang-markers would name it".into()
            } else {
                "the stage is unknown".into()
            }
        }
    };
    let (id, name, device) = (call.id, &info.name, &info.device_name);
    let text = format!("submission {id} on {name} of {device} {what}; {location}");
    announce(topic, arguments, stage_is_known, &text);
}

fn announce(topic: Topic, arguments: Arguments, stage_is_known: bool, text: &str) {
    let device_lost = topic == Topic::DeviceLoss;
    let instant = InstantEvent {
        track: TRACK.into(),
        name: if device_lost { DEVICE_LOST } else { "Hang" },
        category: HANG,
        time: host::boot_time(),
        arguments,
        hang: Some(facts::Hang {
            device_lost,
            stage_is_known,
            has_finished: false,
        }),
    };
    producer::publish_event(producer::demand().epoch, topic, Event::Instant(instant));
    host::warn(text);
    producer::fire(triggers::HANG);
}
