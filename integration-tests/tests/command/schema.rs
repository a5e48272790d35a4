//! Our schema agrees with Perfetto's, and the reader goes by its facts and not by display text.

use integration_tests::harness::{built, tool};
use prost::Message;
use prost_reflect::{DescriptorPool, EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor};
use serde_json::Value;
use stagelight_protos::perfetto::TracePacket;

use super::{exits, lab};

/// Perfetto declares these as extensions, which its published descriptors leave out.
const EXTENSIONS: [&str; 3] = ["compute_kernels", "compute_arg_names", "gpu_correlation"];

/// Compares a message and all that it holds with Perfetto's, and returns how many fields that was.
fn compare_messages(ours: &MessageDescriptor, theirs: &MessageDescriptor) -> usize {
    let is_published = |field: &FieldDescriptor| {
        !field.name().starts_with("stagelight_") && !EXTENSIONS.contains(&field.name())
    };
    let mut compared = 0;
    for field in ours.fields() {
        let name = field.full_name();
        let published = theirs.get_field(field.number());
        if !is_published(&field) {
            assert_eq!(published, None, "Perfetto uses the number of {name}");
            continue;
        }
        let published = published.unwrap_or_else(|| panic!("Perfetto has no {name}"));
        assert_eq!(field.name(), published.name());
        assert_eq!(field.is_list(), published.is_list(), "{name}");
        compared += 1;
        match (field.kind(), published.kind()) {
            (Kind::Message(ours), Kind::Message(theirs)) => {
                compared += compare_messages(&ours, &theirs);
            }
            (Kind::Enum(ours), Kind::Enum(theirs)) => compare_enums(&ours, &theirs),
            // Both pairs are the same on the wire, and we have no use for the richer type.
            (Kind::Bytes, Kind::Message(_)) | (Kind::Uint32, Kind::Enum(_)) => {}
            (ours, theirs) => assert_eq!(ours, theirs, "{name}"),
        }
    }
    compared
}

fn compare_enums(ours: &EnumDescriptor, theirs: &EnumDescriptor) {
    for value in ours.values() {
        let published = theirs.get_value_by_name(value.name());
        let number = published.map(|published| published.number());
        assert_eq!(number, Some(value.number()), "{}", value.full_name());
    }
}

#[test]
fn every_field_of_a_packet_is_as_perfetto_publishes_it() {
    let message = |descriptors: &[u8], name| {
        let pool = DescriptorPool::decode(descriptors).unwrap();
        pool.get_message_by_name(name).unwrap()
    };
    let published = std::fs::read(tool("perfetto.descriptors")).unwrap();
    let compared = compare_messages(
        &message(stagelight_protos::DESCRIPTORS, "perfetto.TracePacket"),
        &message(&published, "perfetto.protos.TracePacket"),
    );
    assert!(compared > 150, "only {compared} fields were compared");
}

/// Replaces each piece of display text that has a fact beside it, and returns what they were for.
fn reword(packet: &mut TracePacket) -> Vec<&'static str> {
    let mut reworded = Vec::new();
    let mut replace = |text: &mut Option<String>, purpose| {
        *text = text.as_ref().map(|text| text.chars().rev().collect());
        reworded.push(purpose);
    };
    let interned = packet.interned_data.iter_mut();
    for specification in interned.flat_map(|data| &mut data.gpu_specifications) {
        if specification.stagelight_track.is_some() {
            replace(&mut specification.name, "queue");
        }
        if specification.stagelight_kind.is_some() {
            replace(&mut specification.description, "kind");
        }
    }
    if let Some(track) = &mut packet.track_descriptor {
        if track.stagelight_account.is_some() {
            replace(&mut track.name, "account");
        }
        if track.stagelight_memory.is_some() {
            replace(&mut track.name, "memory");
        }
    }
    if let (Some(event), Some(_)) = (&mut packet.track_event, &packet.stagelight_counter_notice) {
        for annotation in &mut event.debug_annotations {
            replace(&mut annotation.string_value, "notice");
        }
    }
    reworded
}

#[test]
fn a_report_does_not_depend_on_the_wording_of_names() {
    #[derive(Message)]
    struct File {
        #[prost(message, repeated, tag = "1")]
        packets: Vec<TracePacket>,
    }

    let lab = lab();
    let flags = ["--counters", "statistics"];
    let (_, trace) = lab.recorded(&flags, &[&built("workload"), "example", "5"]);
    let mut file = File::decode(&std::fs::read(&trace.path).unwrap()[..]).unwrap();
    let mut reworded: Vec<_> = file.packets.iter_mut().flat_map(reword).collect();
    reworded.sort();
    reworded.dedup();
    assert_eq!(reworded, ["account", "kind", "memory", "notice", "queue"]);
    std::fs::write(lab.path("reworded.pftrace"), file.encode_to_vec()).unwrap();

    let report = |trace| {
        let command = lab.bare(&[&built("stagelight"), "report", trace, "--format", "json"]);
        serde_json::from_str::<Value>(&exits(0, command).stdout).unwrap()
    };
    assert_eq!(report("reworded.pftrace"), report("trace.pftrace"));
}
