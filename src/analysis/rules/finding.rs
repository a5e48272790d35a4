//! What one limit came to, as numbers and as a sentence.

use std::fmt;

use serde::Serialize;

use crate::{json, text};

/// Says whether a limit holds. The variants are in order from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// The limit holds.
    Passed,
    /// The finding does not fail the check, but should be read.
    Warning,
    /// A figure grew by more than its limit, but there are too few runs to tell that from noise.
    /// The check does not pass.
    Undecided,
    /// The finding fails the check.
    Failed,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "ok",
            Self::Warning => "warn",
            Self::Undecided => "UNDECIDED",
            Self::Failed => "FAIL",
        })
    }
}

/// Says what one limit came to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// The status says whether the limit holds.
    pub status: Status,
    /// The message gives the value and the limit and, for a failure, when the worst case happened.
    /// It is for people, and its wording may change.
    pub message: String,
    /// The measurement gives the value and the limit as numbers. It is `None` where nothing could
    /// be measured, as when a rule matches no stage, and for faults of the trace itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub measurement: Option<Measurement>,
    /// The finding is about this run, counted from 1. It is `None` if only one run was checked, or
    /// if the finding is about all runs together.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<usize>,
    /// So many runs of each side would tell this growth from noise. It is `None` unless growth
    /// above the limit is within noise, and if not even 1,000 runs would do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs_needed: Option<usize>,
    /// More runs could still change the status.
    #[serde(skip)]
    pub(super) is_open: bool,
}

impl Finding {
    pub(super) fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            measurement: None,
            run: None,
            runs_needed: None,
            is_open: false,
        }
    }

    pub(super) fn failure(message: impl Into<String>) -> Self {
        Self::new(Status::Failed, message)
    }

    /// Returns a failure that names the key which accepts it, or a warning if that key is set.
    pub(super) fn waivable((key, is_waived): (&str, bool), message: String) -> Self {
        if is_waived {
            Self::new(Status::Warning, message)
        } else {
            Self::failure(format!("{message} ({key} = true accepts this)"))
        }
    }

    /// Judges a measurement. The sentence begins with `opening`, such as `p95 is`.
    pub(super) fn judging(opening: &str, measurement: Measurement) -> Self {
        Self::new(measurement.status(), format!("{opening} {measurement}")).with(measurement)
    }

    pub(super) fn with(mut self, measurement: Measurement) -> Self {
        self.measurement = Some(measurement);
        self
    }

    /// Adds a clause to the sentence, such as when the worst case happened.
    pub(super) fn and(mut self, clause: Option<String>) -> Self {
        if let Some(clause) = clause {
            self.message += &format!("; {clause}");
        }
        self
    }
}

/// Says what was measured. Each variant is named after the key that sets its limit in a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Metric {
    /// The value is the number of executions or frames.
    Count,
    /// The value is the sum of the times, or of a counter's values.
    Total,
    /// The value is the mean of the times, or of a counter's values.
    Mean,
    /// The value is the median time.
    P50,
    /// The value is the 95th percentile of the times.
    P95,
    /// The value is the 99th percentile of the times.
    P99,
    /// The value is the lowest of a counter's values.
    Min,
    /// The value is the longest time, or the highest of a counter's values.
    Max,
    /// The value is the growth since the baseline.
    Regression,
    /// The value is a counter's change since the baseline, which is limited in both directions.
    Change,
    /// The value is the number of executions that ended after their partner had started.
    Before,
    /// The value is the share of the stages' time during which the other stages ran too.
    Overlap,
    /// The value is the share of the trace during which the stages ran on a queue.
    Utilisation,
    /// The value is the number of stutters, or their share of the frames.
    Stutters,
    /// The value is the number of compiles that stalled a process.
    CompileStalls,
    /// The value is the most device memory that a process held.
    PeakMemory,
    /// The value is a statistic of one shader.
    Statistic,
    /// The value is the highest share of a heap's budget that was in use.
    MemoryBudget,
}

/// Says in what a value and its limits are measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unit {
    /// The numbers are times in nanoseconds.
    Nanoseconds,
    /// The numbers count things.
    Count,
    /// The numbers are shares, where 0.1 is 10%.
    Share,
    /// The numbers are sizes in bytes.
    Bytes,
    /// The numbers are in the counter's own unit.
    Counter,
}

impl Unit {
    /// Each step of `precision` above 0 shows more digits.
    fn show(self, value: f64, precision: usize) -> String {
        match self {
            Self::Nanoseconds => text::time_with_digits(3 + precision, value as u64),
            Self::Count => format!("{value:.0}"),
            Self::Share => format!("{:.*}%", 1 + precision, value * 100.0),
            Self::Bytes => text::bytes_with_decimals(1 + precision, value as u64),
            Self::Counter if precision == 0 => text::number(value),
            Self::Counter => value.to_string(),
        }
    }
}

/// Holds a measured value and its limits. Whole numbers are exact up to 2⁵³.
///
/// It displays as `2.31 ms, above the limit of 2.00 ms`, or as `100 (at least 100)`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Measurement {
    /// This figure was measured.
    pub metric: Metric,
    /// The figure is of the counter or the shaders' statistic with this name, and not of times.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counter: Option<String>,
    /// The figure is of the stage, track, queue or process with this name. It is `None` if the
    /// figure is of all that the rule selects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// The value is infinite for a counter's growth from 0, which JSON gives as `null`.
    #[serde(serialize_with = "json::number")]
    pub value: f64,
    /// The value and its limits are in this unit.
    pub unit: Unit,
    /// The rule allows no less than this.
    #[serde(serialize_with = "json::optional_number")]
    pub min: Option<f64>,
    /// The rule allows no more than this.
    #[serde(serialize_with = "json::optional_number")]
    pub max: Option<f64>,
}

// No value and no limit is ever NaN, so every measurement equals itself.
impl Eq for Measurement {}

/// Tells which of its limits a value breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Breach {
    Below,
    Above,
}

impl Measurement {
    /// Returns the limit that the value breaks, if it breaks one.
    pub fn broken_limit(&self) -> Option<f64> {
        match self.breach()? {
            Breach::Below => self.min,
            Breach::Above => self.max,
        }
    }

    pub(super) fn breach(&self) -> Option<Breach> {
        if self.min.is_some_and(|min| self.value < min) {
            Some(Breach::Below)
        } else if self.max.is_some_and(|max| self.value > max) {
            Some(Breach::Above)
        } else {
            None
        }
    }

    pub(super) fn status(&self) -> Status {
        match self.breach() {
            Some(_) => Status::Failed,
            None => Status::Passed,
        }
    }

    pub(super) fn of_subject(mut self, subject: impl ToString) -> Self {
        self.subject = Some(subject.to_string());
        self
    }

    pub(super) fn of_counter(mut self, counter: &str) -> Self {
        self.counter = Some(counter.to_owned());
        self
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MOST_PRECISION: usize = 9;
        let show = |value, precision| self.unit.show(value, precision);
        let Some(limit) = self.broken_limit() else {
            let min = self.min.map(|min| format!("at least {}", show(min, 0)));
            let max = self.max.map(|max| format!("at most {}", show(max, 0)));
            let limits: Vec<_> = min.into_iter().chain(max).collect();
            return write!(f, "{} ({})", show(self.value, 0), limits.join(", "));
        };
        // A value that only just breaks its limit must not look the same as the limit.
        let precision = (0..MOST_PRECISION)
            .find(|&precision| show(self.value, precision) != show(limit, precision))
            .unwrap_or(MOST_PRECISION);
        let side = if self.value < limit {
            "below the minimum"
        } else {
            "above the limit"
        };
        write!(
            f,
            "{}, {side} of {}",
            show(self.value, precision),
            show(limit, precision)
        )
    }
}
