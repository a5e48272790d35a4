//! The shared library. It exports each front end's entry points, and nothing else.
//!
//! All front ends share this one library, because two in a process would collide on ids.

use stagelight_vulkan::{Negotiation, NegotiationResult};

/// The Vulkan loader's way into the library.
///
/// # Safety
/// `interface` points to the loader's `VkNegotiateLayerInterface`.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn vkNegotiateLoaderLayerInterfaceVersion(
    interface: *mut Negotiation,
) -> NegotiationResult {
    // SAFETY: the loader passes its own structure, and does not touch it until we return.
    unsafe { stagelight_vulkan::negotiate(interface) }
}
