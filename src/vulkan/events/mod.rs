//! What a trace tells beside stages: the program's calls, its frames, compiles and memory, and
//! what waits for what.

pub mod calls;
pub mod compiles;
pub mod frames;
pub mod memory;
pub mod pipelines;
pub mod signals;
pub mod swapchain;
pub mod waits;
