//! The extensions through which a driver tells when a frame reached the screen.

pub mod abi;
mod sources;

pub use sources::{DisplayFunctions, DisplaySources, PresentTimingFunctions};
