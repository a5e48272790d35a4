//! Ray tracing, mesh shaders and other recent extensions, on the one driver that has them.

use integration_tests::harness::{Driver, Lab, Running, Slice, Trace, built};

use super::assert_nothing_missing;

/// The workload must give the output that it gives without us.
fn record(level: &str, workload: &str) -> Trace {
    let (lab, program) = (Lab::on(Driver::NewLavapipe), [&built("workload"), workload]);
    let expected: Vec<u64> = Running::start(lab.bare(&program))
        .finish_cleanly()
        .fact("output");
    let (run, trace) = lab.recorded(&["--level", level], &program);
    assert_eq!(run.fact::<Vec<u64>>("output"), expected);
    assert_nothing_missing(&run, &trace);
    trace
}

fn of_kind<'a>(trace: &'a Trace, kind: &'a str) -> impl Iterator<Item = &'a Slice> {
    trace.slices.iter().filter(move |slice| slice.kind == kind)
}

/// Each slice of one kind, as its name and details.
fn described(trace: &Trace, kind: &str) -> Vec<String> {
    let describe = |slice: &Slice| {
        // Hashes follow the compiler of the shaders, so `shaders.rs` compares them with each other.
        let runs_shaders = !slice.name.contains("AccelerationStructure");
        assert_eq!(
            slice.details.contains_key("pipeline"),
            runs_shaders,
            "{slice:?}"
        );
        let details = slice.details.iter().filter(|(key, _)| *key != "pipeline");
        details.fold(slice.name.clone(), |text, (key, value)| {
            format!("{text} {key}={value}")
        })
    };
    of_kind(trace, kind).map(describe).collect()
}

fn draws_in_passes(trace: &Trace) -> Vec<&str> {
    let passes = of_kind(trace, "render_pass");
    passes.map(|pass| pass.details["draws"].as_str()).collect()
}

#[test]
fn acceleration_structures_and_rays_are_ray_tracing_slices() {
    let trace = record("pass", "ray_tracing");
    assert_eq!(
        described(&trace, "ray_tracing"),
        [
            "BuildAccelerationStructuresKHR",
            "BuildAccelerationStructuresKHR",
            "CopyAccelerationStructureKHR",
            "reflections rays=8x4x1",
            "reflections",
            "TraceRaysKHR rays=8x4x1",
            "TraceRaysIndirectKHR",
            "TraceRaysIndirect2KHR",
        ]
    );
    assert_eq!(
        trace.kinds(),
        [("command_buffer", 1), ("label", 1), ("ray_tracing", 8)]
    );
    let scene = trace.only("scene");
    let in_scene = of_kind(&trace, "ray_tracing").filter(|slice| scene.contains(slice));
    assert_eq!(in_scene.count(), 2);
}

#[test]
fn mesh_shaders_are_draws_with_their_groups() {
    let trace = record("draw", "mesh_shaders");
    assert_eq!(
        described(&trace, "draw"),
        [
            "meshlets groups=4x3x2",
            "DrawMeshTasksEXT groups=1x1x1",
            "DrawMeshTasksIndirectEXT",
            "DrawMeshTasksIndirectCountEXT",
        ]
    );
    assert_eq!(draws_in_passes(&trace), ["4"]);
}

#[test]
fn a_command_that_stands_for_several_draws_is_one_slice() {
    let trace = record("draw", "multi_draws");
    assert_eq!(
        described(&trace, "draw"),
        [
            "DrawMultiEXT instances=1 vertices=9",
            "DrawMultiIndexedEXT instances=2 vertices=6",
            "DrawIndirectCount",
            "DrawIndexedIndirectCount",
            "foliage instances=1 vertices=9",
            "foliage instances=2 vertices=6",
            "foliage",
            "foliage",
        ]
    );
    assert_eq!(draws_in_passes(&trace), ["8"]);
}

#[test]
fn the_pass_level_only_counts_mesh_draws_and_multi_draws() {
    for (workload, draws) in [("mesh_shaders", "4"), ("multi_draws", "8")] {
        let trace = record("pass", workload);
        assert_eq!(trace.outline(), "frame(RenderPass 32x32 CopyImageToBuffer)");
        assert_eq!(draws_in_passes(&trace), [draws]);
    }
}

#[test]
fn a_kernel_has_one_name_as_a_pipeline_a_shader_object_or_an_inline_module() {
    let trace = record("pass", "compute_shaders");
    let hash_of = |index: usize| trace.slices[index].name.strip_prefix("Dispatch ").unwrap();
    let (narrow, wide) = (hash_of(1), hash_of(4));
    assert_ne!(narrow, wide);
    assert_eq!(
        described(&trace, "dispatch"),
        [
            format!("Dispatch {narrow} groups=1x1x1 workgroup=8x1x1"),
            "cull groups=2x1x1 workgroup=16x1x1".into(),
            format!("Dispatch {narrow} groups=3x1x1 workgroup=8x1x1"),
            format!("Dispatch {wide} groups=4x1x1 workgroup=32x1x1"),
            format!("Dispatch {narrow} groups=5x1x1 workgroup=8x1x1"),
            format!("blur {narrow} groups=6x1x1 workgroup=8x1x1"),
        ]
    );
}

#[test]
fn a_draw_is_named_after_its_fragment_shader_or_else_its_vertex_or_mesh_shader() {
    assert_eq!(
        described(&record("draw", "graphics_shaders"), "draw"),
        [
            "pipeline instances=1 vertices=3",
            "Draw instances=2 vertices=3",
            "skinning instances=3 vertices=3",
            "water instances=4 vertices=3",
            "meshlets groups=5x1x1",
            "skinning instances=6 vertices=3",
            "Draw instances=7 vertices=3",
        ]
    );
}

#[test]
fn nested_secondaries_nest_in_each_submission() {
    let frame = "frame(outer(a label(middle(inner(b))) c))";
    let outline = |level| record(level, "nested_dispatches").outline();
    assert_eq!(outline("pass"), [frame; 2].join(" "));
    assert_eq!(outline("submit"), "frame frame");
}

#[test]
fn a_nested_secondary_has_slices_of_its_own_each_time_it_runs() {
    let outer = "outer(inner(step) inner(step))";
    assert_eq!(
        record("pass", "repeated_nesting").outline(),
        format!("frame({outer} {outer})")
    );
}

#[test]
fn a_pass_holds_its_own_draws_and_those_of_nested_secondaries() {
    let trace = record("draw", "nested_draws");
    assert_eq!(
        described(&trace, "draw"),
        [
            "sky instances=1 vertices=3",
            "walls instances=2 vertices=3",
            "doors instances=3 vertices=3",
            "text instances=4 vertices=3",
        ]
    );
    assert_eq!(draws_in_passes(&trace), ["4"]);
    for (parent, children) in [
        ("RenderPass 32x32", &["sky", "outer", "text"][..]),
        ("outer", &["walls", "inner"]),
        ("inner", &["doors"]),
    ] {
        for child in children {
            let inside = trace.only(parent).contains(trace.only(child));
            assert!(inside, "{child} is not in {parent}: {}", trace.outline());
        }
    }
}
