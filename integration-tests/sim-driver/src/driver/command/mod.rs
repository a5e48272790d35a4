//! Command pools, command buffers and the commands recorded into them.

mod buffer;
pub mod passes;
pub mod pool;
pub mod queries;
mod recorder;
mod recording;
pub mod rules;
pub mod work;

pub use buffer::{CommandBuffer, begin, end, reset};
pub use recording::{Effect, Indirect, Place, QueryId, Recording, ResultCopy, Step, Transfer};
