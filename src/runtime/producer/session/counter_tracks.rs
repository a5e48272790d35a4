//! Writes values as `GpuCounterEvent`s, on a track for each counter on each queue.
//!
//! A sample holds for the time that *ends* with it, so a stage takes a 0 at its start and its value
//! at its end. Older readers know counters only by ids that are global, and that may be declared
//! only once. Yet a ring buffer must get the declaration again. So it is repeated under new ids,
//! and readers join the tracks by name.

use std::ops::Range;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use stagelight_format::counters::readings::{Amount, Number};
use stagelight_format::counters::request::Collection;
use stagelight_format::encode::counter_descriptor::describe;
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
pub struct CounterTracks(FxHashMap<u64, Declaration>);

/// Holds the ids of one queue's counters.
struct Declaration {
    first_id: u32,
    made: Instant,
    stages: u32,
    /// This holds the time of each counter's latest sample.
    sampled: Vec<Option<u64>>,
    latest: u64,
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
        let Sample {
            queue, collection, ..
        } = *sample;
        let track = [queue.number, sample.lane as u64].map(u64::to_ne_bytes);
        let key = xxh3_64_with_seed(track.as_flattened(), collection.layout);
        let is_fresh = packets.group.is_first_use(key);
        let known = self.0.remove(&key);
        // Rounding must not put a sample before its declaration, or before the last one.
        let start = known
            .as_ref()
            .map_or(0, |known| known.latest)
            .max(sample.time.start);
        let end = sample.time.end.max(start);
        let is_due = |known: &Declaration| {
            known.stages >= STAGES_PER_DECLARATION || known.made.elapsed() >= TIME_PER_DECLARATION
        };
        let known = known.filter(|known| !(is_fresh && is_due(known)));
        let mut declaration = known.unwrap_or_else(|| declare(packets, sample, start));

        let id = |index: usize| declaration.first_id.wrapping_add(index as u32);
        let numbers = sample
            .amounts
            .iter()
            .map(|amount| amount.number())
            .enumerate();
        let values = numbers.filter_map(|(index, number)| Some((index, number?)));
        let idle = values
            .clone()
            .filter(|&(index, _)| declaration.sampled[index] != Some(start));
        let zeros = idle.map(|(index, _)| (id(index), Number::Unsigned(0)));
        write_values(packets, queue, start, zeros);
        let numbered = values.clone().map(|(index, number)| (id(index), number));
        write_values(packets, queue, end, numbered);

        values.for_each(|(index, _)| declaration.sampled[index] = Some(end));
        (declaration.stages, declaration.latest) = (declaration.stages.saturating_add(1), end);
        if self.0.len() >= limits::COUNTED_QUEUES {
            self.0.clear();
        }
        if packets.group.is_whole() {
            self.0.insert(key, declaration);
        }
    }
}

fn declare(packets: &mut TrackPackets<impl PacketSink>, sample: &Sample, time: u64) -> Declaration {
    let counters = &sample.collection.counters;
    let first_id = reserve_counter_ids(packets.process, counters.len() as u32);
    // Older readers tell tracks apart by their names alone.
    let track = track_name(sample.queue, sample.lane, packets.process);
    let entries = (0..).zip(counters).map(|(index, counter)| {
        let name = trace_names::counter_track(&counter.name, &track);
        (first_id.wrapping_add(index), name, counter)
    });
    write_event(packets, sample.queue, time, |event| {
        event.message(GpuCounterEvent::CounterDescriptor, |list| {
            describe(list, entries)
        });
    });
    Declaration {
        first_id,
        made: Instant::now(),
        stages: 0,
        sampled: vec![None; counters.len()],
        latest: time,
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
