//! Sessions of a real `traced` that attach to a running program.

use integration_tests::harness::{Counted, Lab, Running, Session, Traced, built, config};
use integration_tests::harness::{counter_source, eventually};
use prost::Message;
use sim_driver::Card;

use super::assert_has;

const BUFFER: &str = "buffers { size_kb: 4096 }";

/// The few fields of `perfetto --query-raw` that matter here.
#[derive(Message)]
struct ServiceState {
    #[prost(message, repeated, tag = "2")]
    sources: Vec<Registration>,
}

#[derive(Message)]
struct Registration {
    #[prost(message, tag = "1")]
    descriptor: Option<Descriptor>,
}

#[derive(Message)]
struct Descriptor {
    #[prost(message, tag = "5")]
    counters: Option<CounterList>,
}

#[derive(Message)]
struct CounterList {
    #[prost(message, repeated, tag = "1")]
    specs: Vec<Spec>,
    #[prost(bool, tag = "5")]
    samples_instrumented: bool,
    #[prost(bool, tag = "7")]
    takes_names: bool,
    #[prost(bool, tag = "8")]
    takes_globs: bool,
}

#[derive(Message)]
struct Spec {
    #[prost(uint32, tag = "1")]
    id: u32,
    #[prost(string, tag = "2")]
    name: String,
}

/// Returns it paused before its first round.
fn start_rounds(lab: &Lab, traced: &Traced, rounds: &str, dispatches: &str) -> Running {
    let workload = [&built("workload"), "counted_rounds", rounds, dispatches];
    let mut program = Running::start(lab.run(&[], &workload));
    program.reach("round");
    traced.wait_for_producer();
    program
}

fn play(program: &mut Running, until: &str) {
    program.resume();
    program.reach(until);
}

fn stop(session: Session) -> Counted {
    Counted::load(&session.stop_unread())
}

#[test]
fn the_descriptor_lists_the_counters_and_a_session_gets_the_first_pass() {
    let lab = Lab::simulated([Card::discrete()]);
    let traced = Traced::start(&lab);
    let mut program = start_rounds(&lab, &traced, "2", "1");
    let lists = eventually("the counters to be advertised", || {
        let query = lab.bare(&["perfetto", "--query-raw"]).output().unwrap();
        let sources = ServiceState::decode(&query.stdout[..]).unwrap().sources;
        let lists = sources.into_iter().filter_map(|it| it.descriptor?.counters);
        Some(Vec::from_iter(lists)).filter(|lists| lists.len() == 2)
    });
    for list in lists {
        assert!(list.samples_instrumented && list.takes_names && list.takes_globs);
        let specs = Vec::from_iter(list.specs.iter().map(|it| (it.id, it.name.as_str())));
        // The program has dynamic rendering, which rules out the one of command buffer scope.
        assert_eq!(specs.len(), 11 + 4);
        assert_eq!(
            [specs[0], specs[13]],
            [(1, "input_vertices"), (102, "Cache cycles")]
        );
    }

    let source = counter_source(
        &["busy CYCLES", "shader*", "Cach cycles"],
        "pass",
        "counter_ids: 11 counter_ids: 102 counter_ids: 77",
    );
    let both = source.replace("gpu.counters", "gpu.counters.stagelight") + &source;
    let session = traced.session(&format!("{BUFFER} {both}"));
    play(&mut program, "round");
    let counted = stop(session);
    assert_eq!(counted.on_track("compute_invocations"), [8.0]);
    assert_eq!(counted.on_track("Shader cycles"), [200.0]);
    assert_eq!(counted.plateaus.len(), 3);
    assert_eq!(counted.gaps, ["1 recorded before the session"]);
    assert_has(
        &counted.log,
        r#"no counter matches "Cach cycles"; nearest: "Cache cycles""#,
    );
    assert_has(&counted.log, r#"no counter matches "77""#);
    assert_has(&counted.log, "left out Cache cycles: this is pass 1 of 2");

    let session = traced.session(&format!("{BUFFER} {}", counter_source(&[], "pass", "")));
    play(&mut program, "end");
    let counted = stop(session);
    assert!(counted.plateaus.is_empty());
    assert_has(&counted.log, "no counter is selected");
    program.finish_cleanly();
    // The lock goes once the buffer that needed it has been recorded again.
    let batches = lab.truth().batches;
    let work = batches.iter().filter(|it| !it.commands.is_empty());
    assert_eq!(Vec::from_iter(work.map(|it| it.profiled)), [true, false]);
}

#[test]
fn overlapping_sessions_share_what_is_alike_and_else_take_turns() {
    let lab = Lab::simulated([Card::discrete()]);
    let traced = Traced::start(&lab);
    let mut program = start_rounds(&lab, &traced, "3", "1");
    let start = |counter| traced.session(&(config("") + &counter_source(&[counter], "pass", "")));
    let [first, alike, other] = ["Busy cycles", "Busy cycles", "Cache cycles"].map(start);
    play(&mut program, "round");
    let first = first.stop_unread();
    play(&mut program, "round");
    let alike = alike.stop_unread();
    play(&mut program, "end");
    let other = stop(other);
    program.finish_cleanly();

    assert_eq!(Counted::load(&first).of("Busy cycles"), "k=100");
    assert_eq!(Counted::load(&alike).of("Busy cycles"), "k=100 k=200");
    assert_eq!(
        (&*other.of("Busy cycles"), &*other.of("Cache cycles")),
        ("", "k=900")
    );
    other.assert_tracks_match_slices();
    assert_eq!(
        other.gaps,
        [
            "2 another session has the counters",
            "1 recorded before the session"
        ]
    );
    assert_has(&other.notices, "Counters: disturbs_timing=true");
    assert_has(&other.log, "an earlier session collects other counters");
}

#[test]
fn tracks_outlive_the_start_of_a_ring_buffer() {
    const DISPATCHES: usize = 20_000;
    let lab = Lab::simulated([Card::integrated()]);
    let traced = Traced::start(&lab);
    let mut program = start_rounds(&lab, &traced, "1", &DISPATCHES.to_string());
    let source = counter_source(&["compute_invocations"], "pass", "");
    let session = traced.session(&format!("buffers {{ size_kb: 256 }} {source}"));
    play(&mut program, "end");
    let counted = stop(session);
    program.finish_cleanly();
    let values = counted.on_track("compute_invocations · Graphics 0");
    assert!(
        (1000..DISPATCHES).contains(&values.len()),
        "{}",
        values.len()
    );
    assert!(values.iter().all(|&value| value == 8.0));
    assert_has(&counted.notices, "Counters: counters=compute_invocations");
}
