//! Reads traces.
#![forbid(unsafe_code)]

mod packets;
mod summary;

pub use packets::Packets;
pub use summary::Summary;
