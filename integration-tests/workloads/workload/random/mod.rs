//! Plays generated programs on the simulated driver.
//!
//! That driver runs no shaders, so the programs do without pipelines and framebuffers. In all
//! else they are valid.

mod player;
mod program;
mod recording;

use std::time::Duration;

use integration_tests::workload::{argument, pause};

use player::Player;
use program::Script;

integration_tests::workloads![play];

fn play() {
    let path: String = argument(0).expect("name a script");
    let script: Script = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let gpu = player::open_gpu(script.modern);
    let mut player = Player::new(&gpu, script.modern);
    pause("ready");
    for (index, (seed, step)) in script.steps.iter().enumerate() {
        if script.slow.contains(&index) {
            std::thread::sleep(Duration::from_micros(300));
        }
        let due = script.pauses.iter().filter(|it| it.step == index);
        player.take(*seed, step, |player| {
            for wanted in due {
                if wanted.releases {
                    player.release();
                }
                pause("step");
            }
        });
    }
}
