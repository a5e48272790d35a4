//! Programs that present frames.

pub mod aware;
pub mod unaware;
