//! A program that was written against the first release's `stagelight::analysis` still compiles,
//! and gets the same results. So this file uses nothing that was added later, and never changes.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use stagelight::analysis::*;

fn saved(name: &str) -> String {
    let package = env!("CARGO_MANIFEST_DIR");
    format!("{package}/integration-tests/tests/command/released/files/{name}")
}

fn trace(name: &str) -> Trace {
    Trace::open(saved(&format!("{name}.pftrace"))).unwrap()
}

#[test]
fn kinds_are_text() {
    let kinds: [&str; 10] = KINDS;
    let expected = "command_buffer label render_pass dispatch transfer ray_tracing video draw \
                    barrier other";
    assert_eq!(kinds.join(" "), expected);
    let parsed: Result<&'static str, String> = Filter::parse_kind("Render pass");
    assert_eq!(parsed, Ok("render_pass"));

    let trace = trace("game-old");
    let mut filter = Filter::default();
    filter.kind = Some("render_pass");
    let passes: Vec<(&Queue, Stage)> = filter.stages(&trace);
    assert!(!passes.is_empty());
    for (_, stage) in passes {
        let StageName { name, kind } = trace.name_of(stage).clone();
        assert!(matches!(kind, "render_pass"));
        assert!(HashSet::from([StageName { name, kind }]).contains(trace.name_of(stage)));
    }
    filter.kind = Some("no such kind");
    assert!(filter.stages(&trace).is_empty());
}

#[test]
fn a_trace_gives_its_stages_frames_and_counters() {
    let bytes = std::fs::read(saved("game-old.pftrace")).unwrap();
    let trace: Result<Trace, ReadError> = Trace::read(&bytes[..]);
    let trace = trace.unwrap();
    let span: Range<u64> = trace.span();
    let mut stages = 0;
    for queue in trace.queues() {
        let _: (&String, i32, &Option<String>, Option<i32>) =
            (&queue.gpu, queue.gpu_id, &queue.process, queue.pid);
        for (stage, values) in trace.stages_with_values(queue) {
            assert!(span.start <= stage.start() && stage.end() <= span.end);
            assert!(
                values
                    .iter()
                    .all(|(counter, value)| values.get(counter) == Some(value))
            );
            stages += 1;
        }
    }
    let summary = Summary::read(&bytes[..]).unwrap();
    assert_eq!(
        (summary.stages, &summary.integrity),
        (stages, trace.integrity())
    );

    let track: &FrameTrack = &trace.frame_tracks()[0];
    let pace = Pace::new(track, Slowness::default());
    for (index, frame) in track.frames().iter().enumerate() {
        let spent: &Breakdown = frame.spent();
        let parts = Cause::ALL.iter().map(|&cause| spent[cause]);
        assert_eq!(parts.sum::<u64>(), frame.duration());
        assert_eq!(pace.is_slow(index), pace.stutters(index));
    }
    let notes: &CounterNotes = trace.counter_notes();
    let boundary: &Option<String> = &notes.boundary;
    assert_eq!(boundary.as_deref(), Some("pass"));
    assert!(notes.find("COMPUTE_INVOCATIONS").is_some());
    let heaps: Vec<&Option<String>> = trace.memory().iter().map(|memory| &memory.heap).collect();
    assert!(heaps[0].is_none() && heaps[1].is_some());
}

#[test]
fn reports_and_comparisons_serialize_as_they_did() {
    fn expected(name: &str) -> BTreeMap<String, serde_json::Value> {
        let json = std::fs::read(saved(&format!("../expected/{name}.json"))).unwrap();
        serde_json::from_slice(&json).unwrap()
    }
    let as_json = |text: String| serde_json::from_str::<serde_json::Value>(&text).unwrap();

    let report = Report::new(&trace("game-new"), &Filter::default());
    let first: &StageReport = &report.queues[0].stages[0];
    assert_eq!(
        as_json(serde_json::to_string(&first.stage).unwrap())["kind"],
        expected("report-game-new")["queues"][0]["stages"][0]["kind"]
    );
    assert_eq!(
        first.durations.p95,
        expected("report-game-new")["queues"][0]["stages"][0]["p95_ns"]
    );

    let [old, new] = ["game-old", "game-new"].map(|name| {
        let mut profile = Profile::default();
        profile.add_run(&trace(name), &Filter::default());
        profile
    });
    let comparison = Comparison::new(&old, &new, Comparison::DEFAULT_NOISE);
    let change: &StageChange = &comparison.stages[0];
    let Estimate { value, low, high } = change.total_change_ns;
    assert!(low <= value && value <= high);
    assert_eq!(
        value,
        expected("diff")["stages"][0]["total_change_ns"]["value"]
    );
    match change.change {
        Change::Slower | Change::Faster | Change::WithinNoise => assert!(change.relative.is_some()),
        Change::New | Change::Vanished => assert!(change.relative.is_none()),
    }
}

#[test]
fn rules_give_a_verdict() -> Result<(), Box<dyn std::error::Error>> {
    fn is_eq<T: Eq + Clone + Send + Sync>(_: &T) {}

    let mut rules = Rules::open(saved("rules.toml"))?;
    rules.allow_loss = true;
    let runs = [trace("game-new")];
    let opened = Baseline::from_json("baseline", &std::fs::read(saved("baseline.json"))?)?;
    let verdict: Verdict = rules.check(&runs, Some(&opened))?;
    is_eq(&verdict);
    assert!(!verdict.passed() && verdict.to_string().contains(&verdict.headline()));
    let is_failure = |finding: &Finding| {
        let Finding {
            status, message, ..
        } = finding;
        *status == Status::Failed && !message.is_empty()
    };
    let has_failed = |outcome: &&RuleOutcome| outcome.findings.iter().any(is_failure);
    assert_eq!(
        verdict.outcomes.iter().filter(has_failed).count(),
        verdict.failures()
    );

    let saved_again = Baseline::from_json("again", opened.to_json().as_bytes())?;
    assert_eq!(rules.check(&runs, Some(&saved_again))?, verdict);
    // This baseline has the means that the saved one lacks, so its findings are worded otherwise.
    let measured = Baseline::measure(&rules, &[trace("game-old")]);
    let failures = |verdict: &Verdict| {
        let failed = verdict.outcomes.iter().filter(has_failed);
        Vec::from_iter(failed.map(|outcome| outcome.line))
    };
    assert_eq!(
        failures(&rules.check(&runs, Some(&measured))?),
        failures(&verdict)
    );
    let error: RulesError = rules.check(&runs, Some(&Baseline::default())).unwrap_err();
    assert!(error.line.is_some() && error.message.contains("save it again"));

    let suggested = Rules::parse("suggested", &Rules::suggest(&runs).unwrap())?;
    let verdict = suggested.check(&runs, None)?;
    assert!(verdict.passed(), "{verdict}");
    Ok(())
}
