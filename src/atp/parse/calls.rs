//! A call's three lines: in the API trace, among the timestamps, and among the stack traces.

use super::commands;
use super::words::{Parsed, Words, expected, number, start_of_digits};
use crate::session::{Api, COPY, COPY_RECT, Names, Signature, Source, Times, Work};
use crate::syntax::{decimal, is_in_identifier, unescape};

pub const NAME_WIDTH: usize = 45;

/// `RESULT = name ( a;b )`, with its escapes already undone.
pub fn signature<'a>(line: &'a str, names: &mut Names) -> Parsed<(&'a str, Signature)> {
    let mut call = line;
    while let Some((before, _)) = call
        .strip_suffix("*/")
        .and_then(|rest| rest.rsplit_once("/*"))
    {
        call = before.trim_ascii_end();
    }
    // A result may hold parentheses too, as `(nil)` does.
    let head = memchr::memchr_iter(b'(', call.as_bytes()).find_map(|open| {
        let before = call[..open].trim_ascii_end();
        let length = before.bytes().rev().take_while(is_in_identifier).count();
        let (before, name) = before.split_at(before.len() - length);
        let result = match before.trim_ascii_end() {
            "" => None,
            before => Some(before.strip_suffix('=')?.trim_ascii_end()),
        };
        starts_like_function(name).then_some((result, name, open))
    });
    let (result, name, open) =
        head.ok_or_else(|| expected("a call such as `RESULT = name ( a;b )`", line))?;
    let arguments = call[open + 1..].strip_suffix(')');
    let arguments = arguments.ok_or("the call's arguments lack their closing `)`")?;
    let comment = Some(line[call.len()..].trim_ascii()).filter(|text| !text.is_empty());
    let signature = Signature {
        result: result.filter(|text| !text.is_empty()).map(Box::from),
        arguments: arguments.trim_ascii().into(),
        comment: comment.map(|text| names.get(text)),
    };
    Ok((name, signature))
}

fn starts_like_function(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
}

pub struct Timing<'a> {
    pub id: u32,
    pub name: &'a str,
    pub times: Times,
    pub work: Option<Box<Work>>,
}

/// `traced` is the name that another section gave this call.
pub fn timing<'a>(
    line: &'a str,
    api: Api,
    traced: Option<&str>,
    names: &mut Names,
) -> Parsed<Timing<'a>> {
    let mut words = Words(line);
    let id = words.leading_number("the function's number")?;
    let word = words.peek();
    // A name that fills its column runs into the start time, and may itself end in digits.
    let length = match start_of_digits(word, NAME_WIDTH) {
        Some(digits) if words.remaining() == 2 => traced
            .filter(|name| name.len() >= digits && word.starts_with(name))
            .map_or(digits, str::len),
        _ => word.len(),
    };
    let name = words.part(length);
    let is_function = || starts_like_function(name) && name.as_bytes().iter().all(is_in_identifier);
    if traced != Some(name) && !is_function() {
        return Err(expected("the function's name", name));
    }
    let start = words.host_time("the start time")?;
    let end = words.host_time("the end time")?;
    if end < start {
        return Err(format!(
            "the call ends at {end}, before its start at {start}"
        ));
    }
    let work = match (api, name) {
        _ if words.rest().is_empty() => None,
        (Api::OpenCl, _) => Some(commands::command(words, names)?),
        (Api::Hsa, COPY | COPY_RECT) => Some(copy(words)?),
        (Api::Hsa, _) => words.finish().map(|()| None)?,
    };
    Ok(Timing {
        id,
        name,
        times: Times { start, end },
        work: work.map(Box::new),
    })
}

fn copy(mut words: Words) -> Parsed<Work> {
    let times = match words.remaining() {
        // The id by which the profiler would have found the times.
        1 => (words.number::<u64>("the copy's id")).map(|_| Times::default())?,
        _ => words.device_times()?,
    };
    words.finish()?;
    Ok(Work {
        times,
        command: None,
    })
}

/// Reads what follows the function's name in a stack trace line. The symbol may be empty.
pub fn source_fields(after_name: Words<'_>) -> &str {
    let fields = after_name.0.strip_prefix('\t').unwrap_or_default();
    let after_no_symbol = fields.strip_prefix('\t').map(|rest| Words(rest).peek());
    match after_no_symbol.and_then(decimal) {
        Some(_line) => fields,
        None => after_name.rest(),
    }
}

pub fn source(text: &str, names: &mut Names) -> Parsed<Source> {
    let mut name = |field: &str| names.get(&unescape(field.trim_ascii()));
    let mut fields = text.splitn(3, '\t');
    let caller = name(fields.next().unwrap_or_default());
    let line_and_file = match fields.next() {
        Some(line) => Some((
            number("a line number", line.trim_ascii())?,
            name(fields.next().unwrap_or_default()),
        )),
        None => None,
    };
    Ok(Source {
        caller,
        line_and_file,
    })
}
