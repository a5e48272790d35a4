//! The result of a check.

use std::fmt;

use serde::Serialize;

use super::finding::{Finding, Status};
use crate::text::{count, printable};

/// Says what one rule came to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct RuleOutcome {
    /// A rule without a `title` goes by a description of what it selects.
    pub title: String,
    /// The rule begins on this line. It is `None` for the built-in rule that the trace be whole.
    pub line: Option<usize>,
    /// Each limit gives one finding or more.
    pub findings: Vec<Finding>,
}

impl RuleOutcome {
    /// Returns the worst status among the findings.
    pub fn status(&self) -> Status {
        let statuses = self.findings.iter().map(|finding| finding.status);
        statuses.max().unwrap_or(Status::Passed)
    }

    /// Tells whether more runs would hardly change the status. That holds once a limit has failed
    /// beyond doubt, or once no figure can have grown by twice its limit.
    pub fn is_settled(&self) -> bool {
        let findings = || self.findings.iter();
        findings().any(|finding| finding.status == Status::Failed && !finding.is_open)
            || findings().all(|finding| !finding.is_open)
    }
}

/// Says what all rules came to.
///
/// It displays as `stagelight check` prints it. [`Self::to_junit`], [`Self::to_markdown`] and
/// [`Self::to_json`] give the other formats.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[must_use]
pub struct Verdict {
    /// The rules came from the file with this name.
    pub file: String,
    /// The first outcome says whether the trace is whole. Those of the rules follow in order.
    pub outcomes: Vec<RuleOutcome>,
}

impl Verdict {
    /// Tells whether no rule failed, and none is undecided.
    pub fn passed(&self) -> bool {
        self.failures() == 0 && self.undecided() == 0
    }

    /// Returns the number of outcomes that failed.
    pub fn failures(&self) -> usize {
        self.count(Status::Failed)
    }

    /// Returns the number of outcomes that have not failed, and need more runs.
    pub fn undecided(&self) -> usize {
        self.count(Status::Undecided)
    }

    fn count(&self, status: Status) -> usize {
        let outcomes = self.outcomes.iter();
        outcomes
            .filter(|outcome| outcome.status() == status)
            .count()
    }

    /// Returns a summary such as `1 of 4 checks failed`.
    pub fn headline(&self) -> String {
        let all = count(self.outcomes.len() as u64, "check");
        match (self.failures(), self.undecided()) {
            (0, 0) => format!("all {all} passed"),
            (0, undecided) => format!("{undecided} of {all} undecided"),
            (failures, 0) => format!("{failures} of {all} failed"),
            (failures, undecided) => {
                format!("{failures} of {all} failed, and {undecided} undecided")
            }
        }
    }

    /// Returns the outcome's title, with the file and line of its rule.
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
            for finding in &outcome.findings {
                writeln!(
                    f,
                    "      {:<4}  {}",
                    finding.status,
                    printable(&finding.message)
                )?;
            }
        }
        writeln!(f, "{}", self.headline())
    }
}
