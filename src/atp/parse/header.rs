//! The `key=value` lines before the first section.

use super::words::{Parsed, expected};
use crate::session::ENVIRONMENT_KEY;

/// The header becomes one packet, which readers of traces limit.
const LARGEST: usize = 8 << 20;
/// About what an entry takes there besides its text.
const ENTRY_BYTES: usize = 32;

const ARGUMENTS_KEY: &str = "ApplicationArgs";
const KEYS: [&str; 12] = [
    "TraceFileVersion",
    "ProfilerVersion",
    "Application",
    ARGUMENTS_KEY,
    "WorkingDirectory",
    "FullEnvironment",
    ENVIRONMENT_KEY,
    "UserTimer",
    "OS Version",
    "DisplayName",
    "CLExcludedAPIs",
    "HSAExcludedAPIs",
];

pub fn has_known_key(line: &str) -> bool {
    line.split_once('=')
        .is_some_and(|(key, _)| KEYS.contains(&key.trim_ascii()) || key.starts_with("Device "))
}

#[derive(Default)]
pub struct Header {
    pub entries: Vec<(String, String)>,
    bytes: usize,
}

impl Header {
    pub fn add(&mut self, line: &str) -> Parsed<()> {
        self.bytes += line.len() + ENTRY_BYTES;
        if self.bytes > LARGEST {
            return Err("the header is larger than 8 MiB".into());
        }
        // Arguments with line breaks, as a script has.
        if let Some((key, arguments)) = self.entries.last_mut()
            && key == ARGUMENTS_KEY
            && !has_known_key(line)
        {
            arguments.extend([if arguments.is_empty() { "" } else { " " }, line]);
            return Ok(());
        }
        let after_variable = self
            .entries
            .last()
            .is_some_and(|(key, _)| *key == ENVIRONMENT_KEY);
        let (key, value) = match line.split_once('=') {
            // A value with line breaks, such as a shell function. It is as secret as its start.
            _ if after_variable && !has_known_key(line) => (ENVIRONMENT_KEY, line),
            Some(entry) => entry,
            None => return Err(expected("`key=value` or a section", line)),
        };
        let entry = (key.trim_ascii().into(), value.trim_ascii().into());
        self.entries.push(entry);
        Ok(())
    }
}
