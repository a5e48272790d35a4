//! `gpu.log`.

use integration_tests::harness::{Lab, Running, Traced, built};

use super::{lines, simulated, workload};

const LOG: &str =
    "select name || ' ' || substr(tag, 1, instr(tag, ' · ') - 1) || ': ' || message as line
    from (select ts, name, extract_arg(arg_set_id, 'tag') as tag,
        extract_arg(arg_set_id, 'message') as message from slice)
    where tag is not null and tag not like 'loader%' order by ts";

#[test]
fn it_has_our_warnings_and_labels_each_time_the_gpu_passes_them() {
    let lab = simulated();
    let program = ["env", "STAGELIGHT_DETAILS=perhaps", &workload(), "messages"];
    Running::start(lab.record(&[], &program)).finish_cleanly();
    let timed = "select cast(count(*) as text) as line from slice label join gpu_slice step
        on label.ts = step.ts + step.dur
        where step.name = 'step' and extract_arg(label.arg_set_id, 'message') = 'stepped'";
    let [log, timed] = lines(&lab.path("trace.pftrace"), [LOG, timed]);
    assert_eq!(
        log[..4],
        [
            r#"WARNING stagelight: "perhaps" is not a valid STAGELIGHT_DETAILS: expected true or false; using the default"#,
            "VERBOSE queue label: about to run",
            "VERBOSE label: stepped",
            "VERBOSE label: stepped",
        ]
    );
    assert_eq!(timed, ["2"]);
}

/// Older loaders pass messages that are sent through them to the program's messengers only.
#[cfg(feature = "extended")]
#[test]
fn messages_keep_their_severity_and_are_cut_to_a_limit() {
    let lab = Lab::on(integration_tests::harness::Driver::NewLavapipe).with_validation(false);
    Running::start(lab.record(&[], &[&workload(), "messages"])).finish_cleanly();
    let [log] = lines(&lab.path("trace.pftrace"), [LOG]);
    let long = format!("ERROR driver: \u{fffd}{}…", "x".repeat(4093));
    assert_eq!(log[3..], ["WARNING performance: slow path", &long]);
}

#[test]
fn validation_is_logged_and_still_printed_once() {
    let (lab, program) = (Lab::default(), [&built("workload"), "invalid_usage"]);
    let mentions = |text: &str| text.matches("[ VUID-vkCmdCopyBuffer").count();
    let bare = Running::start(lab.bare(&program)).finish();
    let run = Running::start(lab.record(&[], &program)).finish();
    let [log] = lines(&lab.path("trace.pftrace"), [LOG]);
    assert!(mentions(&bare.stdout) > 0, "{bare}");
    assert_eq!(mentions(&run.stdout), mentions(&bare.stdout), "{run}");
    assert_eq!(mentions(&log.concat()), mentions(&bare.stdout), "{log:?}");
    assert!(log.iter().any(|it| it.starts_with("ERROR validation: ")));
}

#[test]
fn it_works_alone_and_adds_no_gpu_work() {
    let lab = simulated();
    let traced = Traced::start(&lab);
    let session =
        traced.session(r#"buffers { size_kb: 1024 } data_sources { config { name: "gpu.log" } }"#);
    let flags = ["--wait-for-session", "60s"];
    Running::start(lab.run(&flags, &[&workload(), "messages"])).finish_cleanly();
    let [log] = lines(&session.stop_unread(), [LOG]);
    assert_eq!(
        log[..2],
        [
            "VERBOSE recorded label: stepped",
            "VERBOSE queue label: about to run"
        ]
    );
    assert_eq!(lab.truth().timestamps().count(), 0);
}
