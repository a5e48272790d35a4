//! The lines of the marker section.

use super::words::{Parsed, Words, expected};
use crate::session::{Marker, Names, Title};
use crate::syntax::{decimal, unescape};

/// `open` has the start times of the thread's open markers.
pub fn marker(line: &str, open: &mut Vec<u64>, names: &mut Names) -> Parsed<Marker> {
    // The group is the rest of the line, because old writers left its spaces unescaped.
    let mut title = |name, words: Words| Title {
        name: names.get(&unescape(name)),
        group: names.get(&unescape(words.rest())),
    };
    let mut words = Words(line);
    let (time, new_title) = match words.word() {
        "clBeginPerfMarker" => {
            let mut ahead = words;
            let is_unnamed = decimal(ahead.word()).is_some() && decimal(ahead.word()).is_none();
            let name = if is_unnamed { "" } else { words.word() };
            let time = words.host_time("the marker's time")?;
            open.push(time);
            let title = title(name, words);
            return Ok(Marker::Begin { time, title });
        }
        "clEndPerfMarker" => {
            let time = words.host_time("the marker's time")?;
            words.finish().map(|()| (time, None))?
        }
        "clEndPerfMarkerEx" => {
            let time = words.host_time("the marker's time")?;
            let name = words.word();
            (time, (!name.is_empty()).then(|| title(name, words)))
        }
        other => return Err(expected("clBeginPerfMarker or clEndPerfMarker", other)),
    };
    match open.pop() {
        Some(start) if time < start => Err(format!(
            "the marker ends at {time}, before its start at {start}"
        )),
        _ => Ok(Marker::End { time, new_title }),
    }
}
