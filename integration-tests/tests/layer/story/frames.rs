//! Frame slices, and the stages that belong to them.

use std::collections::BTreeSet;

use integration_tests::harness::{Lab, Running, Slice, Trace, Traced, config, sql};

use serde_json::json;

use super::{simulated, workload};

fn track(slice: &Slice) -> &str {
    slice.track.split(" · ").next().unwrap()
}

fn numbers<'a>(trace: &'a Trace, name: &str) -> Vec<&'a str> {
    let frames = trace.frames.iter().filter(|it| track(it) == name);
    frames.map(|it| it.details["frame"].as_str()).collect()
}

#[track_caller]
fn assert_tiled(trace: &Trace, name: &str) {
    let frames: Vec<_> = trace.frames.iter().filter(|it| track(it) == name).collect();
    assert!(frames.windows(2).all(|it| it[0].end == it[1].start));
}

#[test]
fn each_swapchain_has_a_track_that_outlasts_a_resize() {
    let (_, trace) = simulated().recorded(&[], &[&workload(), "two_windows"]);
    assert_eq!(numbers(&trace, "Frames 0"), ["1", "3", "5", "7"]);
    assert_eq!(numbers(&trace, "Frames 1"), ["2", "4", "6", "8"]);
    assert_tiled(&trace, "Frames 0");
    assert_tiled(&trace, "Frames 1");
    for frame in &trace.frames {
        let number = &frame.details["frame"];
        let buffer = trace.only(&format!("of {number}"));
        assert_eq!(&buffer.details["frame"], number);
        assert_eq!(buffer.details["waits_for"], "display");
        assert!(frame.contains(buffer), "{frame:?} {buffer:?}");
        assert_eq!(frame.details["queue"], "Graphics 0");
        assert!(!frame.details.contains_key("partial"));
    }
    assert_eq!(trace.counters["stages written"], trace.slices.len() as u64);
}

#[test]
fn a_later_session_keeps_the_numbers_and_marks_its_first_frame() {
    let lab = simulated();
    let traced = Traced::start(&lab);
    let mut program = Running::start(lab.run(&[], &[&workload(), "presents_in_rounds"]));
    program.reach("after round 0");
    traced.wait_for_producer();
    let session = traced.session(&config(""));
    program.resume();
    program.reach("after round 1");
    let trace = session.stop();
    program.finish_cleanly();
    assert_eq!(numbers(&trace, "Frames 0"), ["4", "5", "6"]);
    let partial = (trace.frames.iter()).map(|it| it.details.contains_key("partial"));
    assert_eq!(partial.collect::<Vec<_>>(), [true, false, false]);
}

#[test]
fn boundaries_end_frames_even_within_one_call() {
    let (_, trace) = simulated().recorded(&[], &[&workload(), "boundaries"]);
    assert_eq!(numbers(&trace, "Frames by boundary"), ["1", "2", "3"]);
    assert_tiled(&trace, "Frames by boundary");
    let ids: Vec<_> = trace.frames.iter().map(|it| &it.details["id"]).collect();
    assert_eq!(ids, ["100", "101", "102"]);
    for (name, number) in [("a", 1), ("b", 1), ("c", 2), ("d", 3), ("e", 3)] {
        let buffer = trace.only(name);
        assert_eq!(buffer.details["frame"], number.to_string());
        assert!(buffer.end <= trace.frames[number - 1].end);
    }
}

#[test]
fn a_label_stands_for_the_frame_even_where_labels_are_not_shown() {
    let flags = ["--frame-label", "Time step*", "--level", "submit"];
    let (_, trace) = Lab::default().recorded(&flags, &[&workload(), "labelled_steps"]);
    assert_eq!(trace.kinds(), [("command_buffer", 8)]);
    assert_eq!(numbers(&trace, "Frames of Graphics 0"), ["1", "2", "3"]);
    for (frame, first) in trace.frames.iter().zip([0, 4, 6]) {
        let (first, second) = (&trace.slices[first], &trace.slices[first + 1]);
        assert_eq!((frame.start, frame.end), (first.start, second.end));
    }
}

#[test]
fn a_frame_is_no_work_of_the_gpu_and_has_its_number_and_time_in_sight() {
    let lab = simulated();
    let (_, trace) = lab.recorded(&[], &[&workload(), "two_windows"]);
    let names = Vec::from_iter(trace.frames.iter().map(|it| it.name.clone()));
    assert_eq!(
        BTreeSet::from_iter(names),
        (1..=8).map(|it| format!("Frame {it}")).collect()
    );
    let [on_the_gpu, times] = sql(
        &trace.path,
        &[
            "select id from gpu_slice where name glob 'Frame*'",
            "select ts, cast(round(value * 1e6) as int) as value, unit from counter c
         join process_counter_track t on t.id = c.track_id where name = 'frame time' order by ts",
        ],
    )
    .try_into()
    .unwrap();
    assert!(on_the_gpu.is_empty(), "{on_the_gpu:?}");
    let first_window = trace.frames.iter().filter(|it| track(it) == "Frames 0");
    let expected =
        first_window.map(|it| json!({"ts": it.start, "value": it.duration(), "unit": "ms"}));
    assert_eq!(times, Vec::from_iter(expected));
}

#[test]
fn accounts_and_heaps_stand_in_groups() {
    let lab = simulated();
    let (_, trace) = lab.recorded(&[], &[&workload(), "every_cause"]);
    let groups = "select distinct substr(t.name, 1, 6) as name, parent.name as parent
        from track t join track parent on parent.id = t.parent_id
        where parent.name is not null order by 1";
    assert_eq!(
        sql(&trace.path, &[groups])[0],
        [
            json!({"name": "heap 1", "parent": "vulkan heaps"}),
            json!({"name": "stagel", "parent": "stagelight's accounts"}),
            json!({"name": "vulkan", "parent": "heap 1 · Sim Discrete at 03:00.0"})
        ]
    );
}
