//! Mesa's drivers for real cards accept what we ask of them, and RADV's command stream gains
//! nothing but timestamps.

use std::process::Command;

use integration_tests::harness::{
    CommandStream, Driver, Lab, MesaDriver, Running, Traced, built, config, counter_source, tool,
};
use integration_tests::workload::BY_HAND;
use xxhash_rust::xxh64::xxh64;

use super::LEVELS;
use crate::workload;

/// Each has the stages that it runs at the levels `submit`, `pass` and `draw`.
const WORKLOADS: [(&str, [u64; 3]); 8] = [
    ("five_dispatches", [1, 9, 9]),
    ("render_passes", [1, 6, 17]),
    ("transfers", [1, 9, 19]),
    ("resubmitted", [100, 200, 300]),
    ("short_lived", [50, 200, 250]),
    ("group_masks", [4, 8, 12]),
    ("pass_of_secondaries", [3, 13, 32]),
    ("multiview", [3, 9, 198]),
];

/// No timestamp is ever written there, so each stage must be counted, and none may be shown.
fn run_workloads(driver: MesaDriver) {
    let lab = Lab::on(Driver::Mesa(driver));
    for (name, stages) in WORKLOADS {
        let counted = LEVELS.map(|level| {
            let (_, trace) = lab.recorded(&["--level", level], &[&workload(), name]);
            assert_eq!(trace.outline(), "", "{name} at {level}");
            trace.missing().iter().map(|(_, count)| count).sum::<u64>()
        });
        assert_eq!(counted, stages, "{name}");
    }
    let program = [&workload(), "render_passes"];
    Running::start(lab.record(&["--hang-markers"], &program)).finish_cleanly();

    // `record` would first ask the drivers for their counters, in a child that has no shim.
    let traced = Traced::start(&lab);
    let session = traced.session(&(config("") + &counter_source(&["statistics"], "pass", "")));
    Running::start(lab.run(&["--wait-for-session=60s"], &program)).finish_cleanly();
    let missing = [
        ("lost: bad timestamp from driver", 6),
        ("no counters: no result from driver", 3),
    ];
    assert_eq!(session.stop().missing(), missing);
}

#[test]
fn radv_runs_the_workloads_under_validation() {
    run_workloads(MesaDriver::Radv);
}

#[test]
fn nvk_runs_the_workloads_under_validation() {
    run_workloads(MesaDriver::Nvk);
}

#[test]
fn turnip_runs_the_workloads_under_validation() {
    run_workloads(MesaDriver::Turnip);
}

#[test]
fn honeykrisp_runs_the_workloads_under_validation() {
    run_workloads(MesaDriver::Honeykrisp);
}

#[test]
fn radv_gets_device_coherent_memory_for_its_buffer_markers() {
    let lab = Lab::on(Driver::Mesa(MesaDriver::Radv));
    let flags = ["--hang-markers", "--log=debug"];
    let command = lab.record(&flags, &[&workload(), "five_dispatches"]);
    Running::start(command)
        .finish_cleanly()
        .assert_says("coherent_memory=true");
}

#[test]
fn the_newest_validation_layer_has_no_objection_to_frames_in_flight() {
    let lab = Lab::on(Driver::Mesa(MesaDriver::Radv));
    // The manifest has a bare name, by which the loader would find the older library.
    let (root, name) = (
        tool("newest-validation/usr"),
        "libVkLayer_khronos_validation.so",
    );
    let library = root.join(format!("lib/{}-linux-gnu/{name}", std::env::consts::ARCH));
    let manifest = root.join("share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json");
    let manifest = std::fs::read_to_string(manifest).unwrap();
    let manifest = manifest.replace(name, library.to_str().unwrap());
    std::fs::write(lab.path("validation.json"), manifest).unwrap();

    let mut command = lab.record(&["--verbose"], &[&workload(), "back_to_back", "3"]);
    command.env("VK_LAYER_PATH", lab.path(""));
    Running::start(command)
        .finish_cleanly()
        .assert_says("hostQueryReset is not enabled");
}

/// Perfetto shows one card as two unless all producers give it one id.
#[test]
fn on_radv_the_gpu_id_is_the_hash_that_radeonsi_takes_of_the_pci_address() {
    let run = Running::start(radv().run(&["--verbose"], &[&workload(), "five_dispatches"]));
    let run = run.finish_cleanly();
    let id = xxh64(b"0:4:0:0:29631", 0) as i32;
    run.assert_says(&format!("device_id=0x73bf pci_address=04:00.0 gpu_id={id}"));
}

const FRAMES: [&str; 3] = ["twenty_primaries", "secondaries", "game_frame"];

fn radv() -> Lab {
    Lab::on(Driver::Mesa(MesaDriver::Radv)).with_validation(false)
}

fn stream(mut command: Command) -> CommandStream {
    command.envs([CommandStream::DUMP]);
    CommandStream::of(&Running::start(command).finish_cleanly())
}

#[test]
fn with_no_session_radv_sends_the_gpu_what_it_would_without_us() {
    let lab = radv();
    for frame in FRAMES {
        let program = [&built("cost"), frame, "3"];
        let [alone, with_us] = [lab.bare(&program), lab.run(&[], &program)].map(stream);
        assert!(with_us.packets == alone.packets, "{frame}");
    }
}

#[test]
fn at_the_default_level_radv_sends_the_gpu_what_timestamps_by_hand_would() {
    let lab = radv();
    for frame in FRAMES {
        let program = [&built("cost"), frame, "3"];
        let mut by_hand = lab.bare(&program);
        by_hand.env(BY_HAND, "1");
        let [alone, by_hand, with_us] =
            [lab.bare(&program), by_hand, lab.record(&[], &program)].map(stream);
        assert!(by_hand.counts.end_of_pipe_writes > alone.counts.end_of_pipe_writes);
        assert_eq!(
            with_us.counts.dispatches, alone.counts.dispatches,
            "{frame}"
        );
        assert_eq!(with_us.counts, by_hand.counts, "{frame}");
    }
}
