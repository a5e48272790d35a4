//! The timeline as Perfetto's messages. Nothing here knows of sessions, or of where packets go.

pub mod counter_descriptor;
mod events;
pub mod sequence;
pub mod stages;
pub mod tracks;
pub mod wire;
