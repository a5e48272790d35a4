//! Values as `GpuCounterEvent`s: a track for each counter on each queue.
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
use stagelight_format::encode::fields::{CounterEvent, CounterSample, GpuPacket};
use stagelight_format::encode::identity::reserve_counter_ids;
use stagelight_format::encode::sequence::PacketSink;
use stagelight_format::encode::stages::track_name;
use stagelight_format::encode::tracks::TrackPackets;
use stagelight_format::encode::wire::Encoder;
use stagelight_format::limits;
use stagelight_format::timeline::{Lane, QueueInfo};
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// A fresh start repeats a declaration only after one of these, since it may be long.
const STAGES_PER_DECLARATION: u32 = 64;
const TIME_PER_DECLARATION: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct CounterTracks(FxHashMap<u64, Declaration>);

/// The ids of one queue's counters.
struct Declaration {
    first_id: u32,
    made: Instant,
    stages: u32,
    /// The time of each counter's latest sample.
    sampled: Vec<Option<u64>>,
    latest: u64,
}

/// A stage's values, and where they go.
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
        let is_fresh = packets.item.is_first_use(key);
        let known = self.0.remove(&key);
        // Rounding must not put a sample before its declaration, or before the last one.
        let start = known
            .as_ref()
            .map_or(0, |it| it.latest)
            .max(sample.time.start);
        let end = sample.time.end.max(start);
        let is_due = |it: &Declaration| {
            it.stages >= STAGES_PER_DECLARATION || it.made.elapsed() >= TIME_PER_DECLARATION
        };
        let known = known.filter(|it| !(is_fresh && is_due(it)));
        let mut declaration = known.unwrap_or_else(|| declare(packets, sample, start));

        let id = |place: usize| declaration.first_id.wrapping_add(place as u32);
        let numbers = sample.amounts.iter().map(|it| it.number()).enumerate();
        let values = numbers.filter_map(|(place, number)| Some((place, number?)));
        let idle = (values.clone()).filter(|&(place, _)| declaration.sampled[place] != Some(start));
        let zeros = idle.map(|(place, _)| (id(place), Number::Unsigned(0)));
        write_values(packets, queue, start, zeros);
        let numbered = values.clone().map(|(place, number)| (id(place), number));
        write_values(packets, queue, end, numbered);

        values.for_each(|(place, _)| declaration.sampled[place] = Some(end));
        (declaration.stages, declaration.latest) = (declaration.stages.saturating_add(1), end);
        if self.0.len() >= limits::COUNTED_QUEUES {
            self.0.clear();
        }
        if packets.item.is_whole() {
            self.0.insert(key, declaration);
        }
    }
}

fn declare(packets: &mut TrackPackets<impl PacketSink>, sample: &Sample, time: u64) -> Declaration {
    let counters = &sample.collection.counters;
    let first_id = reserve_counter_ids(packets.process, counters.len() as u32);
    // Older readers tell tracks apart by their names alone.
    let track = track_name(sample.queue, sample.lane, packets.process);
    let entries = (0..).zip(counters).map(|(place, counter)| {
        let name = format!("{} · {track}", counter.name);
        (first_id.wrapping_add(place), name, counter)
    });
    write_event(packets, sample.queue, time, |event| {
        event.message(CounterEvent::CounterDescriptor, |list| {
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
            event.message(CounterEvent::Counters, |sample| {
                sample.uint(CounterSample::CounterId, id);
                match number {
                    Number::Signed(it) => sample.uint(CounterSample::IntValue, it as u64),
                    Number::Unsigned(it) if i64::try_from(it).is_ok() => {
                        sample.uint(CounterSample::IntValue, it);
                    }
                    _ => sample.fixed(CounterSample::DoubleValue, number.as_f64().to_bits()),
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
    packets.item.write(time, |packet, _| {
        packet.message(GpuPacket::GpuCounterEvent, |event| {
            event.int(CounterEvent::GpuId, queue.gpu_id);
            fill(event);
        });
    });
}
