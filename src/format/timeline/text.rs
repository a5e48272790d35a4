//! Names, stored so that recording one allocates nothing in steady state.

use std::borrow::Cow;
use std::fmt::{self, Write};

use crate::limits;

/// A text is either a string of ours, or a range of a [`TextStore`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Text {
    Fixed(&'static str),
    Stored { start: u32, len: u32 },
}

impl Text {
    /// Returns where the text is after its store was appended to another at `offset`.
    pub fn moved_by(self, offset: u32) -> Self {
        match self {
            Self::Fixed(_) => self,
            Self::Stored { start, len } => Self::Stored {
                start: start + offset,
                len,
            },
        }
    }
}

#[derive(Debug, Default)]
pub struct TextStore(String);

impl TextStore {
    pub fn add(&mut self, text: &str) -> Text {
        self.add_from(self.0.len(), |store| store.push_str(text))
    }

    pub fn add_formatted(&mut self, text: fmt::Arguments) -> Text {
        self.add_from(self.0.len(), |store| _ = store.write_fmt(text))
    }

    /// Lengthens the text that was added last by whatever `write` appends.
    pub fn extend(&mut self, last: Text, write: impl FnOnce(&mut String)) -> Text {
        self.add_from(self.0.len() - self.get(last).len(), write)
    }

    fn add_from(&mut self, start: usize, write: impl FnOnce(&mut String)) -> Text {
        write(&mut self.0);
        Text::Stored {
            start: start as u32,
            len: (self.0.len() - start) as u32,
        }
    }

    /// Appends all of `other`, and returns the offset for [`Text::moved_by`].
    pub fn append(&mut self, other: &Self) -> u32 {
        let offset = self.0.len() as u32;
        self.0.push_str(&other.0);
        offset
    }

    pub fn get(&self, text: Text) -> &str {
        match text {
            Text::Fixed(text) => text,
            Text::Stored { start, len } => &self.0[start as usize..][..len as usize],
        }
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

/// Returns a program's name for something as valid UTF-8 of bounded length.
pub fn clean_name(bytes: &[u8]) -> Cow<'_, str> {
    clean_text(bytes, limits::NAME_BYTES)
}

/// Returns the bytes as valid UTF-8. Text beyond `limit` bytes is replaced by an ellipsis.
#[inline]
pub fn clean_text(bytes: &[u8], limit: usize) -> Cow<'_, str> {
    if bytes.len() <= limit
        && let Ok(name) = str::from_utf8(bytes)
    {
        return name.into();
    }
    // The four extra bytes keep a character at the limit whole, so that it is cut, not replaced.
    let head = &bytes[..bytes.len().min(limit + 4)];
    let mut name = String::from_utf8_lossy(head).into_owned();
    if name.len() > limit {
        let fits = (0..=limit).rfind(|&end| name.is_char_boundary(end));
        name.truncate(fits.unwrap_or(0));
        name.push('…');
    }
    name.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_names_are_cut_between_characters() {
        let name = format!("x{}", "é".repeat(500));
        assert_eq!(
            clean_name(name.as_bytes()),
            format!("x{}…", "é".repeat(127))
        );
    }

    #[test]
    fn invalid_bytes_are_replaced() {
        assert_eq!(clean_name(b"caf\xe9"), "caf\u{fffd}");
    }
}
