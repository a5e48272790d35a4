//! Writes the first run's trace again, with what the later runs add.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;

use anyhow::Result;
use prost::Message;
use stagelight_analysis::Packets;
use stagelight_format::counters::Device;
use stagelight_format::encode::descriptor_of;
use stagelight_format::trace_names::NO_COUNTERS;
use stagelight_format::trace_names::extra::COUNTER;
use stagelight_format::trace_names::notice::{self, COUNTERS, OTHER_PASS, SUMMABLE};
use stagelight_protos::rewrite::counter_event::Sample;
use stagelight_protos::rewrite::track_event::Annotation;
use stagelight_protos::rewrite::{self, CounterEvent, Extra, Packet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Join;
use super::index::{Process, Track};
use super::notice::{NOT_RUN, Notice, annotation};
use crate::record::wire::{self, Writer};

/// What the runs have collected between them, by the counters' names.
pub struct Coverage<'a> {
    pub devices: &'a [Device],
    /// By later runs.
    pub added: Vec<&'a str>,
    pub left_out: Vec<&'a str>,
}

impl Join {
    pub fn write(&self, first: File, joined: File, coverage: &Coverage) -> Result<()> {
        let mut writer = Writer::new(joined);
        let notice_place = self.copy(first, &mut writer, coverage)?;
        writer.begin_own_sequence()?;

        let not_run = (!coverage.left_out.is_empty()).then(|| Notice {
            reason: Some(NOT_RUN.into()),
            counters: coverage.left_out.iter().map(|&it| it.into()).collect(),
        });
        if let Some((time, track)) = notice_place {
            for notice in self.notices.iter().chain(&not_run) {
                writer.write_event(time, notice.to_event(track))?;
            }
        }
        let mut unused_ids = (1..).filter(|id| !self.first.counter_ids.contains(id));
        for process in self.first.processes.values() {
            write_gaps(&mut writer, process)?;
            for track in process.tracks.values() {
                write_tracks(&mut writer, track, coverage.devices, &mut unused_ids)?;
            }
        }
        Ok(writer.finish()?)
    }

    /// Returns the time and the track of the first notice about other passes, which it removes.
    fn copy(
        &self,
        first: File,
        writer: &mut Writer<File>,
        coverage: &Coverage,
    ) -> Result<Option<(u64, u64)>> {
        let tracks = (self.first.processes.values()).flat_map(|it| it.tracks.values());
        let stages = tracks.flat_map(|it| &it.stages);
        let gaining = stages.filter(|it| !it.values.is_empty());
        let values: HashMap<_, _> = gaining.map(|it| (it.event_id, &it.values)).collect();
        let refused = |name: &&str| {
            let mut refused = self.notices.iter().flat_map(|it| &it.counters);
            refused.any(|it| it == name)
        };
        let added: Vec<_> = coverage
            .added
            .iter()
            .copied()
            .filter(|it| !refused(it))
            .collect();
        let offered = || coverage.devices.iter().flat_map(|it| &it.listing.counters);
        let sums = |name: &&str| offered().any(|it| it.name == *name && it.sums);
        let summable: Vec<_> = added.iter().copied().filter(sums).collect();

        let mut notice_place = None;
        let mut packets = Packets::new(first);
        while let Some(bytes) = packets.next_packet()? {
            let packet = Packet::decode(bytes)?;
            let gained = (packet.stage.as_ref()).and_then(|it| values.get(&it.event_id()));
            let notice = packet.track_event.as_ref().and_then(Notice::of);
            let log = packet.log.as_ref().map_or("", |it| it.text());
            let edited = match (gained, notice) {
                (Some(&extras), _) => {
                    let more = rewrite::Stage {
                        extras: extras.clone(),
                        ..Default::default()
                    };
                    let extend = |stage: &[u8]| Some([stage, &more.encode_to_vec()].concat());
                    wire::edit(bytes, wire::STAGE, extend)?
                }
                (_, Some(notice)) if notice.is_of_other_passes() => {
                    let track = packet.track_event.as_ref().map_or(0, |it| it.track_uuid());
                    notice_place.get_or_insert((packet.timestamp(), track));
                    wire::edit(bytes, wire::TRACK_EVENT, |_| None)?
                }
                (_, Some(notice)) if notice.reason.is_none() => {
                    wire::edit(bytes, wire::TRACK_EVENT, |it| {
                        with_counters(it, &added, &summable)
                    })?
                }
                _ if log.contains(": left out ") && log.contains(OTHER_PASS) => {
                    wire::edit(bytes, wire::LOG, |_| None)?
                }
                _ => bytes.to_vec(),
            };
            writer.copy(&edited)?;
        }
        Ok(notice_place)
    }
}

fn with_counters(event: &[u8], added: &[&str], summable: &[&str]) -> Option<Vec<u8>> {
    let replace = |bytes: &[u8]| {
        let list = Annotation::decode(bytes).ok()?;
        let more = match list.name() {
            COUNTERS => added,
            SUMMABLE => summable,
            _ => return Some(bytes.to_vec()),
        };
        let own = Some(list.text()).filter(|it| !it.is_empty());
        let all = notice::list(&[own.as_slice(), more].concat());
        Some(annotation(list.name(), &all).encode_to_vec())
    };
    wire::edit(event, wire::ANNOTATIONS, replace).ok()
}

fn write_gaps(writer: &mut Writer<File>, process: &Process) -> Result<()> {
    for (cause, &stages) in &process.gaps {
        let name = format!("{NO_COUNTERS}{cause}");
        let uuid = xxh3_64_with_seed(name.as_bytes(), process.uuid);
        let track = rewrite::Track {
            uuid: Some(uuid),
            name: Some(name),
            parent_uuid: Some(process.uuid),
            counter: Some(Vec::new()),
            ..Default::default()
        };
        writer.declare(track.encode_to_vec())?;
        writer.write_value(uuid, process.time().end, stages, Vec::new())?;
    }
    Ok(())
}

/// As the layer does: a sample holds for the time that ends with it, and a 0 marks idle time.
fn write_tracks(
    writer: &mut Writer<File>,
    track: &Track,
    devices: &[Device],
    unused_ids: &mut impl Iterator<Item = u32>,
) -> Result<()> {
    let device = devices.iter().find(|it| it.listing.gpu_id == track.gpu_id);
    let offered = device.map_or(&[][..], |it| &it.listing.counters);
    let mut write = |time, descriptor, samples: Vec<Sample>| match (&descriptor, samples.len()) {
        (None, 0) => Ok(()),
        _ => writer.write(Packet {
            timestamp: Some(time),
            counter_event: Some(CounterEvent {
                descriptor,
                samples,
                gpu_id: Some(track.gpu_id),
            }),
            ..Packet::default()
        }),
    };
    // Each counter's id, and the time of its latest sample.
    let mut declared: BTreeMap<&str, (u32, Option<u64>)> = BTreeMap::new();
    let mut latest = 0;
    for stage in track.stages.iter().filter(|it| !it.values.is_empty()) {
        let (start, end) = (stage.time.start.max(latest), stage.time.end.max(latest));
        let (mut new, mut zeros, mut values) = (Vec::new(), Vec::new(), Vec::new());
        for bytes in &stage.values {
            let extra = Extra::decode(&bytes[..])?;
            let name = extra.name().strip_prefix(COUNTER);
            let Some(counter) = offered.iter().find(|it| Some(&*it.name) == name) else {
                continue;
            };
            let (id, sampled) = declared.entry(&counter.name).or_insert_with(|| {
                let id = unused_ids.next().unwrap_or_default();
                new.push((id, format!("{} · {}", counter.name, track.name), counter));
                (id, None)
            });
            zeros.extend((sampled.replace(end) != Some(start)).then(|| sample(*id, "0")));
            values.push(sample(*id, extra.value()));
        }
        let descriptor = (!new.is_empty()).then(|| descriptor_of(new));
        write(start, descriptor, Vec::new())?;
        write(start, None, zeros)?;
        write(end, None, values)?;
        latest = end;
    }
    Ok(())
}

fn sample(id: u32, value: &str) -> Sample {
    let integer = value.parse().ok();
    Sample {
        id: Some(id),
        integer,
        real: value.parse().ok().filter(|_| integer.is_none()),
    }
}
