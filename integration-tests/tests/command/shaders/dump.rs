//! What `record --dump-shaders` writes.

use std::fs;

use integration_tests::harness::Running;
use integration_tests::shader;
use serde_json::Value;

use super::{hashes, lab, record};
use crate::workload;

#[test]
fn each_shader_is_written_unchanged_under_the_hash_of_its_slices() {
    let lab = lab();
    let trace = record(&lab, "run", "--level draw --dump-shaders code", "spilling");
    let [ground, water, blur] = hashes(&trace);
    let read = |name: String| fs::read(lab.path("code").join(name)).unwrap();
    assert_eq!(read(format!("{ground}.fragment.spv")), shader!("flat.frag"));
    assert_eq!(read(format!("{water}.fragment.spv")), shader!("spill.frag"));
    assert_eq!(
        read(format!("{water}.vertex.spv")),
        shader!("triangle.vert")
    );
    assert_eq!(read(format!("{blur}.compute.spv")), shader!("spill.comp"));

    let beside: Value = serde_json::from_slice(&read(format!("{blur}.json"))).unwrap();
    let shader = &beside["shaders"][0];
    assert_eq!(shader["entry_point"], "main");
    assert_eq!(shader["constants"][0]["bits"], "0x00000010", "{beside}");
    // Four pipelines have six shaders.
    assert_eq!(fs::read_dir(lab.path("code")).unwrap().count(), 10);
}

#[test]
fn a_directory_that_cannot_be_made_is_refused_before_the_program_starts() {
    let lab = lab();
    fs::write(lab.path("code"), "mine").unwrap();
    let command = lab.record(&["--dump-shaders=code"], &[&workload(), "materials"]);
    let refused = Running::start(command).finish_with(2);
    refused.assert_says("code");
    assert_eq!(refused.stdout, "");
    assert_eq!(fs::read(lab.path("code")).unwrap(), b"mine");
}
