//! The `.atp` traces of AMD's CodeXL and Radeon Compute Profiler, to Perfetto's and back.
//!
//! A [`Session`] stands between the two formats. `parse` and `write` tie it to `.atp` text, and
//! `export` and `import` to Perfetto's packets. The way back reads the very slices and arguments
//! that the UI shows, which `notes` names: a trace carries no copy of the text.

#![forbid(unsafe_code)]

mod export;
mod import;
mod loaded;
mod notes;
mod parse;
mod session;
mod syntax;
mod write;

pub use loaded::{Error, Loaded};
pub use parse::{HEAD_BYTES, is_atp, marker_file};
pub use session::Session;
