//! Recovers the [`facts`] of a trace that has none, from the names that it shows.
//!
//! The first release wrote only names, and its traces must still open. This is the only code that
//! takes display text apart, and readers call it only where a fact is absent. It spells out that
//! release's words again, because they must not change along with
//! [`trace_names`](crate::trace_names).

use stagelight_protos::facts::account::Subject;
use stagelight_protos::facts::counter_notice::Reason;
use stagelight_protos::facts::queue_track::Lane;

use crate::facts;
use crate::level::{Boundary, Kind};

const COMMA: &str = ", ";

/// Reads a name such as `Graphics 0 labels · game 4242 · Radeon`, of the process `pid`.
pub fn queue_track(name: &str, pid: i32) -> Option<facts::QueueTrack> {
    let (first_part, rest) = name.split_once(" · ")?;
    let (process, device) = rest.split_once(&format!(" {pid} · "))?;
    let (queue, lane) = if let Some(queue) = first_part.strip_suffix(" labels") {
        (queue, Lane::Labels)
    } else if let Some(queue) = first_part.strip_prefix("Frames of ") {
        (queue, Lane::LabelFrames)
    } else {
        (first_part, Lane::Work)
    };
    Some(facts::QueueTrack {
        queue: queue.into(),
        lane: lane.into(),
        process: process.into(),
        device: device.into(),
        model: model(device).into(),
        driver: String::new(),
    })
}

/// Reads a name such as `Radeon at 03:00.0 #2`.
fn model(device: &str) -> &str {
    fn before<'a>(name: &'a str, separator: &str) -> &'a str {
        let is_number = |digit: char| digit.is_ascii_hexdigit() || ":.".contains(digit);
        match name.rsplit_once(separator) {
            Some((start, number)) if number.chars().all(is_number) => start,
            _ => name,
        }
    }
    before(before(device, " #"), " at ")
}

/// Reads the description of an interned stage.
pub fn stage_kind(description: &[u8]) -> Kind {
    let kind = str::from_utf8(description).ok().and_then(Kind::named);
    kind.unwrap_or(Kind::Other)
}

/// Reads the value of a command buffer's argument `waits_for`.
pub fn waits_for(value: &[u8]) -> facts::WaitsFor {
    match value {
        b"display" => facts::WaitsFor::Display,
        b"host" => facts::WaitsFor::Host,
        b"display, host" => facts::WaitsFor::DisplayAndHost,
        _ => facts::WaitsFor::Nothing,
    }
}

/// Reads the name of a counter track, for the accounts that a report uses.
pub fn account(name: &str) -> Option<facts::Account> {
    let name = name.strip_prefix("stagelight ")?;
    if name == "stages written" {
        return Some(facts::Account::of(Subject::StagesWritten, ""));
    }
    [
        ("lost: ", Subject::StagesLost),
        ("untimed: ", Subject::StagesUntimed),
        ("no counters: ", Subject::StagesWithoutCounters),
        ("events lost from ", Subject::EventsLost),
    ]
    .into_iter()
    .find_map(|(prefix, subject)| Some(facts::Account::of(subject, name.strip_prefix(prefix)?)))
}

/// Reads the name of a counter track, such as `vulkan memory: heap 0 · Radeon`.
pub fn memory_total(name: &str) -> Option<facts::MemoryTotal> {
    if name == "vulkan memory" {
        return Some(facts::MemoryTotal::default());
    }
    let rest = name.strip_prefix("vulkan memory: heap ")?;
    let (heap, device) = rest.split_once(" · ")?;
    Some(facts::MemoryTotal {
        heap: Some(heap.parse().ok()?),
        device: device.into(),
        ..facts::MemoryTotal::default()
    })
}

/// Reads the name of a hang's instant, and its argument `stage`.
pub fn hang(name: &str, stage: Option<&str>) -> facts::Hang {
    facts::Hang {
        device_lost: name == "Device lost",
        stage_is_known: stage != Some("unknown"),
        has_finished: false,
    }
}

/// Reads the name of a thread that was converted from an `.atp` file.
pub fn thread_id(name: &str) -> Option<u64> {
    name.strip_prefix("Thread ")?.parse().ok()
}

/// Reads the name of an argument of an `.atp` header, in which a repeated key has a number.
pub fn header_key(name: &str) -> &str {
    name.split_once(" =").map_or(name, |(key, _number)| key)
}

/// Holds the text of a notice about counters. Its lists can be split only at the end of the trace,
/// because a name with a comma may be known from a later packet alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ShownNotice {
    is_left_out: bool,
    counters: String,
    summable: String,
    names_with_commas: String,
    boundary: String,
    disturbs_timing: bool,
}

impl ShownNotice {
    /// Takes the name of the instant, and a way to look up its arguments.
    pub fn new(name: &str, argument: impl Fn(&str) -> Option<String>) -> Self {
        let text = |key| argument(key).unwrap_or_default();
        Self {
            is_left_out: name == "Counters left out",
            counters: text("counters"),
            summable: text("summable"),
            names_with_commas: text("names_with_commas"),
            boundary: text("boundary"),
            disturbs_timing: text("disturbs_timing") == "true",
        }
    }

    pub fn names_with_commas(&self) -> impl Iterator<Item = &str> {
        self.names_with_commas.lines()
    }

    /// The names that are `known` stay whole, even if they hold a comma.
    pub fn facts(&self, known: &[&str]) -> facts::CounterNotice {
        let mut boundaries = Boundary::ALL.into_iter();
        let boundary = boundaries.find(|boundary| boundary.name() == self.boundary);
        facts::CounterNotice {
            counters: split_names(&self.counters, known),
            summable: split_names(&self.summable, known),
            boundary: boundary.map(|boundary| boundary.to_fact().into()),
            disturbs_timing: self.disturbs_timing,
            left_out: self.is_left_out.then_some(Reason::Unknown.into()),
            explanation: String::new(),
        }
    }
}

fn split_names(mut list: &str, known: &[&str]) -> Vec<String> {
    let with_commas: Vec<_> = known.iter().filter(|name| name.contains(COMMA)).collect();
    let mut names = Vec::new();
    while !list.is_empty() {
        let length_if_next = |name: &&&str| {
            let rest = list.strip_prefix(**name)?;
            (rest.is_empty() || rest.starts_with(COMMA)).then_some(name.len())
        };
        let longest_known = with_commas.iter().filter_map(length_if_next).max();
        let length = longest_known.or(list.find(COMMA)).unwrap_or(list.len());
        let (name, rest) = list.split_at(length);
        names.push(name.to_owned());
        list = rest.trim_start_matches(COMMA);
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trace_names::notice;

    fn shown(notice: &facts::CounterNotice) -> ShownNotice {
        let arguments = notice::arguments(notice);
        ShownNotice::new(notice::name(notice), |wanted| {
            let found = arguments.iter().find(|(key, _)| *key == wanted);
            found.map(|(_, value)| value.clone())
        })
    }

    #[test]
    fn a_list_gives_back_names_with_commas_and_those_that_only_begin_like_them() {
        let collected = |names: &[&str]| facts::CounterNotice {
            counters: names.iter().map(|&name| name.into()).collect(),
            boundary: Some(Boundary::Draw.to_fact().into()),
            ..Default::default()
        };
        let written = collected(&["hits, all", "hits", "allocations", "hits, all, L2", "all"]);
        let text = shown(&written);
        let known: Vec<_> = text.names_with_commas().collect();
        assert_eq!(text.facts(&known), written);

        let unambiguous = shown(&collected(&["hits", "a,b"]));
        assert_eq!(unambiguous.names_with_commas().count(), 0);
    }
}
