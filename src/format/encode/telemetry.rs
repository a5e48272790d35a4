//! Encodes the readings of a card's sensors as GPU counters.

use stagelight_protos::fields::{GpuCounter, GpuCounterEvent, TracePacket};

use super::counter_descriptor::{Entry, describe};
use super::identity::reserve_counter_ids;
use super::sequence::PacketSink;
use super::tracks::TrackPackets;
use super::wire::Encoder;
use crate::counters::sensors::{Sensor, Sensors};
use crate::facts::Telemetry;
use crate::timeline::{LogLine, Severity};
use crate::trace_names::{self, SEPARATOR};

/// An id may be declared only once, and a ring buffer must get the declaration again. So it is
/// repeated under new ids this often, and readers join the tracks by name.
const DECLARATION_LIFETIME_NS: u64 = 1_000_000_000;

/// Holds what a session has written about one card, or about the process's use of it.
#[derive(Default)]
pub struct SensorTracks {
    first_id: u32,
    /// These have a track, which begins with the first reading that is not 0.
    shown: Sensors,
    declaration_expires: u64,
    /// The log has said why these are left out.
    logged: Sensors,
}

impl SensorTracks {
    pub fn write(
        &mut self,
        packets: &mut TrackPackets<impl PacketSink>,
        time: u64,
        sample: &Telemetry,
    ) {
        self.log_left_out(packets, time, sample);
        let readings = sample.readings.iter();
        let readings =
            readings.filter_map(|reading| Some((Sensor::with_id(reading.sensor)?, reading.value)));
        let before = self.shown;
        let not_zero = readings.clone().filter(|&(_, value)| value != 0.0);
        self.shown = before
            .iter()
            .chain(not_zero.map(|(sensor, _)| sensor))
            .collect();
        if self.shown != before || time >= self.declaration_expires {
            self.declare(packets, time, sample, before);
        }
        if !packets.group.is_whole() {
            self.shown = before;
        }
        packets.group.write(time, |packet, _| {
            packet.message(TracePacket::GpuCounterEvent, |event| {
                event.int(GpuCounterEvent::GpuId, sample.gpu_id);
                for (sensor, value) in readings.filter(|&(sensor, _)| self.shown.has(sensor)) {
                    event.message(GpuCounterEvent::Counters, |counter| {
                        counter.uint(GpuCounter::CounterId, self.id(sensor));
                        counter.fixed(GpuCounter::DoubleValue, value.to_bits());
                    });
                }
            });
            packet.whole_message(TracePacket::StagelightTelemetry, sample);
        });
        if !packets.group.is_whole() {
            self.declaration_expires = 0;
        }
    }

    fn id(&self, sensor: Sensor) -> u32 {
        self.first_id.wrapping_add(sensor as u32)
    }

    fn declare(
        &mut self,
        packets: &mut TrackPackets<impl PacketSink>,
        time: u64,
        sample: &Telemetry,
        declared_before: Sensors,
    ) {
        self.first_id = reserve_counter_ids(packets.process, Sensor::ALL.len() as u32);
        self.declaration_expires = time + DECLARATION_LIFETIME_NS;
        let owner = match sample.pid {
            0 => sample.device.clone(),
            pid => format!("{} {pid}{SEPARATOR}{}", packets.process.name, sample.device),
        };
        let counters = Vec::from_iter(self.shown.iter().map(Sensor::counter));
        let entries = self
            .shown
            .iter()
            .zip(&counters)
            .map(|(sensor, counter)| Entry {
                id: self.id(sensor),
                name: trace_names::counter_track(&counter.name, &owner),
                counter,
                is_repeat: declared_before.has(sensor),
            });
        let list = |list: &mut Encoder| describe(list, &Vec::from_iter(entries));
        packets.group.write(time, |packet, _| {
            packet.message(TracePacket::GpuCounterEvent, |event| {
                event.int(GpuCounterEvent::GpuId, sample.gpu_id);
                event.message(GpuCounterEvent::CounterDescriptor, list);
            });
        });
    }

    fn log_left_out(
        &mut self,
        packets: &mut TrackPackets<impl PacketSink>,
        time: u64,
        sample: &Telemetry,
    ) {
        for left_out in &sample.left_out {
            let sensor = Sensor::with_id(left_out.sensor);
            if let Some(sensor) = sensor.filter(|&sensor| !self.logged.has(sensor)) {
                self.logged = self.logged.iter().chain([sensor]).collect();
                let line = LogLine {
                    time,
                    severity: Severity::Warning,
                    tag: "counters",
                    text: format!(
                        "{}: left out {}: {}",
                        sample.device,
                        sensor.name(),
                        left_out.cause
                    ),
                };
                packets.log_line(&line, None);
            }
        }
    }
}
