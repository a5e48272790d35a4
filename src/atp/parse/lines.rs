//! Streams a file as lines of text.
//!
//! A trace can be gigabytes long, and most of that is padding, so it is never held whole. Each line
//! is decoded by itself, because the profiler copies a program's strings in whatever encoding they
//! have.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use stagelight_format::text_file::{self, Doubt};

use super::words::Parsed;
use crate::loaded::Error;

/// This keeps each line's packet far below what readers of traces accept.
const LONGEST_LINE: usize = 4 << 20;

pub struct Line<'a> {
    pub number: u64,
    /// The text has no padding on either side.
    pub text: &'a str,
    /// This is false for a last line without a line end, which may have been cut.
    pub is_whole: bool,
}

/// Calls `visit` with each line that is not blank. Returns the first doubt about the encoding.
pub fn each_line(
    file: &str,
    input: impl Read,
    mut visit: impl FnMut(Line) -> Parsed<()>,
) -> Result<Option<Doubt>, Error> {
    // UTF-16 cannot be split at a byte, so this turns it into UTF-8. All else passes unchanged.
    let input = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input);
    let mut input = BufReader::with_capacity(256 << 10, input);
    let mut bytes = Vec::new();
    let mut first_doubt = None;
    let mut number = 0;
    loop {
        number += 1;
        let end = read_line(&mut input, &mut bytes).map_err(|error| Error::in_file(file, error))?;
        let content = without_padding(&bytes);
        if end == LineEnd::TooFar && !content.is_empty() {
            let cause = "the line is longer than 4 MiB";
            return Err(Error::at_line(file, number, cause));
        }
        if !content.is_empty() {
            let decoded = text_file::decode(content);
            let doubt = decoded.doubt.map(|doubt| doubt.at_line(number as usize));
            first_doubt = first_doubt.or(doubt);
            let line = Line {
                number,
                text: &decoded.text,
                is_whole: end == LineEnd::Found,
            };
            visit(line).map_err(|cause| Error::at_line(file, number, cause))?;
        }
        if end == LineEnd::EndOfFile {
            return Ok(first_doubt);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum LineEnd {
    Found,
    EndOfFile,
    TooFar,
}

/// Reads up to the next LF, CR LF or CR, and leaves that out of `line`.
fn read_line(input: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<LineEnd> {
    line.clear();
    while line.len() < LONGEST_LINE {
        let buffered = input.fill_buf()?;
        if buffered.is_empty() {
            return Ok(LineEnd::EndOfFile);
        }
        let buffered = &buffered[..buffered.len().min(LONGEST_LINE - line.len())];
        let Some(end) = memchr::memchr2(b'\r', b'\n', buffered) else {
            let length = buffered.len();
            line.extend_from_slice(buffered);
            input.consume(length);
            continue;
        };
        line.extend_from_slice(&buffered[..end]);
        // Text that was converted for Windows twice ends its lines in CR CR LF.
        let last = buffered[end];
        input.consume(end + 1);
        if last == b'\r' && input.fill_buf()?.starts_with(b"\r\n") {
            input.consume(1);
        }
        if last == b'\r' && input.fill_buf()?.starts_with(b"\n") {
            input.consume(1);
        }
        return Ok(LineEnd::Found);
    }
    Ok(LineEnd::TooFar)
}

/// A machine that crashes leaves zeros where the end of the file should be, and `copy` on Windows
/// leaves a Ctrl-Z.
fn without_padding(line: &[u8]) -> &[u8] {
    let is_padding = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, 0 | 0x1a);
    let last = line.iter().rposition(|byte| !is_padding(byte));
    line[..last.map_or(0, |last| last + 1)].trim_ascii_start()
}
