//! The timeline as Perfetto's messages. Nothing here knows of sessions, or of where packets go.

pub mod counter_descriptor;
mod events;
pub mod fields;
mod file;
pub mod identity;
pub mod sequence;
pub mod stages;
pub mod tracks;
pub mod wire;

pub use counter_descriptor::descriptor_of;
pub use file::{ForeignStage, Lacks, Slice, TraceFile, Track};
pub use tracks::Opening;
