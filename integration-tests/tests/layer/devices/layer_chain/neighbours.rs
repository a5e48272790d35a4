//! Other layers above and below us.

use std::path::PathBuf;

use integration_tests::harness::{Lab, Running, built};
use serde_json::json;

use crate::devices::{run_without_layer, simulated};

const US: &str = "VK_LAYER_STAGELIGHT_explicit";
const VALIDATION: &str = "VK_LAYER_KHRONOS_validation";
const OVERLAY: &str = "VK_LAYER_MESA_overlay";

/// Records with these layers, the first nearest to the program.
#[track_caller]
fn assert_stack_works(lab: &Lab, minor_version: &str, layers: &[&str]) {
    let directory = lab.path("layers");
    let manifest = json!({
        "file_format_version": "1.2.0",
        "layer": {
            "name": US,
            "type": "GLOBAL",
            "library_path": built("libstagelight.so"),
            "api_version": "1.4.0",
            "implementation_version": "1",
            "description": "Stagelight, at a place of the test's choosing",
        },
    });
    std::fs::create_dir_all(&directory).unwrap();
    std::fs::write(directory.join("us.json"), manifest.to_string()).unwrap();

    let mut command = lab.record(&[], &[&built("workload"), "stacked", minor_version]);
    let labs = command
        .get_envs()
        .find(|(name, _)| *name == "VK_LAYER_PATH");
    let mut path = Vec::from_iter(labs.and_then(|(_, value)| value).map(PathBuf::from));
    path.push("/usr/share/vulkan/explicit_layer.d".into());
    // Older loaders stack layers in the order in which they find them.
    path.insert(if layers[0] == US { 0 } else { path.len() }, directory);
    command
        .env("VK_LAYER_PATH", std::env::join_paths(path).unwrap())
        .env("VK_INSTANCE_LAYERS", layers.join(":"))
        .env("STAGELIGHT_DISABLE", "1")
        .env(
            "VK_LAYER_MESA_OVERLAY_CONFIG",
            "gpu_timing,submit,draw,no_display",
        )
        .env("VK_LOADER_DEBUG", "layer");
    let run = Running::start(command).finish_cleanly();
    let (_, stack) = run
        .stderr
        .split_once("vkCreateDevice layer callstack")
        .unwrap();
    let words = stack
        .split_whitespace()
        .take_while(|word| *word != "<Device>");
    assert_eq!(
        Vec::from_iter(words.filter(|word| word.starts_with("VK_LAYER_"))),
        layers
    );

    let trace = lab.trace();
    assert_eq!(
        trace.outline(),
        "work(label(step) pass) work(label(step) pass) | on queue",
        "{layers:?}"
    );
    assert_eq!(trace.missing(), []);
    assert_eq!(
        run.fact::<u64>("output"),
        run_without_layer(lab, &["stacked", minor_version]).fact::<u64>("output")
    );
}

#[track_caller]
fn assert_works_above_and_below(other: &str, lab: Lab, minor_version: &str) {
    assert_stack_works(&lab, minor_version, &[other, US]);
    assert_stack_works(&lab, minor_version, &[US, other]);
}

#[test]
fn validation_works_above_and_below_us() {
    assert_works_above_and_below(VALIDATION, Lab::default().with_validation(false), "3");
    // It would find this driver's limits for Vulkan 1.2 wanting.
    assert_works_above_and_below(VALIDATION, simulated(), "0");
}

/// Not simulated: the overlay leaks a query pool, which that driver rejects.
#[test]
fn an_overlay_works_above_and_below_us() {
    assert_works_above_and_below(OVERLAY, Lab::default().with_validation(false), "3");
}
