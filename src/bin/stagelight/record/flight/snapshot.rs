//! Writes the ring's pieces as a trace that reads as if it had begun with them.
//!
//! The layer's running totals are made to count from there too. Readers would otherwise take the
//! dropped stages for lost ones, and blame this trace for losses long past.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use prost::Message;
use stagelight_analysis::Packets;
use stagelight_format::trace_names::{ACCOUNT, CLOCK_ERROR, FINAL, STAGES_WRITTEN};
use stagelight_protos::rewrite::{Packet, Trigger};

use super::past::{Declared, Past};
use super::ring::Piece;
use crate::record::wire::{self, Writer};

struct Total {
    process: u32,
    counts_stages: bool,
    /// Until it is written. A total that stays at zero gets no track.
    descriptor: Option<Vec<u8>>,
    /// What the dropped past had added.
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
    /// By the uuid of their tracks.
    totals: BTreeMap<u64, Total>,
    /// By process.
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
    pub fn resume(&mut self, process: u32, past: Past, start: u64) -> io::Result<()> {
        self.stages.entry(process).or_default().dropped = past.stages;
        for extensions in past.extensions {
            if self.extensions.insert(extensions.clone()) {
                self.writer.write(Packet {
                    extensions: Some(extensions),
                    ..Packet::default()
                })?;
            }
        }
        for (time, event) in past.gpu_counters.into_values() {
            self.writer.write(Packet {
                timestamp: Some(time),
                counter_event: Some(event),
                ..Packet::default()
            })?;
        }
        for (uuid, declared) in past.tracks {
            let before = past.values.get(&uuid).map_or(0, |it| it.1);
            if !self.takes_as_total(process, &declared, before) {
                self.writer.declare(declared.descriptor)?;
            }
        }
        for (uuid, (time, value)) in past.values {
            if !self.totals.contains_key(&uuid) {
                self.writer
                    .write_value(uuid, time.max(start), value, Vec::new())?;
            }
        }
        Ok(())
    }

    fn takes_as_total(&mut self, process: u32, declared: &Declared, before: i64) -> bool {
        let name = declared.track.name();
        let is_total = name.starts_with(ACCOUNT) && name != CLOCK_ERROR;
        if is_total {
            let counts_stages = name == STAGES_WRITTEN;
            let dropped = self.stages.entry(process).or_default().dropped;
            let total = || Total {
                process,
                counts_stages,
                descriptor: Some(declared.descriptor.clone()),
                // Pieces are not cut where the totals are written.
                base: if counts_stages {
                    dropped as i64
                } else {
                    before
                },
                latest: 0,
            };
            let uuid = declared.track.uuid();
            self.totals.entry(uuid).or_insert_with(total);
        }
        is_total
    }

    pub fn add(&mut self, piece: &Piece) -> io::Result<()> {
        self.stages.entry(piece.process).or_default().kept += piece.stages;
        let mut packets = Packets::new(&piece.packets[..]);
        while let Some(bytes) = packets.next_packet()? {
            let packet = Packet::decode(bytes)?;
            let time = packet.timestamp();
            // The rest of such a packet stays, because it may be what starts the sequence afresh.
            let without = |field| wire::edit(bytes, field, |_| None);
            if let Some(declared) = packet.track.map(Declared::decode).transpose()?
                && self.takes_as_total(piece.process, &declared, 0)
            {
                self.writer.copy(&without(wire::TRACK)?)?;
            } else if let Some(event) = packet.track_event
                && let Some(total) = self.totals.get(&event.track_uuid())
            {
                let value = event.counter_value().saturating_sub(total.base).max(0);
                self.writer.copy(&without(wire::TRACK_EVENT)?)?;
                self.write_total(event.track_uuid(), time, value, event.categories)?;
            } else {
                self.writer.copy(bytes)?;
            }
        }
        Ok(())
    }

    /// Shows in the trace why it was saved.
    pub fn mark(&mut self, trigger: &str, time: u64) -> io::Result<()> {
        self.writer.write(Packet {
            timestamp: Some(time),
            trigger: Some(Trigger {
                name: Some(trigger.into()),
                producer: Some("stagelight".into()),
            }),
            ..Packet::default()
        })
    }

    /// Closes the accounts of a process that goes on running.
    pub fn settle(&mut self, process: u32, time: u64) -> io::Result<()> {
        let kept = self.stages.get(&process).map_or(0, |it| it.kept) as i64;
        let mut totals = self.totals.iter();
        match totals.find(|(_, it)| it.process == process && it.counts_stages) {
            Some((&uuid, total)) => {
                self.write_total(uuid, time, total.latest.max(kept), vec![FINAL.into()])
            }
            None => Ok(()),
        }
    }

    pub fn finish(self) -> io::Result<()> {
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
        let Some(total) = total.filter(|it| value > 0 || it.counts_stages) else {
            return Ok(());
        };
        total.latest = value;
        if let Some(descriptor) = total.descriptor.take() {
            self.writer.declare(descriptor)?;
        }
        self.writer.write_value(uuid, time, value, categories)
    }
}
