//! The layer's slices on CPU threads, and the arguments of its slices and instants.

use stagelight_format::facts::ThreadTimes;
use stagelight_format::trace_names::category;
use stagelight_protos::details::TrackEvent;

#[derive(Clone, Copy)]
pub enum Category {
    Submit,
    Present,
    Wait,
    Compile,
    Hang,
    Counters,
}

impl Category {
    pub fn named(name: &[u8]) -> Option<Self> {
        Some(match str::from_utf8(name).ok()? {
            category::SUBMIT => Self::Submit,
            category::PRESENT => Self::Present,
            category::WAIT => Self::Wait,
            category::COMPILE => Self::Compile,
            category::HANG => Self::Hang,
            category::COUNTERS => Self::Counters,
            _ => return None,
        })
    }
}

/// Holds a slice whose end has not been read yet.
pub struct OpenCall {
    pub track: u64,
    pub start: u64,
    pub category: Category,
    /// The catalogue has the name of the Vulkan command under this number.
    pub command: u32,
    pub details: TrackEvent,
    pub thread_times: ThreadTimes,
}

/// Returns an argument of the event as text, whatever its type. An empty text counts as none.
pub fn argument(event: &TrackEvent, name: &str) -> Option<String> {
    let mut annotations = event.debug_annotations.iter();
    let found = annotations.find(|annotation| annotation.name() == name.as_bytes())?;
    let text = String::from_utf8_lossy(found.string_value());
    if !text.is_empty() {
        return Some(text.into_owned());
    }
    let number = found.uint_value.map(|number| number.to_string());
    number.or(found.bool_value.map(|flag| flag.to_string()))
}
