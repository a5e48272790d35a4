//! Decompresses traces within a limit, and says what a file is if it is no trace.

use std::cell::Cell;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use ruzstd::decoding::{FrameDecoder, StreamingDecoder};
use stagelight_format::text_file;

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
/// Real traces compress about tenfold.
const MOST_EXPANSION: u64 = 200;
const FREE_EXPANSION: u64 = 64 << 20;

/// Counts how many more bytes may be decompressed. Each byte of the file earns some.
pub struct Allowance(Cell<u64>);

impl Allowance {
    pub fn new() -> Self {
        Self(Cell::new(FREE_EXPANSION))
    }

    /// Returns the file's packets as a stream, and the start of the file.
    pub fn open<'a>(&'a self, file: impl Read + 'a) -> io::Result<(Box<dyn Read + 'a>, Vec<u8>)> {
        let mut file = Watched(file, |bytes| {
            self.0
                .set(self.0.get().saturating_add(bytes * MOST_EXPANSION));
            Ok(())
        });
        let mut head = Vec::new();
        (&mut file).take(64).read_to_end(&mut head)?;
        let whole = io::Cursor::new(head.clone()).chain(file);
        let stream: Box<dyn Read> = if head.starts_with(GZIP) {
            self.limit(MultiGzDecoder::new(BufReader::new(whole)))
        } else if head.starts_with(ZSTD) {
            self.zstd(BufReader::new(whole))
        } else {
            Box::new(whole)
        };
        Ok((stream, head))
    }

    pub fn deflate<'a>(&'a self, compressed: &'a [u8]) -> Box<dyn Read + 'a> {
        self.limit(ZlibDecoder::new(compressed))
    }

    pub fn zstd<'a>(&'a self, compressed: impl BufRead + 'a) -> Box<dyn Read + 'a> {
        self.limit(Zstd::Between(compressed))
    }

    fn limit<'a>(&'a self, expanded: impl Read + 'a) -> Box<dyn Read + 'a> {
        Box::new(Watched(expanded, |bytes| {
            let excess =
                || io::Error::new(ErrorKind::FileTooLarge, "it expands more than 200-fold");
            self.0
                .set(self.0.get().checked_sub(bytes).ok_or_else(excess)?);
            Ok(())
        }))
    }
}

/// Tells a closure how much each read gave.
struct Watched<R, F>(R, F);

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.0.read(buffer)?;
        self.1(bytes as u64).map(|()| bytes)
    }
}

/// Decodes any number of frames in a row.
enum Zstd<R: Read> {
    Between(R),
    Within(Box<StreamingDecoder<R, FrameDecoder>>),
    Ended,
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !buffer.is_empty() {
            match std::mem::replace(self, Self::Ended) {
                Self::Ended => break,
                Self::Between(mut input) => {
                    if !input.fill_buf()?.is_empty() {
                        *self = Self::Within(
                            StreamingDecoder::new(input)
                                .map_err(io::Error::other)?
                                .into(),
                        );
                    }
                }
                Self::Within(mut frame) => match frame.read(buffer)? {
                    0 => *self = Self::Between(frame.into_inner()),
                    bytes => {
                        *self = Self::Within(frame);
                        return Ok(bytes);
                    }
                },
            }
        }
        Ok(0)
    }
}

/// Returns the start of a file as text, if it is that beyond doubt.
pub fn as_text(head: &[u8]) -> Option<String> {
    let decoded = text_file::decode(head);
    (text_file::is_text(head) && decoded.is_unicode).then(|| decoded.text.into())
}

/// Says what a file that is no trace seems to be, from its first bytes.
pub fn describe(head: &[u8]) -> &'static str {
    match (head, as_text(head)) {
        ([], _) => "it is empty",
        ([b'P', b'K', 3, 4, ..], _) => "it is a zip archive; unpack it first",
        ([0x7f, b'E', b'L', b'F', ..], _) => "it is a program or a library",
        _ if head.starts_with(GZIP) || head.starts_with(ZSTD) => {
            "it is compressed, and holds something else"
        }
        (_, Some(text)) if text.trim_start().starts_with(['{', '[']) => "it looks like JSON",
        (_, Some(_)) => "it looks like text",
        (_, None) => "it does not begin with a whole packet",
    }
}
