//! What `record` concludes in the trace itself, and the frames that it saves or is attached for.

use integration_tests::harness::{Lab, Running, Trace, Traced, built, sql};
use serde_json::{Value, json};
use sim_driver::Card;

use super::{TRACE, record, report};
use crate::{exits, traces};

const MS: u64 = 1_000_000;
const STUTTERS: &str = "select ts, dur, s.name, extract_arg(s.arg_set_id, 'debug.frame') as frame
    from slice s join process_track t on t.id = s.track_id
    where t.name = 'Stutters' and category = 'vulkan.stutter' order by ts";

fn lab() -> Lab {
    Lab::simulated([Card::discrete().with_display(16 * MS)])
}

#[test]
fn the_trace_shows_the_stutters_that_report_finds_under_either_service() {
    let lab = lab();
    let _traced = Traced::start(&lab);
    for flags in [&[][..], &["--system"]] {
        let run = record(&lab, flags, &["every_cause"]);
        assert_eq!(lab.trace().frames.len(), 7 * 13);
        let busy = "select cast(round(sum(value) * 1e6) as int) as total from counter c
            join process_counter_track t on t.id = c.track_id where name = 'frame time: GPU busy'";
        let [marks, busy] = sql(&lab.path(TRACE), &[STUTTERS, busy]).try_into().unwrap();
        let frames = &report(&lab, &[])["frames"][0];
        assert_eq!(busy[0]["total"], frames["spent_ns"]["gpu"]);
        let slow = frames["slow"].as_array().unwrap().iter();
        let slow = slow.map(|it| json!([it["frame"], it["start_ns"], it["duration_ns"]]));
        let marked = marks
            .iter()
            .map(|it| json!([it["frame"], it["ts"], it["dur"]]));
        assert_eq!(Vec::from_iter(marked), Vec::from_iter(slow));
        let is_planted = |it: &&Value| it["frame"] == run.fact::<u64>("long_dispatch");
        let words = marks.iter().find(is_planted).unwrap()["name"]
            .as_str()
            .unwrap();
        assert!(
            words.starts_with("GPU busy +") && words.contains(r#""blur" in "post""#),
            "{words}"
        );
    }
}

#[test]
fn a_factor_saves_a_frame_that_stands_out_and_the_save_marks_it() {
    let lab = lab();
    let run = record(
        &lab,
        &["--keep-last=1h", "--slow-frame=3x"],
        &["every_cause"],
    );
    run.assert_says("wrote trace.slow-frame-1.pftrace");
    let saved = Trace::load(&lab.path("trace.slow-frame-1.pftrace"));
    let marks = sql(&saved.path, &[STUTTERS]).remove(0);
    assert!(
        marks
            .iter()
            .any(|it| it["frame"] == run.fact::<u64>("sleep")),
        "{marks:?}"
    );

    // Every frame takes a tenth of a second, so none stands out.
    let lab = self::lab();
    record(
        &lab,
        &["--keep-last=1h", "--slow-frame=5x"],
        &["limited", "30"],
    );
    assert_eq!(traces(&lab), [TRACE]);
}

#[test]
fn loading_spends_no_save() {
    for (frames, files) in [("10", 1), ("13", 2)] {
        let lab = lab();
        record(
            &lab,
            &["--keep-last=1h", "--slow-frame=20ms"],
            &["limited", frames],
        );
        assert_eq!(traces(&lab).len(), files, "{frames} frames");
    }
}

#[test]
fn a_save_is_named_and_ranked_by_the_frame_that_was_slow_and_not_by_the_loading() {
    let run = record(
        &lab(),
        &["--keep-last=1h", "--slow-frame=400ms"],
        &["slow_start"],
    );
    let said = run.stderr.split_once("a frame took ").unwrap().1;
    let took = stagelight_analysis::text::parse_time(said.split_once(':').unwrap().0).unwrap();
    assert!((400 * MS..3000 * MS).contains(&took), "{run}");
}

#[test]
fn without_a_program_record_attaches_to_what_runs() {
    let lab = lab();
    let traced = Traced::start(&lab);
    let attach = |flags: &[&str]| {
        let start = [&*built("stagelight"), "record", "-o", TRACE, "--system"].map(String::from);
        lab.bare(&Vec::from_iter(
            start
                .iter()
                .map(String::as_str)
                .chain(flags.iter().copied()),
        ))
    };
    exits(2, attach(&["--duration=100ms"])).assert_says("start one with `stagelight run`");
    exits(2, attach(&["--stacks"])).assert_says("--stacks needs a program");
    exits(2, lab.bare(&[&built("stagelight"), "record", "-o", TRACE])).assert_says("CMD");

    let _program = Running::start(lab.run(&[], &[&built("workload"), "limited", "1200"]));
    traced.wait_for_producer();
    exits(0, attach(&["--duration=3s", "--level=submit"]));
    let trace = lab.trace();
    assert!(trace.frames.len() > 1, "{trace:?}");
    assert_eq!(
        Vec::from_iter(trace.kinds().iter().map(|it| it.0)),
        ["command_buffer"]
    );
}
