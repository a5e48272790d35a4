//! The front end for Vulkan: a layer that times the program's GPU work.
//!
//! 1. **Record** ([`record`], [`commands`]). A hook appends to its command buffer's own script, and
//!    writes a timestamp query if the position has moved. It takes no shared lock.
//! 2. **Submit** ([`submit`]). Helper command buffers go inside the program's batch. They reset the
//!    queries before each execution and copy the results out after it, so that running, resetting or
//!    freeing the program's buffer cannot spoil them.
//! 3. **Read back** ([`collector`], [`readback`]). The runtime's worker polls our fences, and
//!    [`replay`] turns each script and its timestamps into stages.
//!
//! # Floors
//!
//! The modules are declared below from the lowest to the highest, and each may use only those
//! before it. A test holds them to that order. The subsystems take the few things that they need,
//! such as the dispatch table, and only the top floor knows a whole [`device::Device`].
//!
//! # Hooks
//!
//! A hook is an `unsafe extern` function whose contract is the valid usage of its Vulkan command.
//! It forwards its call exactly once, whatever happens to our own part.

// The ground floor calls no device.

mod handle_map;

mod log;

mod names;

mod loader;

mod layer_settings;

mod validation;

mod messages;

mod replay;

// The first floor describes a device, and reaches the next layer.

mod dispatch;

mod device_info;

mod clock;

// The second floor has the subsystems that own Vulkan objects or follow the program's.

mod storage;

mod objects;

mod events;

mod display;

mod counters;

// The third floor takes a command buffer from its recording to its results.

mod record;

mod in_flight;

mod submit;

mod readback;

mod hang;

// The top floor puts the subsystems together, and connects them to the loader and the runtime.

mod queue;

mod device;

mod untraced;

mod collector;

mod instance;

mod commands;

mod hooks;

mod device_setup;

mod entry_points;

#[cfg(test)]
mod floors;

pub use ash::vk::Result as NegotiationResult;
pub use entry_points::{Negotiation, negotiate};
