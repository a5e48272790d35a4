//! A session's running totals, written as counter tracks under the process.

use std::collections::BTreeMap;

use perfetto_sdk::protos::trace::track_event::counter_descriptor::CounterDescriptorUnit as Unit;
use perfetto_sdk::protos::trace::track_event::track_event::TrackEventType;

use super::identity::Identity;
use super::sdk::Tracer;
use super::sequence::Sequence;
use super::wire::fields::{Counter, Packet, Process, Track, TrackEvent};
use crate::timeline::{Cause, Level, Tally};
use crate::{counter_names, host};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Accounts {
    pub stages_written: u64,
    timestamps_requested: u64,
    timestamps_written: u64,
    missing: BTreeMap<Cause, u64>,
    /// The worst since the accounts were last written.
    clock_error: Option<u64>,
}

impl Accounts {
    pub fn add(&mut self, tally: &Tally, level: Level) {
        self.timestamps_requested += tally.timestamps_requested;
        self.timestamps_written += tally.timestamps_written;
        for (cause, stages) in &tally.missing {
            self.miss(*cause, stages.shown_at(level));
        }
    }

    pub fn miss(&mut self, cause: Cause, stages: u64) {
        if stages > 0 {
            *self.missing.entry(cause).or_default() += stages;
        }
    }

    pub fn note_clock_error(&mut self, error: Option<u64>) {
        self.clock_error = self.clock_error.max(error);
    }

    pub fn losses(&self) -> impl Iterator<Item = Cause> {
        self.missing.keys().copied().filter(|cause| cause.is_loss())
    }

    /// Writes every total with its track's descriptor, so that the last copy to survive in a
    /// ring buffer tells all.
    pub fn write(
        &mut self,
        sequence: &mut Sequence,
        tracer: &mut Tracer,
        process: &Identity,
        is_final: bool,
    ) {
        let now = host::boot_time();
        let parent = process.track_uuid("");
        sequence.write(tracer, now, |packet| {
            packet.message(Packet::TrackDescriptor, |track| {
                track.uint(Track::Uuid, parent);
                track.message(Track::Process, |descriptor| {
                    descriptor.uint(Process::Pid, process.pid);
                    descriptor.text(Process::ProcessName, &process.name);
                });
            });
        });

        let mut counter = |name: &str, unit: Unit, value: u64| {
            let uuid = process.track_uuid(name);
            sequence.write(tracer, now, |packet| {
                packet.message(Packet::TrackDescriptor, |track| {
                    track.uint(Track::Uuid, uuid);
                    track.uint(Track::ParentUuid, parent);
                    track.text(Track::Name, name);
                    track.message(Track::Counter, |it| it.uint(Counter::Unit, unit as u32));
                });
            });
            sequence.write_interned(tracer, now, |packet, _| {
                packet.message(Packet::TrackEvent, |event| {
                    event.uint(TrackEvent::Type, TrackEventType::TypeCounter as u32);
                    event.uint(TrackEvent::TrackUuid, uuid);
                    event.uint(TrackEvent::CounterValue, value);
                    if is_final {
                        event.text(TrackEvent::Categories, counter_names::FINAL);
                    }
                });
            });
        };
        for (name, total) in [
            (counter_names::STAGES_WRITTEN, self.stages_written),
            (
                counter_names::TIMESTAMPS_REQUESTED,
                self.timestamps_requested,
            ),
            (counter_names::TIMESTAMPS_WRITTEN, self.timestamps_written),
        ] {
            counter(name, Unit::UnitCount, total);
        }
        for (cause, &stages) in &self.missing {
            let prefix = match cause.is_loss() {
                true => counter_names::LOST,
                false => counter_names::UNTIMED,
            };
            counter(
                &format!("{prefix}{}", cause.describe()),
                Unit::UnitCount,
                stages,
            );
        }
        if let Some(error) = self.clock_error.take() {
            counter(counter_names::CLOCK_ERROR, Unit::UnitTimeNs, error);
        }
    }
}
