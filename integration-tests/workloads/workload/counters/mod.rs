//! The workloads of `tests/layer/counters`.

pub mod frames;
pub mod stages;
