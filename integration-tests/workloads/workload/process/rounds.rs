//! Workloads that go step by step, so that a test can change things in between.

use integration_tests::workload::{argument, fact, pause};
use integration_tests::workloads;
use sim_driver::Fault;

use super::{Stepper, usage};

workloads![rounds, held, flood];

/// Pauses at `round 0`, `round 1` and so on, and at `done`. Frames are numbered throughout.
fn rounds() {
    let (rounds, frames): (u32, u32) = (argument(0).unwrap(), argument(1).unwrap());
    let stepper = Stepper::new();
    fact("pid", std::process::id());
    for round in 0..rounds {
        pause(&format!("round {round}"));
        for frame in 0..frames {
            stepper.run(&format!("frame {}", round * frames + frame));
        }
    }
    fact("output", stepper.kernel.data.hash());
    pause("done");
}

/// Pauses with one frame finished and one in flight.
fn held() {
    let stepper = Stepper::new();
    pause("ready");
    stepper.run("done");
    Fault::Hold.inject();
    stepper.submit("held");
    pause("in flight");
    Fault::Release.inject();
    stepper.run("later");
    pause("done");
}

/// Runs far more stages than the backlog holds, then five brief devices, and later one more frame.
fn flood() {
    const GROUPS: u64 = 100;
    const DEPTH: u64 = 9;
    const FRAMES: u64 = 1000;
    const DEVICES: u64 = 5;
    let stepper = Stepper::new();
    pause("ready");
    // Long names fill the backlog with fewer stages.
    let name = "x".repeat(256);
    let buffer = stepper.gpu.record("flood", |commands| {
        for _ in 0..GROUPS {
            (0..DEPTH).for_each(|_| commands.begin_label(&*name));
            commands.dispatch(&stepper.kernel, 1, 1);
            (0..DEPTH).for_each(|_| commands.end_label());
        }
    });
    usage::report();
    (0..FRAMES).for_each(|_| stepper.gpu.run(&[buffer]));
    (0..DEVICES).for_each(|_| Stepper::new().run("brief"));
    usage::report();
    pause("flooded");
    stepper.run("afterwards");
    fact(
        "stages",
        FRAMES * (1 + GROUPS * (DEPTH + 1)) + 2 * DEVICES + 2,
    );
    pause("done");
}
