//! Reads `.atp` text.
//!
//! `lines` streams the file, `blocks` follows its structure, and the other modules each parse one
//! kind of line. A file that is cut off is read as far as it goes, with a warning.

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

use crate::loaded::{Error, Loaded};
use crate::session::Session;
use blocks::Parser;

/// [`is_atp`] wants to see this much of a file.
pub const HEAD_BYTES: u64 = 4096;

/// Whether a file that starts with `head` is one of AMD's traces, whatever its name.
pub fn is_atp(head: &[u8]) -> bool {
    // A Perfetto trace can hold a name that looks like a header, but only after binary data.
    let is_text =
        |line: &&str| !line.contains(|next: char| next.is_ascii_control() && next != '\t');
    let text = text_file::decode(head).text;
    text_file::lines(&text).take_while(is_text).any(|line| {
        // CodeXL's frame trace is recognised too, so that it can be refused by name.
        let line = line.trim_start_matches('/');
        header::has_known_key(line) || matches!(Section::started_by(line), Ok(Some(_)))
    })
}

/// Returns the path at which the profiler leaves the markers of the trace at `path`.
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
    let doubt = lines::each_line(name, contents, |line| {
        if is_first && line.text.starts_with("//") {
            return Err("this is a CodeXL frame trace, which is another format".into());
        }
        is_first = false;
        parser.add(line)
    })?;
    let mut loaded = parser.finish();
    loaded
        .warnings
        .extend(doubt.as_ref().map(ToString::to_string));
    Ok(loaded.about(name))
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
            if own.is_empty() {
                *own = thread.markers;
            } else {
                differs |= *own != thread.markers;
            }
        }
        if differs {
            self.warnings.push(format!(
                "{name}: its markers are left out for threads that have others in the trace"
            ));
        }
    }
}
