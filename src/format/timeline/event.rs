//! What a trace tells besides stages: calls, instants, log lines and memory.

use std::borrow::Cow;
use std::fmt;
use std::ops::BitOrAssign;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Epoch;
use crate::facts::memory_total::Figure;
use crate::{facts, trace_names};

/// A topic is a sort of event that a session may or may not want.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Frames,
    Vsync,
    /// This covers submits, presents and waits, and the arrows between them and stages.
    Calls,
    Compiles,
    Pipelines,
    Hangs,
    DeviceLoss,
    Memory,
    Log,
    Telemetry,
}

impl Topic {
    #[inline]
    fn bit(self) -> u16 {
        1 << self as u8
    }
}

/// This set has one bit for each topic, so that it fits into an atomic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Topics(pub u16);

impl Topics {
    #[inline]
    pub fn has(self, topic: Topic) -> bool {
        self.0 & topic.bit() != 0
    }
}

impl BitOrAssign for Topics {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl FromIterator<Topic> for Topics {
    fn from_iter<I: IntoIterator<Item = Topic>>(topics: I) -> Self {
        Self(topics.into_iter().fold(0, |bits, topic| bits | topic.bit()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument<'a> {
    Number(u64),
    Text(Cow<'a, str>),
}

impl fmt::Display for Argument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.fmt(f),
        }
    }
}

/// This argument borrows nothing, so it can wait in the outbox.
pub type Value = Argument<'static>;

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl From<&'static str> for Value {
    fn from(text: &'static str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

/// The two arguments of a submit fit without an allocation.
pub type Arguments = SmallVec<[(&'static str, Value); 2]>;
pub type StageIds = SmallVec<[u64; 2]>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    pub id: u32,
    /// The name is empty if it is unknown. The kernel keeps 15 bytes.
    pub name: arrayvec::ArrayString<16>,
}

/// A call becomes a slice on a CPU thread.
#[derive(Clone, Debug, Default)]
pub struct Call {
    pub thread: Thread,
    pub name: Cow<'static, str>,
    pub category: &'static str,
    pub start: u64,
    pub end: u64,
    pub thread_times: facts::ThreadTimes,
    pub arguments: Arguments,
    /// The call submitted the stages with these ids.
    pub submitted: StageIds,
    /// The call waited for the stages with these ids.
    pub awaited: StageIds,
}

/// This becomes an instant on a track of the process.
#[derive(Clone, Debug)]
pub struct InstantEvent {
    pub track: Arc<str>,
    pub name: &'static str,
    pub category: &'static str,
    pub time: u64,
    pub arguments: Arguments,
    /// This is set if the instant reports a hang or a lost device.
    pub hang: Option<facts::Hang>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Verbose,
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug)]
pub struct LogLine {
    pub time: u64,
    pub severity: Severity,
    pub tag: &'static str,
    pub text: String,
}

/// Describes a block of a device's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub device: u64,
    pub memory: u64,
    pub memory_type: u32,
    pub heap: u32,
    pub bytes: u64,
    /// The memory was allocated or bound in this epoch.
    pub since: Epoch,
}

/// A resource is an object that may be bound to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    Buffer(u64),
    Image(u64),
}

/// Describes a counter track that gives a figure of device memory.
#[derive(Debug)]
pub struct MemoryTrack {
    pub name: String,
    /// The tracks of one heap have a group of this name.
    pub heap_group: Option<String>,
    pub facts: facts::MemoryTotal,
}

impl MemoryTrack {
    pub fn of_all_heaps() -> Arc<Self> {
        Self::new(facts::MemoryTotal::default())
    }

    pub fn of_heap(heap: u32, device_name: &str, figure: Figure) -> Arc<Self> {
        Self::new(facts::MemoryTotal {
            figure: figure.into(),
            heap: Some(heap),
            device: device_name.into(),
        })
    }

    fn new(facts: facts::MemoryTotal) -> Arc<Self> {
        Arc::new(Self {
            name: trace_names::memory_track(&facts),
            heap_group: trace_names::heap_group(&facts),
            facts,
        })
    }
}

#[derive(Clone, Debug)]
pub struct MemoryChange {
    pub time: u64,
    /// If there is a resource, this is only the part of the allocation that is bound to it.
    pub allocation: Allocation,
    /// A resource comes with its offset into the memory.
    pub resource: Option<(Resource, u64)>,
    /// This is true if the memory was freed, or the bound resource was destroyed.
    pub released: bool,
    /// The change moves these counter tracks to these values.
    pub totals: Vec<(Arc<MemoryTrack>, u64)>,
}

#[derive(Clone, Debug)]
pub enum Event {
    Call(Call),
    Instant(InstantEvent),
    Log(LogLine),
    Memory(MemoryChange),
    /// These counter tracks had these values at this time.
    MemoryTotals(u64, Vec<(Arc<MemoryTrack>, u64)>),
    /// The census was taken at this time. The encoder fills in its process.
    MemoryCensus(u64, Box<facts::MemoryCensus>),
    /// The pipeline existed at this time.
    Pipeline(u64, Box<facts::Pipeline>),
}

impl Event {
    /// Returns roughly how much memory the event holds.
    pub fn bytes(&self) -> usize {
        let on_heap = match self {
            Self::Call(call) => {
                let ids = call.submitted.len() + call.awaited.len();
                bytes_of(&call.arguments) + ids * size_of::<u64>()
            }
            Self::Instant(instant) => bytes_of(&instant.arguments),
            Self::Log(line) => line.text.capacity(),
            Self::Memory(change) => size_of_val(&change.totals[..]),
            Self::MemoryTotals(_, totals) => size_of_val(&totals[..]),
            Self::MemoryCensus(_, census) => 3 * prost::Message::encoded_len(&**census),
            // A statistic takes about three times as much memory as it does in a packet.
            Self::Pipeline(_, pipeline) => 3 * prost::Message::encoded_len(&**pipeline),
        };
        2 * size_of::<Self>() + on_heap
    }
}

fn bytes_of(arguments: &Arguments) -> usize {
    let texts = arguments.iter().map(|(_, value)| match value {
        Value::Text(text) => text.len(),
        Value::Number(_) => 0,
    });
    arguments.capacity() * size_of::<(&str, Value)>() + texts.sum::<usize>()
}
