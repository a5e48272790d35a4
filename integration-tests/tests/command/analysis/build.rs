//! Traces made to order.

use std::io::Write;

use stagelight_analysis::Trace;
use stagelight_format::level::{Kind, Level};
use stagelight_format::trace_names;
use stagelight_protos::facts::account::Subject;
use stagelight_protos::facts::queue_track::Lane;
use stagelight_protos::facts::{Account, Coverage, QueueTrack};
use stagelight_protos::perfetto::clock_snapshot::Clock;
use stagelight_protos::perfetto::{
    ClockSnapshot, GpuRenderStageEvent, InternedData, InternedGpuRenderStageSpecification,
    InternedGraphicsContext, TracePacket, TrackDescriptor, TrackEvent,
};
pub use stagelight_protos::sequence_flags::{NEEDS_STATE, STATE_CLEARED};

pub const MS: u64 = 1_000_000;
/// Where made-up traces begin on the boot clock.
pub const EPOCH: u64 = 5000 * MS;

pub fn encode(packets: &[TracePacket]) -> Vec<u8> {
    let mut bytes = Vec::new();
    prost::encoding::message::encode_repeated(stagelight_protos::PACKET_FIELD, packets, &mut bytes);
    bytes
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

pub fn named(iid: u64, name: &str, description: &str) -> InternedGpuRenderStageSpecification {
    InternedGpuRenderStageSpecification {
        iid: Some(iid),
        name: Some(name.into()),
        description: Some(description.into()),
        ..Default::default()
    }
}

pub fn event(queue: u64, stage: u64, duration: u64) -> GpuRenderStageEvent {
    GpuRenderStageEvent {
        event_id: Some(duration),
        duration: Some(duration),
        hw_queue_iid: Some(queue),
        stage_iid: Some(stage),
        ..GpuRenderStageEvent::default()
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
    pub packets: Vec<TracePacket>,
    pub driver: &'static str,
    /// Without this, the trace does not say what was watched, as one of the first release.
    coverage: Option<Coverage>,
    stages: u64,
}

impl Builder {
    /// Begins a trace that says at which level it was recorded, and that compiles were watched.
    pub fn watching(level: Level) -> Self {
        let coverage = Coverage {
            level: level.to_fact().into(),
            compiles: true,
        };
        Self {
            coverage: Some(coverage),
            ..Self::default()
        }
    }

    /// `start` counts from [`EPOCH`].
    pub fn stage(
        &mut self,
        queue: &str,
        kind: &str,
        name: &str,
        start: u64,
        duration: u64,
    ) -> &mut Self {
        self.stage_in_lane((queue, Lane::Work), kind, name, start, duration)
    }

    pub fn stage_in_lane(
        &mut self,
        (queue, lane): (&str, Lane),
        kind: &str,
        name: &str,
        start: u64,
        duration: u64,
    ) -> &mut Self {
        self.stages += u64::from(kind != "frame");
        let track = QueueTrack {
            queue: queue.into(),
            lane: lane.into(),
            process: "game".into(),
            device: "Card".into(),
            model: "Card".into(),
            driver: self.driver.into(),
        };
        let track_name = trace_names::queue_track(&track, 42);
        let track_id = u64::from(xxhash_rust::xxh3::xxh3_64(track_name.as_bytes()) as u32 | 1);
        let track = InternedGpuRenderStageSpecification {
            stagelight_track: Some(track),
            ..named(track_id, &track_name, "")
        };
        let stage = InternedGpuRenderStageSpecification {
            stagelight_kind: Some(Kind::named(kind).unwrap().to_fact().into()),
            ..named(2, name, kind)
        };
        self.push(TracePacket {
            interned_data: Some(InternedData {
                gpu_specifications: vec![track, stage],
                graphics_contexts: vec![InternedGraphicsContext {
                    iid: Some(1),
                    pid: Some(42),
                    api: None,
                }],
                ..InternedData::default()
            }),
            gpu_render_stage_event: Some(GpuRenderStageEvent {
                context: Some(1),
                ..event(track_id, 2, duration)
            }),
            ..packet(2, EPOCH + start, STATE_CLEARED)
        })
    }

    pub fn push(&mut self, packet: TracePacket) -> &mut Self {
        self.packets.push(packet);
        self
    }

    pub fn label(&mut self, name: &str, start: u64, duration: u64) -> &mut Self {
        self.stage("Graphics 0", "label", name, start, duration)
    }

    pub fn account(&mut self, subject: Subject, cause: &str, value: u64) -> &mut Self {
        let account = Account {
            coverage: self.coverage.filter(|_| subject == Subject::StagesWritten),
            ..Account::of(subject, cause)
        };
        let name = trace_names::account(&account);
        let uuid = Some(xxhash_rust::xxh3::xxh3_64(name.as_bytes()));
        self.push(TracePacket {
            track_descriptor: Some(TrackDescriptor {
                uuid,
                name: Some(name),
                stagelight_account: Some(account),
                ..TrackDescriptor::default()
            }),
            track_event: Some(TrackEvent {
                track_uuid: uuid,
                categories: vec!["final".into()],
                counter_value: Some(value as i64),
                ..TrackEvent::default()
            }),
            ..packet(2, EPOCH, 0)
        })
    }

    pub fn bytes(&mut self) -> Vec<u8> {
        encode(
            &self
                .account(Subject::StagesWritten, "", self.stages)
                .packets,
        )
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
