//! `vkQueueSubmit` and `vkQueueSubmit2`.
//!
//! Most calls reach the driver as they are, because the host resets and reads their queries, and
//! learns from those when the work has finished. Where the GPU has to reset and copy them, buffers
//! of ours go inside the program's batches, because only there do its fence and semaphores cover
//! them. [`plan`] decides what goes where, [`helpers`] records it, [`rewrite`] builds the batches,
//! and [`interception`] drives them all and puts the result in flight.

mod batch;
mod context;
mod helper_pool;
mod helpers;
mod interception;
mod order;
mod plan;
mod rewrite;
mod submitter;
mod summary;

pub use batch::SubmitBatch;
pub use context::SubmitContext;
pub use interception::Interception;
pub use submitter::Submitter;
pub use summary::CallSummary;
