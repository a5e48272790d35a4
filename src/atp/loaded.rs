//! What reading a file gives: a session with warnings, or an error with its line.

use std::fmt::Display;

use crate::session::Session;

/// A session, and a sentence for each thing that its file lacks.
#[derive(Debug)]
pub struct Loaded {
    pub session: Session,
    pub warnings: Vec<String>,
}

impl Loaded {
    /// Puts the name of the file before each warning.
    pub(crate) fn about(mut self, file: &str) -> Self {
        for warning in &mut self.warnings {
            *warning = format!("{file}: {warning}");
        }
        self
    }
}

/// Says why a file could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct Error {
    pub file: String,
    pub line: Option<u64>,
    pub cause: String,
}

impl Error {
    pub(crate) fn in_file(file: &str, cause: impl Display) -> Self {
        Self {
            file: file.into(),
            line: None,
            cause: cause.to_string(),
        }
    }

    pub(crate) fn at_line(file: &str, line: u64, cause: impl Display) -> Self {
        Self {
            line: Some(line),
            ..Self::in_file(file, cause)
        }
    }
}
