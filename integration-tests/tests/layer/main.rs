//! The layer inside a program, reached through the real loader. It runs on the simulated driver, or
//! above the validation layer on the software driver that `STAGELIGHT_TEST_DRIVER` names.

mod buffers;
mod cost;
mod counters;
mod devices;
mod display;
#[cfg(feature = "extended")]
mod extended;
mod gpu_ids;
mod hangs;
mod library;
mod process;
mod random;
mod sessions;
mod stages;
mod story;
mod times;

use integration_tests::harness::built;

fn workload() -> String {
    built("workload")
}
