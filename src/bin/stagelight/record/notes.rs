//! The notes that a user has `record` put into the trace.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use stagelight_format::facts::about::Note;

/// Every process writes the notes, and reports show them in one line.
const MOST_BYTES: usize = 16 << 10;

#[derive(clap::Args)]
#[group(id = "notes")]
#[command(next_help_heading = "Notes")]
pub struct Arguments {
    /// Keep this in the trace, such as commit=3fa2c1d. It may be repeated
    #[arg(long = "note", value_name = "KEY=VALUE", value_parser = parse_note)]
    given: Vec<Note>,
    /// Keep the program's arguments as a note. They can hold secrets
    #[arg(long, requires = "words")]
    note_arguments: bool,
    /// Keep this variable of record's environment as a note. It may be repeated
    #[arg(long, value_name = "NAME")]
    note_variable: Vec<String>,
}

fn parse_note(text: &str) -> Result<Note, String> {
    match text.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok(note(key.trim(), value)),
        _ => Err("expected KEY=VALUE, such as commit=3fa2c1d".into()),
    }
}

fn note(key: &str, value: &str) -> Note {
    let (key, value) = (key.into(), value.into());
    Note { key, value }
}

impl Arguments {
    /// `words` is the program's command line.
    pub fn collect(&self, words: &[OsString]) -> Result<Vec<Note>> {
        let mut notes = self.given.clone();
        if self.note_arguments {
            let words = Vec::from_iter(words.iter().skip(1).map(|word| word.to_string_lossy()));
            notes.push(note(
                "arguments",
                &shlex::try_join(words.iter().map(|word| &**word))?,
            ));
        }
        for name in &self.note_variable {
            let value = std::env::var_os(name)
                .with_context(|| format!("--note-variable: {name} is not set"))?;
            notes.push(note(name, &value.to_string_lossy()));
        }
        let bytes: usize = notes
            .iter()
            .map(|note| note.key.len() + note.value.len())
            .sum();
        ensure!(
            bytes <= MOST_BYTES,
            "the notes take {bytes} bytes, and a trace holds {MOST_BYTES}"
        );
        for (index, Note { key, .. }) in notes.iter().enumerate() {
            let is_new = notes[..index].iter().all(|earlier| earlier.key != *key);
            ensure!(is_new, "the note {key} is given twice");
        }
        Ok(notes)
    }
}
