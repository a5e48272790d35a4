//! Counters on the drivers that only `scripts/setup all` installs.

use integration_tests::harness::{Driver, Lab, built, counter_source};

#[test]
fn a_mesh_draw_has_fragments_but_no_vertex_statistics() {
    let (lab, program) = (
        Lab::on(Driver::NewLavapipe),
        [&built("modern"), "mesh_shaders"],
    );
    let record = |counter| {
        lab.counted(&counter_source(&[counter], "draw", ""), &[], &program)
            .1
    };
    let all = record("statistics");
    assert!(all.values.is_empty());
    assert_eq!(all.gaps, ["4 mesh shader"]);
    let fragments = record("fragment_invocations");
    assert_eq!((fragments.plateaus.len(), fragments.gaps.len()), (4, 0));
}

#[test]
fn swiftshader_has_no_counters_and_the_trace_says_so() {
    let source = counter_source(&["statistics"], "pass", "");
    let lab = Lab::on(Driver::SwiftShader);
    let (_, counted) = lab.counted(&source, &[], &[&built("counters"), "plain"]);
    assert!(counted.values.is_empty() && counted.gaps.is_empty());
    assert!(
        counted.log[0].ends_with(r#"no counter matches "statistics""#),
        "{counted:?}"
    );
}
