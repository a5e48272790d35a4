//! What a join needs to know of one run's trace.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::File;
use std::io::Seek;
use std::ops::Range;
use std::rc::Rc;

use anyhow::Result;
use prost::Message;
use stagelight_analysis::{Packets, Summary};
use stagelight_format::counters::statistics::is_statistic;
use stagelight_format::trace_names::extra::{COUNTER, FRAME, FRAME_ID, UNFINISHED, WAITS_FOR};
use stagelight_format::trace_names::{FRAME_KIND, NO_COUNTERS, track};
use stagelight_protos::rewrite::{self, CounterDescriptor, Extra, Packet};
use stagelight_protos::sequence_flags::STATE_CLEARED;
use xxhash_rust::xxh3::Xxh3Default;

use super::notice::Notice;
use crate::record::merge::process_of;

/// These follow from the work alone, so they tell apart stages that look alike.
const EXACT_STATISTICS: [&str; 3] = ["input_vertices", "input_primitives", "compute_invocations"];
/// Extra data that depends on timing.
const INCIDENTAL: [&str; 4] = [FRAME, FRAME_ID, UNFINISHED, WAITS_FOR];

#[derive(Default)]
pub struct Index {
    /// In the order in which they started.
    pub processes: BTreeMap<u32, Process>,
    /// Whether stages may be missing between others.
    pub has_holes: bool,
    pub counter_ids: HashSet<u32>,
    pub notices: BTreeSet<Notice>,
}

#[derive(Default)]
pub struct Process {
    pub name: String,
    pub pid: i32,
    pub uuid: u64,
    /// By their ids, which grow in the order of their creation.
    pub tracks: BTreeMap<u64, Track>,
    /// How many stages lack a value, by cause.
    pub gaps: BTreeMap<String, i64>,
}

#[derive(Default)]
pub struct Track {
    pub name: String,
    pub gpu_id: i32,
    pub holds_frames: bool,
    pub stages: Vec<Stage>,
}

pub struct Stage {
    pub event_id: u64,
    pub name: Rc<str>,
    pub time: Range<u64>,
    /// A hash of its kind, name and details.
    pub looks: u64,
    pub submission: u32,
    pub frame: Option<u64>,
    pub has_values: bool,
    /// Encoded `Extra`s: those of hardware counters, which no other run has.
    pub values: Vec<Vec<u8>>,
}

/// The name and the description of each interned id.
type Interned = HashMap<u64, (Rc<str>, String)>;

impl Index {
    /// The first run's own values are not kept, because they stay where they are.
    pub fn read(mut file: File, keeps_values: bool) -> Result<Self> {
        let losses = Summary::read(&file)?.integrity.losses();
        file.rewind()?;
        let mut index = Self {
            has_holes: !losses.is_empty(),
            ..Self::default()
        };
        let mut sequences: HashMap<u32, Interned> = HashMap::new();
        let mut gap_tracks = HashMap::new();
        let mut packets = Packets::new(file);
        while let Some(bytes) = packets.next_packet()? {
            let packet = Packet::decode(bytes)?;
            let (sequence, time) = (packet.sequence(), packet.timestamp());
            let process = index.processes.entry(process_of(sequence)).or_default();
            let interned = sequences.entry(sequence).or_default();
            if packet.flags() & STATE_CLEARED != 0 {
                interned.clear();
            }
            for it in packet.interned.iter().flat_map(|it| &it.specifications) {
                interned.insert(it.iid(), (it.name().into(), it.description().into()));
            }
            if let Some(stage) = packet.stage {
                index.has_holes |= !process.add(stage, time, interned, keeps_values)?;
            }
            if let Some(track) = packet.track {
                let track = rewrite::Track::decode(&track[..])?;
                if let Some(it) = &track.process {
                    (process.name, process.pid) = (it.name().into(), it.pid());
                    process.uuid = track.uuid();
                } else if let Some(cause) = track.name().strip_prefix(NO_COUNTERS) {
                    gap_tracks.insert(track.uuid(), cause.to_owned());
                }
            }
            if let Some(event) = packet.track_event {
                if let Some(cause) = gap_tracks.get(&event.track_uuid()) {
                    process.gaps.insert(cause.clone(), event.counter_value());
                }
                index.notices.extend(Notice::of(&event));
            }
            if let Some(descriptor) = packet.counter_event.and_then(|it| it.descriptor) {
                let entries = CounterDescriptor::decode(&descriptor[..])?.entries;
                index.counter_ids.extend(entries.iter().map(|it| it.id()));
            }
        }
        index.processes.retain(|_, it| !it.tracks.is_empty());
        Ok(index)
    }

    pub fn gpu_ids(&self) -> BTreeSet<i32> {
        let tracks = self.processes.values().flat_map(|it| it.tracks.values());
        tracks.map(|it| it.gpu_id).collect()
    }
}

impl Process {
    /// Returns false if the stage's names are not known.
    fn add(
        &mut self,
        event: rewrite::Stage,
        start: u64,
        interned: &Interned,
        keeps_values: bool,
    ) -> Result<bool> {
        let [Some((track_name, _)), Some((name, kind))] =
            [event.track_iid(), event.stage_iid()].map(|id| interned.get(&id))
        else {
            return Ok(false);
        };
        let track = self.tracks.entry(event.track_iid());
        let track = track.or_insert_with(|| Track {
            name: track_name.to_string(),
            gpu_id: event.gpu_id(),
            holds_frames: kind == FRAME_KIND,
            stages: Vec::new(),
        });
        let mut stage = Stage {
            event_id: event.event_id(),
            name: name.clone(),
            time: start..start + event.duration(),
            looks: 0,
            submission: event.submission(),
            frame: None,
            has_values: false,
            values: Vec::new(),
        };
        let mut looks = Xxh3Default::new();
        looks.update(format!("{kind} {name}\0").as_bytes());
        for bytes in event.extras {
            let extra = Extra::decode(&bytes[..])?;
            let counter = extra.name().strip_prefix(COUNTER);
            stage.has_values |= counter.is_some();
            match counter {
                None if extra.name() == FRAME => stage.frame = extra.value().parse().ok(),
                None if INCIDENTAL.contains(&extra.name()) => {}
                None => looks.update(&bytes),
                Some(name) if EXACT_STATISTICS.contains(&name) => looks.update(&bytes),
                Some(name) if is_statistic(name) => {}
                Some(_) => stage.values.extend(keeps_values.then_some(bytes)),
            }
        }
        stage.looks = looks.digest();
        track.stages.push(stage);
        Ok(true)
    }

    /// From the start of its first stage to the end of its last.
    pub fn time(&self) -> Range<u64> {
        let times = || (self.tracks.values().flat_map(|it| &it.stages)).map(|it| &it.time);
        let start = times().map(|it| it.start).min().unwrap_or(0);
        start..times().map(|it| it.end).max().unwrap_or(start)
    }

    /// The track's name without the pid, which differs from run to run.
    pub fn stable_name(&self, track: &Track) -> String {
        let parts = track::parts(&track.name, self.pid);
        parts.map_or_else(|| track.name.clone(), |it| it.join(track::SEPARATOR))
    }
}
