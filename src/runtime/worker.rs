//! The thread that polls while work is in flight, and sleeps while none is.
//!
//! It also does the work of the exit handlers. They may run inside a signal handler, on a thread
//! that holds one of our locks, so all they do is ask and wait for a bounded time.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::thread::{self, Thread};
use std::time::Duration;

use stagelight_format::limits;

use crate::front_end::{self, Progress, Urgency};
use crate::host::{self, BoundedWait, panic::contain};
use crate::producer::{self, Extent};

const POLL_PERIOD: Duration = Duration::from_millis(2);
/// Polling goes on through pauses this many polls long, so that submits need not wake us.
const IDLE_POLLS: u32 = 50;
/// While busy, we get ahead of newer exit handlers at least once in this many polls.
const POLLS_PER_MOVE: u64 = 64;

static THREAD: OnceLock<Thread> = OnceLock::new();
static ASLEEP: AtomicBool = AtomicBool::new(false);
static EXITING: AtomicBool = AtomicBool::new(false);
static SUBMITTED: AtomicBool = AtomicBool::new(false);

static PASSES_ASKED: AtomicU64 = AtomicU64::new(0);
static PASSES_DONE: AtomicU64 = AtomicU64::new(0);
static WORKER: BoundedWait = BoundedWait::new();

const BEFORE_EXIT: u8 = 1;
const AT_EXIT: u8 = 2;
static EXIT_STEP_ASKED: AtomicU8 = AtomicU8::new(0);
static EXIT_STEP_DONE: AtomicU8 = AtomicU8::new(0);

pub(crate) fn start() -> io::Result<()> {
    _ = THREAD.set(host::spawn("stagelight-gpu", run)?);
    Ok(())
}

/// To be called after putting something in flight.
#[inline]
pub fn wake() {
    SUBMITTED.store(true, SeqCst);
    if ASLEEP.load(SeqCst) && ASLEEP.swap(false, SeqCst) {
        THREAD.get().map(Thread::unpark);
    }
}

/// Whether the process is exiting, so that only the program's own calls prove a driver alive.
pub fn drivers_may_be_gone() -> bool {
    EXITING.load(SeqCst)
}

/// Has the worker publish all that the GPU has finished, and waits for that within a limit.
pub fn collect() {
    let asked = PASSES_ASKED.fetch_add(1, SeqCst) + 1;
    THREAD.get().map(Thread::unpark);
    let done = || PASSES_DONE.load(SeqCst) >= asked || drivers_may_be_gone();
    WORKER.wait_until(limits::PERFETTO_WAIT, done);
}

fn run() {
    let (mut idle_polls, mut busy_polls) = (IDLE_POLLS, 0u64);
    loop {
        let submitted = SUBMITTED.swap(false, SeqCst);
        let passes_asked = PASSES_ASKED.load(SeqCst);
        let is_awaited = passes_asked > PASSES_DONE.load(Relaxed);
        let progress = poll_front_ends(if is_awaited {
            Urgency::Now
        } else {
            Urgency::Routine
        });
        PASSES_DONE.store(passes_asked, SeqCst);
        WORKER.note_move();
        if submitted || progress == Progress::Busy {
            (idle_polls, busy_polls) = (0, busy_polls + 1);
            // Drivers register exit handlers lazily, and mostly early.
            if busy_polls.is_power_of_two() || busy_polls.is_multiple_of(POLLS_PER_MOVE) {
                host::exit::move_to_front();
            }
        } else {
            idle_polls = idle_polls.saturating_add(1);
        }

        let asked = EXIT_STEP_ASKED.load(SeqCst);
        if asked > EXIT_STEP_DONE.load(Relaxed) {
            contain(|| exit_step(asked));
            EXIT_STEP_DONE.store(asked, SeqCst);
        } else if idle_polls < IDLE_POLLS {
            thread::park_timeout(POLL_PERIOD);
        } else {
            ASLEEP.store(true, SeqCst);
            if !SUBMITTED.load(SeqCst) {
                thread::park();
            }
            ASLEEP.store(false, SeqCst);
        }
    }
}

fn poll_front_ends(urgency: Urgency) -> Progress {
    let progress = front_end::all().filter_map(|front_end| contain(|| front_end.poll(urgency)));
    progress.max().unwrap_or(Progress::Idle)
}

fn exit_step(step: u8) {
    if step == BEFORE_EXIT && producer::demand().level.is_some() {
        host::wait_until(limits::GPU_WAIT, || {
            poll_front_ends(Urgency::Now) == Progress::Idle
        });
    }
    EXITING.store(true, SeqCst);
    poll_front_ends(Urgency::Now);
    producer::deliver(if step == AT_EXIT {
        Extent::Final
    } else {
        Extent::Published
    });
}

/// Collects the last results while drivers are still alive.
pub(crate) fn before_exit() {
    ask(BEFORE_EXIT);
    EXITING.store(true, SeqCst);
}

/// Closes the sessions' accounts.
pub(crate) fn at_exit() {
    EXITING.store(true, SeqCst);
    ask(AT_EXIT);
}

fn ask(step: u8) {
    if let Some(thread) = THREAD.get() {
        EXIT_STEP_ASKED.store(step, SeqCst);
        thread.unpark();
        let limit = 2 * limits::GPU_WAIT + limits::PERFETTO_WAIT;
        host::wait_until(limit, || EXIT_STEP_DONE.load(SeqCst) >= step);
    }
}
