//! The layer's options, defined once.
//!
//! Each row of [`OPTIONS`] is a Vulkan layer setting, a `STAGELIGHT_*` variable, a command-line
//! flag and a key in a Perfetto config's `legacy_config`, each of which overrides the one before.
//! Flags reach the layer as variables.

mod environment;
mod frame_limit;
mod options;
mod pairs;
mod values;

pub use crate::level::{Boundary, Level};
pub use environment::Problems;
pub use frame_limit::FrameLimit;
pub use options::{Definition, OPTIONS, SettingError, Values};
pub use values::Settings;

/// The name by which the Vulkan loader knows the layer.
pub const LAYER_NAME: &str = "VK_LAYER_STAGELIGHT_perfetto";
