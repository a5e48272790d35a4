//! The thread that polls the front ends while work is in flight, and sleeps while none is.
//!
//! It also does the work of the exit handlers. They may run inside a signal handler, on a thread
//! that holds one of our locks, so all they do is ask, and wait while the worker moves.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use stagelight_format::limits;

use crate::front_end::{self, Progress, Urgency};
use crate::host::panic::contain;
use crate::host::{self, BoundedWait, LoadedLibrary};
use crate::producer::{self, Extent};

const POLL_PERIOD: Duration = Duration::from_millis(2);
/// Polling goes on through pauses this many polls long, so that submits need not wake us.
const IDLE_POLLS: u32 = 50;
/// While busy, we get ahead of newer exit handlers at least once in this many polls.
const POLLS_PER_MOVE: u64 = 64;

static THREAD: OnceLock<Thread> = OnceLock::new();
static IS_ASLEEP: AtomicBool = AtomicBool::new(false);
static HAS_NEW_WORK: AtomicBool = AtomicBool::new(false);
static DRIVERS_MAY_BE_GONE: AtomicBool = AtomicBool::new(false);

/// These count the calls of [`collect`], and those of them that a poll has served.
static COLLECTS_ASKED: AtomicU64 = AtomicU64::new(0);
static COLLECTS_DONE: AtomicU64 = AtomicU64::new(0);
static WORKER: BoundedWait = BoundedWait::new();

/// These hold the latest [`ExitStep`] that a handler has asked for, and that the worker has done.
static EXIT_STEP_ASKED: AtomicU8 = AtomicU8::new(0);
static EXIT_STEP_DONE: AtomicU8 = AtomicU8::new(0);
static EXIT_BEGAN: OnceLock<Instant> = OnceLock::new();
static IS_UNDER_WINE: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq, Eq)]
enum ExitStep {
    /// No other exit handler has run, so drivers are alive.
    First = 1,
    /// All other exit handlers have run.
    Last = 2,
}

pub(crate) fn start() -> io::Result<()> {
    IS_UNDER_WINE.store(LoadedLibrary::named(c"ntdll.so").is_some(), Relaxed);
    _ = THREAD.set(host::threads::spawn("stagelight-gpu", run)?);
    Ok(())
}

/// Has the worker poll until the front ends are idle. Call it after putting something in flight.
#[inline]
pub fn wake() {
    HAS_NEW_WORK.store(true, SeqCst);
    if IS_ASLEEP.load(SeqCst) && IS_ASLEEP.swap(false, SeqCst) {
        unpark();
    }
}

/// Whether the process is exiting, so that only the program's own calls prove a driver alive.
pub fn drivers_may_be_gone() -> bool {
    DRIVERS_MAY_BE_GONE.load(SeqCst)
}

/// Has the worker publish all that the GPU has finished, and waits for that within a limit.
pub fn collect() {
    let asked = COLLECTS_ASKED.fetch_add(1, SeqCst) + 1;
    unpark();
    let is_done = || COLLECTS_DONE.load(SeqCst) >= asked || drivers_may_be_gone();
    WORKER.wait_until(limits::PERFETTO_WAIT, is_done);
}

/// Collects the last results while drivers are still alive.
pub(crate) fn before_exit() {
    ask_for(ExitStep::First);
    DRIVERS_MAY_BE_GONE.store(true, SeqCst);
    host::wait_until(limits::PERFETTO_WAIT, || {
        !producer::telemetry::is_polling() || is_too_late_for_wine()
    });
}

/// Closes the sessions' accounts.
pub(crate) fn at_exit() {
    DRIVERS_MAY_BE_GONE.store(true, SeqCst);
    ask_for(ExitStep::Last);
}

fn ask_for(step: ExitStep) {
    if THREAD.get().is_some() {
        EXIT_STEP_ASKED.store(step as u8, SeqCst);
        unpark();
        let limit = 2 * limits::GPU_WAIT + limits::PERFETTO_WAIT;
        EXIT_BEGAN.get_or_init(Instant::now);
        let is_over = || EXIT_STEP_DONE.load(SeqCst) >= step as u8 || is_too_late_for_wine();
        host::wait_while_progressing(limit, producer::delivery_polls, is_over);
    }
}

fn is_too_late_for_wine() -> bool {
    IS_UNDER_WINE.load(Relaxed)
        && EXIT_BEGAN
            .get()
            .is_some_and(|began| began.elapsed() > limits::WINE_EXIT_WAIT)
}

fn unpark() {
    if let Some(thread) = THREAD.get() {
        thread.unpark();
    }
}

fn run() {
    let mut idle_polls = IDLE_POLLS;
    let mut busy_polls = 0u64;
    loop {
        let had_new_work = HAS_NEW_WORK.swap(false, SeqCst);
        if poll_and_answer_collects() == Progress::Busy || had_new_work {
            idle_polls = 0;
            busy_polls += 1;
            // Drivers register exit handlers lazily, and mostly early.
            if busy_polls.is_power_of_two() || busy_polls.is_multiple_of(POLLS_PER_MOVE) {
                host::exit::move_to_front();
            }
        } else {
            idle_polls = idle_polls.saturating_add(1);
        }

        if let Some(step) = due_exit_step() {
            contain(|| take_exit_step(step));
            EXIT_STEP_DONE.store(step as u8, SeqCst);
        } else if idle_polls < IDLE_POLLS {
            thread::park_timeout(POLL_PERIOD);
        } else {
            sleep_until_woken();
        }
    }
}

fn poll_and_answer_collects() -> Progress {
    let asked = COLLECTS_ASKED.load(SeqCst);
    let urgency = if asked > COLLECTS_DONE.load(Relaxed) {
        Urgency::Now
    } else {
        Urgency::Routine
    };
    let progress = poll_front_ends(urgency);
    COLLECTS_DONE.store(asked, SeqCst);
    WORKER.note_progress();
    progress
}

/// A front end that panics counts as idle, so that the worker does not spin on it.
fn poll_front_ends(urgency: Urgency) -> Progress {
    let progress = front_end::all().filter_map(|front_end| contain(|| front_end.poll(urgency)));
    progress.max().unwrap_or(Progress::Idle)
}

fn sleep_until_woken() {
    // `wake` sets and reads these two flags in the other order, so one of us sees the other's.
    IS_ASLEEP.store(true, SeqCst);
    if !HAS_NEW_WORK.load(SeqCst) {
        thread::park();
    }
    IS_ASLEEP.store(false, SeqCst);
}

fn due_exit_step() -> Option<ExitStep> {
    let asked = EXIT_STEP_ASKED.load(SeqCst);
    let is_due = |step: &ExitStep| *step as u8 == asked && asked > EXIT_STEP_DONE.load(Relaxed);
    [ExitStep::First, ExitStep::Last].into_iter().find(is_due)
}

fn take_exit_step(step: ExitStep) {
    if step == ExitStep::First && producer::demand().level.is_some() {
        host::wait_until(limits::GPU_WAIT, || {
            poll_front_ends(Urgency::Now) == Progress::Idle
        });
    }
    DRIVERS_MAY_BE_GONE.store(true, SeqCst);
    // This poll calls no driver, and publishes what the front ends have held back.
    poll_front_ends(Urgency::Now);
    producer::deliver(match step {
        ExitStep::First => Extent::Published,
        ExitStep::Last => Extent::Final,
    });
}
