//! Calls, moments and counters as Perfetto's track events, each after its track's descriptor.

use std::sync::LazyLock;

use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type as FieldType};
use prost_types::{DescriptorProto, FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use super::fields::Unit;

use super::fields::{
    Annotation, Correlation, Counter, EventName, Extension, GpuTrackEvent, Packet, Process,
    SharedInterned, Thread as ThreadField, Track, TrackEvent, Type,
};
use super::sequence::{Interned, Item, PacketSink};
use super::wire::{Encoder, Field};
use crate::encode::identity::Identity;
use crate::timeline::{Argument, Call, InstantEvent};

pub struct TrackPackets<'a, S> {
    pub item: Item<'a, S>,
    pub process: &'a Identity,
}

/// All of a slice but its track and its end.
pub struct Opening<'a> {
    pub time: u64,
    pub name: &'a str,
    pub category: &'a str,
    pub arguments: &'a [(&'a str, Argument<'a>)],
    /// The ids of stages, as in [`Call`].
    pub submitted: &'a [u64],
    pub awaited: &'a [u64],
}

impl<S: PacketSink> TrackPackets<'_, S> {
    pub fn call(&mut self, call: &Call) {
        let track = self.thread_track(call.thread.id, &call.thread.name, call.start);
        let opening = Opening {
            time: call.start,
            name: &call.name,
            category: call.category,
            arguments: &call.arguments,
            submitted: &call.submitted,
            awaited: &call.awaited,
        };
        self.begin_slice(track, &opening);
        self.end_slice(track, call.end);
    }

    pub fn begin_slice(&mut self, track: u64, call: &Opening) {
        let has_arrows = !(call.submitted.is_empty() && call.awaited.is_empty());
        if has_arrows {
            self.declare_correlation(call.time);
        }
        self.item.write(call.time, |packet, interned| {
            let names = intern(packet, interned, call.name, call.category);
            packet.message(Packet::TrackEvent, |event| {
                named_event(event, Type::TypeSliceBegin, track, names, call.arguments);
                if has_arrows {
                    event.message(GpuTrackEvent::GpuCorrelation, |ids| {
                        for (field, stages) in [
                            (Correlation::RenderStageSubmissionEventIds, call.submitted),
                            (Correlation::RenderStageWaitEventIds, call.awaited),
                        ] {
                            let field = field.number();
                            for &stage in stages {
                                ids.uint(field, self.process.event_id(stage));
                            }
                        }
                    });
                }
            });
        });
    }

    pub fn end_slice(&mut self, track: u64, time: u64) {
        self.item.write(time, |packet, _| {
            packet.message(Packet::TrackEvent, |event| {
                event.uint(TrackEvent::Type, Type::TypeSliceEnd as u32);
                event.uint(TrackEvent::TrackUuid, track);
            });
        });
    }

    pub fn moment(&mut self, moment: &InstantEvent) {
        let track = self.child_track(&moment.track, None, moment.time);
        self.item.write(moment.time, |packet, interned| {
            let names = intern(packet, interned, moment.name, moment.category);
            packet.message(Packet::TrackEvent, |event| {
                named_event(event, Type::TypeInstant, track, names, &moment.arguments);
            });
        });
    }

    pub fn counter(
        &mut self,
        (name, unit): (&str, Unit),
        time: u64,
        value: u64,
        category: Option<&str>,
    ) {
        let track = self.child_track(name, Some(unit), time);
        self.item.write(time, |packet, _| {
            packet.message(Packet::TrackEvent, |event| {
                event.uint(TrackEvent::Type, Type::TypeCounter as u32);
                event.uint(TrackEvent::TrackUuid, track);
                event.uint(TrackEvent::CounterValue, value);
                if let Some(category) = category {
                    event.text(TrackEvent::Categories, category);
                }
            });
        });
    }

    fn process_track(&mut self, time: u64) -> u64 {
        let (process, uuid) = (self.process, self.process.uuid);
        self.item.describe(uuid, time, |packet| {
            packet.message(Packet::TrackDescriptor, |track| {
                track.uint(Track::Uuid, uuid);
                track.message(Track::Process, |descriptor| {
                    descriptor.uint(Process::Pid, process.pid);
                    descriptor.text(Process::ProcessName, &process.name);
                });
            });
        });
        uuid
    }

    pub fn thread_track(&mut self, id: u32, name: &str, time: u64) -> u64 {
        let (parent, uuid) = (self.process_track(time), self.process.thread_uuid(id));
        // A thread that is renamed is described again.
        let description = xxh3_64_with_seed(name.as_bytes(), uuid);
        let pid = self.process.pid;
        self.item.describe(description, time, |packet| {
            packet.message(Packet::TrackDescriptor, |track| {
                track.uint(Track::Uuid, uuid);
                track.uint(Track::ParentUuid, parent);
                track.message(Track::Thread, |descriptor| {
                    descriptor.uint(ThreadField::Pid, pid);
                    descriptor.uint(ThreadField::Tid, id);
                    if !name.is_empty() {
                        descriptor.text(ThreadField::ThreadName, name);
                    }
                });
            });
        });
        uuid
    }

    /// With a unit, it is a counter's.
    pub fn child_track(&mut self, name: &str, unit: Option<Unit>, time: u64) -> u64 {
        let (parent, uuid) = (self.process_track(time), self.process.track_uuid(name));
        self.item.describe(uuid, time, |packet| {
            packet.message(Packet::TrackDescriptor, |track| {
                track.uint(Track::Uuid, uuid);
                track.uint(Track::ParentUuid, parent);
                track.text(Track::Name, name);
                if let Some(unit) = unit {
                    track.message(Track::Counter, |it| it.uint(Counter::Unit, unit as u32));
                }
            });
        });
        uuid
    }

    /// Older readers count an extension that they do not know as an error.
    fn declare_correlation(&mut self, time: u64) {
        const ID: u64 = 0;
        static DECLARATION: LazyLock<Vec<u8>> = LazyLock::new(correlation_declaration);
        self.item.describe(ID, time, |packet| {
            packet.message(Packet::ExtensionDescriptor, |extension| {
                extension.data(Extension::ExtensionSet, &DECLARATION);
            });
        });
    }
}

/// Returns the ids of the name and the category.
fn intern(packet: &mut Encoder, interned: &mut Interned, name: &str, category: &str) -> [u64; 2] {
    let texts = [
        (SharedInterned::EventNames.number(), name),
        (SharedInterned::EventCategories.number(), category),
    ];
    let unused = interned.names.len() as u64 + 1;
    let ids = texts.map(|(field, text)| {
        let key = xxh3_64_with_seed(text.as_bytes(), field.into());
        let next = interned.names.len() as u64 + 1;
        *interned.names.entry(key).or_insert(next)
    });
    if ids.iter().any(|&id| id >= unused) {
        packet.message(Packet::InternedData, |data| {
            for ((field, text), id) in texts.into_iter().zip(ids).filter(|it| it.1 >= unused) {
                // A category has the same fields.
                data.message(field, |entry| {
                    entry.uint(EventName::Iid, id);
                    entry.text(EventName::Name, text);
                });
            }
        });
    }
    ids
}

fn named_event(
    event: &mut Encoder,
    kind: Type,
    track: u64,
    [name, category]: [u64; 2],
    arguments: &[(&str, Argument)],
) {
    event.uint(TrackEvent::Type, kind as u32);
    event.uint(TrackEvent::TrackUuid, track);
    event.uint(TrackEvent::NameIid, name);
    event.uint(TrackEvent::CategoryIids, category);
    for (name, value) in arguments {
        event.message(TrackEvent::DebugAnnotations, |annotation| {
            annotation.text(Annotation::Name, name);
            match value {
                Argument::Number(number) => annotation.uint(Annotation::UintValue, *number),
                Argument::Text(text) => annotation.text(Annotation::StringValue, text),
            }
        });
    }
}

/// Newer readers merge it with their own, so the names must be theirs.
fn correlation_declaration() -> Vec<u8> {
    let field = |name: &str, number: u32, label: Label, kind: FieldType| FieldDescriptorProto {
        name: Some(name.into()),
        number: Some(number as i32),
        label: Some(label.into()),
        r#type: Some(kind.into()),
        ..Default::default()
    };
    let ids = |name, it: Correlation| field(name, it.number(), Label::Repeated, FieldType::Uint64);
    let correlation = DescriptorProto {
        name: Some("GpuCorrelation".into()),
        field: vec![
            ids(
                "render_stage_submission_event_ids",
                Correlation::RenderStageSubmissionEventIds,
            ),
            ids(
                "render_stage_wait_event_ids",
                Correlation::RenderStageWaitEventIds,
            ),
        ],
        ..Default::default()
    };
    let number = GpuTrackEvent::GpuCorrelation.number();
    let extension = DescriptorProto {
        name: Some("GpuTrackEvent".into()),
        extension: vec![FieldDescriptorProto {
            extendee: Some(".perfetto.protos.TrackEvent".into()),
            type_name: Some(".perfetto.protos.GpuCorrelation".into()),
            ..field(
                "gpu_correlation",
                number,
                Label::Optional,
                FieldType::Message,
            )
        }],
        ..Default::default()
    };
    let file = vec![FileDescriptorProto {
        name: Some("stagelight/gpu_correlation.proto".into()),
        package: Some("perfetto.protos".into()),
        message_type: vec![correlation, extension],
        ..Default::default()
    }];
    FileDescriptorSet { file }.encode_to_vec()
}
