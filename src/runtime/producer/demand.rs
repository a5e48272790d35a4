//! What the running sessions ask for, kept where a hook can read it with one load.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stagelight_format::counters::request::Request;
use stagelight_format::timeline::{Epoch, Level, Topic, Topics};

use crate::host::{halt, lock};

/// The most that any running session asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    /// This is the highest level of any session, or `None` while there is no session.
    pub level: Option<Level>,
    /// Command buffers get timestamps for this level while they are recorded.
    pub instrument: Option<Level>,
    pub details: bool,
    /// Whether there is a [`counter_request`].
    pub counters: bool,
    pub topics: Topics,
    pub epoch: Epoch,
}

// A packed demand has its level in the lowest two bits, and its other fields from these bits on.
const INSTRUMENT_SHIFT: u32 = 2;
const DETAILS_SHIFT: u32 = 4;
const COUNTERS_SHIFT: u32 = 5;
const TOPICS_SHIFT: u32 = 8;
const EPOCH_SHIFT: u32 = 32;

static DEMAND: AtomicU64 = AtomicU64::new(0);
static HANG_TIMEOUT_NS: AtomicU64 = AtomicU64::new(0);
static COUNTER_REQUEST: Mutex<Option<Arc<Request>>> = Mutex::new(None);
static TRACING_SINCE: AtomicU32 = AtomicU32::new(0);

/// Returns what is asked for now, which is nothing once tracing has halted.
#[inline]
pub fn demand() -> Demand {
    if halt::any() {
        return Demand::default();
    }
    Demand::unpack(DEMAND.load(Ordering::Acquire))
}

/// Returns the oldest session's request, because a command buffer can hold the queries of only one.
pub fn counter_request() -> Option<Arc<Request>> {
    lock(&COUNTER_REQUEST).clone()
}

/// Returns the shortest timeout that any session asks for.
pub fn hang_timeout() -> Option<Duration> {
    let timeout = || Duration::from_nanos(HANG_TIMEOUT_NS.load(Ordering::Relaxed));
    demand().topics.has(Topic::Hangs).then(timeout)
}

/// Returns the epoch since which semaphores and fences have been followed without a break.
pub fn tracing_since() -> Epoch {
    TRACING_SINCE.load(Ordering::Relaxed)
}

/// Puts a new demand in force. Only the holder of the registry's lock calls this.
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
            | level(self.instrument) << INSTRUMENT_SHIFT
            | u64::from(self.details) << DETAILS_SHIFT
            | u64::from(self.counters) << COUNTERS_SHIFT
            | u64::from(self.topics.0) << TOPICS_SHIFT
            | u64::from(self.epoch) << EPOCH_SHIFT
    }

    #[inline]
    fn unpack(bits: u64) -> Self {
        let level = |bits: u64| {
            (bits as usize & 3)
                .checked_sub(1)
                .map(|index| Level::ALL[index])
        };
        Self {
            level: level(bits),
            instrument: level(bits >> INSTRUMENT_SHIFT),
            details: bits & 1 << DETAILS_SHIFT != 0,
            counters: bits & 1 << COUNTERS_SHIFT != 0,
            topics: Topics((bits >> TOPICS_SHIFT) as u16),
            epoch: (bits >> EPOCH_SHIFT) as Epoch,
        }
    }
}
