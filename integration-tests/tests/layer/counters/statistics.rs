//! Pipeline statistics, mostly on lavapipe with validation.

use integration_tests::harness::{Driver, Lab, built, counter_source};
use sim_driver::Card;

use super::{assert_has, record};

const VERTICES: &str = "input_vertices";
const PRIMITIVES: &str = "input_primitives";
const INVOCATIONS: &str = "compute_invocations";
const DISPATCHES: &str = "k=32 k=8 k=16 k=16 k=24 k=40";

/// SwiftShader has no statistics.
fn lavapipe() -> Lab {
    match Driver::from_environment() {
        Driver::SwiftShader => Lab::on(Driver::Lavapipe),
        driver => Lab::on(driver),
    }
}

#[test]
fn each_pass_and_dispatch_has_its_own_values_on_its_slice_and_on_tracks() {
    let (_, counted) = record(&lavapipe(), &["statistics"], "pass", "scene");
    assert_eq!(counted.of(INVOCATIONS), DISPATCHES);
    assert_eq!(
        counted.of(PRIMITIVES),
        "inline=6 inline=0 stereo=14 filled=6 RenderPass 16x16=17"
    );
    assert_eq!(counted.gaps, [""; 0]);
    let kinds = |counter: &str| {
        let plateau = counted
            .plateaus
            .iter()
            .find(|it| it.track.starts_with(counter));
        plateau.map(|it| (it.unit.as_deref(), it.group)).unwrap()
    };
    // A count has no unit, which v52 would show as a number. The numbers are Perfetto's groups.
    assert_eq!(kinds(VERTICES), (None, 2));
    assert_eq!(kinds("fragment_invocations"), (None, 3));
    assert_eq!(kinds(INVOCATIONS), (None, 6));
    assert_has(&counted.notices, "Counters: boundary=pass");
    assert_has(&counted.notices, "Counters: disturbs_timing=false");
}

#[test]
fn each_draw_has_its_own_values_whatever_the_level() {
    let (_, counted) = record(&lavapipe(), &["input_*", "11"], "draw", "scene");
    let draws = |sizes: [u32; 7]| sizes.map(|size| format!("Draw={size}")).join(" ");
    assert_eq!(counted.of(VERTICES), draws([3, 15, 42, 6, 12, 24, 27]));
    assert_eq!(counted.of(PRIMITIVES), draws([1, 5, 14, 2, 4, 8, 9]));
    assert_eq!(counted.of(INVOCATIONS), DISPATCHES);
    assert_eq!(counted.of("vertex_invocations"), "");
    assert_eq!(counted.gaps, [""; 0]);
    assert_has(&counted.notices, "Counters: disturbs_timing=true");
}

#[test]
fn a_command_buffer_is_the_sum_of_its_pieces_and_secondaries() {
    let (_, counted) = record(&lavapipe(), &[PRIMITIVES, INVOCATIONS], "frame", "scene");
    let busy = |counter| counted.of(counter).replace("prepare=0 ", "");
    assert_eq!(
        busy(PRIMITIVES),
        "simple=20 nested=6 link=8 link=9 again=0 again=0"
    );
    assert_eq!(
        busy(INVOCATIONS),
        "simple=32 nested=40 link=0 link=0 again=24 again=40"
    );
    assert_eq!(counted.gaps, [""; 0]);
}

#[test]
fn a_frame_waits_for_its_work_on_every_queue() {
    let lab = Lab::simulated([Card::discrete().with_display(1_000_000)]);
    let source = counter_source(
        &[INVOCATIONS],
        "frame",
        "instrumented_sampling_config { activity_ranges { skip: 1 } }",
    );
    let (_, counted) = lab.counted(&source, &[], &[&built("workload"), "presents"]);
    let frames = counted.on_track("compute_invocations · Frames 0");
    assert_eq!(frames, [2, 3, 4].map(|frame| f64::from(frame * 11 * 8)));
    assert_eq!(counted.on_track("compute_invocations · Compute 0").len(), 4);
    assert_eq!(counted.gaps, [""; 0]);
}

#[test]
fn a_label_that_stands_for_a_frame_has_the_work_within_it() {
    let source = counter_source(&[INVOCATIONS], "frame", "");
    let flags = ["--frame-label", "step"];
    let (_, counted) = lavapipe().counted(&source, &flags, &[&built("workload"), "steps"]);
    let frames = counted.on_track("compute_invocations · Frames of");
    assert_eq!(frames, [1, 2 + 3, 4 + 5, 6 + 7].map(|it| f64::from(it * 8)));
    let buffers = counted.on_track("compute_invocations · Graphics");
    assert_eq!(buffers, [310, 305, 6, 7].map(|it| f64::from(it * 8)));
    assert_eq!(counted.gaps, [""; 0]);
}

#[test]
fn the_programs_own_queries_keep_their_results_and_leave_gaps() {
    let inheriting = Lab::simulated([Card::integrated()]);
    for (lab, workload) in [
        (lavapipe(), "own_statistics"),
        (inheriting, "own_statistics true"),
    ] {
        let (run, counted) = record(&lab, &["statistics"], "pass", workload);
        assert_eq!(run.fact::<[[u64; 2]; 2]>("results"), [[0, 24], [6, 0]]);
        assert_eq!(counted.of(INVOCATIONS), "k=8 k=16");
        assert_eq!(counted.of(VERTICES), "free=15");
        assert_eq!(counted.gaps, ["2 program's own query"]);
    }
}

#[test]
fn sampling_goes_by_name_then_by_label_then_by_order_of_execution() {
    let sampling = r#"instrumented_sampling_config {
        activity_name_filters { name_glob: "mat*" }
        activity_tx_include_globs: "train*"
        activity_tx_exclude_globs: "warm*"
        activity_ranges { skip: 1 count: 4 }
        activity_ranges { skip: 6 } }"#;
    let source = counter_source(&[INVOCATIONS], "pass", sampling);
    let (_, counted) = lavapipe().counted(&source, &[], &[&built("workload"), "labelled"]);
    // Those of 2, 4, 5, 7, 9, 10 and 11 groups pass the filters.
    let expected = [4, 5, 7, 9, 11].map(|groups| format!("matmul={}", groups * 8));
    assert_eq!(counted.of(INVOCATIONS), expected.join(" "));
    assert_eq!(counted.gaps, [""; 0]);
}

#[test]
fn two_processes_have_tracks_of_their_own() {
    let script = format!("{0} plain & {0} plain; wait $!", built("workload"));
    let source = counter_source(&[INVOCATIONS], "pass", "");
    let (_, counted) = lavapipe().counted(&source, &[], &["sh", "-c", &script]);
    let tracks = counted.plateaus.iter().map(|it| it.track.as_str());
    let tracks = std::collections::BTreeSet::from_iter(tracks);
    let values = Vec::from_iter(tracks.into_iter().map(|it| counted.on_track(it)));
    assert_eq!(values, [[32.0, 32.0, 8.0, 16.0]; 2]);
}

#[test]
fn the_features_can_be_kept_off() {
    let lab = Lab::simulated([Card::integrated()]);
    let source = counter_source(&[INVOCATIONS, "Busy cycles"], "pass", "");
    let flags = ["--counter-features=false"];
    let (_, counted) = lab.counted(&source, &flags, &[&built("workload"), "plain"]);
    let device = &lab.truth().devices[0];
    let added = device.features.iter().chain(&device.extensions);
    let for_counters = |name: &&String| name.contains("Statistics") || name.contains("performance");
    assert_eq!(added.filter(for_counters).count(), 0);
    assert!(counted.values.is_empty());
    assert_has(
        &counted.log,
        "left out compute_invocations: the setting counter_features is off",
    );
}
