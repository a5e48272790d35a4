//! What the trace and stderr say of a GPU that the simulated driver has made hang.

use integration_tests::harness::{Finished, Lab, Running, built, sql};
use serde::Deserialize;
use sim_driver::{Card, Extension};

const TIMEOUT: &str = "--hang-timeout=400ms";
/// So that the device is lost before anything counts as a hang.
const LONG_TIMEOUT: &str = "--hang-timeout=60s";

const WITH_MARKERS: &str = "--hang-markers";

const MARKERS: &[Extension] = &[Extension::BufferMarker];
const CHECKPOINTS: &[Extension] = &[Extension::Checkpoints];
/// NVIDIA's driver has both.
const BOTH: &[Extension] = &[Extension::BufferMarker, Extension::Checkpoints];
const NEITHER: &[Extension] = &[];

#[derive(Debug, Deserialize)]
struct Hang {
    name: String,
    queue: String,
    /// Which of the program's submissions it names, from 1.
    nth: u32,
    submission: u64,
    stage: String,
    labels: Option<String>,
    evidence: Option<String>,
}

impl Hang {
    /// The stage, its labels and the evidence.
    fn finding(&self) -> [&str; 3] {
        let [labels, evidence] =
            [&self.labels, &self.evidence].map(|it| it.as_deref().unwrap_or(""));
        [&self.stage, labels, evidence]
    }

    #[track_caller]
    fn assert_told_in(&self, warning: &str) {
        let submission = self.submission.to_string();
        let mut parts = self
            .finding()
            .into_iter()
            .chain([&*self.queue, &*submission]);
        assert!(
            parts.all(|part| warning.contains(part)),
            "{warning:?} for {self:?}"
        );
    }
}

fn record(extensions: &[Extension], flags: &[&str], workload: &[&str]) -> (Finished, Vec<Hang>) {
    let lab = Lab::simulated([Card::discrete().with(extensions)]);
    let hangs = built("workload");
    let program = [&[&*hangs], workload].concat();
    let run = Running::start(lab.record(flags, &program)).finish_cleanly();
    let queries = [
        "with submits as (
            select extract_arg(arg_set_id, 'debug.submission_id') as submission,
                row_number() over (order by ts) as nth
            from slice where category = 'vulkan.submit')
         select s.name, nth, submission,
            extract_arg(s.arg_set_id, 'debug.queue') as queue,
            extract_arg(s.arg_set_id, 'debug.stage') as stage,
            extract_arg(s.arg_set_id, 'debug.labels') as labels,
            extract_arg(s.arg_set_id, 'debug.evidence') as evidence
         from slice s join process_track t on t.id = s.track_id
         left join submits on submission = extract_arg(s.arg_set_id, 'debug.submission_id')
         where t.name = 'GPU hangs' and s.category = 'vulkan.hang'
            and s.name != 'Finished after all' order by s.ts",
        "select name from stats where value > 0 and severity != 'info'",
    ];
    let [hangs, errors] = sql(&lab.path("trace.pftrace"), &queries)
        .try_into()
        .unwrap();
    assert!(errors.is_empty(), "{errors:?}");
    (run, serde_json::from_value(hangs.into()).unwrap())
}

fn warnings(run: &Finished) -> Vec<&str> {
    let messages = run.messages().into_iter();
    let is_warning = |it: &&str| it.contains("submission") && !it.contains("finished after all");
    messages.filter(is_warning).collect()
}

/// There must be exactly one, of which stderr says the same.
#[track_caller]
fn the_hang(extensions: &[Extension], flags: &[&str], workload: &[&str]) -> Hang {
    let (run, mut hangs) = record(extensions, flags, workload);
    let warnings = warnings(&run);
    assert!(
        hangs.len() == 1 && warnings.len() == 1,
        "{hangs:?} after {run}"
    );
    hangs[0].assert_told_in(warnings[0]);
    hangs.remove(0)
}

#[test]
fn a_stuck_dispatch_is_named_with_its_labels() {
    for (extensions, flags, evidence) in [
        (MARKERS, &[TIMEOUT][..], "queries"),
        (MARKERS, &[TIMEOUT, WITH_MARKERS], "buffer markers"),
        (CHECKPOINTS, &[TIMEOUT, WITH_MARKERS], "queries"),
    ] {
        let hang = the_hang(extensions, flags, &["stuck"]);
        assert_eq!(
            (&*hang.name, &*hang.queue, hang.nth),
            ("Hang", "Graphics 0", 2)
        );
        assert_eq!(hang.finding(), ["culprit", "outer > inner", evidence]);
    }
}

#[test]
fn after_device_loss_markers_and_checkpoints_name_the_stage() {
    for (extensions, evidence) in [
        (MARKERS, "buffer markers"),
        (CHECKPOINTS, "checkpoints"),
        (BOTH, "checkpoints"),
    ] {
        let hang = the_hang(extensions, &[LONG_TIMEOUT, WITH_MARKERS], &["lost"]);
        assert_eq!(
            (&*hang.name, &*hang.queue, hang.nth),
            ("Device lost", "Graphics 0", 2)
        );
        assert_eq!(hang.finding(), ["culprit", "outer > inner", evidence]);
    }
}

#[test]
fn by_default_a_lost_device_names_no_stage_and_the_warning_says_what_would() {
    for (extensions, could_tell) in [(NEITHER, false), (MARKERS, true), (CHECKPOINTS, true)] {
        let (run, hangs) = record(extensions, &[LONG_TIMEOUT], &["lost"]);
        let ([hang], [warning]) = (&hangs[..], &warnings(&run)[..]) else {
            panic!("{hangs:?} after {run}");
        };
        assert_eq!((&*hang.name, hang.nth), ("Device lost", 2));
        assert_eq!(hang.finding(), ["unknown", "", ""]);
        assert_eq!(warning.contains(WITH_MARKERS), could_tell, "{warning}");
    }
}

#[test]
fn what_an_earlier_run_of_the_buffer_left_proves_nothing() {
    for (extensions, evidence) in [(MARKERS, "buffer markers"), (NEITHER, "queries")] {
        let hang = the_hang(
            extensions,
            &[TIMEOUT, WITH_MARKERS],
            &["stuck_when_resubmitted", "1"],
        );
        assert_eq!(hang.nth, 2);
        assert_eq!(hang.finding(), ["first", "outer > before", evidence]);

        let hang = the_hang(extensions, &[TIMEOUT, WITH_MARKERS], &["never_started"]);
        assert_eq!(hang.nth, 2);
        assert_eq!(hang.finding(), ["unknown", "", ""]);
    }
}

#[test]
fn a_queue_that_waits_for_a_hung_one_is_not_blamed() {
    for semaphore in ["binary", "timeline"] {
        let hang = the_hang(NEITHER, &[TIMEOUT], &["behind_a_hung_queue", semaphore]);
        assert_eq!(
            (&*hang.queue, hang.nth, &*hang.stage),
            ("Graphics 1", 1, "culprit")
        );
    }
}

#[track_caller]
fn assert_no_hang(extensions: &[Extension], flags: &[&str], workload: &str) {
    let (run, hangs) = record(extensions, flags, &[workload]);
    assert!(
        hangs.is_empty() && warnings(&run).is_empty(),
        "{hangs:?} after {run}"
    );
}

#[test]
fn waiting_for_the_host_and_slow_progress_are_no_hangs() {
    assert_no_hang(MARKERS, &[TIMEOUT, WITH_MARKERS], "patient");
    assert_no_hang(NEITHER, &[TIMEOUT], "patient");
}

#[test]
fn a_timeout_of_zero_is_off() {
    assert_eq!(
        the_hang(MARKERS, &[TIMEOUT], &["stuck_briefly"]).stage,
        "culprit"
    );
    assert_no_hang(MARKERS, &["--hang-timeout=0s"], "stuck_briefly");
}
