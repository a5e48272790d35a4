//! The error of a rules file or a baseline.

/// Describes a mistake in a rules file or a baseline. It displays as `file:line: message`.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{file}{}: {message}", line.map(|line| format!(":{line}")).unwrap_or_default())]
#[non_exhaustive]
pub struct RulesError {
    /// The mistake is in the file with this name.
    pub file: String,
    /// Lines count from 1. This is `None` if the mistake is not on one line.
    pub line: Option<usize>,
    /// The message says what is wrong.
    pub message: String,
}

impl RulesError {
    pub(super) fn new(file: &str, line: Option<usize>, message: impl ToString) -> Self {
        Self {
            file: file.to_owned(),
            line,
            message: message.to_string(),
        }
    }
}
