//! While the service is frozen, the program runs on in bounded memory and every stage is counted.

use std::fs;
use std::path::Path;
use std::time::Duration;

use integration_tests::harness::{Finished, Running, Traced, config, eventually, sql};

use super::{play_until, simulated, without_truth, workload};

const BACKLOG_BYTES: u64 = 128 << 20;
/// For what is in flight, shared with the service, or on its way to the backlog.
const OTHER_BYTES: u64 = 32 << 20;

const LATE: &str = "the trace may lack its end: the tracing service did not answer in time";

/// Its stderr goes to a file that can be read while it runs.
const FLOOD: &str = r#"exec "$0" flood 2>warnings"#;

#[track_caller]
fn assert_accounted_for(run: &Finished, trace: &Path, warnings: &Path, causes: &[&str]) {
    let peaks: Vec<u64> = run.facts("peak");
    println!("the flood took {} MiB", (peaks[1] - peaks[0]) >> 20);
    assert!(
        peaks[1] - peaks[0] < BACKLOG_BYTES + OTHER_BYTES,
        "{peaks:?}"
    );

    let queries = [
        "select count(*) as count, sum(s.name = 'afterwards') as afterwards
         from gpu_slice s join track t on t.id = s.track_id
         where t.name not in ('Vulkan Events', 'GPU Log')",
        "select substr(t.name, 18) as cause, cast(max(c.value) as int) as count
         from counter c join track t on t.id = c.track_id
         where t.name like 'stagelight lost: %' group by t.id order by t.name",
    ];
    let [written, lost] = sql(trace, &queries).try_into().unwrap();
    println!("{written:?} {lost:?}");
    assert_eq!(written[0]["afterwards"], 1);
    assert_eq!(
        lost.iter().map(|it| &it["cause"]).collect::<Vec<_>>(),
        causes
    );
    let counts = written
        .iter()
        .chain(&lost)
        .map(|it| it["count"].as_u64().unwrap());
    assert_eq!(counts.sum::<u64>(), run.fact::<u64>("stages"));

    let warnings = fs::read_to_string(warnings).unwrap();
    for warning in causes.iter().chain([&LATE]) {
        assert_eq!(warnings.matches(warning).count(), 1, "{warnings}");
    }
    let about_stages = warnings
        .lines()
        .filter(|it| !it.contains("other than stages"));
    assert_eq!(about_stages.count(), causes.len() + 1, "{warnings}");
}

fn wait_for_warning(warnings: &Path, cause: &str) {
    let warned = |text: &String| text.contains(cause);
    eventually(cause, || fs::read_to_string(warnings).ok().filter(warned));
}

/// It takes 35 s, because the SDK stalls for 30 s before it drops anything.
#[test]
fn traced_frozen_past_the_sdks_stall() {
    let lab = simulated();
    let (traced, warnings) = (Traced::start(&lab), lab.path("warnings"));
    let command = lab.run(&[], &["sh", "-c", FLOOD, &workload()]);
    let mut program = Running::start(without_truth(command));
    program.reach("ready");
    traced.wait_for_producer();
    let session = traced.session(&config(""));

    traced.service.signal(libc::SIGSTOP);
    play_until(&mut program, "flooded");
    wait_for_warning(&warnings, "shared memory full");
    wait_for_warning(&warnings, "backlog full");
    traced.service.signal(libc::SIGCONT);
    // An answer shows that it has caught up.
    traced.wait_for_producer();
    play_until(&mut program, "done");

    let trace = session.stop_unread();
    let causes = ["backlog full", "shared memory full"];
    assert_accounted_for(&program.finish_cleanly(), &trace, &warnings, &causes);
}

#[test]
fn record_frozen() {
    let lab = simulated();
    let warnings = lab.path("warnings");
    let command = lab.record(&[], &["sh", "-c", FLOOD, &workload()]);
    let mut record = Running::start(without_truth(command));
    record.reach("ready");

    record.signal(libc::SIGSTOP);
    play_until(&mut record, "flooded");
    record.signal(libc::SIGCONT);
    wait_for_warning(&warnings, "backlog full");
    play_until(&mut record, "done");

    let (run, trace) = (record.finish_cleanly(), lab.path("trace.pftrace"));
    assert_accounted_for(&run, &trace, &warnings, &["backlog full"]);
}

/// `record` gets to take a little every second, for longer than all waits of a fixed length.
#[test]
fn an_exit_waits_for_a_service_that_is_slow_but_moves() {
    let lab = simulated();
    let command = lab.record(&[], &[&workload(), "exit_with_backlog"]);
    let mut record = Running::start(without_truth(command));
    record.reach("ready");
    record.signal(libc::SIGSTOP);
    play_until(&mut record, "run");
    record.resume();
    let written = || {
        let files = fs::read_dir(lab.path("")).unwrap().flatten();
        let mut traces = files.filter(|file| file.path().to_string_lossy().contains("pftrace"));
        traces
            .next()
            .map_or(0, |file| file.metadata().unwrap().len())
    };
    for _ in 0..9 {
        std::thread::sleep(Duration::from_secs(1));
        let before = written();
        record.signal(libc::SIGCONT);
        eventually("record to write", || {
            (written() > before + 500_000).then_some(())
        });
        record.signal(libc::SIGSTOP);
    }
    record.signal(libc::SIGCONT);
    let run = record.finish_cleanly();
    assert!(
        run.messages()[0].contains(": 400400 stages") && run.messages().len() == 1,
        "{run}"
    );
}
