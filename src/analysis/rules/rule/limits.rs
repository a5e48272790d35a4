//! The limits that have options of their own. Each reads itself from its TOML table.

use serde::Deserialize;
use serde::de::{Deserializer, Error};
use toml::Value;

use crate::frames::Slowness;
use crate::rules::values::{Bounds, Bytes, CounterValue, Share, Time};
use crate::text;

#[derive(Debug, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a limit such as { max = 2 } or { max = \"1%\" }"
)]
pub struct Stutters {
    pub max: CountOrShare,
    #[serde(rename = "factor", default, deserialize_with = "slowness_by_factor")]
    pub slowness: Slowness,
    /// Shorter frames are not counted.
    pub over: Option<Time>,
}

fn slowness_by_factor<'de, D: Deserializer<'de>>(input: D) -> Result<Slowness, D::Error> {
    Slowness::with_factor(f64::deserialize(input)?).map_err(D::Error::custom)
}

#[derive(Clone, Copy, Debug)]
pub enum CountOrShare {
    Count(u64),
    Share(Share),
}

impl<'de> Deserialize<'de> for CountOrShare {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let limit = match Value::deserialize(input)? {
            Value::Integer(count @ 0..) => Ok(Self::Count(count as u64)),
            Value::String(share) => text::parse_share(&share).map(Share).map(Self::Share),
            other => Err(format!(
                "{other} is neither a count nor a share such as \"1%\""
            )),
        };
        limit.map_err(D::Error::custom)
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a limit such as { max = 0 }")]
pub struct CompileStalls {
    pub max: u64,
    /// Shorter compiles are not counted.
    pub over: Option<Time>,
}

#[derive(Debug, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a limit such as { max = \"512MiB\" }"
)]
pub struct PeakMemory {
    pub max: Bytes,
    pub heap: Option<u32>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a limit such as { max = \"100%\" }")]
pub struct MemoryBudget {
    pub max: Share,
    pub heap: Option<u32>,
}

/// Holds the limits on one statistic of shaders. There is at least one.
#[derive(Debug, Deserialize)]
#[serde(try_from = "WrittenStatisticLimits")]
pub struct StatisticLimits {
    pub bounds: Option<Bounds<CounterValue>>,
    pub regression: Option<Share>,
    pub allow_gaps: bool,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a limit on a statistic, such as { max = 0 }; a rule on shaders selects with \
                 `shader` and `shader_stage` alone"
)]
struct WrittenStatisticLimits {
    min: Option<CounterValue>,
    max: Option<CounterValue>,
    regression: Option<Growth>,
    #[serde(default)]
    allow_gaps: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a limit such as { max = \"5%\" }")]
struct Growth {
    max: Share,
}

impl TryFrom<WrittenStatisticLimits> for StatisticLimits {
    type Error = &'static str;

    fn try_from(written: WrittenStatisticLimits) -> Result<Self, Self::Error> {
        let has_bounds = written.min.or(written.max).is_some();
        if !has_bounds && written.regression.is_none() {
            return Err("a statistic needs `min`, `max` or `regression`");
        }
        Ok(Self {
            bounds: has_bounds
                .then(|| Bounds::new(written.min, written.max))
                .transpose()?,
            regression: written.regression.map(|growth| growth.max),
            allow_gaps: written.allow_gaps,
        })
    }
}

/// Holds the limits on one counter. There is at least one.
#[derive(Debug, Deserialize)]
#[serde(try_from = "WrittenCounterLimits")]
pub struct CounterLimits {
    pub each: Option<Bounds<CounterValue>>,
    pub mean: Option<Bounds<CounterValue>>,
    pub total: Option<Bounds<CounterValue>>,
    pub drift: Option<Drift>,
    pub allow_gaps: bool,
}

/// Says how far a figure may move from its baseline.
#[derive(Clone, Copy, Debug)]
pub enum Drift {
    /// The figure may grow by this much, and shrink by any amount.
    Regression(Share),
    /// The figure may move by this much in either direction.
    Change(Share),
}

impl Drift {
    /// Returns the key that sets this limit in a rules file.
    pub fn key(self) -> &'static str {
        match self {
            Self::Regression(_) => "regression",
            Self::Change(_) => "change",
        }
    }
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "limits such as { min = 32, max = 32 }"
)]
struct WrittenCounterLimits {
    min: Option<CounterValue>,
    max: Option<CounterValue>,
    mean: Option<Bounds<CounterValue>>,
    total: Option<Bounds<CounterValue>>,
    regression: Option<WrittenDrift>,
    change: Option<WrittenDrift>,
    #[serde(default)]
    allow_gaps: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a limit such as { max = \"10%\" }")]
struct WrittenDrift {
    max: Share,
}

impl TryFrom<WrittenCounterLimits> for CounterLimits {
    type Error = &'static str;

    fn try_from(written: WrittenCounterLimits) -> Result<Self, Self::Error> {
        let each = match (written.min, written.max) {
            (None, None) => None,
            (min, max) => Some(Bounds::new(min, max)?),
        };
        let drift = match (written.regression, written.change) {
            (None, None) => None,
            (Some(limit), None) => Some(Drift::Regression(limit.max)),
            (None, Some(limit)) => Some(Drift::Change(limit.max)),
            (Some(_), Some(_)) => {
                return Err("give a counter `regression` or `change`, and not both");
            }
        };
        if each.or(written.mean).or(written.total).is_none() && drift.is_none() {
            return Err("a counter needs `min`, `max`, `mean`, `total`, `regression` or `change`");
        }
        Ok(Self {
            each,
            mean: written.mean,
            total: written.total,
            drift,
            allow_gaps: written.allow_gaps,
        })
    }
}
