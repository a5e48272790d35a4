//! The `.atp` traces of AMD's CodeXL and Radeon Compute Profiler, to Perfetto's and back.
//!
//! A [`Session`] stands between the two formats. `parse` and `write` tie it to `.atp` text, and
//! `export` and `import` to Perfetto's packets. The way back reads the very slices and arguments that
//! the UI shows, which `notes` names: a trace carries no copy of the text.

#![forbid(unsafe_code)]

mod export;
mod import;
mod notes;
mod parse;
mod session;
mod syntax;
mod write;

use std::fmt::Display;

pub use parse::{HEAD_BYTES, is_atp, marker_file};
pub use session::Session;

/// A session, and a sentence for each thing that its file lacks.
#[derive(Debug)]
pub struct Loaded {
    pub session: Session,
    pub warnings: Vec<String>,
}

impl Loaded {
    fn about(mut self, file: &str) -> Self {
        for warning in &mut self.warnings {
            *warning = format!("{file}: {warning}");
        }
        self
    }
}

/// Why a file could not be read.
#[derive(Debug, thiserror::Error)]
#[error("{file}{}: {cause}", line.map(|line| format!(":{line}")).unwrap_or_default())]
pub struct Error {
    pub file: String,
    pub line: Option<u64>,
    pub cause: String,
}

impl Error {
    fn in_file(file: &str, cause: impl Display) -> Self {
        Self {
            file: file.into(),
            line: None,
            cause: cause.to_string(),
        }
    }

    fn at_line(file: &str, line: u64, cause: impl Display) -> Self {
        Self {
            line: Some(line),
            ..Self::in_file(file, cause)
        }
    }
}
