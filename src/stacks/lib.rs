//! Samples the stacks of a program's threads from outside, and writes them as Perfetto's packets.
//!
//! The kernel copies a running thread's registers and the top of its stack into a ring, and notes
//! there each context switch and each mapping of code. One thread of ours empties the rings, and
//! copies the stacks of the threads that stay blocked. Another unwinds and names the stacks, which
//! takes long whenever it meets a new file.
//!
//! rings → [`threads`] → [`address_space`] → [`packets`]

#![deny(unsafe_code)]

mod address_space;
mod binary;
mod packets;
mod procfs;
mod prologue;
mod refusal;
mod rings;
mod snapshot;
mod threads;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use address_space::AddressSpaces;
use packets::Packets;
pub use refusal::Refusal;
use rings::Rings;
use threads::{Event, Threads};

/// A thread must stay blocked for about this long to have its stack copied.
const POLL_PERIOD: Duration = Duration::from_millis(4);
const DELIVERY_PERIOD: Duration = Duration::from_millis(50);
/// So many events may wait to be unwound. With a stack each, they take 256 MiB.
const BACKLOG: usize = 8192;

/// Samples until it is dropped.
pub struct Sampler {
    is_stopped: Arc<AtomicBool>,
}

impl Sampler {
    /// Samples each program that the calling thread starts from now on, and all that it starts in
    /// turn, once for each `period` that one of their threads runs.
    ///
    /// Another thread calls `deliver` with whole packets of this `sequence`, framed as in a trace
    /// file. It drops `deliver` after the last ones.
    pub fn start(
        period: Duration,
        sequence: u32,
        deliver: impl FnMut(Vec<u8>) + Send + 'static,
    ) -> Result<Self, Refusal> {
        let rings = Rings::open(period)?;
        let (sender, events) = mpsc::sync_channel(BACKLOG);
        let is_stopped = Arc::new(AtomicBool::new(false));
        let sampler = Self {
            is_stopped: is_stopped.clone(),
        };

        spawn("stacks-unwind", move || {
            unwind(&events, Packets::new(period, sequence), deliver)
        })?;
        spawn("stacks-read", move || {
            read(rings, Threads::new(sender), &is_stopped)
        })?;
        Ok(sampler)
    }

    /// Finds out whether the kernel would let this process sample.
    pub fn check() -> Result<(), Refusal> {
        Rings::open(Duration::from_secs(1)).map(drop)
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::Relaxed);
    }
}

fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> Result<(), Refusal> {
    let spawned = thread::Builder::new().name(name.into()).spawn(body);
    spawned.map(drop).map_err(Refusal::Other)
}

/// Returns the time on the trace's clock, in nanoseconds.
fn boot_time() -> u64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

fn read(mut rings: Rings, mut threads: Threads, is_stopped: &AtomicBool) {
    loop {
        let is_last = is_stopped.load(Ordering::Relaxed);
        let now = boot_time();
        rings
            .take_until(now)
            .for_each(|record| threads.follow(record));
        if is_last {
            return threads.finish(now);
        }
        threads.inspect_blocked(now);
        thread::sleep(POLL_PERIOD);
    }
}

fn unwind(events: &Receiver<Event>, mut packets: Packets, mut deliver: impl FnMut(Vec<u8>)) {
    let mut spaces = AddressSpaces::default();
    let mut delivered = Instant::now();
    // Even a trace without a sample is to show that stacks were asked for.
    packets.start_afresh_if_due(boot_time());
    loop {
        let event = events.recv_timeout(DELIVERY_PERIOD);
        let is_last = matches!(event, Err(RecvTimeoutError::Disconnected));
        // The libraries read whatever files the program maps, and one odd file must not end it all.
        let add = AssertUnwindSafe(|| event.map(|event| add(event, &mut spaces, &mut packets)));
        if catch_unwind(add).is_err() {
            packets.add_loss(boot_time(), 1);
        }
        if is_last || delivered.elapsed() >= DELIVERY_PERIOD {
            delivered = Instant::now();
            packets.take().into_iter().for_each(&mut deliver);
        }
        if is_last {
            return;
        }
    }
}

fn add(event: Event, spaces: &mut AddressSpaces, packets: &mut Packets) {
    match event {
        Event::Sample(sample) => {
            let stack = spaces.unwind(sample.thread.pid, &sample.snapshot);
            packets.add_sample(&sample, &stack);
        }
        Event::OffCpu(stretch) => {
            let stack = stretch
                .snapshot
                .as_ref()
                .map(|snapshot| spaces.unwind(stretch.thread.pid, snapshot));
            packets.add_off_cpu(&stretch, stack.as_ref());
        }
        Event::Space(change) => spaces.change(change),
        Event::Lost { time, records } => packets.add_loss(time, records),
    }
}
