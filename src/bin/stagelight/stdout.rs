//! Results, as the commands print them.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use serde::Serialize;

/// Writes a result. A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(error).context("cannot write the result")
        }
        _ => Ok(()),
    }
}

/// `body` with the name and version of its schema. Later versions of Stagelight may add fields.
pub fn json(schema: &str, body: &impl Serialize) -> Result<String> {
    Ok(stagelight_analysis::json::document(schema, 1, body)?)
}
