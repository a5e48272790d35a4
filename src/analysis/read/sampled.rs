//! Reads what is sampled beside the GPU's work: sensors, stacks, running times and censuses.

use std::collections::BTreeMap;

use prost::Message;
use stagelight_format::counters::sensors::Sensor;
use stagelight_format::facts::{MemoryCensus, Telemetry};
use stagelight_protos::sampled::TracePacket;

use super::catalogue::Catalogue;
use super::stacks::StackReader;
use crate::trace::{LeftOut, SensorTrack};
use crate::{Census, Process, Resources, Trace};

#[derive(Default)]
pub struct Sampled {
    pub left_out: LeftOut,
    pub samples_lost: u64,
    pub stacks: StackReader,
    /// Each track goes by its GPU's id, its process's id or 0, and its sensor.
    sensors: BTreeMap<(i32, u32, Sensor), SensorTrack>,
    censuses: Vec<Census>,
    process_times: BTreeMap<i32, Vec<(u64, u64)>>,
}

impl Sampled {
    /// Unless it `keeps` them, this only notes what is missing.
    pub fn add(&mut self, sequence: u32, time: u64, bytes: &[u8], keeps: bool) {
        let Ok(packet) = TracePacket::decode(bytes) else {
            return;
        };
        let lost = packet
            .perf_sample
            .as_ref()
            .map_or(0, |sample| sample.kernel_records_lost());
        self.samples_lost = self.samples_lost.saturating_add(lost);
        if let Some(telemetry) = &packet.stagelight_telemetry {
            self.note_left_out(telemetry);
        }
        self.stacks.add(sequence, time, &packet, keeps);
        if !keeps {
            return;
        }
        if let Some(telemetry) = &packet.stagelight_telemetry {
            self.add_readings(time, telemetry);
        }
        if let Some(process) = packet.stagelight_process_time {
            self.process_times
                .entry(process.pid as i32)
                .or_default()
                .push((time, process.running_ns));
        }
        self.censuses.extend(
            packet
                .stagelight_memory_census
                .map(|facts| census(time, facts)),
        );
    }

    fn note_left_out(&mut self, telemetry: &Telemetry) {
        for left_out in &telemetry.left_out {
            if let Some(sensor) = Sensor::with_id(left_out.sensor) {
                let causes = self.left_out.0.entry(telemetry.device.clone()).or_default();
                causes
                    .entry(sensor)
                    .or_insert_with(|| left_out.cause.clone());
            }
        }
    }

    fn add_readings(&mut self, time: u64, telemetry: &Telemetry) {
        // No sensor comes near this bound, and within it no sum can overflow.
        for reading in telemetry
            .readings
            .iter()
            .filter(|reading| reading.value.abs() < u64::MAX as f64)
        {
            let Some(sensor) = Sensor::with_id(reading.sensor) else {
                continue;
            };
            let track = self
                .sensors
                .entry((telemetry.gpu_id, telemetry.pid, sensor));
            let track = track.or_insert_with(|| SensorTrack {
                gpu: telemetry.device.clone(),
                gpu_id: telemetry.gpu_id,
                process: None,
                sensor,
                period: telemetry.period_ns,
                readings: Vec::new(),
            });
            track.readings.push((time, reading.value));
        }
    }

    pub fn finish(mut self, catalogue: &Catalogue, trace: &mut Trace) {
        for ((_, pid, _), mut track) in self.sensors {
            track.process = (pid != 0).then(|| catalogue.process(pid as i32));
            track.readings.sort_by_key(|&(time, _)| time);
            trace.sensors.push(track);
        }
        for census in &mut self.censuses {
            census.process = catalogue.process(census.process.pid);
        }
        self.censuses
            .sort_by_key(|census| (census.process.pid, census.time));
        self.process_times
            .values_mut()
            .for_each(|times| times.sort_unstable());
        trace.censuses = self.censuses;
        trace.process_times = self.process_times;
        trace.left_out = self.left_out;
        trace.stacks = self.stacks.finish();
    }
}

fn census(time: u64, facts: MemoryCensus) -> Census {
    let resources = facts.groups.into_iter().map(|group| Resources {
        kind: if group.is_image { "image" } else { "buffer" },
        name: Some(group.name).filter(|name| !name.is_empty()),
        bytes: group.bytes,
        count: group.count,
    });
    Census {
        process: Process {
            name: None,
            pid: facts.pid as i32,
        },
        time,
        allocated: facts.allocated_bytes,
        never_bound: facts.never_bound_bytes,
        unknown: facts.unknown_bytes,
        resources: resources.collect(),
        cut: facts.is_cut,
    }
}
