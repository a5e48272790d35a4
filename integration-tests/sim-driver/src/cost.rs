//! What commands cost, in ticks of the card that runs them.
//!
//! Whatever is not listed is free: query commands, labels, state, `vkCmdExecuteCommands` itself,
//! and the start and end of a command buffer. [`Card::ticks_to_ns`](crate::Card::ticks_to_ns)
//! converts.

/// The least time from a submission to the start of its first batch.
pub const LAUNCH_LATENCY_NS: u64 = 5_000;

/// A pipeline barrier, or setting, resetting or waiting for events.
pub const BARRIER: u64 = 50;
/// Beginning or resuming a render pass of either kind.
pub const BEGIN_PASS: u64 = 120;
pub const NEXT_SUBPASS: u64 = 60;
/// Ending or suspending a render pass of either kind.
pub const END_PASS: u64 = 80;
/// Any clear, blit, resolve or copy that involves an image or attachment.
pub const IMAGE_OPERATION: u64 = 150;
/// Beginning, controlling or ending video coding.
pub const VIDEO_CONTROL: u64 = 40;
pub const VIDEO_DECODE: u64 = 300;

/// A dispatch of `groups` work groups in all.
pub const fn dispatch(groups: u64) -> u64 {
    groups.saturating_mul(100)
}

/// A draw of `vertices` vertices or indices, summed over its instances.
pub const fn draw(vertices: u64) -> u64 {
    vertices.saturating_mul(30)
}

/// A buffer copy, fill or update of `bytes` in all.
pub const fn transfer(bytes: u64) -> u64 {
    bytes.div_ceil(4)
}

/// A `vkCmdFutureWorkSIM`.
pub const fn future_work(cost_units: u32) -> u64 {
    cost_units as u64 * 100
}
