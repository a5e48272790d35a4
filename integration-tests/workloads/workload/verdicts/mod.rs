//! Programs with slow frames, each of a known cause.

pub mod labelled;
pub mod presented;
pub mod sampled;

use std::time::Duration;

/// How much a plant adds to its frame: far more than a loaded machine does.
const PLANT: Duration = Duration::from_millis(500);
/// Between two plants.
const USUAL_FRAMES: u32 = 12;
