//! Getting Stagelight onto a machine and into a program, and the manual that tells how.

mod doctor;
mod install;
mod manual;
mod measure;
mod packages;
mod settings;

use std::process::Command;

use integration_tests::harness::{Driver, Finished, Lab, Running, built};

const LAYER: &str = "VK_LAYER_STAGELIGHT_perfetto";
/// A lab's own installation.
const MANIFEST: &str = "data/vulkan/implicit_layer.d/stagelight.json";
const LIBRARY: &str = "data/stagelight/libstagelight.so";

/// Loaders differ in how they choose among layers, so there is a lab for each that is at hand.
fn labs() -> Vec<Lab> {
    let mut drivers = vec![Driver::Lavapipe];
    drivers.extend(cfg!(feature = "extended").then_some(Driver::NewLavapipe));
    let lab = |driver| Lab::on(driver).with_validation(false);
    drivers.into_iter().map(lab).collect()
}

fn lab() -> Lab {
    Lab::on(Driver::Lavapipe).with_validation(false)
}

fn stagelight(lab: &Lab, arguments: &[&str]) -> Command {
    lab.bare(&[&[&*built("stagelight")], arguments].concat())
}

#[track_caller]
fn exits(code: i32, command: Command) -> Finished {
    Running::start(command).finish_with(code)
}

fn with(mut command: Command, variable: &str, value: impl AsRef<std::ffi::OsStr>) -> Command {
    command.env(variable, value);
    command
}

/// The copies of the layer that a workload had at its end.
#[track_caller]
fn layers(run: &Finished) -> Vec<std::path::PathBuf> {
    run.fact("layers")
}
