//! Reads `.atp` text.

mod blocks;
mod calls;
mod commands;
mod header;
mod lines;
mod markers;
mod packets;
mod sections;
mod words;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

pub(super) use calls::NAME_WIDTH;
pub(super) use commands::{COMMAND_WIDTH, DEVICE_WIDTH};
pub(super) use sections::{Aspect, RULE, Section};

use stagelight_format::text_file;

use super::{Error, Loaded, Session};
use blocks::Parser;

/// How much of a file [`is_atp`] wants to see.
pub const HEAD_BYTES: u64 = 4096;

/// Whether a file that starts with `head` is one of AMD's traces, whatever its name.
pub fn is_atp(head: &[u8]) -> bool {
    let text = text_file::decode(head);
    let mut lines = text.lines().take_while(|line| text_file::is_text(line));
    lines.any(|line| {
        // The frame trace is recognised so that it can be refused by name.
        let line = line.trim_ascii().trim_start_matches('/');
        header::has_known_key(line) || matches!(Section::started_by(line), Ok(Some(_)))
    })
}

/// Where the markers of the trace at `path` may be.
pub fn marker_file(path: &Path) -> PathBuf {
    path.with_extension("amdtperfmarker")
}

impl Session {
    /// Reads the contents of the file at `path`, and the marker file beside it.
    pub fn read(path: &Path, contents: impl Read) -> Result<Loaded, Error> {
        let mut loaded = Self::parse(&path.display().to_string(), contents)?;
        let markers = marker_file(path);
        if markers != path && markers.is_file() {
            let name = markers.display().to_string();
            let file = File::open(markers).map_err(|error| Error::in_file(&name, error))?;
            loaded.add_markers(&name, parse(&name, file, Parser::of_markers())?);
        }
        Ok(loaded)
    }

    /// Reads one file. `name` is for messages.
    pub fn parse(name: &str, contents: impl Read) -> Result<Loaded, Error> {
        parse(name, contents, Parser::default())
    }
}

fn parse(name: &str, contents: impl Read, mut parser: Parser) -> Result<Loaded, Error> {
    let mut is_first = true;
    lines::each_line(name, contents, |line| {
        match std::mem::take(&mut is_first) && line.text.starts_with("//") {
            true => Err("this is a CodeXL frame trace, which is another format".into()),
            false => parser.add(line),
        }
    })?;
    Ok(parser.finish().about(name))
}

impl Loaded {
    /// The profiler merges the marker file into the trace, and may leave it behind.
    fn add_markers(&mut self, name: &str, mut markers: Self) {
        self.session.cut_off |= markers.session.cut_off;
        self.session.left_out += markers.session.left_out;
        self.warnings.append(&mut markers.warnings);
        let mut differs = false;
        for (id, thread) in markers.session.threads {
            let own = &mut self.session.threads.entry(id).or_default().markers;
            match own.is_empty() {
                true => *own = thread.markers,
                false => differs |= *own != thread.markers,
            }
        }
        if differs {
            self.warnings.push(format!(
                "{name}: its markers are left out for threads that have others in the trace"
            ));
        }
    }
}
