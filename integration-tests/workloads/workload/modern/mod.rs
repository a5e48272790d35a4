//! The workloads of `tests/layer/extended`, which use extensions that only a recent driver has.

mod arena;
mod device;
pub mod draws;
pub mod libraries;
pub mod nested;
pub mod rays;
pub mod shader_objects;
