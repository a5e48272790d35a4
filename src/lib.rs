//! Stagelight puts the GPU work of any Vulkan program on a Perfetto timeline.
//!
//! Built as a shared library, this crate is the Vulkan layer. As a Rust library it holds what
//! the `stagelight` command shares with the layer. Data flows one way:
//! `vulkan` (hooks, submission, readback) → `timeline` → `producer` → trace → [`analysis`].

pub mod analysis;
#[doc(hidden)]
pub mod atp;
#[doc(hidden)]
pub mod counter_names;
#[doc(hidden)]
pub mod counters;
#[doc(hidden)]
pub mod link;
#[doc(hidden)]
pub mod protos;
pub mod settings;
#[doc(hidden)]
pub mod text_file;
#[doc(hidden)]
pub mod xdg;

mod glob;
mod host;
mod limits;
mod near;
mod producer;
mod timeline;
mod vulkan;

#[doc(hidden)]
pub use vulkan::inspect;
