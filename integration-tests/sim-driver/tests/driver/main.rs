//! Tests of the simulated driver, through the real loader.

// Every test is a Vulkan program, some of them wrong on purpose, that only the simulated driver
// runs. A reason on each of their blocks would say just that.
#![allow(clippy::undocumented_unsafe_blocks)]

mod counters;
mod devices;
mod faults;
mod hangs;
mod rig;
mod timing;
mod violations;
