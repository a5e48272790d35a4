//! The result of a check.

use std::fmt;

use serde::Serialize;

use crate::text::{count, printable};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It holds.
    Passed,
    /// It does not fail the check, but should be read.
    Warning,
    /// It fails the check.
    Failed,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Passed => "ok",
            Self::Warning => "warn",
            Self::Failed => "FAIL",
        })
    }
}

/// What one limit came to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    /// Whether it holds.
    pub status: Status,
    /// The value and the limit and, for a failure, when the worst case happened.
    pub message: String,
}

impl Finding {
    pub(super) fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
        }
    }

    pub(super) fn passing_if(holds: bool, message: String) -> Self {
        Self::new(
            if holds {
                Status::Passed
            } else {
                Status::Failed
            },
            message,
        )
    }
}

/// What one rule came to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RuleOutcome {
    /// The rule's `title`, or else what it selects.
    pub title: String,
    /// `None` for the built-in rule that the trace be whole.
    pub line: Option<usize>,
    /// One for each limit, or more.
    pub findings: Vec<Finding>,
}

impl RuleOutcome {
    /// The worst of its findings.
    pub fn status(&self) -> Status {
        self.findings
            .iter()
            .map(|it| it.status)
            .max()
            .unwrap_or(Status::Passed)
    }
}

/// What all rules came to. It displays as `stagelight check` prints it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[must_use]
pub struct Verdict {
    /// The rules file's name.
    pub file: String,
    /// First whether the trace is whole, and then each rule in order.
    pub outcomes: Vec<RuleOutcome>,
}

impl Verdict {
    /// Whether no rule failed.
    pub fn passed(&self) -> bool {
        self.failures() == 0
    }

    /// The number of outcomes that failed.
    pub fn failures(&self) -> usize {
        self.outcomes
            .iter()
            .filter(|it| it.status() == Status::Failed)
            .count()
    }

    /// Such as `1 of 4 checks failed`.
    pub fn headline(&self) -> String {
        let all = count(self.outcomes.len() as u64, "check");
        match self.failures() {
            0 => format!("all {all} passed"),
            failures => format!("{failures} of {all} failed"),
        }
    }

    /// The outcome's title, with the file and line of its rule.
    pub fn heading(&self, outcome: &RuleOutcome) -> String {
        match outcome.line {
            Some(line) => format!("{} ({}:{line})", outcome.title, self.file),
            None => outcome.title.clone(),
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for outcome in &self.outcomes {
            writeln!(
                f,
                "{:<4}  {}",
                outcome.status(),
                printable(&self.heading(outcome))
            )?;
            for Finding { status, message } in &outcome.findings {
                writeln!(f, "      {status:<4}  {}", printable(message))?;
            }
        }
        writeln!(f, "{}", self.headline())
    }
}
