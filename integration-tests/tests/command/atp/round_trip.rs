//! From `.atp` to Perfetto and back.

use std::io::Write;

use integration_tests::harness::{Lab, Running, built};
use proptest::prelude::*;
use stagelight_atp::Session;

use super::{Folder, HSA, OPENCL, as_text, as_trace, assert_says, generate, parse, seeded};

/// How many lines there are of calls, commands, dispatches, packets and markers.
fn census(text: &str) -> [usize; 5] {
    [" ( ", "CL_COMMAND_", " 0x7F ", "HSA_PACKET", "PerfMarker"]
        .map(|sign| text.lines().filter(|line| line.contains(sign)).count())
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn every_call_dispatch_copy_and_marker_is_kept(text in generate::file()) {
        let session = parse(&text);
        let back = Session::from_trace("test", &as_trace(&session)[..]).unwrap();
        prop_assert_eq!(back.warnings, [""; 0]);
        let written = as_text(&back.session);
        prop_assert_eq!(parse(&written), session);
        // That would hold too if the parser skipped lines.
        prop_assert_eq!(census(&written), census(&text));
    }
}

#[test]
fn the_command_writes_back_the_lines_that_it_read() {
    let fields = |text: &str| -> Vec<String> {
        let text = text
            .replace("&nbsp;", " ")
            .replace("&lt;", "<")
            .replace("&gt;", ">");
        let lines = text
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        lines.filter(|line| !line.is_empty()).collect()
    };
    let added_or_changed = [
        (
            HSA,
            &[
                "EnvVar=PASSWORD=hunter3",
                "EnvVar=}",
                "133 hsa_amd_profiling_convert_tick_to_system_domain 6000000 6300000",
                "140 hsa_amd_memory_async_copy 15000000 15200000 0 0",
            ][..],
        ),
        (
            OPENCL,
            &[
                "=====ocl API Trace Output=====",
                "=====ocl Timestamp Output=====",
                "MI25 0x9 sum {512} {NULL}",
                "MI25 4096",
            ],
        ),
    ];
    for (text, changes) in added_or_changed {
        let folder = Folder::with(&[("a.atp", text)]);
        folder.run(0, "convert a.atp -o a.pftrace --keep-environment");
        let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        zipped.write_all(&folder.read("a.pftrace")).unwrap();
        folder.write("a.gz", zipped.finish().unwrap());
        folder.run(0, "convert a.gz -o b.atp");

        let written = String::from_utf8(folder.read("b.atp")).unwrap();
        assert_eq!(parse(&written), parse(text));
        let (before, mut after) = (fields(text), fields(&written));
        after.retain(|line| !before.contains(line));
        assert_eq!(after.len(), changes.len(), "{after:#?}");
        assert!(
            after.iter().zip(changes).all(|it| it.0.ends_with(it.1)),
            "{after:#?}"
        );
    }
}

#[test]
fn a_trace_that_the_format_cannot_hold_is_refused_with_the_reason() {
    let folder = Folder(Lab::default().with_validation(false));
    let recording = folder.0.record(&[], &[&built("workload"), "example"]);
    Running::start(recording).finish_cleanly();
    let twice = [HSA, OPENCL].map(|text| as_trace(&parse(text))).concat();
    folder.write("twice.pftrace", twice);
    // One packet with a timestamp, and one with an instant named `x`.
    folder.write("bare.pftrace", b"\x0a\x02\x40\x01");
    folder.write(
        "other.pftrace",
        b"\x0a\x0a\x40\x01\x5a\x06\x48\x03\xba\x01\x01x",
    );
    for (file, reason) in [
        ("trace", "it is a Vulkan trace"),
        (
            "twice",
            "the slice `Header` shows that it joins several sessions",
        ),
        ("bare", "it holds nothing of HSA or OpenCL"),
        ("other", "the slice `x` is no call of HSA or OpenCL"),
    ] {
        let finished = folder.run(2, &format!("convert {file}.pftrace -o out.atp"));
        assert_says(
            &finished,
            &format!("{file}.pftrace: the .atp format cannot hold it: {reason}"),
        );
        assert!(!folder.0.path("out.atp").exists());
    }
}

#[test]
fn a_cut_off_trace_goes_back_as_far_as_it_goes() {
    let trace = as_trace(&parse(HSA));
    let folder = Folder::with(&[("a.pftrace", &trace[..trace.len() * 3 / 4])]);
    assert_says(
        &folder.run(0, "convert a.pftrace -o a.atp"),
        "warning: a.pftrace: the file is cut off",
    );
    assert!(parse(folder.read("a.atp")).contents().contains("4 kernels"));
}
