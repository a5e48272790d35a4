//! GPU counters: pipeline statistics, and hardware counters through `VK_KHR_performance_query`.

mod probe;

pub use probe::{Probe, QUERIES};
