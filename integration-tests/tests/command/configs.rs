use std::fs;

use integration_tests::harness::{Lab, Traced, config, packets};

use crate::saving::{every_encoding, with_stray_byte};
use crate::{assert_says, exits, lab, workload};

const WITH_FTRACE: &str = r#"
    data_sources { config { name: "linux.ftrace" ftrace_config { ftrace_events: "sched/sched_switch" } } }"#;

fn outline_with(lab: &Lab, flags: &[&str], config: impl AsRef<[u8]>) -> String {
    fs::write(lab.path("config"), config).unwrap();
    let flags = [flags, &["-c", "config"]].concat();
    lab.recorded(&flags, &[&workload(), "five_dispatches"])
        .1
        .outline()
}

#[test]
fn a_config_is_read_however_it_was_saved() {
    let lab = lab();
    let text = format!(
        "# café\n{}\n",
        config("\n gpu_renderstages_config: { low_overhead: true }")
    );
    let pasted = text.replace('\n', "\r\u{a0}").into_bytes();
    let binary = [
        &b"\x12\x1a\x0a\x18\x0a\x10"[..],
        b"gpu.renderstages",
        b"\xaa\x08\x03\x10\x81\x00",
    ]
    .concat();
    for saved in every_encoding(&text).into_iter().chain([pasted, binary]) {
        assert_eq!(outline_with(&lab, &[], saved), "work");
    }
}

#[test]
fn a_stray_byte_in_a_config_is_refused() {
    let lab = lab();
    let text = format!("# café\n# note\n{}", config(""));
    fs::write(lab.path("config"), with_stray_byte(&text, "note")).unwrap();
    let record = lab.record(&["-c", "config"], &[&workload(), "five_dispatches"]);
    assert_says(&exits(2, record), "config: line 2 is not UTF-8");
}

#[test]
fn a_config_that_cannot_work_is_refused_with_the_reason() {
    let lab = lab();
    for (text, flags, cause) in [
        (
            config("") + WITH_FTRACE,
            &[][..],
            r#"the data source "linux.ftrace" needs traced: add --system"#,
        ),
        (
            config("") + r#"data_sources { config { name: "track_event" } }"#,
            &[],
            r#""track_event" needs traced"#,
        ),
        ("# to do".into(), &["--system"], "it enables no data source"),
        (
            config("") + "\n\nduraton_ms: 5",
            &[],
            "config: line 3: field 'duraton_ms' not found",
        ),
        (
            config(r#"legacy_config: "level=all""#),
            &[],
            r#""all" is not a valid level"#,
        ),
        (
            config(r#"legacy_config: "level=submit""#),
            &["--level", "draw"],
            "it contradicts --level=draw",
        ),
        (
            config(r#"legacy_config: "level=all""#) + WITH_FTRACE,
            &["--system"],
            r#""all" is not a valid level"#,
        ),
        (String::new(), &[], "it enables no data source"),
        (" ".repeat(2 << 20), &[], "at most 1 MiB"),
    ] {
        fs::write(lab.path("config"), text).unwrap();
        let record = lab.record(&[flags, &["-c", "config"]].concat(), &["touch", "ran"]);
        assert_says(&exits(2, record), cause);
    }
    assert!(!lab.path("ran").exists());
}

#[test]
fn with_system_the_whole_config_goes_to_traced() {
    let lab = lab();
    let _traced = Traced::start(&lab);
    let outline = outline_with(
        &lab,
        &["--system", "--level", "submit"],
        config("") + WITH_FTRACE,
    );
    assert_eq!(outline, "work");
    let packets = packets(&lab.path("trace.pftrace"));
    let sources = packets
        .iter()
        .flat_map(|packet| packet.list("trace_config.data_sources"));
    assert!(
        sources
            .filter_map(|it| it.text("config.name"))
            .any(|name| name == "linux.ftrace")
    );
}

#[test]
fn options_for_frames_never_do_nothing_in_silence() {
    let lab = lab();
    for (code, flags, words) in [
        (2, "--frame-label=step --frames=false", "needs frames"),
        (2, "--slow-frame=1ms", "needs --keep-last or --system"),
        (
            0,
            "--slow-frame=1ms --keep-last=1h",
            "--slow-frame had no effect",
        ),
        (0, "--frame-label=stpe", "--frame-label had no effect"),
    ] {
        let record = lab.record(
            &Vec::from_iter(flags.split(' ')),
            &[&workload(), "five_dispatches"],
        );
        assert_says(&exits(code, record), words);
    }
}

#[test]
fn a_trace_without_stages_is_no_failure_and_still_has_a_ruler() {
    let lab = lab();
    let config = r#"data_sources { config { name: "vulkan.memory_tracker" } }"#;
    fs::write(lab.path("config"), config).unwrap();
    let record = lab.record(&["-c", "config"], &[&workload(), "five_dispatches"]);
    assert_eq!(exits(0, record).messages().len(), 1);
    let stagelight = integration_tests::harness::built("stagelight");
    let report = exits(0, lab.bare(&[&stagelight, "report", "trace.pftrace"]));
    let peak = "select (min(ts) - trace_start()) / 1e9 as at from counter c join track t on t.id = track_id
        where name = 'vulkan memory' group by value order by value desc";
    let peak = &integration_tests::harness::sql(&lab.path("trace.pftrace"), &[peak])[0][0];
    let at = format!("MiB  {:.3} s\n", peak["at"].as_f64().unwrap());
    assert!(report.stdout.contains(&at), "{at} in {report}");
}

#[test]
fn memory_events_under_another_clock_come_with_a_warning() {
    let lab = lab();
    let _traced = Traced::start(&lab);
    let more = r#"data_sources { config { name: "vulkan.memory_tracker" } }
        builtin_data_sources { primary_trace_clock: BUILTIN_CLOCK_REALTIME }"#;
    fs::write(lab.path("config"), config("") + more).unwrap();
    let record = lab.record(
        &["--system", "-c", "config"],
        &[&workload(), "five_dispatches"],
    );
    assert_says(&exits(0, record), "Allocations and Binds at wrong times");
}

#[test]
fn fragments_named_buffers_and_file_limits_work_with_either_service() {
    let lab = lab();
    let _traced = Traced::start(&lab);
    let source = r#"data_sources { config { name: "gpu.renderstages" } }"#;
    for more in [
        "",
        r#"buffers { size_kb: 4096 name: "main" }"#,
        "write_into_file: true flush_period_ms: 1000 max_file_size_bytes: 100000000",
    ] {
        for flags in crate::SERVICES {
            let outline = outline_with(&lab, flags, format!("{source} {more}"));
            assert_eq!(outline, "work(outer(middle(inner(a b c d e))))");
        }
    }
}

#[test]
fn a_refusal_by_traced_comes_with_its_reason() {
    let lab = lab();
    let _traced = Traced::start(&lab);
    fs::write(lab.path("config"), config("target_buffer: 7")).unwrap();
    let record = lab.record(
        &["--system", "-c", "config"],
        &[&workload(), "five_dispatches"],
    );
    assert_says(&exits(2, record), "out of bounds target_buffer");
}
