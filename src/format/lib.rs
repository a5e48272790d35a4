//! The words of a Stagelight trace as types, and the encoder that turns them into packets.
//!
//! The layer, the command and the analysis all speak these words, so this crate must suit all
//! three: it makes no system call, and uses neither the Perfetto SDK nor `unsafe`. The list in
//! `clippy.toml` holds it to the first of these.

#![forbid(unsafe_code)]

pub mod cause;
pub mod counters;
pub mod duration;
pub mod encode;
pub mod glob;
pub mod level;
pub mod limits;
pub mod link;
pub mod near;
pub mod released_names;
pub mod settings;
pub mod shaders;
pub mod text_file;
pub mod timeline;
pub mod trace_names;

pub use stagelight_protos::facts;
