//! The values in a rules file: quantities with units, and limits on them.

use serde::Deserialize;
use serde::de::{Deserializer, Error};
use toml::Value;

use super::finding::{Measurement, Metric, Unit};
use crate::text;

/// A quantity is a value that a limit can be put on.
pub trait Quantity: Copy + PartialOrd {
    const UNIT: Unit;

    fn as_number(self) -> f64;
}

impl Quantity for u64 {
    const UNIT: Unit = Unit::Count;

    fn as_number(self) -> f64 {
        self as f64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Time(pub u64);

impl Quantity for Time {
    const UNIT: Unit = Unit::Nanoseconds;

    fn as_number(self) -> f64 {
        self.0 as f64
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        with_unit(input, text::parse_time).map(Self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Share(pub f64);

impl Quantity for Share {
    const UNIT: Unit = Unit::Share;

    fn as_number(self) -> f64 {
        self.0
    }
}

impl<'de> Deserialize<'de> for Share {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        with_unit(input, text::parse_share).map(Self)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Bytes(pub u64);

impl Quantity for Bytes {
    const UNIT: Unit = Unit::Bytes;

    fn as_number(self) -> f64 {
        self.0 as f64
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        with_unit(input, text::parse_bytes).map(Self)
    }
}

/// Holds a counter's value, in the counter's own unit.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct CounterValue(pub f64);

impl Quantity for CounterValue {
    const UNIT: Unit = Unit::Counter;

    fn as_number(self) -> f64 {
        self.0
    }
}

impl<'de> Deserialize<'de> for CounterValue {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match Value::deserialize(input)? {
            Value::Integer(number) => Ok(Self(number as f64)),
            Value::Float(number) if number.is_finite() => Ok(Self(number)),
            other => Err(D::Error::custom(format!(
                "{other} is not a plain number such as 32 or 0.5"
            ))),
        }
    }
}

/// A bare number goes to the parser as text too, so that the error can say that it lacks a unit.
fn with_unit<'de, D: Deserializer<'de>, T>(
    input: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    let parsed = match Value::deserialize(input)? {
        Value::String(text) => parse(&text),
        other => parse(&other.to_string()),
    };
    parsed.map_err(D::Error::custom)
}

/// Holds a lower limit, an upper limit, or both.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(
    try_from = "WrittenBounds<T>",
    bound = "T: Quantity + Deserialize<'de>"
)]
pub struct Bounds<T> {
    pub min: Option<T>,
    pub max: Option<T>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "limits such as { min = ..., max = ... }"
)]
struct WrittenBounds<T> {
    min: Option<T>,
    max: Option<T>,
}

impl<T: Quantity> TryFrom<WrittenBounds<T>> for Bounds<T> {
    type Error = &'static str;

    fn try_from(written: WrittenBounds<T>) -> Result<Self, Self::Error> {
        Self::new(written.min, written.max)
    }
}

impl<T: Quantity> Bounds<T> {
    pub fn new(min: Option<T>, max: Option<T>) -> Result<Self, &'static str> {
        match (min, max) {
            (None, None) => Err("a limit needs `min`, `max` or both"),
            (Some(min), Some(max)) if min > max => Err("`min` is above `max`"),
            _ => Ok(Self { min, max }),
        }
    }

    pub fn at_most(max: T) -> Self {
        Self {
            min: None,
            max: Some(max),
        }
    }

    pub fn measure(&self, metric: Metric, value: T) -> Measurement {
        Measurement {
            metric,
            counter: None,
            subject: None,
            value: value.as_number(),
            unit: T::UNIT,
            min: self.min.map(T::as_number),
            max: self.max.map(T::as_number),
        }
    }
}

/// Says what a rule skips at the start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Warmup {
    /// So many nanoseconds are skipped, from the trace's first stage on.
    Time(u64),
    /// So many executions of each stage are skipped, or so many frames.
    Count(u64),
}

impl<'de> Deserialize<'de> for Warmup {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(input)?;
        if let Some(time) = value.as_str() {
            return text::parse_time(time)
                .map(Self::Time)
                .map_err(D::Error::custom);
        }
        let table = value.as_table().filter(|table| table.len() == 1);
        let count = table.and_then(|table| table.get("count")?.as_integer()?.try_into().ok());
        count.map(Self::Count).ok_or_else(|| {
            D::Error::custom(
                "a warm-up needs a unit: write \"2s\", or { count = 10 } for executions",
            )
        })
    }
}
