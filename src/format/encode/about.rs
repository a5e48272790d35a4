//! Encodes what a trace says of itself: as attributes, which the UI's page *Overview* lists, and as an
//! instant for older readers, which skip those.

use std::fmt::Display;

use stagelight_protos::facts::About;
use stagelight_protos::facts::about::Note;
use stagelight_protos::fields::{Attribute, TraceAttributes, TracePacket};

use super::sequence::PacketSink;
use super::tracks::TrackPackets;
use super::wire::Encoder;
use crate::link::VERSION;
use crate::timeline::{InstantEvent, Level, QueueInfo};
use crate::trace_names::{category, group};

/// Describes a process's use of one GPU.
pub struct Setup<'a> {
    pub level: Level,
    pub queue: &'a QueueInfo,
    /// This counts the process's GPUs from 1.
    pub ordinal: usize,
}

impl<S: PacketSink> TrackPackets<'_, S> {
    pub fn about_as_instant(&mut self, setup: &Setup, notes: &[Note], time: u64) {
        let notes = Vec::from_iter(
            notes
                .iter()
                .map(|note| format!("{}={}", note.key, note.value)),
        );
        let mut arguments = vec![("version", VERSION.to_owned().into())];
        let entries = entries(setup, &self.process.name);
        arguments.extend(entries.map(|(key, value)| (key, value.to_owned().into())));
        arguments.extend((!notes.is_empty()).then(|| ("notes", notes.join("\n").into())));
        let instant = InstantEvent {
            track: group::ACCOUNTS.into(),
            name: "About",
            category: category::ABOUT,
            time,
            arguments: arguments.into(),
            hang: None,
        };
        self.instant(&instant, |_| {});
    }

    /// Readers keep the last value of each key, so this may be repeated.
    pub fn about_as_attributes(&mut self, setup: &Setup, notes: &[Note], time: u64) {
        let process = self.process;
        self.group.write(time, |packet, _| {
            write(packet, notes, |attributes| {
                for (key, value) in entries(setup, &process.name) {
                    let key = match (key, setup.ordinal) {
                        ("device" | "driver", ordinal @ 2..) => format!("{key}.{ordinal}"),
                        _ => key.into(),
                    };
                    attribute(
                        attributes,
                        &format_args!("stagelight.{}.{key}", process.pid),
                        &value,
                    );
                }
            });
        });
    }
}

fn entries<'a>(setup: &Setup<'a>, program: &'a str) -> [(&'static str, &'a str); 4] {
    [
        ("program", program),
        ("level", setup.level.name()),
        ("device", &setup.queue.gpu_name),
        ("driver", &setup.queue.driver),
    ]
}

/// Returns a packet with the version and the notes, which `record` adds even if no process has.
pub fn packet_of_notes(notes: &[Note]) -> Vec<u8> {
    let mut packet = Encoder::default();
    write(&mut packet, notes, |_| {});
    packet.bytes().into()
}

fn write(packet: &mut Encoder, notes: &[Note], more: impl FnOnce(&mut Encoder)) {
    packet.message(TracePacket::TraceAttributes, |attributes| {
        attribute(attributes, &"stagelight.version", &VERSION);
        for note in notes {
            attribute(
                attributes,
                &format_args!("stagelight.note.{}", note.key),
                &note.value,
            );
        }
        more(attributes);
    });
    let about = About {
        version: VERSION.into(),
        notes: notes.into(),
    };
    packet.whole_message(TracePacket::StagelightAbout, &about);
}

pub(super) fn attribute(attributes: &mut Encoder, key: &dyn Display, value: &dyn Display) {
    attributes.message(TraceAttributes::Attribute, |attribute| {
        attribute.formatted(Attribute::Key, key);
        attribute.formatted(Attribute::StringValue, value);
    });
}
