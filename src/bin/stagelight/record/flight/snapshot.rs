//! Writes the ring's pieces as a trace that reads as if it had begun with them.
//!
//! The layer's running totals are made to count from there too. Readers would otherwise take the
//! dropped stages for lost ones, and blame this trace for losses long past.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use prost::Message;
use stagelight_analysis::Packets;
use stagelight_format::trace_names::category;
use stagelight_protos::facts::Recording;
use stagelight_protos::facts::account::Subject;
use stagelight_protos::fields::TracePacket as PacketField;
use stagelight_protos::perfetto::{ExtensionDescriptor, TracePacket, TrackDescriptor, Trigger};
use stagelight_protos::ring;

use super::past::Past;
use super::ring::Piece;
use crate::record::wire::{self, Writer};

struct RunningTotal {
    process: u32,
    counts_stages: bool,
    /// The descriptor waits here for the first value, so a total that stays at zero gets no track.
    unwritten_track: Option<TrackDescriptor>,
    /// The dropped pieces had added this much.
    base: i64,
    latest: i64,
}

#[derive(Default)]
struct Stages {
    dropped: u64,
    kept: u64,
}

pub struct Snapshot<W: Write> {
    writer: Writer<W>,
    /// Each total is found by the uuid of its track.
    totals: BTreeMap<u64, RunningTotal>,
    /// The stages are counted for each process.
    stages: BTreeMap<u32, Stages>,
    extensions: BTreeSet<Vec<u8>>,
}

impl<W: Write> Snapshot<W> {
    pub fn new<'a>(file: W, service: impl Iterator<Item = &'a [u8]>) -> io::Result<Self> {
        let mut snapshot = Self {
            writer: Writer::new(file),
            totals: BTreeMap::new(),
            stages: BTreeMap::new(),
            extensions: BTreeSet::new(),
        };
        for packet in service {
            snapshot.writer.copy(packet)?;
        }
        snapshot.writer.begin_own_sequence()?;
        Ok(snapshot)
    }

    /// States again, as of `start`, what the process's dropped packets said.
    pub fn restate_past(&mut self, process: u32, past: Past, start: u64) -> io::Result<()> {
        self.stages.entry(process).or_default().dropped = past.stages;
        for schema in past.extensions {
            if self.extensions.insert(schema.clone()) {
                self.writer.write(TracePacket {
                    extension_descriptor: Some(ExtensionDescriptor {
                        extension_set: Some(schema),
                    }),
                    ..TracePacket::default()
                })?;
            }
        }
        for packet in past.about {
            self.writer.copy(&packet)?;
        }
        for (time, declaration) in past.gpu_counters.into_values() {
            self.writer.write(TracePacket {
                timestamp: Some(time),
                gpu_counter_event: Some(declaration),
                ..TracePacket::default()
            })?;
        }
        for (uuid, track) in past.tracks {
            if is_running_total(&track) {
                let last_value = past.values.get(&uuid).map_or(0, |last| last.value);
                self.add_total(process, track, last_value);
            } else {
                self.writer.describe_track(track)?;
            }
        }
        for (uuid, last) in past.values {
            if !self.totals.contains_key(&uuid) {
                let time = last.time.max(start);
                self.writer
                    .write_counter_value(uuid, time, last.value, Vec::new())?;
            }
        }
        Ok(())
    }

    fn add_total(&mut self, process: u32, track: TrackDescriptor, last_dropped_value: i64) {
        let counts_stages = subject_of(&track) == Some(Subject::StagesWritten);
        // Pieces are not cut where the totals are written, so the stages are counted anew.
        let base = if counts_stages {
            self.stages.entry(process).or_default().dropped as i64
        } else {
            last_dropped_value
        };
        self.totals.entry(track.uuid()).or_insert(RunningTotal {
            process,
            counts_stages,
            unwritten_track: Some(track),
            base,
            latest: 0,
        });
    }

    pub fn add(&mut self, piece: &Piece) -> io::Result<()> {
        self.stages.entry(piece.process).or_default().kept += piece.stages;
        let mut packets = Packets::new(&piece.packets[..]);
        while let Some(bytes) = packets.next_packet()? {
            let packet = ring::TracePacket::decode(bytes)?;
            let time = packet.timestamp();
            // The rest of a changed packet stays, because it may start the sequence afresh.
            if let Some(track) = packet.track_descriptor.filter(is_running_total) {
                self.add_total(piece.process, track, 0);
                self.writer
                    .copy(&wire::without(bytes, PacketField::TrackDescriptor)?)?;
            } else if let Some(event) = packet.track_event
                && let Some(total) = self.totals.get(&event.track_uuid())
            {
                let value = event.counter_value().saturating_sub(total.base).max(0);
                self.writer
                    .copy(&wire::without(bytes, PacketField::TrackEvent)?)?;
                self.write_total(event.track_uuid(), time, value, event.categories)?;
            } else {
                self.writer.copy(bytes)?;
            }
        }
        Ok(())
    }

    /// Shows in the trace why it was saved.
    pub fn mark_trigger(&mut self, name: &str, time: u64) -> io::Result<()> {
        self.writer.write(TracePacket {
            timestamp: Some(time),
            trigger: Some(Trigger {
                trigger_name: Some(name.into()),
                producer_name: Some("stagelight".into()),
            }),
            ..TracePacket::default()
        })
    }

    /// Closes the accounts of a process that goes on running.
    pub fn close_accounts(&mut self, process: u32, time: u64) -> io::Result<()> {
        let kept = self.stages.get(&process).map_or(0, |stages| stages.kept) as i64;
        let mut totals = self.totals.iter();
        let found = totals.find(|(_, total)| total.process == process && total.counts_stages);
        let Some((&uuid, total)) = found else {
            return Ok(());
        };
        let value = total.latest.max(kept);
        self.write_total(uuid, time, value, vec![category::FINAL.into()])
    }

    /// What arrived up to `cut` has been left out.
    pub fn finish(mut self, cut: Option<u64>) -> io::Result<()> {
        self.writer.write(wire::recording_packet(Recording {
            cut_ns: cut,
            was_stopped: true,
            ..Recording::default()
        }))?;
        self.writer.finish()
    }

    fn write_total(
        &mut self,
        uuid: u64,
        time: u64,
        value: i64,
        categories: Vec<String>,
    ) -> io::Result<()> {
        let total = self.totals.get_mut(&uuid);
        let Some(total) = total.filter(|total| value > 0 || total.counts_stages) else {
            return Ok(());
        };
        total.latest = value;
        if let Some(track) = total.unwritten_track.take() {
            self.writer.describe_track(track)?;
        }
        self.writer
            .write_counter_value(uuid, time, value, categories)
    }
}

fn subject_of(track: &TrackDescriptor) -> Option<Subject> {
    Some(track.stagelight_account.as_ref()?.subject())
}

fn is_running_total(track: &TrackDescriptor) -> bool {
    subject_of(track).is_some_and(|subject| subject != Subject::ClockError)
}
