//! Options in Vulkan's own ways: `VK_EXT_layer_settings`, `vk_layer_settings.txt` and the manifest.

use std::fs;

use integration_tests::harness::{Lab, built, sql};
use serde_json::Value;

use crate::{MANIFEST, exits, lab, labs, stagelight, with};

#[test]
fn a_program_sets_options_when_it_creates_its_first_instance() {
    for lab in labs() {
        let (run, trace) = lab.recorded(&[], &[&built("workload"), "with_settings"]);
        assert_eq!(trace.outline().replace(" |", ""), "work work");
        let calls = "select name from slice where category = 'vulkan.submit'";
        assert_eq!(sql(&trace.path, &[calls]), [[]; 1].map(Vec::<Value>::from));
        assert_eq!(
            run.messages()[..2],
            [
                r#""-1" is not a valid counter_pass: expected a whole number from 1; using the default"#,
                "only the layer settings of a process's first instance count"
            ]
        );

        // An older loader would list the extension, and then refuse to enable it.
        let doctor = exits(0, stagelight(&lab, &["doctor"])).stdout;
        let version = doctor.lines().find(|it| it.contains("loader")).unwrap();
        let patch: u32 = version.rsplit('.').next().unwrap().parse().unwrap();
        assert_eq!(run.fact::<bool>("listed"), patch >= 272, "{version}");
        let alone = exits(0, lab.bare(&[&built("workload"), "one_step"]));
        let added = run.fact::<u32>("extensions") - alone.fact::<u32>("extensions");
        assert_eq!(added, u32::from(patch >= 272));
    }
}

/// Records a workload under these variables, and tells whether its dispatch was timed.
#[track_caller]
fn times_the_dispatch(lab: &Lab, workload: &str, variables: &[&str]) -> bool {
    let program = [built("workload"), workload.into()];
    let program = [&["env"], variables, &[&program[0], &program[1]]].concat();
    exits(0, lab.record(&[], &program));
    exits(0, stagelight(lab, &["report", "trace.pftrace"]))
        .stdout
        .contains("step")
}

#[test]
fn a_file_overrides_the_program_and_variables_override_the_file() {
    let lab = lab();
    let write = |directory: &str, level: &str| {
        fs::create_dir_all(lab.path(directory)).unwrap();
        let text = format!("\u{feff}stagelight_perfetto.level = {level} # why not\r\n");
        fs::write(lab.path(directory).join("vk_layer_settings.txt"), text).unwrap();
    };
    write("", "Pass");
    assert!(times_the_dispatch(&lab, "with_settings", &[]));
    write("named", "submit");
    let named = "VK_LAYER_SETTINGS_PATH=named";
    assert!(!times_the_dispatch(&lab, "one_step", &[named]));
    write("data/vulkan/settings.d", "pass");
    assert!(times_the_dispatch(&lab, "one_step", &[named]));
    let standard = "VK_STAGELIGHT_PERFETTO_LEVEL=submit";
    assert!(!times_the_dispatch(&lab, "one_step", &[standard]));
    assert!(times_the_dispatch(
        &lab,
        "one_step",
        &[standard, "STAGELIGHT_LEVEL=pass"]
    ));
}

#[test]
fn a_bad_line_stops_the_command_and_not_the_program() {
    let lab = lab();
    fs::write(
        lab.path("vk_layer_settings.txt"),
        "\nstagelight_perfetto.level = drwa",
    )
    .unwrap();
    let error = r#"vk_layer_settings.txt:2: "drwa" is not a valid level"#;
    exits(2, lab.record(&[], &["true"])).assert_says(error);
    exits(0, stagelight(&lab, &["install"]));
    let program = lab.bare(&[&built("workload"), "one_step"]);
    exits(0, with(program, "STAGELIGHT_ENABLE", "1")).assert_says(error);
}

#[test]
fn the_manifest_describes_every_option_with_values_that_the_layer_takes() {
    let lab = lab();
    exits(0, stagelight(&lab, &["install"]));
    let manifest: Value = serde_json::from_slice(&fs::read(lab.path(MANIFEST)).unwrap()).unwrap();
    let settings = manifest["layer"]["features"]["settings"]
        .as_array()
        .unwrap();
    assert_eq!(settings.len(), stagelight_format::settings::OPTIONS.len());

    // As Vulkan Configurator writes them.
    let mut file = String::new();
    for setting in settings {
        let text = |key: &str| setting[key].as_str().unwrap();
        assert!(!text("label").is_empty() && !text("description").is_empty());
        let choices = setting["flags"].as_array().into_iter().flatten();
        for value in choices.map(|it| &it["key"]).chain([&setting["default"]]) {
            let value = match (text("type"), value) {
                ("STRING" | "ENUM", Value::String(text)) => text.clone(),
                ("BOOL", Value::Bool(_)) | ("INT", Value::Number(_)) => value.to_string(),
                _ => panic!("{setting}"),
            };
            file += &format!("stagelight_perfetto.{} = {value}\n", text("key"));
        }
    }
    fs::write(lab.path("vk_layer_settings.txt"), file).unwrap();
    let (run, trace) = lab.recorded(&[], &[&built("workload"), "one_step"]);
    assert_eq!((run.messages().len(), &*trace.outline()), (1, "work(step)"));
}
