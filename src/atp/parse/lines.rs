//! Streams a file's lines as text, so that its padding never takes memory.

use std::io::{self, BufRead, BufReader, Read};

use stagelight_format::text_file;

use super::words::Parsed;
use crate::Error;

/// Keeps each line's packet far below what readers of traces accept.
const LONGEST_LINE: u64 = 4 << 20;

pub struct Line<'a> {
    pub number: u64,
    /// Without padding on either side.
    pub text: &'a str,
    /// False for a last line that may have been cut.
    pub is_whole: bool,
}

/// Calls `visit` with each line that is not blank.
pub fn each_line(
    file: &str,
    mut input: impl Read,
    visit: impl FnMut(Line) -> Parsed<()>,
) -> Result<(), Error> {
    let unreadable = |error: io::Error| Error::in_file(file, error);
    let mut head = Vec::new();
    (input.by_ref().take(2).read_to_end(&mut head)).map_err(unreadable)?;
    // UTF-16 cannot be split at a byte. Only editors and PowerShell write it.
    if let [0xff, 0xfe] | [0xfe, 0xff] = head[..] {
        input.read_to_end(&mut head).map_err(unreadable)?;
        head = text_file::decode(&head).into_bytes();
    }
    let input = BufReader::with_capacity(256 << 10, head.chain(input));
    split(file, input, visit)
}

fn split(
    file: &str,
    mut input: impl BufRead,
    mut visit: impl FnMut(Line) -> Parsed<()>,
) -> Result<(), Error> {
    let (mut bytes, mut read_ahead, mut number) = (Vec::new(), Vec::new(), 0);
    let mut line = |number: &mut u64, text: &str, is_whole| {
        *number += 1;
        let line = Line {
            number: *number,
            text: text.trim_ascii(),
            is_whole,
        };
        match line.text.is_empty() {
            true => Ok(()),
            false => visit(line).map_err(|cause| Error::at_line(file, *number, cause)),
        }
    };
    loop {
        bytes.clear();
        bytes.append(&mut read_ahead);
        let mut limited = input.by_ref().take(LONGEST_LINE - bytes.len() as u64);
        (limited.read_until(b'\n', &mut bytes)).map_err(|error| Error::in_file(file, error))?;
        if bytes.is_empty() {
            return Ok(());
        }
        // A file whose lines end in CR alone looks like one long line.
        if limited.limit() == 0
            && let Some(last_end) = memchr::memrchr2(b'\r', b'\n', &bytes)
        {
            read_ahead = bytes.split_off(last_end + 1);
        }
        // A machine that crashes leaves zeros where the end of the file should be.
        let is_padding = |byte: &u8| byte.is_ascii_whitespace() || matches!(byte, 0 | 0x1a);
        let end = bytes.iter().rposition(|byte| !is_padding(byte));
        let (content, padding) = bytes.split_at(end.map_or(0, |last| last + 1));
        let is_whole = padding.contains(&b'\n') || padding.contains(&b'\r');
        if bytes.len() as u64 == LONGEST_LINE && !is_whole && !content.is_empty() {
            let cause = "the line is longer than 4 MiB";
            return Err(Error::at_line(file, number + 1, cause));
        }
        match str::from_utf8(content) {
            Ok(text) if text.is_ascii() && memchr::memchr(b'\r', content).is_none() => {
                line(&mut number, text, is_whole)?
            }
            _ => {
                let text = text_file::decode(content);
                let mut parts = text.split('\n').peekable();
                while let Some(part) = parts.next() {
                    line(&mut number, part, is_whole || parts.peek().is_some())?;
                }
            }
        }
    }
}
