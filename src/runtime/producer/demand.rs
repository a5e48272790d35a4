//! What the running sessions ask for, kept where a hook can read it with one load.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stagelight_format::counters::request::Request;
use stagelight_format::timeline::{Epoch, Level, Topic, Topics};

use crate::host::{self, lock};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// The highest level of any session, or `None` while there is none.
    pub level: Option<Level>,
    /// The level to put timestamps into command buffers for.
    pub instrument: Option<Level>,
    pub details: bool,
    /// Whether there is a [`counter_request`].
    pub counters: bool,
    pub topics: Topics,
    pub epoch: Epoch,
}

static DEMAND: AtomicU64 = AtomicU64::new(0);
static HANG_TIMEOUT_NS: AtomicU64 = AtomicU64::new(0);
static COUNTER_REQUEST: Mutex<Option<Arc<Request>>> = Mutex::new(None);
static TRACING_SINCE: AtomicU32 = AtomicU32::new(0);

#[inline]
pub fn demand() -> Demand {
    if host::panic::happened() || host::exit::is_forked() {
        return Demand::default();
    }
    Demand::unpack(DEMAND.load(Ordering::Acquire))
}

/// That of the oldest session: a command buffer can hold the queries of only one.
pub fn counter_request() -> Option<Arc<Request>> {
    lock(&COUNTER_REQUEST).clone()
}

/// The shortest that any session asks for.
pub fn hang_timeout() -> Option<Duration> {
    let timeout = || Duration::from_nanos(HANG_TIMEOUT_NS.load(Ordering::Relaxed));
    demand().topics.has(Topic::Hangs).then(timeout)
}

/// The epoch since which semaphores and fences have been followed without a break.
pub fn tracing_since() -> Epoch {
    TRACING_SINCE.load(Ordering::Relaxed)
}

/// Puts a new demand in force. Only one thread at a time may.
pub fn set(new: Demand, request: Option<Arc<Request>>, hang_timeout: Option<Duration>) {
    *lock(&COUNTER_REQUEST) = request;
    if let Some(timeout) = hang_timeout {
        let nanoseconds = timeout.as_nanos().try_into().unwrap_or(u64::MAX);
        HANG_TIMEOUT_NS.store(nanoseconds, Ordering::Relaxed);
    }
    if !demand().follows_signals() {
        TRACING_SINCE.store(new.epoch, Ordering::Relaxed);
    }
    DEMAND.store(new.pack(), Ordering::Release);
}

impl Demand {
    pub fn is_any(self) -> bool {
        self.level.is_some() || self.topics != Topics::default()
    }

    /// Whether anybody wants to know what waits for what.
    #[inline]
    pub fn follows_signals(self) -> bool {
        let users = [Topic::Frames, Topic::Calls, Topic::Hangs];
        users.into_iter().any(|topic| self.topics.has(topic))
    }

    fn pack(self) -> u64 {
        let level = |level: Option<Level>| level.map_or(0, |level| level as u64 + 1);
        level(self.level)
            | level(self.instrument) << 2
            | u64::from(self.details) << 4
            | u64::from(self.counters) << 5
            | u64::from(self.topics.0) << 8
            | u64::from(self.epoch) << 32
    }

    #[inline]
    fn unpack(bits: u64) -> Self {
        let level = |bits: u64| (bits as usize & 3).checked_sub(1).map(|at| Level::ALL[at]);
        Self {
            level: level(bits),
            instrument: level(bits >> 2),
            details: bits & 1 << 4 != 0,
            counters: bits & 1 << 5 != 0,
            topics: Topics((bits >> 8) as u16),
            epoch: (bits >> 32) as Epoch,
        }
    }
}
