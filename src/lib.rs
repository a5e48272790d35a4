//! Stagelight puts the GPU work of any Vulkan program on a Perfetto timeline.
//!
//! This package is the `stagelight` command, which carries the Vulkan layer. Its reports,
//! comparisons and rules are in [`analysis`]. A program that needs only those should depend on the
//! package `stagelight-analysis`, which builds neither the layer nor the command.

pub use stagelight_analysis as analysis;

#[cfg(test)]
extern crate self as stagelight;
#[cfg(test)]
mod released_api;
