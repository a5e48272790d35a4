//! What Stagelight's end-to-end tests are built from.
//!
//! A *workload* is a small Vulkan program, written with [`gpu`] and run in a process of its own.
//! A test runs it under `stagelight` with [`harness`], and judges the trace in Perfetto's trace
//! processor. [`workload`] is how the two talk.

pub mod gpu;
pub mod harness;
pub mod workload;

/// Makes a Vulkan call from a workload.
#[macro_export]
macro_rules! vulkan {
    ($call:expr) => {{
        // SAFETY: workloads are valid Vulkan programs, which the validation layer or the
        // simulated driver checks on each run.
        #[allow(clippy::macro_metavars_in_unsafe)]
        unsafe {
            $call
        }
    }};
}

/// The SPIR-V of a file in `shaders/`.
#[macro_export]
macro_rules! shader {
    ($file:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $file))
    };
}
