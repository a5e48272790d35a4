//! What a trace tells besides stages: calls, moments, log lines and memory.

use std::borrow::Cow;
use std::fmt;
use std::ops::BitOrAssign;
use std::sync::Arc;

use smallvec::SmallVec;

use super::Epoch;

/// Something that a session may or may not want.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Topic {
    Frames,
    Vsync,
    /// Submits, presents and waits, and the arrows.
    Calls,
    Compiles,
    Hangs,
    DeviceLoss,
    Memory,
    Log,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Topics(pub u16);

impl Topics {
    #[inline]
    pub fn has(self, topic: Topic) -> bool {
        self.0 & 1 << topic as u8 != 0
    }
}

impl BitOrAssign for Topics {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl FromIterator<Topic> for Topics {
    fn from_iter<I: IntoIterator<Item = Topic>>(topics: I) -> Self {
        Self((topics.into_iter()).fold(0, |bits, topic| bits | 1 << topic as u8))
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

/// An argument that can wait to be written.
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

/// A submit's fit without an allocation.
pub type Arguments = SmallVec<[(&'static str, Value); 2]>;
pub type StageIds = SmallVec<[u64; 2]>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Thread {
    pub id: u32,
    /// Empty if unknown. The kernel keeps 15 bytes.
    pub name: arrayvec::ArrayString<16>,
}

/// A slice on a CPU thread.
#[derive(Clone, Debug, Default)]
pub struct Call {
    pub thread: Thread,
    pub name: Cow<'static, str>,
    pub category: &'static str,
    pub start: u64,
    pub end: u64,
    pub arguments: Arguments,
    /// The ids of the stages that it started, and of those that it waited for.
    pub submitted: StageIds,
    pub awaited: StageIds,
}

/// An instant on a track of the process.
#[derive(Clone, Debug)]
pub struct InstantEvent {
    pub track: Arc<str>,
    pub name: &'static str,
    pub category: &'static str,
    pub time: u64,
    pub arguments: Arguments,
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

/// A piece of a card's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub device: u64,
    pub memory: u64,
    pub memory_type: u32,
    pub heap: u32,
    pub bytes: u64,
    /// When it was allocated or bound.
    pub since: Epoch,
}

/// What may be bound to memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Resource {
    Buffer(u64),
    Image(u64),
}

#[derive(Clone, Debug)]
pub struct MemoryChange {
    pub time: u64,
    /// With a resource, the part of the allocation that is bound to it, and its offset.
    pub allocation: Allocation,
    pub resource: Option<(Resource, u64)>,
    /// A free, or the end of a bound resource.
    pub released: bool,
    /// The counter tracks that it moves, and their new values.
    pub totals: Vec<(Arc<str>, u64)>,
}

#[derive(Clone, Debug)]
pub enum Event {
    Call(Call),
    Instant(InstantEvent),
    Log(LogLine),
    Memory(MemoryChange),
}

impl Event {
    /// Roughly the memory that it holds.
    pub fn bytes(&self) -> usize {
        let of_arguments = |arguments: &Arguments| {
            let texts = arguments.iter().map(|(_, value)| match value {
                Value::Text(text) => text.len(),
                Value::Number(_) => 0,
            });
            arguments.capacity() * size_of::<(&str, Value)>() + texts.sum::<usize>()
        };
        2 * size_of::<Self>()
            + match self {
                Self::Call(call) => {
                    of_arguments(&call.arguments) + 8 * (call.submitted.len() + call.awaited.len())
                }
                Self::Instant(moment) => of_arguments(&moment.arguments),
                Self::Log(line) => line.text.capacity(),
                Self::Memory(change) => size_of_val(&change.totals[..]),
            }
    }
}
