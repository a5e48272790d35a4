//! The card's sensors, from made-up files and a stand-in for NVML.

use std::fs;

use integration_tests::harness::{CardFiles, Lab, Running, Traced, built, config, sql_v55};
use serde_json::json;
use sim_driver::Card;

use super::{check, compile, lab_of, lines, prints, record, report, slow_frame};
use crate::{exits, stagelight, workload};

const CLOCK: &str = "device/hwmon/hwmon4/freq1_input";
const SHORT_RUN: [&str; 2] = ["limited", "6"];

/// Gives each track of the card on which the stages ran, with its highest value.
const TRACKS: &str = "select substr(t.name, 1, instr(t.name, ' ')) || max(value) as line
    from counter c join gpu_counter_track t on t.id = c.track_id
    where t.name like '% · Sim %' group by t.name order by 1";

/// Gives the milliseconds between the readings of the clock, in order.
const INTERVALS: &str = "select cast(gap / 1000000 as text) as line from (
    select ts - lag(ts) over (order by ts) as gap from counter c join gpu_counter_track t on t.id = c.track_id
    where t.name like 'gpu_clock %') where gap is not null order by gap";

fn amd() -> (Lab, CardFiles) {
    let lab = lab_of(Card::discrete());
    let files = CardFiles::amdgpu(&lab);
    (lab, files)
}

fn assert_sampled_to_the_end(lab: &Lab) {
    let last = "select cast(max(c.ts) > (select max(ts) from gpu_slice) - 7e8 as text) as line
        from counter c join gpu_counter_track t on t.id = c.track_id";
    assert_eq!(lines(lab, last), ["1"]);
}

fn median_interval(lab: &Lab) -> u64 {
    let intervals = lines(lab, INTERVALS);
    intervals[intervals.len() / 2].parse().unwrap()
}

#[test]
fn plain_record_samples_the_harmless_sensors_under_the_stages_gpu_id() {
    let (lab, _) = amd();
    assert_eq!(record(&lab, &[], &SHORT_RUN).messages().len(), 1);
    let expected = [
        "gpu_busy 87.0",
        "gpu_clock 2400.0",
        "gpu_power 150.5",
        "gpu_temperature 61.0",
        "memory_clock 1000.0",
        "power_limit 200.0",
        "vram_used 1073741824.0",
    ];
    assert_eq!(lines(&lab, TRACKS), expected);
    let ids = sql_v55(
        &lab.path("trace.pftrace"),
        "select distinct gpu_id from gpu_counter_track",
    );
    let id = report(&lab)["queues"][0]["gpu_id"].as_i64().unwrap() as u32;
    assert_eq!(ids, [json!({ "gpu_id": id })]);
    // The three reasons to throttle are always 0, and so have readings but no track.
    assert_eq!(
        report(&lab)["sensors"].as_array().unwrap().len(),
        expected.len() + 3
    );
    prints(
        &lab,
        0,
        "report trace.pftrace",
        &["gpu_clock 2400 MHz 2400 MHz 2400 MHz", "vram_used 1.0 GiB"],
    );

    check(
        &lab,
        0,
        "counters.gpu_clock = { min = 2000 }; counters.throttle_power = { max = 0 }",
        "is 2400 (at least 2000)",
    );
    check(
        &lab,
        1,
        "counters.gpu_power = { mean = { max = 150 } }",
        "is 150.5, above the limit of 150",
    );
    check(
        &lab,
        1,
        "counters.process_vram = { max = 1 }",
        "record with --counters process_vram",
    );
    check(
        &lab,
        1,
        "stage = 'blur'; counters.gpu_clock = { min = 1 }",
        "give it a [[rule]] that selects neither",
    );

    record(&lab, &["--telemetry=false"], &SHORT_RUN);
    assert_eq!(lines(&lab, TRACKS), [""; 0]);
}

#[test]
fn a_card_is_sampled_once_for_all_processes_and_the_last_one_takes_over() {
    let (lab, _) = amd();
    let script = r#""$0" limited 5 & sleep 0.2; "$0" limited 15 & "$0" limited 15; wait"#;
    exits(0, lab.record(&[], &["sh", "-c", script, &workload()]));
    // Samplers that ran side by side would halve the intervals, however late a busy machine makes them.
    assert!(median_interval(&lab) > 70);
    assert_sampled_to_the_end(&lab);
}

#[test]
fn a_stock_config_sets_the_period_and_adds_nothing_to_command_buffers() {
    let lab = Lab::simulated([Card::discrete().with_display(1_000_000)]);
    CardFiles::amdgpu(&lab);
    let commands = || Vec::from_iter(lab.truth().commands().map(|command| command.name.clone()));
    exits(0, lab.bare(&[&workload(), "limited", "6"]));
    let alone = commands();
    let traced = Traced::start(&lab);
    for selection in ["", r#"counter_names: "gpu_clock""#] {
        let source = format!(
            r#"name: "gpu.counters" gpu_counter_config {{ counter_period_ns: 250000000 {selection} }}"#
        );
        let session = traced.session(&format!(
            "buffers {{ size_kb: 1024 }} data_sources {{ config {{ {source} }} }}"
        ));
        let before = commands().len();
        Running::start(lab.run(&[], &[&workload(), "limited", "6"])).finish_cleanly();
        fs::rename(session.stop_unread(), lab.path("trace.pftrace")).unwrap();
        assert_eq!(commands()[before..], alone);
        assert_eq!(
            lines(&lab, TRACKS).len(),
            if selection.is_empty() { 7 } else { 1 }
        );
        assert!(median_interval(&lab) > 150);

        fs::write(
            lab.path("config"),
            config("") + &format!("data_sources {{ config {{ {source} }} }}"),
        )
        .unwrap();
        record(&lab, &["-c", "config"], &SHORT_RUN);
        assert!(median_interval(&lab) > 150);
    }
}

#[test]
fn a_sleeping_card_is_left_alone() {
    let (lab, files) = amd();
    files.set("device/power/runtime_status", "suspended\n");
    // A read of this would be reported.
    files.set(CLOCK, "woken");
    assert_eq!(record(&lab, &[], &SHORT_RUN).messages().len(), 1);
    assert_eq!(lines(&lab, TRACKS), [""; 0]);
}

#[test]
fn a_sensor_that_cannot_be_read_is_left_out_and_named() {
    let (lab, files) = amd();
    fs::remove_file(files.path("device/gpu_busy_percent")).unwrap();
    files.set(CLOCK, "");
    let run = record(&lab, &[], &SHORT_RUN);
    run.assert_says("gave no gpu_busy: cannot read ");
    run.assert_says("freq1_input holds no number");
    let tracks = lines(&lab, TRACKS);
    assert!(
        tracks.len() == 5 && tracks[0] == "gpu_power 150.5",
        "{tracks:?}"
    );
    prints(
        &lab,
        0,
        "report trace.pftrace",
        &["note: Sim Discrete at 03:00.0 gave no gpu_clock: "],
    );
    check(
        &lab,
        1,
        "counters.gpu_clock = { max = 3000 }",
        "gave no gpu_clock: ",
    );
    let listing = prints(
        &lab,
        0,
        "counters",
        &[
            "gpu_power float64 watts device",
            "The card has no gpu_busy: ",
        ],
    );
    assert!(!listing.contains("gpu_busy  "), "{listing}");
    prints(&lab, 0, "doctor", &["has 10 sensors", "has no gpu_clock: "]);
    exits(2, lab.record(&["--counters", "gpu_busy"], &["true"]))
        .assert_says("has no gpu_busy: cannot read");
}

#[test]
fn a_slow_frame_is_said_to_coincide_with_a_falling_clock_and_throttling() {
    let lab = lab_of(Card::integrated());
    let files = CardFiles::new(&lab, "i915", "0000:00:02.0");
    let [clock, heat] = ["gt/gt0/rps_act_freq_mhz", "gt/gt0/throttle_reason_thermal"];
    files.set(clock, "1300\n").set(heat, "0\n");
    // A limit that holds all the time explains no frame.
    files.set("gt/gt0/throttle_reason_pl1", "1\n");
    let [clock, heat] = [clock, heat].map(|name| files.path(name).display().to_string());
    let run = record(&lab, &[], &["throttled", &clock, "0450", &heat, "1"]);
    let expected = json!([
        { "kind": "clock_fell", "sensor": "gpu_clock", "mhz": 450, "usual_mhz": 1300 },
        { "kind": "throttled", "sensor": "throttle_thermal" },
    ]);
    assert_eq!(
        slow_frame(&report(&lab), run.fact("slow"))["coincidences"],
        expected
    );
    let parts = [
        "; gpu_clock fell from 1300 to 450 MHz; the card was throttled by heat\n",
        "was throttled by its power limit for 100.0% of the time",
    ];
    prints(&lab, 0, "report trace.pftrace", &parts);
}

#[test]
fn comparisons_warn_of_different_clocks_and_show_energy() {
    let (lab, files) = amd();
    record(&lab, &[], &SHORT_RUN);
    fs::rename(lab.path("trace.pftrace"), lab.path("old.pftrace")).unwrap();
    record(&lab, &[], &SHORT_RUN);
    assert!(
        !prints(
            &lab,
            0,
            "diff old.pftrace trace.pftrace",
            &["energy per frame"]
        )
        .contains("warning")
    );

    files.set(CLOCK, "1800000000\n");
    record(&lab, &[], &SHORT_RUN);
    let warning = "the GPU ran at different clocks: 2400 MHz, and 1800 MHz (-25.0%)";
    let diff = prints(
        &lab,
        0,
        "diff old.pftrace trace.pftrace --format json",
        &[warning],
    );
    let diff: serde_json::Value = serde_json::from_str(&diff).unwrap();
    let mut means = diff["frames"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["figure"] == "mean");
    let expected = 150.5 * means.next().unwrap()["new_ns"].as_f64().unwrap() / 1e9;
    assert!(
        (diff["energy"][0]["new_joules"].as_f64().unwrap() / expected - 1.0).abs() < 0.3,
        "{diff:#}"
    );

    fs::write(
        lab.path("rules.toml"),
        "[[rule]]\nstage = 'blur'\nregression = { max = '10%' }",
    )
    .unwrap();
    stagelight(
        &lab,
        0,
        "check old.pftrace --rules rules.toml --save-baseline base.json",
    );
    prints(
        &lab,
        0,
        "check trace.pftrace --rules rules.toml --baseline base.json",
        &[warning],
    );
}

#[test]
fn nvml_is_loaded_only_when_its_sensors_are_asked_for() {
    let lab = lab_of(Card {
        vendor_id: 0x10de,
        ..Card::discrete()
    });
    let record = |code, flags: &[&str]| {
        let mut command = lab.record(flags, &[&built("workload"), "limited", "3"]);
        command.env("LD_LIBRARY_PATH", lab.path(""));
        exits(code, command)
    };
    compile(&lab, "cc -shared -fPIC", "nvml.c", "libnvidia-ml.so.1");
    for flags in [&[][..], &["--counters", "statistics"]] {
        record(0, flags);
        assert!(!lab.path("nvml.loaded").exists());
    }
    record(0, &["--counters", "telemetry"])
        .assert_says("gave no power_limit: NVML says: Not Supported");
    let expected = [
        "gpu_busy 97.0",
        "gpu_clock 1980.0",
        "gpu_power 312.5",
        "gpu_temperature 71.0",
        "memory_clock 2619.0",
        "throttle_power 1.0",
        "vram_used 3221225472.0",
    ];
    assert_eq!(lines(&lab, TRACKS), expected);
}

#[test]
fn an_exit_waits_for_a_call_into_nvml() {
    let lab = lab_of(Card {
        vendor_id: 0x10de,
        ..Card::discrete()
    });
    compile(&lab, "cc -shared -fPIC", "nvml.c", "libnvidia-ml.so.1");
    let mut command = lab.record(
        &["--counters", "gpu_clock"],
        &["env", "NVML_IS_SLOW=1", &workload(), "limited", "2"],
    );
    command.env("LD_LIBRARY_PATH", lab.path(""));
    exits(0, command);
}

#[test]
fn a_forked_child_does_not_keep_others_from_sampling() {
    let (lab, _) = amd();
    let script = r#""$0" leave_a_child; "$0" limited 10"#;
    exits(0, lab.record(&[], &["sh", "-c", script, &workload()]));
    assert_sampled_to_the_end(&lab);
}

#[test]
fn compare_warns_of_different_clocks_and_shows_energy() {
    let (lab, files) = amd();
    let rule = "[[rule]]\nstage = 'blur'\ncount = { min = 1 }";
    fs::write(lab.path("rules.toml"), rule).unwrap();
    for (side, hertz) in [("old", 2_400_000_000_u64), ("new", 1_800_000_000)] {
        let (clock, program) = (files.path(CLOCK), workload());
        let script = format!(
            "echo {hertz} >'{}'; exec '{program}' limited 6",
            clock.display()
        );
        fs::write(lab.path(side), script).unwrap();
    }
    let mut command = lab.bare(&[&built("stagelight"), "compare", "--rules=rules.toml"]);
    command.args(["--old=sh old", "--new=sh new", "--max-runs=1"]);
    let output = exits(0, command).stdout;
    for part in [
        "different clocks: 2400 MHz, and 1800 MHz",
        "energy per frame",
    ] {
        assert!(output.contains(part), "no {part:?} in:\n{output}");
    }
}
