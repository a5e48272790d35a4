//! The layer on a software driver, through the real loader and above the validation layer.
//! `STAGELIGHT_TEST_DRIVER` chooses the driver.

mod library;
mod sessions;
mod stages;
mod times;

use integration_tests::harness::built;

fn workload() -> String {
    built("workload")
}
