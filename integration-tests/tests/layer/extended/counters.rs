//! Counters on the drivers that only `scripts/setup all` installs.

use integration_tests::harness::{
    Counted, Driver, Lab, Running, Traced, built, config, counter_source,
};

#[test]
fn a_mesh_draw_has_fragments_but_no_vertex_statistics() {
    let (lab, program) = (
        Lab::on(Driver::NewLavapipe),
        [&built("workload"), "mesh_shaders"],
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
    let lab = Lab::on(Driver::SwiftShader);
    let traced = Traced::start(&lab);
    let session = traced.session(&(config("") + &counter_source(&["statistics"], "pass", "")));
    let program = lab.run(
        &["--wait-for-session", "30s"],
        &[&built("workload"), "plain"],
    );
    Running::start(program).finish_cleanly();
    let counted = Counted::load(&session.stop_unread());
    assert!(counted.values.is_empty() && counted.gaps.is_empty());
    assert!(
        counted.log[0].contains(r#"no counter matches "statistics""#),
        "{counted:?}"
    );
}
