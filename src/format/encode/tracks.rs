//! Encodes slices, instants and counter values as track events, each after its track's descriptor.

use std::sync::LazyLock;

use stagelight_protos::fields::{
    CounterDescriptor, DebugAnnotation, EventCategory, EventName, ExtensionDescriptor, Field,
    GpuCorrelation, InternedData, ProcessDescriptor, ThreadDescriptor, TracePacket,
    TrackDescriptor, TrackEvent,
};
use stagelight_protos::perfetto::counter_descriptor;
use stagelight_protos::perfetto::track_event::Type;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::correlation;
use super::identity::Identity;
use super::sequence::{Interned, PacketGroup, PacketSink};
use super::wire::Encoder;
use crate::timeline::{Argument, InstantEvent};

/// Writes one group of packets onto the tracks of a process.
pub struct TrackPackets<'a, S> {
    pub group: PacketGroup<'a, S>,
    pub process: &'a Identity,
}

/// Holds all of a slice but its track and its end.
pub struct SliceBegin<'a> {
    pub time: u64,
    pub name: &'a str,
    pub category: &'a str,
    pub arguments: &'a [(&'a str, Argument<'a>)],
    /// The slice gets an arrow to each stage with one of these ids.
    pub submitted: &'a [u64],
    /// The slice gets an arrow from each stage with one of these ids.
    pub awaited: &'a [u64],
}

#[derive(Clone, Copy)]
pub struct ThreadTrack<'a> {
    pub id: u32,
    /// The name is empty if it is unknown.
    pub name: &'a str,
    /// A converted file may know the thread by an id that Perfetto's cannot hold.
    pub original_id: Option<u64>,
}

impl<S: PacketSink> TrackPackets<'_, S> {
    /// `add_facts` adds fields to the packet, beside the event.
    pub(super) fn begin_slice(
        &mut self,
        track: u64,
        slice: &SliceBegin,
        add_facts: impl FnOnce(&mut Encoder),
    ) {
        let has_arrows = !slice.submitted.is_empty() || !slice.awaited.is_empty();
        if has_arrows {
            self.declare_correlation(slice.time);
        }
        let process = self.process;
        self.group.write(slice.time, |packet, interned| {
            let names = NameIds::intern(packet, interned, slice.name, slice.category);
            packet.message(TracePacket::TrackEvent, |event| {
                named_event(event, Type::SliceBegin, track, names, slice.arguments);
                if has_arrows {
                    arrows(event, process, slice);
                }
            });
            add_facts(packet);
        });
    }

    #[inline(never)]
    pub(super) fn end_slice(&mut self, track: u64, time: u64) {
        self.group.write(time, |packet, _| {
            packet.message(TracePacket::TrackEvent, |event| {
                event.uint(TrackEvent::Type, Type::SliceEnd as u32);
                event.uint(TrackEvent::TrackUuid, track);
            });
        });
    }

    /// `add_facts` adds fields to the packet, beside the event.
    pub(super) fn instant(&mut self, instant: &InstantEvent, add_facts: impl FnOnce(&mut Encoder)) {
        let track = self.child_track(&instant.track, instant.time, |_| {});
        self.group.write(instant.time, |packet, interned| {
            let names = NameIds::intern(packet, interned, instant.name, instant.category);
            packet.message(TracePacket::TrackEvent, |event| {
                named_event(event, Type::Instant, track, names, &instant.arguments);
            });
            add_facts(packet);
        });
    }

    #[inline(never)]
    pub(super) fn counter_value(
        &mut self,
        track: u64,
        time: u64,
        value: u64,
        category: Option<&str>,
    ) {
        self.group.write(time, |packet, _| {
            packet.message(TracePacket::TrackEvent, |event| {
                event.uint(TrackEvent::Type, Type::Counter as u32);
                event.uint(TrackEvent::TrackUuid, track);
                event.uint(TrackEvent::CounterValue, value);
                if let Some(category) = category {
                    event.text(TrackEvent::Categories, category);
                }
            });
        });
    }

    /// Describes the process's own track if that is due, and returns its uuid.
    #[inline(never)]
    pub(super) fn process_track(&mut self, time: u64) -> u64 {
        let process = self.process;
        self.group.describe(process.uuid, time, |packet| {
            packet.message(TracePacket::TrackDescriptor, |track| {
                track.uint(TrackDescriptor::Uuid, process.uuid);
                track.message(TrackDescriptor::Process, |descriptor| {
                    descriptor.uint(ProcessDescriptor::Pid, process.pid);
                    descriptor.text(ProcessDescriptor::ProcessName, &process.name);
                });
            });
        });
        process.uuid
    }

    /// Describes a thread's track if that is due, and returns its uuid.
    pub(super) fn thread_track(&mut self, thread: ThreadTrack, time: u64) -> u64 {
        let parent = self.process_track(time);
        let uuid = self.process.thread_uuid(thread.id);
        let pid = self.process.pid;
        // The name is part of the id, so that a thread which is renamed is described again.
        let description_id = xxh3_64_with_seed(thread.name.as_bytes(), uuid);
        self.group.describe(description_id, time, |packet| {
            packet.message(TracePacket::TrackDescriptor, |track| {
                track.uint(TrackDescriptor::Uuid, uuid);
                track.uint(TrackDescriptor::ParentUuid, parent);
                track.message(TrackDescriptor::Thread, |descriptor| {
                    descriptor.uint(ThreadDescriptor::Pid, pid);
                    descriptor.uint(ThreadDescriptor::Tid, thread.id);
                    if !thread.name.is_empty() {
                        descriptor.text(ThreadDescriptor::ThreadName, thread.name);
                    }
                });
                if let Some(id) = thread.original_id {
                    track.uint(TrackDescriptor::StagelightThreadId, id);
                }
            });
        });
        uuid
    }

    /// Describes a counter track of the process if that is due, and returns its uuid. The track lies
    /// within the `groups`, the outermost first, and the UI shows it only when they are opened.
    /// `add_facts` adds fields to the descriptor.
    pub(super) fn counter_track(
        &mut self,
        name: &str,
        groups: &[&str],
        unit: Unit,
        time: u64,
        add_facts: impl FnOnce(&mut Encoder),
    ) -> u64 {
        let mut parent = self.process_track(time);
        for group in groups {
            let uuid = self.process.track_uuid(group);
            self.describe_track(uuid, parent, group, time, |_| {});
            parent = uuid;
        }
        let uuid = self.process.track_uuid(name);
        self.describe_track(uuid, parent, name, time, |track| {
            track.message(TrackDescriptor::Counter, |counter| match unit {
                Unit::Known(unit) => counter.uint(CounterDescriptor::Unit, unit as u32),
                Unit::Named(name) => counter.text(CounterDescriptor::UnitName, name),
            });
            add_facts(track);
        });
        uuid
    }

    /// Describes a named track of the process if that is due, and returns its uuid. `more` adds
    /// fields to the descriptor.
    pub(super) fn child_track(
        &mut self,
        name: &str,
        time: u64,
        more: impl FnOnce(&mut Encoder),
    ) -> u64 {
        let parent = self.process_track(time);
        let uuid = self.process.track_uuid(name);
        self.describe_track(uuid, parent, name, time, more);
        uuid
    }

    pub(super) fn describe_track(
        &mut self,
        uuid: u64,
        parent: u64,
        name: &str,
        time: u64,
        more: impl FnOnce(&mut Encoder),
    ) {
        self.group.describe(uuid, time, |packet| {
            packet.message(TracePacket::TrackDescriptor, |track| {
                track.uint(TrackDescriptor::Uuid, uuid);
                track.uint(TrackDescriptor::ParentUuid, parent);
                track.text(TrackDescriptor::Name, name);
                more(track);
            });
        });
    }

    /// Older readers count an extension that they do not know as an error.
    fn declare_correlation(&mut self, time: u64) {
        const DESCRIPTION_ID: u64 = 0;
        static DECLARATION: LazyLock<Vec<u8>> = LazyLock::new(correlation::declaration);
        self.group.describe(DESCRIPTION_ID, time, |packet| {
            packet.message(TracePacket::ExtensionDescriptor, |extension| {
                extension.data(ExtensionDescriptor::ExtensionSet, &DECLARATION);
            });
        });
    }
}

/// The UI writes a counter's unit after each of its values.
#[derive(Clone, Copy)]
pub(super) enum Unit {
    Known(counter_descriptor::Unit),
    Named(&'static str),
}

/// Holds the interned ids of a track event's name and category.
#[derive(Clone, Copy)]
struct NameIds {
    name: u64,
    category: u64,
}

impl NameIds {
    /// Adds to the packet whichever of the two the sequence has not interned yet.
    fn intern(packet: &mut Encoder, interned: &mut Interned, name: &str, category: &str) -> Self {
        let first_new_id = interned.names.len() as u64 + 1;
        let mut id_of = |table: InternedData, text: &str| {
            let key = xxh3_64_with_seed(text.as_bytes(), table.number().into());
            let unused_id = interned.names.len() as u64 + 1;
            *interned.names.entry(key).or_insert(unused_id)
        };
        let ids = Self {
            name: id_of(InternedData::EventNames, name),
            category: id_of(InternedData::EventCategories, category),
        };
        if ids.name.max(ids.category) < first_new_id {
            return ids;
        }
        packet.message(TracePacket::InternedData, |data| {
            if ids.name >= first_new_id {
                data.message(InternedData::EventNames, |entry| {
                    entry.uint(EventName::Iid, ids.name);
                    entry.text(EventName::Name, name);
                });
            }
            if ids.category >= first_new_id {
                data.message(InternedData::EventCategories, |entry| {
                    entry.uint(EventCategory::Iid, ids.category);
                    entry.text(EventCategory::Name, category);
                });
            }
        });
        ids
    }
}

fn named_event(
    event: &mut Encoder,
    event_type: Type,
    track: u64,
    names: NameIds,
    arguments: &[(&str, Argument)],
) {
    event.uint(TrackEvent::Type, event_type as u32);
    event.uint(TrackEvent::TrackUuid, track);
    event.uint(TrackEvent::NameIid, names.name);
    event.uint(TrackEvent::CategoryIids, names.category);
    for (name, value) in arguments {
        event.message(TrackEvent::DebugAnnotations, |annotation| {
            annotation.text(DebugAnnotation::Name, name);
            match value {
                Argument::Number(number) => annotation.uint(DebugAnnotation::UintValue, *number),
                Argument::Text(text) => annotation.text(DebugAnnotation::StringValue, text),
            }
        });
    }
}

fn arrows(event: &mut Encoder, process: &Identity, slice: &SliceBegin) {
    event.message(TrackEvent::GpuCorrelation, |correlation| {
        for &stage in slice.submitted {
            let id = process.event_id(stage);
            correlation.uint(GpuCorrelation::RenderStageSubmissionEventIds, id);
        }
        for &stage in slice.awaited {
            let id = process.event_id(stage);
            correlation.uint(GpuCorrelation::RenderStageWaitEventIds, id);
        }
    });
}
