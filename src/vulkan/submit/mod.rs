//! `vkQueueSubmit` and `vkQueueSubmit2`: puts helper command buffers into the program's batches.
//!
//! The helpers must go inside the batches, because only there do the program's fence and semaphores
//! cover them. [`plan`] decides what goes where, [`rewrite`] records it, and [`interception`]
//! drives both and puts the result in flight.

mod batch;
mod context;
mod fallback_resets;
mod helper_pool;
mod interception;
mod order;
mod plan;
mod rewrite;
mod submitter;

pub use batch::SubmitBatch;
pub use context::SubmitContext;
pub use interception::{CallSummary, Interception};
pub use submitter::Submitter;
