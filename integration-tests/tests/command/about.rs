//! A trace says what it is, and holds secrets only on request.

use integration_tests::harness::{Lab, Running, Traced, built, sql, sql_v55};
use serde_json::{Value, json};

use crate::{SERVICES, exits, simulated, stagelight, workload};

const VERSION: &str = stagelight_format::link::VERSION;

fn about(lab: &Lab, trace: &str) -> Value {
    let report = stagelight(lab, 0, &format!("report {trace} --format json")).stdout;
    serde_json::from_str::<Value>(&report).unwrap()["about"].take()
}

#[test]
fn perfetto_and_report_show_the_setup_and_the_notes_under_either_service() {
    let lab = simulated();
    let _traced = Traced::start(&lab);
    for service in SERVICES {
        let flags = [
            service,
            &["--level=draw", "--note", "commit=3fa=2c", "--note=by=<ö>"],
        ]
        .concat();
        let (_, trace) = lab.recorded(&flags, &[&workload(), "one_step"]);
        let about = about(&lab, "trace.pftrace");
        let (device, driver) = (about["devices"][0].as_str().unwrap(), &about["drivers"][0]);
        assert_eq!(about["programs"], json!(["workload"]));
        assert_eq!(
            (&about["levels"], &about["versions"]),
            (&json!(["draw"]), &json!([VERSION]))
        );
        assert_eq!(about["notes"], json!({"by": "<ö>", "commit": "3fa=2c"}));
        let line = format!(
            "workload · {device} · {} · level draw · Stagelight {VERSION} · by=<ö> · commit=3fa=2c\n",
            driver.as_str().unwrap()
        );
        assert!(
            stagelight(&lab, 0, "report trace.pftrace")
                .stdout
                .starts_with(&line)
        );

        let arguments = "select key, string_value as value from slice join args using (arg_set_id)
            where category = 'stagelight.about'";
        let attributes = "select name as key, str_value as value from metadata
            where name glob 'trace_attribute.stagelight.*'";
        let [old, new] = [
            sql(&trace.path, &[arguments]).remove(0),
            sql_v55(&trace.path, attributes),
        ];
        let find = |rows: &[Value], key: &str| {
            let row = rows
                .iter()
                .find(|row| row["key"].as_str().unwrap().ends_with(key));
            row.unwrap_or_else(|| panic!("no {key} in {rows:?}"))["value"].clone()
        };
        for rows in [&old, &new] {
            assert_eq!(find(rows, ".version"), VERSION);
            assert_eq!(find(rows, ".level"), "draw");
            assert_eq!(find(rows, ".program"), "workload");
            assert_eq!(find(rows, ".driver"), *driver);
            assert!(find(rows, ".device").as_str().unwrap().starts_with(device));
        }
        assert_eq!(find(&old, ".notes"), "commit=3fa=2c\nby=<ö>");
        assert_eq!(find(&new, ".note.commit"), "3fa=2c");
    }
}

#[test]
fn arguments_and_variables_go_in_only_on_request() {
    let lab = Lab::simulated([sim_driver::Card::discrete().with_display(1_000_000)]);
    let holds_secret = |flags: &[&str]| {
        let mut record = lab.record(flags, &[&built("game"), "--token", "hunter 2"]);
        record.env("TOKEN", "hunter 3").env("OTHER", "hunter 4");
        exits(0, record);
        let trace = std::fs::read(lab.path("trace.pftrace")).unwrap();
        String::from_utf8_lossy(&trace).contains("hunter")
    };
    assert!(!holds_secret(&[]));
    assert!(holds_secret(&["--note-arguments", "--note-variable=TOKEN"]));
    let notes = json!({"TOKEN": "hunter 3", "arguments": "--token 'hunter 2'"});
    assert_eq!(about(&lab, "trace.pftrace")["notes"], notes);
}

#[test]
fn a_note_that_cannot_be_kept_is_refused_before_the_program_starts() {
    let lab = simulated();
    let long = format!("--note=log={}", "x".repeat(20_000));
    for (flags, error) in [
        (&["--note=commit"][..], "expected KEY=VALUE"),
        (&["--note==1"], "expected KEY=VALUE"),
        (&["--note=a=1", "--note=a=2"], "the note a is given twice"),
        (&["--note-variable=UNSET"], "UNSET is not set"),
        (&[&*long], "the notes take 20003 bytes"),
    ] {
        exits(2, lab.record(flags, &["touch", "started"])).assert_says(error);
        assert!(!lab.path("started").exists());
    }
}

#[test]
fn a_flight_recorders_save_still_says_what_it_is_and_diff_names_each_sides_notes() {
    let lab = simulated();
    let steps = [
        &built("scripted"),
        "work early",
        "sleep 2500",
        "work late",
        "sleep 300",
        "pause worked",
    ];
    let mut running = Running::start(lab.record(&["--keep-last=500ms", "--note=commit=a"], &steps));
    running.reach("worked");
    running.signal(libc::SIGUSR1);
    let save = "trace.signal-1.pftrace";
    integration_tests::harness::eventually(save, || lab.path(save).exists().then_some(()));
    running.finish_cleanly();
    let about = about(&lab, save);
    assert_eq!(
        (&about["notes"], &about["versions"]),
        (&json!({"commit": "a"}), &json!([VERSION]))
    );

    lab.recorded(&["--note=commit=b"], &[&built("scripted"), "work late"]);
    let diff = stagelight(&lab, 0, &format!("diff {save} trace.pftrace")).stdout;
    assert!(
        diff.contains("note: old: commit=a\nnote: new: commit=b\n"),
        "{diff}"
    );
}

#[test]
fn a_program_that_is_started_through_the_dynamic_loader_has_its_own_name() {
    let lab = simulated();
    let script = r#"exec $(ldd "$0" | grep -o '/[^ ]*/ld-linux[^ ]*' | tail -n1) "$0" one_step"#;
    lab.recorded(&[], &["sh", "-c", script, &workload()]);
    assert_eq!(
        about(&lab, "trace.pftrace")["programs"],
        json!(["workload"])
    );
}
