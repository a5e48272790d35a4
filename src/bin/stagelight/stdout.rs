//! Prints results. A reader that has had enough, such as `head`, is no error.

use std::io::{self, ErrorKind, StdoutLock, Write};

use anyhow::{Context, Result};

pub fn print(text: &str) -> Result<()> {
    stream(|output| output.write_all(text.as_bytes()))?;
    Ok(())
}

/// Lets `write` print piece by piece. It returns `None` if the reader closed the pipe meanwhile.
pub fn stream<T>(write: impl FnOnce(&mut StdoutLock) -> io::Result<T>) -> Result<Option<T>> {
    match write(&mut io::stdout().lock()) {
        Ok(result) => Ok(Some(result)),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(None),
        Err(error) => Err(error).context("cannot write the result"),
    }
}
