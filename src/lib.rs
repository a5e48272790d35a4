//! Stagelight puts the GPU work of any Vulkan program on a Perfetto timeline.
//!
//! Built as a shared library, this crate is the Vulkan layer. As a Rust library, it offers
//! [`analysis`]: the reports, comparisons and rules of the `stagelight` command, for use in tests.

#![deny(unsafe_code)]

pub mod analysis;

// What the command shares with the layer. It may change in any version.
#[doc(hidden)]
pub mod atp;
#[doc(hidden)]
pub mod counters;
#[doc(hidden)]
pub mod duration;
#[doc(hidden)]
pub mod link;
#[doc(hidden)]
pub mod protos;
#[doc(hidden)]
pub mod settings;
#[doc(hidden)]
pub mod text_file;
#[doc(hidden)]
pub mod trace_names;
#[doc(hidden)]
pub mod xdg;
#[doc(hidden)]
pub use {host::boot_time, producer::descriptor_of, vulkan::inspect};

mod cause;
mod glob;
#[allow(unsafe_code, reason = "it is the boundary to the system")]
mod host;
mod level;
mod limits;
mod near;
mod producer;
mod timeline;
#[allow(unsafe_code, reason = "it is the boundary to Vulkan")]
mod vulkan;
