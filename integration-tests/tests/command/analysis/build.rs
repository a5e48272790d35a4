//! Traces made to order.

use std::io::Write;

use prost::Message;
use stagelight_analysis::Trace;
use stagelight_protos::perfetto::clock_snapshot::Clock;
use stagelight_protos::perfetto::interned_data::Named;
use stagelight_protos::perfetto::{
    ClockSnapshot, Context, InternedData, PacketExtras, RenderStage, TracePacket, TrackDescriptor,
    TrackEvent,
};

pub const MS: u64 = 1_000_000;
/// Where made-up traces begin on the boot clock.
pub const EPOCH: u64 = 5000 * MS;
pub const CLEARED: u32 = 1;
pub const NEEDS_STATE: u32 = 2;

fn framed(packet: Vec<u8>) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::bytes::encode(1, &packet, &mut bytes);
    bytes
}

pub fn encode(packets: &[TracePacket]) -> Vec<u8> {
    let packets = packets.iter().map(Message::encode_to_vec);
    packets.flat_map(framed).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: &[u8]) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(bytes, ruzstd::encoding::CompressionLevel::Fastest)
}

pub fn deflated_packet(bytes: &[u8]) -> TracePacket {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
    encoder.write_all(bytes).unwrap();
    TracePacket {
        compressed_packets: encoder.finish().ok(),
        ..TracePacket::default()
    }
}

pub fn packet(sequence: u32, time: u64, flags: u32) -> TracePacket {
    TracePacket {
        trusted_packet_sequence_id: Some(sequence),
        timestamp: Some(time),
        sequence_flags: Some(flags),
        ..TracePacket::default()
    }
}

pub fn named(iid: u64, name: &str, description: &str) -> Named {
    Named {
        iid: Some(iid),
        name: Some(name.into()),
        description: Some(description.into()),
    }
}

pub fn event(queue: u64, stage: u64, duration: u64) -> RenderStage {
    RenderStage {
        event_id: Some(duration),
        duration: Some(duration),
        hw_queue_iid: Some(queue),
        stage_iid: Some(stage),
        ..RenderStage::default()
    }
}

pub fn snapshot(sequence: u32, clocks: &[(u32, u64)]) -> TracePacket {
    let clock = |&(id, time): &(u32, u64)| Clock {
        clock_id: Some(id),
        timestamp: Some(time),
        ..Clock::default()
    };
    TracePacket {
        trusted_packet_sequence_id: Some(sequence),
        clock_snapshot: Some(ClockSnapshot {
            clocks: clocks.iter().map(clock).collect(),
            primary_trace_clock: None,
        }),
        ..TracePacket::default()
    }
}

/// A trace as Stagelight writes it, from the process `game`.
#[derive(Default)]
pub struct Builder {
    /// Each with a second view of itself.
    pub packets: Vec<(TracePacket, PacketExtras)>,
    stages: u64,
}

impl Builder {
    /// `start` counts from [`EPOCH`].
    pub fn stage(
        &mut self,
        queue: &str,
        kind: &str,
        name: &str,
        start: u64,
        duration: u64,
    ) -> &mut Self {
        self.stages += u64::from(kind != "frame");
        let track = format!("{queue} · game 42 · Card");
        let track_id = u64::from(xxhash_rust::xxh3::xxh3_64(queue.as_bytes()) as u32 | 1);
        self.push(TracePacket {
            interned_data: Some(InternedData {
                gpu_specifications: vec![named(track_id, &track, ""), named(2, name, kind)],
                graphics_contexts: vec![Context {
                    iid: Some(1),
                    pid: Some(42),
                }],
                ..InternedData::default()
            }),
            gpu_render_stage_event: Some(RenderStage {
                context: Some(1),
                ..event(track_id, 2, duration)
            }),
            ..packet(2, EPOCH + start, CLEARED)
        })
    }

    pub fn push(&mut self, packet: TracePacket) -> &mut Self {
        self.packets.push((packet, PacketExtras::default()));
        self
    }

    pub fn label(&mut self, name: &str, start: u64, duration: u64) -> &mut Self {
        self.stage("Graphics 0", "label", name, start, duration)
    }

    pub fn counter(&mut self, name: &str, value: u64) -> &mut Self {
        let uuid = Some(xxhash_rust::xxh3::xxh3_64(name.as_bytes()));
        self.push(TracePacket {
            track_descriptor: Some(TrackDescriptor {
                uuid,
                name: Some(format!("stagelight {name}").into()),
                ..TrackDescriptor::default()
            }),
            track_event: Some(TrackEvent {
                track_uuid: uuid,
                categories: vec![b"final".into()],
                counter_value: Some(value as i64),
                ..TrackEvent::default()
            }),
            ..packet(2, EPOCH, 0)
        })
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        let packets = self.counter("stages written", self.stages).packets.iter();
        // Two encodings in a row decode as one message.
        let merged = packets.map(|it| [it.0.encode_to_vec(), it.1.encode_to_vec()].concat());
        merged.flat_map(framed).collect()
    }

    pub fn trace(&mut self) -> Trace {
        Trace::read(&self.bytes()[..]).unwrap()
    }
}

/// A hundred frames, 10 ms apart. The shadows take `shadow(frame)`.
pub fn frames(shadow: impl Fn(u64) -> u64) -> Builder {
    let mut builder = Builder::default();
    for frame in 0..100 {
        let at = frame * 10 * MS;
        builder.stage("Graphics 0", "command_buffer", "frame", at, 8 * MS);
        builder.label("shadow map", at, shadow(frame));
        builder.stage("Graphics 0", "dispatch", "cull", at, MS / 2);
        builder.label("scene", at + 4 * MS, 3 * MS);
        builder.stage("Graphics 0", "dispatch", "cull", at + 4 * MS, MS / 4);
        builder.stage("Compute 0", "dispatch", "particles", at + 6 * MS, 4 * MS);
    }
    builder
}
