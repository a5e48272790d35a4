use std::fs;

use integration_tests::harness::{Running, config};

use super::{counters, lab};
use crate::saving::{every_encoding, with_stray_byte};

#[test]
fn a_list_is_read_however_it_was_saved() {
    let lab = lab();
    let text =
        "# Größe matters\n\n  IDLE  # a comment\ngrÖße,,\n\"l2 hits, all\"\nbusy #2\n#busy\n1, 2";
    let latin1: Vec<u8> = text.replace('\n', "\r").chars().map(|c| c as u8).collect();
    let expected = counters(&lab, 0, &["1,2,101,102,103,105"]).stdout;
    for saved in every_encoding(text).into_iter().chain([latin1]) {
        fs::write(lab.path("list"), saved).unwrap();
        assert_eq!(counters(&lab, 0, &["@list"]).stdout, expected);
    }
    fs::write(lab.path("list"), with_stray_byte(text, "a comment")).unwrap();
    counters(&lab, 2, &["@list"]).assert_says("list: line 3 is not UTF-8");
}

#[test]
fn a_selection_that_cannot_work_is_refused_before_the_program_starts() {
    let lab = lab();
    let source = |name: &str, inside: &str| {
        let fields = format!("name: \"{name}\" gpu_counter_config {{ {inside} }}");
        format!("{} data_sources {{ config {{ {fields} }} }}", config(""))
    };
    for (name, text) in [
        ("blank", "# nothing\n\n".into()),
        ("binary", "\0\x01".into()),
        ("names", source("gpu.counters", "counter_names: \"bussy\"")),
        (
            "ids",
            source("gpu.counters.stagelight", "counter_ids: [1, 77]"),
        ),
        ("none", source("gpu.counters", "")),
    ] {
        fs::write(lab.path(name), text).unwrap();
    }
    for (flags, cause) in [
        ("--counters=idle,bussy", r#""bussy"; nearest: "Busy""#),
        ("--counters=x*,y", "no counter matches \"y\""),
        ("--counters=", "the list of counters is empty"),
        ("--counters=,", "no counter matches \",\""),
        ("--counters=@blank", "@blank: it names no counter"),
        ("--counters=@binary", "@binary: it is not a text file"),
        ("--counters=@absent", "@absent: No such file"),
        ("--counters=greedy", "even alone: Greedy"),
        ("-c names", r#""bussy"; nearest: "Busy""#),
        ("-c ids", "no counter matches \"77\""),
        ("-c ids --system", "no counter matches \"77\""),
        ("-c none", "selects no counter"),
        ("-c ids --counters=idle", "drop one of the two"),
        ("--counters=cache --counter-pass=3", "there is no pass 3"),
        (
            "--counters=cache --counter-pass=2 --max-passes=2",
            "chooses each run's counter_pass",
        ),
        ("--max-passes=2", "--max-passes needs counters"),
        ("--counters=cache --max-passes=2 --system", "--system"),
        (
            "--counters=cache --max-passes=2 --keep-last=1s",
            "--keep-last",
        ),
    ] {
        let flags: Vec<_> = flags.split(' ').collect();
        let record = Running::start(lab.record(&flags, &["touch", "ran"]));
        record.finish_with(2).assert_says(cause);
    }
    assert!(!lab.path("ran").exists());
}
