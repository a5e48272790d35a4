//! The details of a stage or a frame, which few need and which take a second decoding.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use prost::Message;
use stagelight_format::trace_names::extra::{COUNTER, DISPLAY, FRAME, HOST, QUEUE, WAITS_FOR};
use stagelight_protos::perfetto::{PacketExtras, packet_extras};

use crate::trace::{Buffer, Counters};
use crate::{Cause, Stage};

/// False for most packets that have no values of counters, and quick to tell.
#[inline]
pub fn mentions_counters(packet: &[u8]) -> bool {
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(COUNTER));
    FINDER.find(packet).is_some()
}

pub struct Extras(packet_extras::Stage);

impl Extras {
    pub fn of(packet: &[u8]) -> Self {
        let extras = PacketExtras::decode(packet).unwrap_or_default();
        Self(extras.gpu_render_stage_event.unwrap_or_default())
    }

    fn all(&self, name: &str) -> impl Iterator<Item = &[u8]> {
        let extras = self.0.extra_data.iter();
        (extras.filter(move |it| it.name() == name.as_bytes())).map(|it| it.value())
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.all(name).next()
    }

    /// 0 if there is none: frames count from 1.
    pub fn frame(&self) -> u32 {
        self.get(FRAME).and_then(parse).unwrap_or(0)
    }

    /// For an event whose kind is not in the file.
    pub fn are_a_frames(&self) -> bool {
        self.get(FRAME).is_some() && self.get(QUEUE).is_some()
    }

    /// Adds the ids that the buffer waited for to `awaited`.
    pub fn buffer(&self, id: u64, stage: Stage, awaited: &mut Vec<u64>) -> Buffer {
        let waits_for = |what: &str| {
            let mut values = self.all(WAITS_FOR);
            values.any(|it| String::from_utf8_lossy(it).contains(what))
        };
        let outside = [(DISPLAY, Cause::Display), (HOST, Cause::Cpu)];
        Buffer {
            time: stage.start()..stage.end(),
            id,
            submission: self.0.submission_id(),
            frame: self.frame(),
            awaited: append(awaited, self.0.event_wait_ids.iter().copied()),
            waits_for: outside.iter().find(|it| waits_for(it.0)).map(|it| it.1),
        }
    }

    /// Where in `counters` the values went. One that is no finite number is a gap.
    pub fn keep_counters(&self, counters: &mut Counters) -> Range<u32> {
        counters.keep(self.0.extra_data.iter().filter_map(|extra| {
            let name = extra.name().strip_prefix(COUNTER.as_bytes())?;
            let value = parse::<f64>(extra.value()).filter(|it| it.is_finite())?;
            Some((name, value))
        }))
    }
}

pub fn parse<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    std::str::from_utf8(text).ok()?.parse().ok()
}

/// Where in `all` the items went. One shared list takes far less memory than many short ones.
pub fn append<T>(all: &mut Vec<T>, items: impl Iterator<Item = T>) -> Range<u32> {
    let start = all.len() as u32;
    all.extend(items);
    start..all.len() as u32
}
