//! Takes a line apart field by field, and words what is wrong with it.

use stagelight_protos::LATEST_TIME;

use crate::session::Times;
use crate::syntax;

/// The error is the cause, which the caller gives a file and a line.
pub type Parsed<T> = Result<T, String>;

/// `found` may be a whole line, so only its start is quoted.
pub fn expected(what: &str, found: &str) -> String {
    const LONGEST: usize = 60;
    match found.char_indices().nth(LONGEST) {
        _ if found.is_empty() => format!("{what} is missing"),
        None => format!("expected {what}, found `{found}`"),
        Some((end, _)) => format!("expected {what}, found `{}…`", &found[..end]),
    }
}

pub fn number<T: TryFrom<u64>>(what: &str, word: &str) -> Parsed<T> {
    let number = syntax::decimal(word).and_then(|number| number.try_into().ok());
    number.ok_or_else(|| expected(what, word))
}

pub fn handle<'a>(what: &str, word: &'a str) -> Parsed<&'a str> {
    if syntax::is_handle(word) || word == "NULL" {
        Ok(word)
    } else {
        Err(expected(what, word))
    }
}

/// Returns where the digits at the end of `word` begin, if the field before them has filled its
/// `width`.
pub fn start_of_digits(word: &str, width: usize) -> Option<usize> {
    let start = word.trim_end_matches(|c: char| c.is_ascii_digit()).len();
    Some(start.max(width)).filter(|&start| start < word.len())
}

/// The part of a line that is still to be read.
#[derive(Clone, Copy)]
pub struct Words<'a>(pub &'a str);

impl<'a> Words<'a> {
    /// Returns the next word, which is empty at the end of the line.
    pub fn peek(self) -> &'a str {
        let rest = self.rest();
        let end = rest.bytes().position(|byte| byte.is_ascii_whitespace());
        &rest[..end.unwrap_or(rest.len())]
    }

    pub fn rest(self) -> &'a str {
        self.0.trim_ascii_start()
    }

    /// Takes the first `length` bytes of the next word.
    pub fn part(&mut self, length: usize) -> &'a str {
        let (part, rest) = self.rest().split_at(length);
        self.0 = rest;
        part
    }

    pub fn word(&mut self) -> &'a str {
        self.0 = self.rest();
        self.part(self.peek().len())
    }

    pub fn remaining(mut self) -> usize {
        std::iter::from_fn(|| Some(self.word()).filter(|word| !word.is_empty())).count()
    }

    pub fn number<T: TryFrom<u64>>(&mut self, what: &str) -> Parsed<T> {
        number(what, self.word())
    }

    /// Takes a number that may run into the name after it.
    pub fn leading_number(&mut self, what: &str) -> Parsed<u32> {
        match self.peek().bytes().take_while(u8::is_ascii_digit).count() {
            0 => Err(expected(what, self.peek())),
            digits => number(what, self.part(digits)),
        }
    }

    pub fn host_time(&mut self, what: &str) -> Parsed<u64> {
        match self.number(what)? {
            time @ ..=LATEST_TIME => Ok(time),
            time => Err(format!("{time} is too large for {what}")),
        }
    }

    pub fn device_times(&mut self) -> Parsed<Times> {
        Ok(Times {
            start: self.number("the start time on the device")?,
            end: self.number("the end time on the device")?,
        })
    }

    pub fn finish(self) -> Parsed<()> {
        match self.rest() {
            "" => Ok(()),
            rest => Err(expected("the end of the line", rest)),
        }
    }
}
