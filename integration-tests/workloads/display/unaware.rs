//! Programs that know nothing of display timing.

use std::time::Duration;

use ash::vk::PresentModeKHR as Mode;
use integration_tests::gpu::{Gpu, Setup};
use integration_tests::workload::argument;
use integration_tests::workloads;

workloads![frames];

/// Long enough for every queued frame to reach the screen.
pub fn settle() {
    std::thread::sleep(Duration::from_millis(100));
}

/// Two swapchains in turn, with so many frames each, in a present mode given by its number.
fn frames() {
    let gpu = Gpu::new(Setup::presenting());
    let mut window = gpu.window(Mode::from_raw(argument(1).unwrap()));
    for round in 0..2 {
        if round > 0 {
            window.recreate();
        }
        (0..argument(0).unwrap()).for_each(|_: u32| window.frame(&[]));
        settle();
    }
}
