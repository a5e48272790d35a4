//! The Vulkan layer: loader interface, hooks, query storage, submission and readback.
//!
//! 1. **Record** ([`record`], [`commands`]). A hook appends to its command buffer's own script,
//!    and writes a timestamp query if the position has moved. It takes no shared lock.
//! 2. **Submit** ([`submit`]). Buffers of ours go inside the program's batch. They reset the
//!    queries before each execution, and copy the results out after it, so that running, resetting
//!    or freeing the program's buffer cannot spoil them.
//! 3. **Read back** ([`readback`]). One worker polls our fences and publishes what has finished.
//!
//! Hooks are `unsafe extern` functions whose contract is the Vulkan specification's valid usage.
//! Each forwards its call exactly once, whatever happens to our own part.

mod calibration;

mod commands;
mod counters;
mod device;
mod device_setup;
mod display;
mod events;

mod flight;
mod handle_map;
mod hang;
mod hooks;

mod instance;
mod layer_settings;
mod loader;
mod messages;
mod objects;
mod queue;

mod readback;
mod record;
mod replay;
mod storage;
mod submit;
mod untraced;

use std::borrow::Cow;
use std::ffi::c_char;

use stagelight_format::limits;

pub use ash::vk::Result as NegotiationResult;
pub use loader::{Negotiation, negotiate};

/// A name that the program gave. Null and empty ones are no name.
///
/// # Safety
/// `text` is null or terminated.
unsafe fn given_name<'a>(text: *const c_char) -> Option<Cow<'a, str>> {
    if text.is_null() {
        return None;
    }
    // SAFETY: `strnlen` stops at the terminator, and so does the slice.
    let bytes = unsafe {
        let length = libc::strnlen(text, limits::NAME_BYTES + 4);
        std::slice::from_raw_parts(text.cast(), length)
    };
    (!bytes.is_empty()).then(|| stagelight_format::timeline::clean_name(bytes))
}

/// # Safety
/// `text` is null or terminated.
#[inline]
unsafe fn label_name<'a>(text: *const c_char) -> Cow<'a, str> {
    // SAFETY: the caller's promise.
    unsafe { given_name(text) }.unwrap_or("Label".into())
}
