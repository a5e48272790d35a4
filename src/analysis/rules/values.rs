//! The values in a rules file.

use std::fmt::{self, Display};

use serde::Deserialize;
use serde::de::{Deserializer, Error};
use toml::Value;

use crate::text;

/// Text, or a bare number as text, so that its parser can say that it lacks a unit.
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

/// A value that a limit can be put on.
pub trait Quantity: Copy + PartialOrd {
    /// Each step of `precision` above 0 shows one more digit.
    fn show(self, precision: usize) -> String;
}

impl Quantity for u64 {
    fn show(self, _: usize) -> String {
        self.to_string()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Time(pub u64);

impl Quantity for Time {
    fn show(self, precision: usize) -> String {
        text::time_with_digits(3 + precision, self.0)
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
    fn show(self, precision: usize) -> String {
        format!("{:.*}%", 1 + precision, self.0 * 100.0)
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
    fn show(self, precision: usize) -> String {
        text::bytes_with_decimals(1 + precision, self.0)
    }
}

impl<'de> Deserialize<'de> for Bytes {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        with_unit(input, text::parse_bytes).map(Self)
    }
}

/// A counter's value, in the counter's own unit.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Number(pub f64);

impl Quantity for Number {
    fn show(self, precision: usize) -> String {
        match precision {
            0 => text::number(self.0),
            _ => self.0.to_string(),
        }
    }
}

impl<'de> Deserialize<'de> for Number {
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

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Ends<T>", bound = "T: Quantity + Deserialize<'de>")]
pub struct Bounds<T> {
    pub min: Option<T>,
    pub max: Option<T>,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "limits such as { min = ..., max = ... }"
)]
pub struct Ends<T> {
    pub min: Option<T>,
    pub max: Option<T>,
}

impl<T: Quantity> TryFrom<Ends<T>> for Bounds<T> {
    type Error = &'static str;

    fn try_from(Ends { min, max }: Ends<T>) -> Result<Self, Self::Error> {
        match (min, max) {
            (None, None) => Err("a limit needs `min`, `max` or both"),
            (Some(min), Some(max)) if min > max => Err("`min` is above `max`"),
            _ => Ok(Self { min, max }),
        }
    }
}

/// Which limit a value breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    Below,
    Above,
}

impl<T: Quantity> Bounds<T> {
    pub fn at_most(max: T) -> Self {
        Self {
            min: None,
            max: Some(max),
        }
    }

    /// The breach, if any, and words such as `2.10 ms, above the limit of 2.00 ms`.
    pub fn judge(&self, value: T) -> (Option<Breach>, String) {
        let (breach, words, limit) = match (self.min, self.max) {
            (Some(min), _) if value < min => (Breach::Below, "below the minimum", min),
            (_, Some(max)) if value > max => (Breach::Above, "above the limit", max),
            (min, max) => {
                let ends = [("at least", min), ("at most", max)];
                let ends = ends
                    .iter()
                    .filter_map(|(words, end)| Some(format!("{words} {}", (*end)?.show(0))));
                return (
                    None,
                    format!(
                        "{} ({})",
                        value.show(0),
                        ends.collect::<Vec<_>>().join(", ")
                    ),
                );
            }
        };
        let precision = (0..9)
            .find(|&it| value.show(it) != limit.show(it))
            .unwrap_or(9);
        (
            Some(breach),
            format!(
                "{}, {words} of {}",
                value.show(precision),
                limit.show(precision)
            ),
        )
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a limit such as { max = \"10%\" }")]
pub struct Growth {
    pub max: Share,
}

/// What to skip at the start.
#[derive(Clone, Copy, Debug)]
pub enum Warmup {
    /// From the trace's first stage.
    Time(Time),
    /// Executions of each stage.
    Count(u64),
}

impl<'de> Deserialize<'de> for Warmup {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let warmup = match Value::deserialize(input)? {
            Value::String(text) => text::parse_time(&text).map(|time| Self::Time(Time(time))),
            other => {
                let only = other.as_table().filter(|table| table.len() == 1);
                let count =
                    only.and_then(|table| table.get("count")?.as_integer()?.try_into().ok());
                let expected =
                    "a warm-up needs a unit: write \"2s\", or { count = 10 } for executions";
                count.map(Self::Count).ok_or(expected.into())
            }
        };
        warmup.map_err(D::Error::custom)
    }
}

impl Display for Warmup {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Time(Time(time)) => {
                humantime::format_duration(std::time::Duration::from_nanos(time)).fmt(f)
            }
            Self::Count(count) => text::count(count, "execution").fmt(f),
        }
    }
}
