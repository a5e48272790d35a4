//! Writes values as `GpuCounterEvent`s, on a track for each counter on each queue.
//!
//! A sample holds for the time that *ends* with it, so a stage takes a 0 at its start and its value
//! at its end. Older readers know counters only by ids that are global, and that may be declared
//! only once. Yet a ring buffer must get the declaration again. So it is repeated under new ids,
//! and readers join the tracks by name. A track begins with its first value that is not 0.

use std::ops::Range;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use stagelight_format::counters::readings::{Amount, Number};
use stagelight_format::counters::request::Collection;
use stagelight_format::encode::counter_descriptor::{Entry, describe};
use stagelight_format::encode::identity::reserve_counter_ids;
use stagelight_format::encode::sequence::PacketSink;
use stagelight_format::encode::stages::track_name;
use stagelight_format::encode::tracks::TrackPackets;
use stagelight_format::encode::wire::Encoder;
use stagelight_format::limits;
use stagelight_format::timeline::{Lane, QueueInfo};
use stagelight_format::trace_names;
use stagelight_protos::fields::{GpuCounter, GpuCounterEvent, TracePacket};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A fresh start repeats a declaration only after one of these, since it may be long.
const STAGES_PER_DECLARATION: u32 = 64;
const TIME_PER_DECLARATION: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct CounterTracks(FxHashMap<u64, QueueTracks>);

/// Holds the tracks of one queue.
struct QueueTracks {
    /// Each counter of the collection has its place here, and a track once it has been above 0.
    tracks: Vec<Option<CounterTrack>>,
    /// All tracks were last declared at this time, and have had so many stages since.
    declared: Instant,
    stages: u32,
    latest: u64,
}

#[derive(Clone, Copy)]
struct CounterTrack {
    /// This is `None` when the track must be declared again.
    id: Option<u32>,
    latest: Option<u64>,
}

/// Holds a stage's values, and where they go.
pub struct Sample<'a> {
    pub queue: &'a QueueInfo,
    pub lane: Lane,
    pub collection: &'a Collection,
    pub time: Range<u64>,
    pub amounts: &'a [Amount],
}

impl CounterTracks {
    pub fn write(&mut self, packets: &mut TrackPackets<impl PacketSink>, sample: &Sample) {
        let track = [sample.queue.number, sample.lane as u64].map(u64::to_ne_bytes);
        let key = xxh3_64_with_seed(track.as_flattened(), sample.collection.layout);
        if self.0.len() >= limits::COUNTED_QUEUES && !self.0.contains_key(&key) {
            self.0.clear();
        }
        let queue = self.0.entry(key).or_insert_with(|| QueueTracks {
            tracks: vec![None; sample.collection.counters.len()],
            declared: Instant::now(),
            stages: 0,
            latest: 0,
        });
        if packets.group.is_first_use(key) && queue.is_due() {
            queue.forget_ids();
        }
        queue.write(packets, sample);
        if !packets.group.is_whole() {
            queue.forget_ids();
        }
    }
}

impl QueueTracks {
    fn is_due(&self) -> bool {
        self.stages >= STAGES_PER_DECLARATION || self.declared.elapsed() >= TIME_PER_DECLARATION
    }

    fn forget_ids(&mut self) {
        for track in self.tracks.iter_mut().flatten() {
            track.id = None;
        }
        (self.declared, self.stages) = (Instant::now(), 0);
    }

    fn write(&mut self, packets: &mut TrackPackets<impl PacketSink>, sample: &Sample) {
        // Rounding must not put a sample before its declaration, or before the last one.
        let start = self.latest.max(sample.time.start);
        let end = sample.time.end.max(start);
        self.declare(packets, sample, start);

        let pairs = self.tracks.iter().zip(sample.amounts);
        let values =
            pairs.filter_map(|(&track, amount)| Some((track?, track?.id?, amount.number()?)));
        let idle = values
            .clone()
            .filter(|(track, ..)| track.latest != Some(start));
        write_values(
            packets,
            sample.queue,
            start,
            idle.map(|(_, id, _)| (id, Number::Unsigned(0))),
        );
        write_values(
            packets,
            sample.queue,
            end,
            values.map(|(_, id, number)| (id, number)),
        );

        for (track, amount) in self.tracks.iter_mut().zip(sample.amounts) {
            if let (Some(track), Some(_)) = (track, amount.number()) {
                track.latest = Some(end);
            }
        }
        (self.stages, self.latest) = (self.stages.saturating_add(1), end);
    }

    /// Gives an id to each track that lacks one, and to those that begin with this sample.
    fn declare(&mut self, packets: &mut TrackPackets<impl PacketSink>, sample: &Sample, time: u64) {
        let is_undeclared = |&index: &usize| match self.tracks[index] {
            Some(track) => track.id.is_none(),
            None => sample.amounts[index]
                .number()
                .is_some_and(|number| number.as_f64() != 0.0),
        };
        let undeclared = Vec::from_iter((0..self.tracks.len()).filter(is_undeclared));
        if undeclared.is_empty() {
            return;
        }
        // Older readers tell tracks apart by their names alone.
        let queue_name = track_name(sample.queue, sample.lane, packets.process);
        let entry = |&index: &usize| {
            let counter = &sample.collection.counters[index];
            Entry {
                id: reserve_counter_ids(packets.process, 1),
                name: trace_names::counter_track(&counter.name, &queue_name),
                counter,
                is_repeat: self.tracks[index].is_some(),
            }
        };
        let entries = Vec::from_iter(undeclared.iter().map(entry));
        write_event(packets, sample.queue, time, |event| {
            event.message(GpuCounterEvent::CounterDescriptor, |list| {
                describe(list, &entries)
            });
        });
        if packets.group.is_whole() {
            for (index, entry) in undeclared.into_iter().zip(entries) {
                let id = Some(entry.id);
                self.tracks[index] = Some(CounterTrack { id, latest: None });
            }
        }
    }
}

fn write_values(
    packets: &mut TrackPackets<impl PacketSink>,
    queue: &QueueInfo,
    time: u64,
    values: impl Iterator<Item = (u32, Number)>,
) {
    let mut values = values.peekable();
    if values.peek().is_none() {
        return;
    }
    write_event(packets, queue, time, |event| {
        for (id, number) in values {
            event.message(GpuCounterEvent::Counters, |sample| {
                sample.uint(GpuCounter::CounterId, id);
                match number {
                    Number::Signed(value) => sample.uint(GpuCounter::IntValue, value as u64),
                    Number::Unsigned(value) if i64::try_from(value).is_ok() => {
                        sample.uint(GpuCounter::IntValue, value);
                    }
                    _ => sample.fixed(GpuCounter::DoubleValue, number.as_f64().to_bits()),
                }
            });
        }
    });
}

fn write_event(
    packets: &mut TrackPackets<impl PacketSink>,
    queue: &QueueInfo,
    time: u64,
    fill: impl FnOnce(&mut Encoder),
) {
    packets.group.write(time, |packet, _| {
        packet.message(TracePacket::GpuCounterEvent, |event| {
            event.int(GpuCounterEvent::GpuId, queue.gpu_id);
            fill(event);
        });
    });
}
