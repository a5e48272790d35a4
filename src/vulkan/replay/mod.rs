//! Recordings of command buffers, and their replay into stages. It is safe Rust that calls no
//! driver.
//!
//! A [`Script`] lists what a command buffer will do and which timestamp bounds each stage. Once
//! the GPU has run it, an [`Assembler`] turns script and times into a batch of stages.

mod assemble;
mod entry;
mod frame_sums;
mod frames;
mod label_depth;
mod script;
mod signals;

pub use assemble::{Assembler, CounterResults, Execution, Recorded, Span, StuckStage};
pub use entry::{CounterEntry, Mark, Subject};
pub use frame_sums::FrameSums;
pub use frames::{FrameEnd, PendingFrames};
pub use label_depth::{LabelBalance, LabelDepth, Resync};
pub use script::{CounterLayout, Script};
pub use signals::{SignalHistory, Signaller, Wait, Work};
