//! What a trace tells beside stages: the program's frames and compiles, and what waits for what.

mod budgets;
mod compiles;
mod creation_feedback;
mod deferred;
mod executables;
mod frames;
mod pipeline_info;
mod signals;
mod swapchains;

pub use budgets::Budgets;
pub use compiles::{Compiles, MOST_NAMES};
pub use creation_feedback::FeedbackRequest;
pub use deferred::DeferredPipelines;
pub use executables::{CaptureRequest, Executables};
pub use frames::{Ending, Frames};
pub use pipeline_info::PipelineInfo;
pub use signals::DeviceSignals;
pub use swapchains::Swapchains;

/// One device's state for those events.
#[derive(Default)]
pub struct Events {
    pub frames: Frames,
    pub signals: DeviceSignals,
    pub budgets: Budgets,
    pub compiles: Compiles,
    pub deferred_pipelines: DeferredPipelines,
    pub executables: Option<Executables>,
    pub swapchains: Swapchains,
}
