//! What a front end hands to the producer: stages in batches, events, and counts of what is
//! missing.

mod batch;
mod event;
mod gpu_id;
mod stage;
mod tally;
mod text;

pub use batch::{Api, Note, QueueInfo, StageBatch, SubmitCall};
pub use event::{
    Allocation, Argument, Arguments, Call, Event, InstantEvent, LogLine, MemoryChange, MemoryTrack,
    Resource, Severity, StageIds, Thread, Topic, Topics,
};
pub use gpu_id::{GpuIdentity, PciAddress};
pub use stage::{Detail, Epoch, Lane, Stage, reserve_stage_ids};
pub use tally::{StageCounts, Tally};
pub use text::{Text, TextStore, clean_name, clean_text};

pub use crate::cause::MissingCause;
pub use crate::level::{Boundary, Kind, Level};
