//! What an OpenCL enqueue adds to its timestamp line.

use rustc_hash::FxHashSet;

use super::words::{Parsed, Words, expected, handle, number, start_of_digits};
use crate::session::{Api, Command, Kernel, Names, Session, Work};
use crate::syntax::{self, unescape};

pub const COMMAND_WIDTH: usize = 40;
pub const DEVICE_WIDTH: usize = 30;
const LONGEST_DEVICE: usize = 256;

pub fn command(mut words: Words, names: &mut Names) -> Parsed<Work> {
    let id = words.leading_number("the command's number")?;
    let word = words.peek();
    let name = words.part(start_of_digits(word, COMMAND_WIDTH).unwrap_or(word.len()));
    if name.is_empty() {
        return Err(expected("the command's name", name));
    }
    let queued = words.number("the time of queueing")?;
    let submitted = words.number("the time of submission")?;
    let times = words.device_times()?;
    let queue_id = words.number("the queue's number")?;
    let queue_handle = names.get(handle("the queue's handle", words.word())?);
    let context_id = words.number("the context's number")?;
    let context_handle = names.get(handle("the context's handle", words.word())?);

    let (mut device, mut bytes, mut kernel) = (words.rest(), None, None);
    if device.contains('{') || name == "CL_COMMAND_NDRANGE_KERNEL" {
        kernel = Some(take_kernel(&mut device, names)?);
    } else if let (before, last) = last_word(device)
        && let Some(size) = syntax::decimal(last)
    {
        (device, bytes) = (before, Some(size));
    }
    let command = Command {
        id,
        name: names.get(name),
        queued,
        submitted,
        queue_id,
        queue_handle,
        context_id,
        context_handle,
        device: names.get(&unescape(device)),
        bytes,
        kernel,
    };
    Ok(Work {
        times,
        command: Some(command),
    })
}

fn last_word(text: &str) -> (&str, &str) {
    let parts = text.rsplit_once(|c: char| c.is_ascii_whitespace());
    parts.map_or(("", text), |(before, word)| (before.trim_ascii_end(), word))
}

/// Reads from the right, and leaves the device's name in `text`.
fn take_kernel(text: &mut &str, names: &mut Names) -> Parsed<Kernel> {
    let local = take_size("a local size such as {64,1}", text)?;
    let global = take_size("a global size such as {1024,8}", text)?;
    let (before, name) = last_word(text);
    let word = last_word(before).1;
    let run_in = word.rfind("0x").filter(|_| before.len() > DEVICE_WIDTH);
    let handle = handle("the kernel's handle", &word[run_in.unwrap_or(0)..])?;
    *text = before[..before.len() - handle.len()].trim_ascii_end();
    Ok(Kernel {
        name: names.get(&unescape(name)),
        handle: names.get(handle),
        global,
        local,
    })
}

fn take_size(what: &str, text: &mut &str) -> Parsed<Vec<u64>> {
    let (before, size) = text.split_at(text.rfind('{').unwrap_or(text.len()));
    *text = before.trim_ascii_end();
    let values: Vec<_> = syntax::members(size).into_iter().flatten().collect();
    match values[..] {
        ["NULL"] => Ok(Vec::new()),
        [_] | [_, _] | [_, _, _] => values.iter().map(|value| number(what, value)).collect(),
        _ => Err(expected(what, size)),
    }
}

/// A device's name that fills its column runs into a transfer's size, and may itself end in digits.
/// Other lines or the call's arguments tell where it ends. Returns how often they did not.
pub fn separate_devices_from_sizes(session: &mut Session, names: &mut Names) -> u64 {
    let start_of_size = |command: &Command| {
        let digits = start_of_digits(&command.device, DEVICE_WIDTH)?;
        let longest_number = command.device.len() - 20;
        (command.bytes.is_none() && command.is_transfer()).then_some(digits.max(longest_number))
    };
    let commands = session
        .calls(Api::OpenCl)
        .filter_map(|call| call.work.as_ref()?.command.as_ref());
    let mut devices: FxHashSet<_> = commands
        .filter(|command| start_of_size(command).is_none())
        .map(|command| command.device.clone())
        .collect();
    // `Device <name> <property>` does not say where the name ends, and the lines write `_` for its
    // spaces.
    for (key, _) in &session.header {
        let name = key.strip_prefix("Device ").unwrap_or("").replace(' ', "_");
        let ends = (name.match_indices('_')).take_while(|&(end, _)| end <= LONGEST_DEVICE);
        devices.extend(ends.map(|(end, _)| names.get(&name[..end])));
    }

    let mut guesses = 0;
    let threads = session.threads.values_mut();
    for call in threads.flat_map(|thread| &mut thread.calls[Api::OpenCl as usize]) {
        let Some(command) = call.work.as_mut().and_then(|work| work.command.as_mut()) else {
            continue;
        };
        let Some(first) = start_of_size(command) else {
            continue;
        };
        let joined = command.device.clone();
        let is_argument = |digits: &str| {
            let has_size = call.name.ends_with("Buffer") || call.name.contains("SVM");
            let list = call
                .signature
                .as_ref()
                .map_or("", |signature| &signature.arguments);
            has_size && digits != "0" && syntax::arguments(list).any(|argument| argument == digits)
        };
        let end = (first..=joined.len())
            .rfind(|&end| devices.contains(&joined[..end]))
            .or_else(|| (first..joined.len()).find(|&end| is_argument(&joined[end..])));
        guesses += u64::from(end.is_none());
        let (device, size) = joined.split_at(end.unwrap_or(first));
        (command.device, command.bytes) = (names.get(device), syntax::decimal(size));
    }
    guesses
}
