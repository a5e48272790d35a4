//! What a Vulkan driver offers: extensions, queue families, clocks, display timing and counters.
//!
//! The layer asks these questions as a device is created, and the command asks them for `doctor`
//! and `counters`. Both use this code, so they cannot disagree. The crate keeps no global state,
//! reads no setting and starts no thread, so the command does not link the runtime.

pub mod budget;
pub mod calibration;
pub mod chain;
pub mod counters;
pub mod display;
mod extensions;
mod family;
pub mod ffi;
pub mod inspect;
mod instance;
mod physical_device;
mod quirks;

pub use extensions::ExtensionList;
pub use family::{Family, Reset};
pub use instance::InstanceFunctions;
pub use physical_device::{PhysicalDevice, version_text};
pub use quirks::Quirks;
