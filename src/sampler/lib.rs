//! Reads the sensors of a card: amdgpu, i915 and xe through sysfs and fdinfo, and NVIDIA's through
//! NVML.
//!
//! The crate has no thread and no global state, so the layer, `counters` and `doctor` all ask the
//! same code. A [`Card`] says which sensors there are, and a [`Poller`] reads some of them. It never
//! touches a card that sleeps, and a sensor that cannot be read gives its cause and no value.

#![deny(unsafe_code)]

mod card;
mod fdinfo;
mod gpu_metrics;
mod kept_file;
mod nvml;
mod poller;
mod sysfs;
#[cfg(test)]
mod tests;

pub use card::{Card, Roots};
pub use poller::{Poller, Reading};
