//! Values of counters, their sums, and why some are missing.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::request::Collection;
use super::{Counter, ValueType};
use crate::cause::MissingCause;

/// Stands for each word of a query that the driver gave no result for.
pub const UNAVAILABLE: u64 = 0xfff7_dead_7fbf_dead;

/// Says why a stage lacks a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// What keeps a stage from being timed keeps it from being counted.
    Untimed(MissingCause),
    ProgramQuery,
    MeshShader,
    NotOnQueue,
    DividedPass,
    SecondaryBuffer,
    VideoCoding,
    ProfilingLock,
    OutOfQueries,
    NoResult,
    DoesNotSum,
    DividedByLabel,
    FrameTooLong,
    LostWork,
    OtherSession,
}

impl Gap {
    /// Returns the words with which a trace gives this cause.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Untimed(cause) => cause.describe(),
            Self::ProgramQuery => "program's own query",
            Self::MeshShader => "mesh shader",
            Self::NotOnQueue => "queue lacks the counter",
            Self::DividedPass => "divided render pass",
            Self::SecondaryBuffer => "secondary buffer",
            Self::VideoCoding => "video coding",
            Self::ProfilingLock => "profiling lock is taken",
            Self::OutOfQueries => "out of queries",
            Self::NoResult => "no result from driver",
            Self::DoesNotSum => "counter does not sum",
            Self::DividedByLabel => "frame label within a query",
            Self::FrameTooLong => "frame too long",
            Self::LostWork => "frame has lost work",
            Self::OtherSession => "another session has the counters",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
}

impl Number {
    /// Reads a value from the bytes of a `VkPerformanceCounterResultKHR`.
    pub fn read(value_type: ValueType, word: u64) -> Self {
        let [a, b, c, d, ..] = word.to_ne_bytes();
        let narrow = [a, b, c, d];
        match value_type {
            ValueType::Int32 => Self::Signed(i32::from_ne_bytes(narrow).into()),
            ValueType::Int64 => Self::Signed(word as i64),
            ValueType::Uint32 => Self::Unsigned(u32::from_ne_bytes(narrow).into()),
            ValueType::Uint64 => Self::Unsigned(word),
            ValueType::Float32 => Self::Float(f32::from_ne_bytes(narrow).into()),
            ValueType::Float64 => Self::Float(f64::from_bits(word)),
        }
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Self::Unsigned(number) => number as f64,
            Self::Signed(number) => number as f64,
            Self::Float(number) => number,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unsigned(a), Self::Unsigned(b)) => Self::Unsigned(a.saturating_add(b)),
            (Self::Signed(a), Self::Signed(b)) => Self::Signed(a.saturating_add(b)),
            (a, b) => Self::Float(a.as_f64() + b.as_f64()),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unsigned(number) => number.fmt(f),
            Self::Signed(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
        }
    }
}

/// What is known of one counter over some work.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Amount {
    /// None of the work concerns the counter.
    #[default]
    NotDue,
    Is(Number),
    Missing(Gap),
}

impl Amount {
    /// Extends the work by another piece. One missing piece leaves the whole without a value.
    pub fn add(&mut self, other: Self, counter: &Counter) {
        *self = match (*self, other) {
            (own @ Self::Missing(_), _) | (own, Self::NotDue) => own,
            (_, Self::Missing(_)) | (Self::NotDue, _) => other,
            (Self::Is(a), Self::Is(b)) if counter.sums => Self::Is(a.plus(b)),
            (Self::Is(_), Self::Is(_)) => Self::Missing(Gap::DoesNotSum),
        };
    }

    /// Completes the amount of a whole stage: where there was no work, an amount is 0, but a rate
    /// has no value.
    pub fn settle(&mut self, counter: &Counter) {
        if *self == Self::NotDue && counter.sums {
            *self = Self::Is(Number::read(counter.value_type, 0));
        }
    }

    pub fn number(self) -> Option<Number> {
        match self {
            Self::Is(number) => Some(number),
            Self::NotDue | Self::Missing(_) => None,
        }
    }

    pub fn gap(self) -> Option<Gap> {
        match self {
            Self::Missing(gap) => Some(gap),
            Self::NotDue | Self::Is(_) => None,
        }
    }
}

/// Adds one amount for each of `counters` to those in `sum`.
pub fn add_all(sum: &mut [Amount], more: &[Amount], counters: &[Counter]) {
    for ((sum, &more), counter) in sum.iter_mut().zip(more).zip(counters) {
        sum.add(more, counter);
    }
}

/// A stage that should have values.
#[derive(Clone, Debug)]
pub struct Measured {
    pub stage: u64,
    /// `None` if it has no slice.
    pub time: Option<Range<u64>>,
}

/// The values of a batch's stages.
#[derive(Clone, Debug)]
pub struct Readings {
    pub collection: Arc<Collection>,
    /// The stages stand in the order in which they ran.
    pub stages: Vec<Measured>,
    /// Each stage has one amount for each of the collection's counters.
    amounts: Vec<Amount>,
    /// This is the same work, cut at labels, if those stand for frames.
    pub parts: Option<Box<Readings>>,
    /// This maps the id of a stage to its index in `stages`.
    places: FxHashMap<u64, usize>,
}

impl Readings {
    pub fn new(collection: Arc<Collection>) -> Self {
        Self {
            collection,
            stages: Vec::new(),
            amounts: Vec::new(),
            parts: None,
            places: FxHashMap::default(),
        }
    }

    pub fn push(&mut self, stage: Measured, amounts: &[Amount]) {
        self.places.insert(stage.stage, self.stages.len());
        self.stages.push(stage);
        self.amounts.extend(amounts);
    }

    /// `amounts` is the sum of the frame's work. With a `gap`, it is only a part.
    pub fn push_frame(
        &mut self,
        stage: u64,
        time: Range<u64>,
        mut amounts: Vec<Amount>,
        gap: Option<Gap>,
    ) {
        for (amount, counter) in amounts.iter_mut().zip(&self.collection.counters) {
            amount.add(gap.map_or(Amount::NotDue, Amount::Missing), counter);
            amount.settle(counter);
        }
        let time = Some(time);
        self.push(Measured { stage, time }, &amounts);
    }

    /// Returns the amounts of the stage at this index.
    pub fn amounts(&self, place: usize) -> &[Amount] {
        let width = self.collection.counters.len();
        &self.amounts[place * width..][..width]
    }

    /// Adds work to the last stage, if there is one.
    pub fn extend_last(&mut self, more: &[Amount]) -> Option<()> {
        if let Some(parts) = &mut self.parts {
            parts.extend_last(more);
        }
        let first = self.amounts.len().checked_sub(more.len())?;
        add_all(&mut self.amounts[first..], more, &self.collection.counters);
        Some(())
    }

    /// Returns the values of the stage with this id.
    pub fn values_of(&self, stage: u64) -> impl Iterator<Item = (&Counter, Number)> {
        let amounts = self.places.get(&stage).map(|&place| self.amounts(place));
        let all = self
            .collection
            .counters
            .iter()
            .zip(amounts.unwrap_or_default());
        all.filter_map(|(counter, amount)| Some((counter, amount.number()?)))
    }

    pub fn bytes(&self) -> usize {
        self.parts.as_ref().map_or(0, |parts| parts.bytes())
            + self.stages.capacity() * (size_of::<Measured>() + size_of::<(u64, usize)>())
            + self.amounts.capacity() * size_of::<Amount>()
    }
}
