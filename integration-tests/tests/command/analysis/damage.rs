//! Files that are cut off, of another kind, past the limits, or mangled at random.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use stagelight_analysis::{Baseline, Filter, ReadError, Report, Rules, Trace};
use stagelight_protos::facts::account::Subject;
use stagelight_protos::perfetto::TracePacket;

use super::build::*;
use super::{assert_has, lab_with, reader, script, stagelight};

fn stage_count(trace: &Trace) -> usize {
    trace
        .queues()
        .iter()
        .map(|queue| queue.stages().count())
        .sum()
}

#[test]
fn a_file_cut_at_any_byte_gives_what_it_holds_and_says_so() {
    let whole = Builder::default()
        .label("a", 0, 5)
        .label("b", 9, 5)
        .label("c", 20, 5)
        .bytes();
    let mut most = 0;
    for length in 0..whole.len() {
        match Trace::read(&whole[..length]) {
            Ok(trace) => {
                assert!(trace.integrity().early_end().is_some(), "at {length}");
                assert!(stage_count(&trace) >= most);
                most = stage_count(&trace);
            }
            Err(error) => assert!(
                most == 0 && matches!(error, ReadError::NotATrace(_)),
                "{error}"
            ),
        }
    }
    assert_eq!(most, 3);

    let compressed = gzip(&frames(|_| MS).bytes());
    let trace = Trace::read(&compressed[..compressed.len() / 2]).unwrap();
    assert!(trace.integrity().cut_off && (1..600).contains(&stage_count(&trace)));
}

#[test]
fn a_file_of_another_kind_is_named_as_such() {
    for (contents, cause) in [
        (&b""[..], "it is empty"),
        (br#"{"traceEvents": []}"#, "it looks like JSON"),
        (b"\n\nbuffers { size_kb: 1024 }\n", "it looks like text"),
        (b"\xff\xfe{\0}\0", "it looks like JSON"),
        (b"PK\x03\x04\0\0", "it is a zip archive"),
        (
            &gzip(b"just some words"),
            "it is compressed, and holds something else",
        ),
    ] {
        let finished = stagelight(&lab_with(&[("file", contents)]), 2, &["report", "file"]);
        assert_has(
            &finished.stderr,
            &format!("file: not a Perfetto trace: {cause}"),
        );
    }
    assert_has(
        &stagelight(&lab_with(&[]), 2, &["report", "absent"]).stderr,
        "absent: No such file",
    );
}

#[test]
fn a_huge_packet_and_endless_expansion_are_refused() {
    let refusal = |bytes: &[u8]| Trace::read(bytes).unwrap_err().to_string();
    assert_has(
        &refusal(b"\x0a\xff\xff\xff\xff\x7f"),
        "a packet is larger than 32 MiB",
    );
    // A packet of a megabyte of zeros in a field that nobody reads.
    let filler = [&b"\x0a\x85\x80\x40\xfa\x7f\x80\x80\x40"[..], &[0; 1 << 20]].concat();
    let bomb = encode(&[deflated_packet(&filler)]).repeat(200);
    assert_has(&refusal(&bomb), "it expands more than 200-fold");
    assert_has(
        &refusal(&gzip(&filler).repeat(200)),
        "it expands more than 200-fold",
    );
}

const RULES: &str = r#"
warmup = { count = 1 }
noise = "3%"
[[rule]]
stage = "{a,b}*[a-z]"
count = { min = 0, max = 100 }
p95 = { max = "2.5 ms" }
regression = { max = "10%" }
[[rule]]
queue = "*"
warmup = "1ms"
before = { kind = "other", within = "*" }
overlap = { with = "*", min = "1%" }
utilisation = { max = "90%" }
counters.compute_invocations = { max = 9, total = { min = 1.5 }, change = { max = "0%" } }
[[rule]]
kind = "frame"
p99 = { max = "1ms" }
stutters = { max = "1%", factor = 1.5, over = "1ms" }
regression = { max = "5%", of = "p95" }
counters.busy = { mean = { max = 1 }, regression = { max = "1%" }, allow_gaps = true }
[[rule]]
compile_stalls = { max = 0 }
peak_memory = { max = "1.5 MiB" }
"#;

/// Bytes to overwrite, insert and remove.
fn edits() -> impl Strategy<Value = Vec<(Index, u8, u8)>> {
    let byte = prop_oneof![
        any::<u8>(),
        Just(0xff),
        proptest::sample::select(&b"\"\\[]{},*=%.0-\n"[..])
    ];
    prop::collection::vec((any::<Index>(), byte, 0..4u8), 1..6)
}

fn mangle(original: &[u8], edits: &[(Index, u8, u8)]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for &(place, byte, how) in edits {
        let at = place.index(bytes.len());
        match how {
            0 => bytes.insert(at, byte),
            1 => _ = bytes.remove(at),
            _ => bytes[at] = byte,
        }
    }
    bytes
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer campaign of it.
fn fuzzing() -> Config {
    Config {
        cases: 4000,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    }
}

fn analyse(rules: &Rules, trace: Trace) {
    for frame in trace.frame_tracks().iter().flat_map(|it| it.frames()) {
        assert_eq!(frame.spent().total(), frame.duration());
    }
    for queue in Report::new(&trace, &Filter::default()).queues {
        assert_eq!(
            queue.stages.iter().map(|it| it.self_time).sum::<u64>(),
            queue.busy
        );
    }
    let runs = [trace];
    let saved = Baseline::measure(rules, &runs).to_json();
    let baseline = Baseline::from_json("saved", saved.as_bytes()).unwrap();
    assert!(
        !rules
            .check(&runs, Some(&baseline))
            .unwrap()
            .to_string()
            .contains('\x1b')
    );
    if let Some(suggested) = Rules::suggest(&runs) {
        let verdict = Rules::parse("suggested", &suggested)
            .unwrap()
            .check(&runs, None)
            .unwrap();
        assert!(
            verdict.outcomes[1..]
                .iter()
                .all(|it| it.status() != stagelight_analysis::Status::Failed),
            "{verdict}"
        );
    }
}

proptest! {
    #![proptest_config(fuzzing())]

    #[test]
    fn no_mangled_trace_panics(edits in edits(), wrapping in 0..6) {
        let own = Builder::default().label("a", 0, 9).label("b", 1, 5).account(Subject::StagesLost, "x", 1).bytes();
        let plain = [encode(&reader::sequence_scoped()[..8]), encode(&reader::inline_on_a_custom_clock()), own].concat();
        let bytes = match wrapping {
            0 => gzip(&plain),
            1 => encode(&[TracePacket { zstd_compressed_packets: Some(zstd(&plain)), ..Default::default() }]),
            _ => plain,
        };
        if let Ok(trace) = Trace::read(&mangle(&bytes, &edits)[..]) {
            analyse(&Rules::parse("rules", RULES).unwrap(), trace);
        }
    }

    #[test]
    fn no_mangled_frames_calls_or_counters_panic(edits in edits()) {
        static TRACE: LazyLock<Vec<u8>> = LazyLock::new(|| script::a_bit_of_everything().bytes());
        static PARSED: LazyLock<Rules> = LazyLock::new(|| Rules::parse("rules", RULES).unwrap());
        if let Ok(trace) = Trace::read(&mangle(&TRACE, &edits)[..]) {
            analyse(&PARSED, trace);
        }
    }

    #[test]
    fn no_mangled_rules_panic(edits in edits()) {
        match Rules::parse("rules", &String::from_utf8_lossy(&mangle(RULES.as_bytes(), &edits))) {
            Ok(rules) => analyse(&rules, Builder::default().label("ab", 0, 9).label("ab", 2 * MS, 5).trace()),
            Err(error) => prop_assert!(error.line.is_some()),
        }
    }
}
