//! Reads the extra data of a stage or a frame. Few need it, so it takes a second decoding.

use std::ops::Range;
use std::str::FromStr;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use prost::Message;
use stagelight_format::facts::WaitsFor;
use stagelight_format::released_names;
use stagelight_format::trace_names::extra::{COUNTER, FRAME, QUEUE, WAITS_FOR, counter_of};
use stagelight_protos::details::{GpuRenderStageEvent, TracePacket};

use crate::trace::{Buffer, Counters};
use crate::{Cause, Stage};

/// This quick test rules out most packets that have no values of counters.
#[inline]
pub fn mentions_counters(packet: &[u8]) -> bool {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(COUNTER));
    FINDER.find(packet).is_some()
}

pub struct Extras(GpuRenderStageEvent);

impl Extras {
    pub fn of(packet: &[u8]) -> Self {
        let details = TracePacket::decode(packet).unwrap_or_default();
        let event = details.gpu_render_stage_event.or(details.stagelight_frame);
        Self(event.unwrap_or_default())
    }

    pub fn get(&self, key: &str) -> Option<&[u8]> {
        let mut extras = self.0.extra_data.iter();
        Some(extras.find(|extra| extra.name() == key.as_bytes())?.value())
    }

    /// Returns the number of the event's frame, or 0 if it has none. Frames count from 1.
    pub fn frame(&self) -> u32 {
        self.get(FRAME).and_then(parse).unwrap_or(0)
    }

    /// Returns the hashes of the pipelines that a render pass has drawn with, in order of size.
    pub fn into_pipelines(mut self) -> Vec<u64> {
        self.0.stagelight_pipelines.sort_unstable();
        self.0.stagelight_pipelines
    }

    /// Tells a frame from a stage where the event's kind is not in the file.
    pub fn describe_a_frame(&self) -> bool {
        self.get(FRAME).is_some() && self.get(QUEUE).is_some()
    }

    /// Describes a command buffer, and adds the ids of the stages that it waited for to `awaited`.
    pub fn buffer(&self, id: u64, stage: Stage, awaited: &mut Vec<u64>) -> Buffer {
        let waits_for = match self.0.stagelight_waits_for {
            Some(_) => self.0.stagelight_waits_for(),
            None => released_names::waits_for(self.get(WAITS_FOR).unwrap_or_default()),
        };
        Buffer {
            time: stage.start()..stage.end(),
            id,
            submission: self.0.submission_id(),
            frame: self.frame(),
            awaited: append(awaited, self.0.event_wait_ids.iter().copied()),
            waits_for: match waits_for {
                WaitsFor::Nothing => None,
                WaitsFor::Display | WaitsFor::DisplayAndHost => Some(Cause::Display),
                WaitsFor::Host => Some(Cause::Cpu),
            },
        }
    }

    /// Stores the values of counters, and returns their range. A value that is no finite number
    /// counts as missing.
    pub fn keep_counters(&self, counters: &mut Counters) -> Range<u32> {
        counters.keep(self.0.extra_data.iter().filter_map(|extra| {
            let name = counter_of(extra.name())?;
            let value = parse::<f64>(extra.value()).filter(|value| value.is_finite())?;
            Some((name, value))
        }))
    }
}

fn parse<T: FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Adds the items to `all`, and returns their range. One shared list takes far less memory than
/// many short ones.
pub fn append<T>(all: &mut Vec<T>, items: impl Iterator<Item = T>) -> Range<u32> {
    let start = all.len() as u32;
    all.extend(items);
    start..all.len() as u32
}
