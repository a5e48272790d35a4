//! The extensions through which a driver tells when a frame reached the screen.

pub mod abi;
mod safety;
mod sources;

pub use safety::SafeSources;
pub use sources::{DisplayFunctions, DisplaySources, PresentTimingFunctions};
