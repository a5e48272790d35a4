//! Stages, positions, deduplication, clocks and GPU ids, in safe Rust that knows neither Vulkan
//! nor Perfetto.
//!
//! A [`Script`] lists what a command buffer will do and which timestamp bounds each stage. Once
//! the GPU has run it, a [`GpuClock`] puts the timestamps on the host's clock, and an
//! [`Assembler`] turns script and times into a [`Batch`] of [`Stage`]s.

mod assemble;
mod batch;
mod clock;
mod entry;
mod event;
mod frame_sums;
mod frames;
mod gpu_id;
mod label_depth;
mod script;
mod signals;
mod stage;
mod tally;
mod text;

pub use assemble::{Assembler, Counts, Execution, Recorded, Span, StuckStage, UNNAMED_BUFFER};
pub use batch::{Batch, Note, QueueInfo, SubmitCall};
pub use clock::{Calibration, GpuClock, Lifetime, QueueClock};
pub use entry::{Count, Mark, Subject};
pub use event::{
    Allocation, Argument, Arguments, Call, Event, LogLine, MemoryChange, Moment, Resource,
    Severity, StageIds, Thread, Topic, Topics,
};
pub use frame_sums::FrameSums;
pub use frames::{FrameBook, FrameEnd};
pub use gpu_id::{GpuIdentity, PciAddress};
pub use label_depth::{LabelBalance, LabelDepth, Resync};
pub use script::{Counted, Script};
pub use signals::{Signaller, Signals, Wait, Work};
pub use stage::{Detail, Epoch, Lane, Stage, reserve_stage_ids};
pub use tally::{Census, Tally};
pub use text::{Text, TextStore, clean_name, clean_text};

pub use crate::cause::Cause;
pub use crate::level::{Boundary, Kind, Level};
