//! What other threads leave in the outbox for the writer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use stagelight_format::counters::Counter;
use stagelight_format::counters::request::Request;
use stagelight_format::facts::{MemoryCensus, Telemetry};
use stagelight_format::link::Source;
use stagelight_format::settings::Settings;
use stagelight_format::timeline::{
    Allocation, Epoch, Event, MemoryTrack, StageBatch, Tally, Topic, Topics,
};

use super::sdk::{Instance, Pending};
use crate::front_end::Outstanding;

/// A message with an epoch goes to every session that was running in it.
pub enum Message {
    Batch(StageBatch),
    /// These stages ran, and have no batch.
    Count(Epoch, Tally),
    Event(Epoch, Topic, Event),
    /// This many events found the outbox full.
    LostEvents(Epoch, Topic, u64),
    /// We will never learn when this many frames were shown.
    UnknownVsyncs(Epoch, u64),
    Statement(Instance, Statement),
    Telemetry(Box<TelemetrySample>),
    /// This is for `stagelight record` alone.
    Code(Box<stagelight_protos::stagelight::Delivery>),
    Trigger(&'static str),
    Start(Box<SessionStart>),
    /// This is what the instance's session asks of counters.
    Counters(Instance, Arc<Request>),
    /// A new device offers these counters.
    Advertise(Vec<Counter>),
    /// The service asks for a flush. `Commit` follows once finished work is in the outbox.
    Flush(Instance, Pending),
    Commit(Instance, Pending),
    /// The service ends a session. `Close` follows once the session's work is in the outbox, or
    /// the time to wait for the GPU is over.
    Stop(Instance, Epoch, Duration, Pending),
    Close(Instance, Outstanding),
    Deliver(Delivery),
}

/// A session has started one of our data sources.
pub struct SessionStart {
    /// If the session has started the source under its other name too, this is that instance.
    pub instance: Instance,
    pub source: Source,
    pub epoch: Epoch,
    pub topics: Topics,
    pub settings: Settings,
}

/// The state of the memory ledger, for one session.
pub struct Statement {
    pub time: u64,
    /// A session that has just begun gets what was allocated before it.
    pub earlier: Vec<Allocation>,
    pub totals: Vec<(Arc<MemoryTrack>, u64)>,
    pub census: Box<MemoryCensus>,
}

/// One poll of a card's sensors, for the instance that was running in the epoch.
pub struct TelemetrySample {
    pub instance: Instance,
    pub epoch: Epoch,
    pub time: u64,
    pub facts: Telemetry,
}

impl TelemetrySample {
    /// Returns roughly how much memory it holds.
    pub fn bytes(&self) -> usize {
        size_of::<Self>() + 2 * prost::Message::encoded_len(&self.facts)
    }
}

/// Says how much a delivery covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// It covers all that has been published.
    Published,
    /// It also covers the final accounts, because the process is ending.
    Final,
}

/// A request to get results out of the process. The thread that asked goes on when it is dropped.
pub struct Delivery {
    pub extent: Extent,
    done: Arc<AtomicBool>,
}

impl Delivery {
    pub fn new(extent: Extent, done: Arc<AtomicBool>) -> Self {
        Self { extent, done }
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        self.done.store(true, Ordering::Release);
    }
}
