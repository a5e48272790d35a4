//! The workloads of `tests/layer/buffers`.

pub mod chains;
pub mod failures;
pub mod foreign;
pub mod limits;
pub mod queues;
pub mod reuse;
pub mod secondaries;
pub mod submits;
