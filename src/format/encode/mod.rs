//! Encodes the timeline as Perfetto's packets.
//!
//! A stage must cost well under a microsecond, so packets are written field by field into one
//! reused buffer, and no message is built first. The numbers of the fields come from the schema in
//! `stagelight-protos`. Nothing here knows of sessions, or of where the packets go.

pub mod about;
mod correlation;
pub mod counter_descriptor;
mod events;
mod file;
pub mod frames;
pub mod identity;
mod launch;
pub mod object_names;
pub mod sequence;
pub mod stages;
pub mod telemetry;
pub mod tracks;
pub mod wire;

pub use file::{ForeignStage, Omissions, Slice, TraceFile, Track};
pub use tracks::{SliceBegin, ThreadTrack};
