//! Reads what a join needs to know of one run's trace.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::io::Seek;
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use prost::Message;
use stagelight_analysis::{Packets, Summary};
use stagelight_format::counters::statistics::is_statistic;
use stagelight_format::trace_names::extra::{COUNTER, FRAME, FRAME_ID, UNFINISHED, WAITS_FOR};
use stagelight_protos::facts::account::Subject;
use stagelight_protos::facts::{CounterNotice, QueueTrack, StageKind};
use stagelight_protos::join::TracePacket;
use stagelight_protos::perfetto::gpu_render_stage_event::ExtraData;
use stagelight_protos::perfetto::{GpuRenderStageEvent, InternedGpuRenderStageSpecification};
use stagelight_protos::sequence_flags::STATE_CLEARED;
use xxhash_rust::xxh3::Xxh3Default;

use crate::record::merge::process_of;

/// These statistics follow from the work alone, so they tell apart stages that look alike.
const EXACT_STATISTICS: [&str; 3] = ["input_vertices", "input_primitives", "compute_invocations"];
/// This extra data depends on timing, so it may differ between runs of the same work.
const INCIDENTAL_EXTRAS: [&str; 4] = [FRAME, FRAME_ID, UNFINISHED, WAITS_FOR];

#[derive(Default)]
pub struct Index {
    /// The processes are in the order in which they started.
    pub processes: BTreeMap<u32, Process>,
    /// This is true if stages may be missing between others.
    pub has_holes: bool,
    pub counter_ids: HashSet<u32>,
    /// Each notice is here once.
    pub notices: Vec<CounterNotice>,
}

#[derive(Default)]
pub struct Process {
    pub name: String,
    /// The group of the accounts has this uuid.
    pub accounts: u64,
    /// The tracks are keyed by their ids, which grow in the order of their creation.
    pub tracks: BTreeMap<u64, Track>,
    /// For each cause, this many stages lack a value.
    pub gaps: BTreeMap<String, i64>,
}

pub struct Track {
    pub name: String,
    /// Unlike the name, which holds a pid, this is the same in every run.
    pub identity: QueueTrack,
    pub gpu_id: i32,
    pub holds_frames: bool,
    pub stages: Vec<Stage>,
}

pub struct Stage {
    pub event_id: u64,
    pub name: Rc<str>,
    pub time: Range<u64>,
    /// This is a hash of the stage's kind, name and details.
    pub fingerprint: u64,
    pub submission: u32,
    pub frame: Option<u64>,
    pub has_values: bool,
    /// These are the values of hardware counters, which no other run has.
    pub values: Vec<ExtraData>,
}

/// Holds what an interned id stands for: a track, or the name and kind of a stage.
struct Interned {
    name: Rc<str>,
    kind: StageKind,
    track: Option<QueueTrack>,
}

impl From<InternedGpuRenderStageSpecification> for Interned {
    fn from(specification: InternedGpuRenderStageSpecification) -> Self {
        Self {
            name: specification.name().into(),
            kind: specification.stagelight_kind(),
            track: specification.stagelight_track,
        }
    }
}

impl Index {
    /// The first run's own values need not be kept, because they stay where they are.
    pub fn read(mut file: File, keeps_values: bool) -> Result<Self> {
        let losses = Summary::read(&file)?.integrity.losses();
        file.rewind()?;
        let mut index = Self {
            has_holes: !losses.is_empty(),
            ..Self::default()
        };
        let mut sequences: HashMap<u32, HashMap<u64, Interned>> = HashMap::new();
        let mut gap_causes = HashMap::new();
        let mut packets = Packets::new(file);
        while let Some(bytes) = packets.next_packet()? {
            let packet = TracePacket::decode(bytes)?;
            let (sequence, time) = (packet.trusted_packet_sequence_id(), packet.timestamp());
            let process = index.processes.entry(process_of(sequence)).or_default();
            let interned = sequences.entry(sequence).or_default();
            if packet.sequence_flags() & STATE_CLEARED != 0 {
                interned.clear();
            }
            for specification in packet.interned_data.unwrap_or_default().gpu_specifications {
                interned.insert(specification.iid(), specification.into());
            }
            if let Some(event) = packet.gpu_render_stage_event.or(packet.stagelight_frame) {
                let ids = [event.hw_queue_iid(), event.stage_iid()];
                match ids.map(|id| interned.get(&id)) {
                    [Some(track), Some(stage)] => {
                        process.add(event, time, track, stage, keeps_values)
                    }
                    _ => index.has_holes = true,
                }
            }
            if let Some(track) = packet.track_descriptor {
                if let Some(descriptor) = &track.process {
                    process.name = descriptor.process_name().into();
                } else if let Some(account) = &track.stagelight_account {
                    process.accounts = track.parent_uuid();
                    if account.subject() == Subject::StagesWithoutCounters {
                        gap_causes.insert(track.uuid(), account.cause.clone());
                    }
                }
            }
            if let Some(event) = packet.track_event
                && let Some(cause) = gap_causes.get(&event.track_uuid())
            {
                process.gaps.insert(cause.clone(), event.counter_value());
            }
            if let Some(notice) = packet.stagelight_counter_notice
                && !index.notices.contains(&notice)
            {
                index.notices.push(notice);
            }
            if let Some(event) = packet.gpu_counter_event {
                let specs = event.counter_descriptor.unwrap_or_default().specs;
                index
                    .counter_ids
                    .extend(specs.iter().map(|spec| spec.counter_id()));
            }
        }
        index
            .processes
            .retain(|_, process| !process.tracks.is_empty());
        Ok(index)
    }

    pub fn tracks(&self) -> impl Iterator<Item = &Track> {
        self.processes
            .values()
            .flat_map(|process| process.tracks.values())
    }
}

impl Process {
    fn add(
        &mut self,
        event: GpuRenderStageEvent,
        start: u64,
        track: &Interned,
        specification: &Interned,
        keeps_values: bool,
    ) {
        let Interned { name, kind, .. } = specification;
        let track = self
            .tracks
            .entry(event.hw_queue_iid())
            .or_insert_with(|| Track {
                name: track.name.to_string(),
                // Another producer's track has only its name.
                identity: track.track.clone().unwrap_or_else(|| QueueTrack {
                    queue: track.name.to_string(),
                    ..QueueTrack::default()
                }),
                gpu_id: event.gpu_id(),
                holds_frames: *kind == StageKind::Frame,
                stages: Vec::new(),
            });
        let mut stage = Stage {
            event_id: event.event_id(),
            name: name.clone(),
            time: start..start + event.duration(),
            fingerprint: 0,
            submission: event.submission_id(),
            frame: None,
            has_values: false,
            values: Vec::new(),
        };
        let mut fingerprint = Xxh3Default::new();
        fingerprint.update(format!("{kind:?} {name}\0").as_bytes());
        for extra in event.extra_data {
            let counter = extra.name().strip_prefix(COUNTER);
            stage.has_values |= counter.is_some();
            match counter {
                None if extra.name() == FRAME => stage.frame = extra.value().parse().ok(),
                None if INCIDENTAL_EXTRAS.contains(&extra.name()) => {}
                Some(name) if !is_statistic(name) => {
                    stage.values.extend(keeps_values.then_some(extra));
                }
                Some(name) if !EXACT_STATISTICS.contains(&name) => {}
                _ => fingerprint.update(&extra.encode_to_vec()),
            }
        }
        stage.fingerprint = fingerprint.digest();
        track.stages.push(stage);
    }

    /// Returns the time from the start of the process's first stage to the end of its last.
    pub fn time(&self) -> Range<u64> {
        let stages = || self.tracks.values().flat_map(|track| &track.stages);
        let start = stages().map(|stage| stage.time.start).min().unwrap_or(0);
        start..stages().map(|stage| stage.time.end).max().unwrap_or(start)
    }
}
