//! What a trace tells beside stages: the program's frames and compiles, and what waits for what.

mod compiles;
mod creation_feedback;
mod frames;
mod signals;
mod swapchains;

pub use compiles::{Compiles, MOST_NAMES};
pub use creation_feedback::{FeedbackRequest, PipelineInfo};
pub use frames::{Ending, Frames};
pub use signals::DeviceSignals;
pub use swapchains::Swapchains;

/// One device's state for those events.
#[derive(Default)]
pub struct Events {
    pub frames: Frames,
    pub signals: DeviceSignals,
    pub compiles: Compiles,
    pub swapchains: Swapchains,
}
