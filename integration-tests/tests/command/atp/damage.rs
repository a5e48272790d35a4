//! Malformed, cut-off and mangled files.

use proptest::prelude::*;
use proptest::sample::Index;
use stagelight_analysis::Trace;
use stagelight_atp::Session;

use super::{HSA, OPENCL, as_text, as_trace, edit, generate, parse, seeded};

#[test]
fn a_malformed_line_gives_file_line_and_cause() {
    let cases = [
        (
            HSA,
            "ApplicationArgs=--steps=2",
            "?",
            "expected `key=value` or a section, found `?`",
        ),
        (
            HSA,
            "=====hsa Timestamp Output=====",
            "=====hsa Time",
            "expected a section's name",
        ),
        (
            HSA,
            "4243\n1\n0 =",
            "main\n1\n0 =",
            "expected a thread's id, found `main` (line 17 announces 6 lines)",
        ),
        (
            HSA,
            "5\nforces",
            "-5\nforces",
            "expected a count of lines, found `-5`",
        ),
        (HSA, "hsa_init (  )", "hsa_init", "expected a call such as"),
        (HSA, "value=1 )", "value=1", "lack their closing `)`"),
        (
            HSA,
            "2    hsa_init",
            "2    hsa_exit",
            "expected hsa_init, the thread's call 1 in an earlier section, found `hsa_exit`",
        ),
        (
            HSA,
            "1000000              2000000",
            "1000000 2e6",
            "expected the end time, found `2e6`",
        ),
        (
            HSA,
            "1000000              2000000",
            "1000000",
            "the end time is missing",
        ),
        (
            HSA,
            "1000000              2000000",
            "3 2",
            "the call ends at 2, before its start at 3",
        ),
        (
            HSA,
            "1000000              2000000",
            "1 9223372036854775808",
            "too large for the end time",
        ),
        (
            HSA,
            "1000000              2000000",
            "1 2 3",
            "expected the end of the line, found `3`",
        ),
        (
            HSA,
            " 5200000  ",
            " soon ",
            "expected the kernel's handle, start time and end time",
        ),
        (
            HSA,
            "256,1,1,0,4096",
            "256,1,1,0,many",
            "expected a packet with workgroup and grid sizes",
        ),
        (
            HSA,
            "main\t12",
            "main\ttwelve",
            "expected a line number, found `twelve`",
        ),
        (
            HSA,
            "clEndPerfMarker     14000000",
            "clEndPerfMarker 7",
            "the marker ends at 7, before",
        ),
        (
            HSA,
            "clEndPerfMarker  ",
            "clStop ",
            "expected clBeginPerfMarker or clEndPerfMarker",
        ),
        (
            OPENCL,
            "{1920,1080} {16,16}",
            "{1920,1080} {1,2,3,4}",
            "expected a local size",
        ),
        (
            OPENCL,
            "{1920,1080} {16,16}",
            "",
            "a local size such as {64,1} is missing",
        ),
        (
            OPENCL,
            "4500000",
            "4.5ms",
            "expected the start time on the device",
        ),
        (
            OPENCL,
            "TraceFileVersion",
            "//TraceFileVersion",
            "this is a CodeXL frame trace",
        ),
    ];
    for (text, from, to, cause) in cases {
        let line = text[..text.find(from).unwrap()].matches('\n').count() + 1;
        let error = Session::parse("a.atp", edit(text, from, to).as_bytes()).unwrap_err();
        let error = error.to_string();
        assert!(
            error.starts_with(&format!("a.atp:{line}: ")) && error.contains(cause),
            "{to}: {error}"
        );
    }
}

#[test]
fn a_count_is_only_a_promise() {
    let most = u64::MAX;
    let middle = edit(HSA, "4242\n6\n2 ", &format!("4242\n{most}\n2 "));
    assert_eq!(
        Session::parse("a.atp", middle.as_bytes())
            .unwrap_err()
            .to_string(),
        format!("a.atp:36: line 29 announces {most} lines, but 6 follow")
    );
    for (from, to, warning) in [
        ("4242\n4\n", format!("4242\n{most}\n"), "it is cut off"),
        ("5\nforces", format!("{most}\nforces"), "but 5 follow"),
        (
            "=====Perf",
            "=====Occupancy=====\n9\n=====Perf".into(),
            "the unknown section at line 55",
        ),
    ] {
        let loaded = Session::parse("a.atp", edit(HSA, from, &to).as_bytes()).unwrap();
        assert_eq!(as_text(&loaded.session), as_text(&parse(HSA)));
        assert!(
            matches!(&loaded.warnings[..], [only] if only.contains(warning)),
            "{:?}",
            loaded.warnings
        );
    }
}

#[test]
fn what_is_left_out_of_a_file_is_counted_in_its_trace() {
    let section =
        &HSA[HSA.find("=====hsa Timestamp").unwrap()..HSA.find("=====hsa Kernel").unwrap()];
    let second_thread = &section[section.find("4243\n").unwrap()..];
    for (from, to, lost) in [
        (section, "", 7),
        (second_thread, "", 1),
        ("Kernel T", "Kernal T", 6),
    ] {
        let loaded = Session::parse("a.atp", edit(HSA, from, to).as_bytes()).unwrap();
        let trace = Trace::read(&as_trace(&loaded.session)[..]).unwrap();
        let integrity = trace.integrity();
        assert_eq!((integrity.events_lost, integrity.cut_off), (lost, false));
    }
}

#[test]
fn a_file_that_ends_before_any_timestamp_section_is_cut_off() {
    let loaded = Session::parse("a.atp", &HSA.as_bytes()[..HSA.find("4242").unwrap()]).unwrap();
    assert_eq!(
        loaded.warnings,
        ["a.atp: it is cut off at line 15; this is what it holds"]
    );
}

#[test]
fn an_endless_line_is_refused() {
    let error = Session::parse("a.atp", std::io::repeat(b'x')).unwrap_err();
    assert_eq!(error.to_string(), "a.atp:1: the line is longer than 4 MiB");
}

#[test]
fn a_file_cut_at_any_byte_gives_what_it_holds_and_says_so() {
    for text in [HSA, OPENCL] {
        let whole = as_text(&parse(text));
        // Where a section is complete, so that the file could as well have ended there.
        let could_end = |end: usize| {
            let (before, after) = text.split_at(end);
            let in_header = !before.contains("Output=====");
            let after = after.trim_start();
            let at_section = before.trim_end().ends_with("=====") || before.ends_with("7262\n");
            !in_header && (after.is_empty() || after.starts_with("=====") || at_section)
        };
        for end in 0..text.len() {
            let loaded = Session::parse("a.atp", &text.as_bytes()[..end]).unwrap();
            let warnings = loaded.warnings.concat();
            if warnings.is_empty() {
                assert!(could_end(end), "no warning at byte {end}");
            }
            if warnings.contains("may be cut short") {
                continue;
            }
            // No call or kernel comes out with a number that has lost its end.
            let held = as_text(&loaded.session);
            let timed = held.lines().filter(|line| line.contains("00000 "));
            for line in timed.filter(|line| !line.contains("MI")) {
                assert!(
                    whole.contains(&format!("{line}\n")),
                    "at byte {end}: {line}"
                );
            }
        }
    }
    let cut = &HSA[..HSA.find("8000000              10000000").unwrap()];
    let loaded = Session::parse("a.atp", cut.as_bytes()).unwrap();
    assert_eq!(
        loaded.warnings,
        ["a.atp: it is cut off at line 43; this is what it holds"]
    );
    assert_eq!(
        loaded.session.contents(),
        "7 calls, 1 kernel, 3 transfers and 0 markers"
    );
}

/// Where to cut, how much, and what to put there.
fn edits() -> impl Strategy<Value = Vec<(Index, usize, Vec<u8>)>> {
    let pieces =
        "[ \t\r\n=;&{}()\\[\\]/*\",é0-9x]{0,3}|18446744073709551615|9223372036854775807|&nbsp;";
    let piece = prop_oneof![4 => pieces.prop_map(String::into_bytes), 1 => any::<[u8; 1]>().prop_map(Vec::from)];
    prop::collection::vec(
        (any::<Index>(), prop_oneof![0..2usize, 0..30usize], piece),
        1..4,
    )
}

fn mangle(mut bytes: Vec<u8>, edits: Vec<(Index, usize, Vec<u8>)>) -> Vec<u8> {
    for (place, length, piece) in edits {
        let start = place.index(bytes.len());
        bytes.splice(start..bytes.len().min(start + length), piece);
    }
    bytes
}

proptest! {
    #![proptest_config(seeded(6000))]

    #[test]
    fn a_mangled_file_is_refused_at_a_line_or_converts_both_ways(
        text in prop_oneof![4 => Just(HSA.to_owned()), 4 => Just(OPENCL.to_owned()), 1 => generate::file()],
        edits in edits(),
    ) {
        match Session::parse("a.atp", &mangle(text.into(), edits)[..]) {
            Err(error) => prop_assert!(error.line.is_some()),
            Ok(loaded) => {
                let trace = as_trace(&loaded.session);
                let losses = Trace::read(&trace[..]).unwrap().integrity().losses();
                prop_assert!(losses.is_empty() || loaded.warnings.concat().contains("left out"));
                let back = Session::from_trace("a.pftrace", &trace[..]).unwrap().session;
                let written = as_text(&back);
                prop_assert_eq!(&written, &as_text(&loaded.session));
                let again = Session::parse("b.atp", written.as_bytes()).unwrap().session;
                prop_assert_eq!(again.contents(), back.contents());
            }
        }
    }

    #[test]
    fn a_mangled_trace_is_refused_or_goes_back(edits in edits(), text in prop::sample::select(&[HSA, OPENCL][..])) {
        match Session::from_trace("a.pftrace", &mangle(as_trace(&parse(text)), edits)[..]) {
            Err(error) => prop_assert!(!error.cause.is_empty()),
            Ok(loaded) => prop_assert!(as_text(&loaded.session).contains("TraceFileVersion=")),
        }
    }
}
