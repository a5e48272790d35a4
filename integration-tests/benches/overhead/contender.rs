//! The ways in which a program is run.

use std::process::Command;

use integration_tests::harness::{Finished, Lab, Running};
use integration_tests::workload::BY_HAND;
use sim_driver::Card;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contender {
    NoLayer,
    /// The workload writes the timestamps of the `pass` level itself.
    Floor,
    /// Our layer, with no session.
    Idle,
    Level(&'static str),
    /// `record` has these flags, with spaces between them.
    Flags(&'static str),
    Peer,
}

use Contender::{Flags, Floor, Idle, Level, NoLayer, Peer};

pub const PASS: Contender = Level("pass");
pub const ALL: [Contender; 7] = [
    NoLayer,
    Floor,
    Idle,
    Level("submit"),
    PASS,
    Level("draw"),
    Peer,
];

pub fn simulated() -> Lab {
    Lab::simulated([Card::discrete()]).without_truth()
}

impl Contender {
    pub fn name(self) -> &'static str {
        match self {
            NoLayer => "no layer",
            Floor => "floor",
            Idle => "idle",
            Level(name) | Flags(name) => name,
            Peer => "peer",
        }
    }

    pub fn command(self, lab: &Lab, program: &[&str]) -> Command {
        let mut command = match self {
            NoLayer | Floor | Peer => lab.bare(program),
            Idle => lab.run(&[], program),
            Flags(flags) => lab.record(&Vec::from_iter(flags.split(' ')), program),
            Level(level) => lab.record(&["--level", level], program),
        };
        match self {
            Floor => command.env(BY_HAND, "1"),
            Peer => command.envs([
                ("VK_INSTANCE_LAYERS", "VK_LAYER_MESA_overlay"),
                ("VK_LAYER_PATH", "/usr/share/vulkan/explicit_layer.d"),
                (
                    "VK_LAYER_MESA_OVERLAY_CONFIG",
                    "gpu_timing,submit,draw,no_display",
                ),
            ]),
            _ => &mut command,
        };
        command
    }

    pub fn run(self, lab: &Lab, program: &[&str]) -> Finished {
        succeed(self.command(lab, program))
    }
}

/// The peer's own usage is not always valid, so complaints are let pass.
pub fn succeed(command: Command) -> Finished {
    let run = Running::start(command).finish();
    assert!(run.status.success(), "{run}");
    run
}
