//! Reads the text files that users give to the command.

use std::fs::File;
use std::io;
use std::path::Path;

use stagelight_format::text_file::{self, Doubt};

use crate::say;

/// Reads a file of at most `limit_mib`, and warns if its encoding is in doubt.
pub fn read(path: &Path, limit_mib: u64) -> io::Result<String> {
    let decoded = text_file::read(File::open(path)?, limit_mib)?;
    warn_of_doubt(path, decoded.doubt);
    Ok(decoded.text.into_owned())
}

pub fn warn_of_doubt(path: &Path, doubt: Option<Doubt>) {
    if let Some(doubt) = doubt {
        say(format_args!("warning: {}: {doubt}", path.display()));
    }
}
