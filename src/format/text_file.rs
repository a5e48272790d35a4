//! Turns the files that people write into text, however their editor saved them.
//!
//! Firefox's decoder does the work. Nothing here changes a character of the result, because a
//! name in a file has to match the same name in a trace. Where the result may be wrong, the text
//! comes with a [`Doubt`]. A file that mixes two encodings has no right reading, and is refused.

use std::borrow::Cow;
use std::io::{self, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// The size limit of a file that a person writes by hand.
pub const HANDWRITTEN_MIB: u64 = 1;

/// A short file holds too few letters to tell the older encodings apart. The detector takes a
/// hint in the form of a top-level domain, and this one makes it prefer Windows-1252.
const WESTERN_EUROPE: &[u8] = b"fr";

/// The text of a file.
#[derive(Debug)]
pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    /// Whether the bytes were valid UTF-8 or UTF-16.
    pub is_unicode: bool,
    /// This is set if the text may differ from what its author saw.
    pub doubt: Option<Doubt>,
}

impl Decoded<'_> {
    /// Refuses text whose accented letters are garbled, lest a rule miss its stage and pass.
    pub fn unless_mixed(self) -> Result<Self, Doubt> {
        match self.doubt {
            Some(mixed @ Doubt::Mixed { .. }) => Err(mixed),
            _ => Ok(self),
        }
    }
}

/// A reason why decoded text may be wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Doubt {
    #[error(
        "line {line} is not UTF-8, so {encoding} was assumed; if a name comes out wrong, save the \
         file as UTF-8"
    )]
    Guessed { line: usize, encoding: &'static str },
    #[error("line {line} has bytes that are not {encoding}, and they were read as \u{fffd}")]
    Damaged { line: usize, encoding: &'static str },
    #[error("line {line} is not UTF-8, although other letters in the file are; save it as UTF-8")]
    Mixed { line: usize },
}

impl Doubt {
    /// Moves the doubt to another line, for a caller that decodes a file line by line.
    pub fn at_line(self, line: usize) -> Self {
        match self {
            Self::Guessed { encoding, .. } => Self::Guessed { line, encoding },
            Self::Damaged { encoding, .. } => Self::Damaged { line, encoding },
            Self::Mixed { .. } => Self::Mixed { line },
        }
    }
}

/// Reads a file to its end, or refuses it as soon as it proves larger than the limit.
pub fn read_bytes(file: impl Read, limit_mib: u64) -> io::Result<Vec<u8>> {
    let mut limited = file.take((limit_mib << 20) + 1);
    let mut bytes = Vec::new();
    limited.read_to_end(&mut bytes)?;
    if limited.limit() == 0 {
        let cause = format!("it may have at most {limit_mib} MiB");
        return Err(io::Error::other(cause));
    }
    Ok(bytes)
}

/// Reads and decodes a file that has to be text.
pub fn read(file: impl Read, limit_mib: u64) -> io::Result<Decoded<'static>> {
    let bytes = read_bytes(file, limit_mib)?;
    if !is_text(&bytes) {
        return Err(io::Error::other(NOT_TEXT));
    }
    let decoded = decode(&bytes).unless_mixed().map_err(io::Error::other)?;
    Ok(Decoded {
        text: Cow::Owned(decoded.text.into_owned()),
        is_unicode: decoded.is_unicode,
        doubt: decoded.doubt,
    })
}

/// This is what to tell the user of a file that fails [`is_text`].
pub const NOT_TEXT: &str = "it is not a text file, or is UTF-16 without a byte order mark";

/// Tells text from binary data by the start of a file, as Git does.
pub fn is_text(head: &[u8]) -> bool {
    content_inspector::inspect(head).is_text()
}

/// Decodes UTF-8, UTF-16 with a byte order mark, or an older encoding such as Windows-1252.
pub fn decode(bytes: &[u8]) -> Decoded<'_> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    let guess = detector.guess(Some(WESTERN_EUROPE), Utf8Detection::Allow);
    // The decoder lets a byte order mark override the guess.
    let (text, used, is_damaged) = guess.decode(bytes);

    let encoding = used.name();
    let is_unicode = !is_damaged && [UTF_8, UTF_16LE, UTF_16BE].contains(&used);
    let first_bad_line = || {
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        lines(valid).count()
    };
    let doubt = if is_damaged {
        let line = line_at(&text, text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0));
        Some(Doubt::Damaged { line, encoding })
    } else if is_unicode {
        None
    } else if used == WINDOWS_1252 {
        let has_utf_8 = bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
        has_utf_8.then(|| Doubt::Mixed {
            line: first_bad_line(),
        })
    } else {
        Some(Doubt::Guessed {
            line: first_bad_line(),
            encoding,
        })
    };
    Decoded {
        text,
        is_unicode,
        doubt,
    }
}

/// Whether a character is blank space between the words of a grammar.
///
/// Besides white space, that is the byte order mark of a file that was appended to another, and
/// the Ctrl-Z with which `copy` on Windows ends one.
pub fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{feff}' | '\u{1a}')
}

/// Splits at LF, CR LF and CR, and gives each line without the blank space around it.
pub fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split("\r\n")
        .flat_map(|part| part.split(['\r', '\n']))
        .map(|line| line.trim_matches(is_blank))
}

/// Returns the number of the line that holds the byte at `offset`, counted from 1.
pub fn line_at(text: &str, offset: usize) -> usize {
    let end = (0..=offset.min(text.len())).rfind(|&end| text.is_char_boundary(end));
    lines(&text[..end.unwrap_or(0)]).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 9] = [
        "café",
        "Größe",
        "scène",
        "maître",
        "naïve",
        "2000 µs",
        "shadow\u{a0}map",
        "“draw”",
        "2×2",
    ];

    #[test]
    fn unicode_comes_back_unchanged_and_beyond_doubt() {
        let text = format!("{}\r\n影\u{feff}\r\u{1a}", NAMES.join("\n"));
        let marked = format!("\u{feff}{text}");
        let little: Vec<u8> = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), marked.as_bytes(), &little, &big] {
            let decoded = read(bytes, 1).unwrap();
            assert_eq!((&*decoded.text, decoded.doubt), (&*text, None));
        }
    }

    #[test]
    fn one_letter_is_enough_to_read_windows_1252() {
        for name in NAMES {
            for text in [name.to_owned(), format!("stage = \"{name}\"\r\n")] {
                let (bytes, ..) = WINDOWS_1252.encode(&text);
                let decoded = decode(&bytes);
                assert_eq!((&*decoded.text, decoded.doubt), (&*text, None));
            }
        }
    }

    #[test]
    fn a_stray_byte_in_utf_8_is_reported_with_its_line() {
        let bytes = ["café\n\n# ".as_bytes(), b"\xff\n"].concat();
        let doubt = decode(&bytes).doubt;
        assert_eq!(doubt, Some(Doubt::Mixed { line: 3 }));
        assert!(read(&bytes[..], 1).is_err());

        let marked = ["\u{feff}".as_bytes(), &bytes].concat();
        let decoded = decode(&marked);
        assert_eq!(decoded.text, "café\n\n# \u{fffd}\n");
        assert!(matches!(
            decoded.doubt,
            Some(Doubt::Damaged { line: 3, .. })
        ));
    }

    #[test]
    fn what_cannot_be_read_is_refused_with_the_cause() {
        let refusal = |bytes: &[u8]| read(bytes, 1).unwrap_err().to_string();
        assert!(refusal(b"a\0b\0").contains("UTF-16 without a byte order mark"));
        assert!(refusal(&vec![b' '; (1 << 20) + 1]).contains("at most 1 MiB"));
    }

    #[test]
    fn every_line_end_counts_once() {
        let text = "\u{a0}a\u{a0}b \r\nc\rd\n\u{1a}";
        assert_eq!(Vec::from_iter(lines(text)), ["a\u{a0}b", "c", "d", ""]);
        assert_eq!(line_at(text, text.find('d').unwrap()), 3);
        assert_eq!(line_at(text, 1), 1);
    }
}
