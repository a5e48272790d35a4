//! The schema of the extension that gives slices their arrows.
//!
//! The messages here have only those fields of protobuf's descriptors that the schema needs. The
//! whole ones would add their encoders to the layer's library.

use prost::Message;
use stagelight_protos::fields::{Field, GpuCorrelation, TrackEvent};

const LABEL_OPTIONAL: i32 = 1;
const LABEL_REPEATED: i32 = 3;
const TYPE_UINT64: i32 = 4;
const TYPE_MESSAGE: i32 = 11;

#[derive(Message)]
struct FileSet {
    #[prost(message, required, tag = 1)]
    file: File,
}

#[derive(Message)]
struct File {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 2)]
    package: String,
    #[prost(message, repeated, tag = 4)]
    messages: Vec<MessageType>,
}

#[derive(Message)]
struct MessageType {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(message, repeated, tag = 2)]
    fields: Vec<FieldType>,
    #[prost(message, repeated, tag = 6)]
    extensions: Vec<FieldType>,
}

#[derive(Message)]
struct FieldType {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(string, tag = 2)]
    extendee: String,
    #[prost(uint32, tag = 3)]
    number: u32,
    #[prost(int32, tag = 4)]
    label: i32,
    #[prost(int32, tag = 5)]
    kind: i32,
    #[prost(string, tag = 6)]
    type_name: String,
}

/// Returns an encoded `FileDescriptorSet`. Newer readers merge it with their own, so its package
/// and names must be Perfetto's.
pub fn declaration() -> Vec<u8> {
    let id_list = |name: &str, list: GpuCorrelation| FieldType {
        name: name.into(),
        number: list.number(),
        label: LABEL_REPEATED,
        kind: TYPE_UINT64,
        ..FieldType::default()
    };
    let correlation = MessageType {
        name: "GpuCorrelation".into(),
        fields: vec![
            id_list(
                "render_stage_submission_event_ids",
                GpuCorrelation::RenderStageSubmissionEventIds,
            ),
            id_list(
                "render_stage_wait_event_ids",
                GpuCorrelation::RenderStageWaitEventIds,
            ),
        ],
        extensions: Vec::new(),
    };
    let extension = MessageType {
        name: "GpuTrackEvent".into(),
        fields: Vec::new(),
        extensions: vec![FieldType {
            name: "gpu_correlation".into(),
            extendee: ".perfetto.protos.TrackEvent".into(),
            number: TrackEvent::GpuCorrelation.number(),
            label: LABEL_OPTIONAL,
            kind: TYPE_MESSAGE,
            type_name: ".perfetto.protos.GpuCorrelation".into(),
        }],
    };
    let file = File {
        name: "stagelight/gpu_correlation.proto".into(),
        package: "perfetto.protos".into(),
        messages: vec![correlation, extension],
    };
    FileSet { file }.encode_to_vec()
}
