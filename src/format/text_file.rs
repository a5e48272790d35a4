//! Reads the small files that people write, however their editor saved them.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// Refuses a file of more than 1 MiB without reading it all.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_at_most(1, path)
}

/// The same with another limit.
pub fn read_at_most(mebibytes: u64, path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?.take((mebibytes << 20) + 1), Vec::new());
    file.read_to_end(&mut bytes)?;
    match file.limit() {
        0 => Err(io::Error::other(format!(
            "it may have at most {mebibytes} MiB"
        ))),
        _ => Ok(bytes),
    }
}

/// UTF-8, UTF-16 or Latin-1, with `\n` line ends, and without what editors and web pages add.
pub fn decode(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
        String::from_utf16_lossy(&units)
    };
    let text = match (bytes, str::from_utf8(bytes)) {
        ([0xff, 0xfe, ..], _) => utf16(u16::from_le_bytes),
        ([0xfe, 0xff, ..], _) => utf16(u16::from_be_bytes),
        (_, Ok(text)) => text.to_owned(),
        (_, Err(_)) => {
            let latin1 = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
            latin1.iter().copied().map(char::from).collect()
        }
    };
    let text = text
        .replace(['\u{feff}', '\u{1a}'], "")
        .replace('\u{a0}', " ");
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// As [`decode`], or `None` for a binary file. The start of a file will do.
pub fn as_text(bytes: &[u8]) -> Option<String> {
    Some(decode(bytes)).filter(|text| is_text(text))
}

/// Whether what [`decode`] gave was text, and not a binary file.
pub fn is_text(decoded: &str) -> bool {
    decoded
        .chars()
        .all(|c| !c.is_ascii_control() || c.is_whitespace())
}

/// The number of the line that holds the byte at `offset`.
pub fn line_at(text: &str, offset: usize) -> usize {
    1 + text
        .bytes()
        .take(offset)
        .filter(|&byte| byte == b'\n')
        .count()
}
