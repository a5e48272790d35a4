//! Results, as the commands print them.

use std::io::{ErrorKind, Write};

use anyhow::{Context, Result};
use serde::Serialize;
use stagelight_analysis::format;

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
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        schema: String,
        version: u32,
        #[serde(flatten)]
        body: &'a T,
    }
    let text = serde_json::to_string_pretty(&Versioned {
        schema: format!("stagelight.{schema}"),
        version: 1,
        body,
    })?;
    // JSON lets some characters stand that a terminal would act on.
    let escape = |c: char| match c > '~' && !format::is_printable(c) {
        true => format!("\\u{:04x}", c as u32),
        false => c.to_string(),
    };
    Ok(text.chars().map(escape).collect::<String>() + "\n")
}
