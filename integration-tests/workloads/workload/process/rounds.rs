//! Workloads that go step by step, so that a test can change things in between.

use ash::vk;
use integration_tests::gpu::{Commands, Gpu, Setup};
use integration_tests::workload::{argument, fact, pause};
use integration_tests::workloads;
use sim_driver::Fault;

use super::{Stepper, usage};

workloads![rounds, held, endless_frames, flood, exit_with_backlog];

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

/// Presents frames for ever, with two in flight. Each takes the GPU so many milliseconds.
fn endless_frames() {
    let gpu = Gpu::new(Setup::presenting());
    let kernel = gpu.kernel("step");
    let nanoseconds = argument::<u64>(0).unwrap() * 1_000_000;
    let groups = nanoseconds / (10 * sim_driver::cost::dispatch(1));
    let mut window = gpu.window(vk::PresentModeKHR::IMMEDIATE);
    loop {
        let work = |commands: &Commands| commands.dispatch(&kernel, groups as u32, 1);
        window.frame(&[gpu.record("long", work)]);
    }
}

/// Runs 400,400 stages, and exits at once with its device alive.
fn exit_with_backlog() {
    let stepper = Stepper::new();
    let buffer = stepper.gpu.record("many", |commands| {
        (0..1000).for_each(|_| commands.dispatch(&stepper.kernel, 1, 1));
    });
    pause("ready");
    (0..400).for_each(|_| stepper.gpu.run(&[buffer]));
    pause("run");
    std::process::exit(0);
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
