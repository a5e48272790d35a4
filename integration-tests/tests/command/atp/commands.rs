//! The commands' files, flags and messages.

use std::os::unix::fs::symlink;

use integration_tests::harness::{Running, built, eventually};
use serde_json::Value;

use super::{Folder, HSA, OPENCL, assert_says, edit};

fn contains(bytes: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(text)
}

#[test]
fn report_reads_a_file_of_any_name_or_a_pipe_as_it_reads_the_converted_trace() {
    let folder = Folder::with(&[("session.txt", HSA)]);
    folder.run(0, "convert session.txt -o a.pftrace");
    let report = folder.run(0, "report session.txt --format json").stdout;
    assert_eq!(
        report,
        folder.run(0, "report a.pftrace --format json").stdout
    );
    let script = r#"cat session.txt | "$0" report /dev/stdin --format json"#;
    let piped = Running::start(folder.0.bare(&["sh", "-c", script, &built("stagelight")]));
    assert_eq!(piped.finish().stdout, report);

    let report: Value = serde_json::from_str(&report).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let queues = report["queues"].as_array().unwrap().iter().map(|queue| {
        let stage = &queue["stages"][0];
        [
            &queue["gpu"],
            &queue["name"],
            &stage["kind"],
            &stage["name"],
        ]
        .map(text)
        .join(", ")
    });
    assert_eq!(
        queues.collect::<Vec<_>>(),
        [
            "gfx900 #0, HSA copies, transfer, AsyncCopy",
            "gfx900 #0, HSA queue 0, dispatch, forces",
            "gfx900 #0, HSA queue 1, dispatch, void step<float, 2>(body*, int)",
            "gfx900 #1, HSA copies, transfer, AsyncCopyRect",
            "gfx900 #1, HSA queue 0, dispatch, forces",
        ]
    );
}

#[test]
fn diff_and_check_take_the_files_and_check_minds_a_cut() {
    let slower = edit(
        OPENCL,
        "5500000              8000000 ",
        "5500000              88000000",
    );
    let folder = Folder::with(&[
        ("old.atp", OPENCL),
        ("new.atp", &slower),
        (
            "cut.atp",
            &OPENCL[..OPENCL.find("CL_COMMAND_MARKER").unwrap()],
        ),
        (
            "rules.toml",
            "allow_untimed = true\n[[rule]]\nstage = \"blur\"\np95 = { max = \"3ms\" }\n",
        ),
    ]);
    assert!(
        folder
            .run(0, "diff old.atp new.atp")
            .stdout
            .contains("blur")
    );
    folder.run(0, "check old.atp --rules rules.toml");
    folder.run(1, "check new.atp --rules rules.toml");
    let cut = folder.run(1, "check cut.atp --rules rules.toml");
    assert_says(&cut, "warning: cut.atp: it is cut off at line 29");
    folder.run(0, "check cut.atp --rules rules.toml --allow-cut-off");

    assert_says(
        &folder.run(0, "convert cut.atp -o cut.pftrace"),
        "6 calls, 2 kernels",
    );
    folder.run(1, "check cut.pftrace --rules rules.toml");
    for file in ["cut.atp", "cut.pftrace"] {
        let report = folder.run(0, &format!("report {file} --format json"));
        let report: serde_json::Value = serde_json::from_str(&report.stdout).unwrap();
        assert_eq!(report["integrity"]["cut_off"], true, "{file}");
        assert_eq!(report["integrity"]["unfinished_processes"], 0, "{file}");
    }
}

#[test]
fn environment_variables_stay_out_unless_asked() {
    let folder = Folder::with(&[("a.atp", HSA)]);
    folder.run(0, "convert a.atp -o without.pftrace");
    folder.run(0, "convert a.atp -o with.pftrace --keep-environment");
    for secret in ["API_TOKEN=hunter2", "PASSWORD=hunter3"] {
        assert!(!contains(&folder.read("without.pftrace"), secret));
        assert!(contains(&folder.read("with.pftrace"), secret));
    }
}

#[test]
fn markers_may_be_in_a_file_beside_the_trace() {
    let (trace, markers) = HSA.split_at(HSA.find("=====Perfmarker").unwrap());
    let bare = markers.split_once('\n').unwrap().1;
    let convert = |trace: &str, markers: &str| {
        let folder = Folder::with(&[("a.atp", trace), ("a.amdtperfmarker", markers)]);
        let said = folder.run(0, "convert a.atp -o a.pftrace").stderr;
        (
            folder.read("a.pftrace"),
            said.contains("warning: a.amdtperfmarker: "),
        )
    };
    let (merged, _) = convert(HSA, "");
    let others = edit(markers, "upload", "other");
    for (trace, markers, warns) in [
        (trace, markers, false),
        (trace, bare, false),
        (HSA, markers, false),
        (HSA, &others, true),
    ] {
        assert!(
            convert(trace, markers) == (merged.clone(), warns),
            "{markers}"
        );
    }

    let folder = Folder::with(&[("a.atp", trace), ("a.amdtperfmarker", "1\n1\nclBegin\n")]);
    assert_says(
        &folder.run(2, "report a.atp"),
        "a.amdtperfmarker:3: expected clBeginPerfMarker",
    );
}

#[test]
fn a_refusal_leaves_every_file_as_it_was() {
    let bad = edit(HSA, "clEndPerfMarker  ", "\x1b[2J ");
    let files = [
        ("a.amdtperfmarker", ""),
        ("a.atp", HSA),
        ("bad.atp", &bad),
        ("empty.atp", ""),
        ("frames.atp", "//TraceFileVersion=1.0\n//==API Trace==\n"),
        ("kept.pftrace", "earlier"),
    ];
    let folder = Folder::with(&files);
    symlink("a.atp", folder.0.path("link")).unwrap();
    let entries = || std::fs::read_dir(folder.0.path("")).unwrap().count();
    folder.run(0, "--version");
    let before = entries();
    for (arguments, cause) in [
        (
            "bad.atp -o new.pftrace",
            "bad.atp:62: expected clBeginPerfMarker",
        ),
        ("bad.atp -o kept.pftrace", "bad.atp:62: "),
        (
            "frames.atp -o kept.pftrace",
            "frames.atp:1: this is a CodeXL frame trace",
        ),
        (
            "empty.atp -o kept.pftrace",
            "empty.atp: neither an .atp file nor a Perfetto trace: it is empty",
        ),
        ("absent.atp -o kept.pftrace", "absent.atp: No such file"),
        ("a.atp -o ./a.atp", "is an input"),
        ("a.atp -o link", "is an input"),
        ("a.atp -o a.amdtperfmarker", "is an input"),
        (
            "a.atp -o bad.atp",
            "converts to a Perfetto trace, so bad.atp would be misnamed",
        ),
        ("a.atp -o nowhere/a.pftrace", "there is no directory"),
    ] {
        let finished = folder.run(2, &format!("convert {arguments}"));
        assert_says(&finished, cause);
        assert!(!finished.stderr.contains('\x1b'));
    }
    // As when the disk fills up.
    let script = r#"trap '' XFSZ; ulimit -f 1; exec "$0" convert a.atp -o kept.pftrace"#;
    let limited = Running::start(folder.0.bare(&["sh", "-c", script, &built("stagelight")]));
    assert_says(
        &limited.finish(),
        "cannot write kept.pftrace: File too large",
    );

    assert_eq!(entries(), before);
    for (name, contents) in files {
        assert_eq!(folder.read(name), contents.as_bytes());
    }
}

#[test]
fn an_interrupted_conversion_leaves_no_file() {
    let folder = Folder::with(&[("kept.pftrace", "earlier")]);
    let mut pipe = folder.0.bare(&["mkfifo", "endless.atp"]);
    assert!(pipe.status().unwrap().success());
    let command = [
        &built("stagelight"),
        "convert",
        "endless.atp",
        "-o",
        "kept.pftrace",
    ];
    let running = Running::start(folder.0.bare(&command));
    let partial = || {
        let entries = std::fs::read_dir(folder.0.path("")).unwrap();
        let mut paths = entries.map(|entry| entry.unwrap().path());
        paths.find(|path| path.extension().is_some_and(|it| it == "partial"))
    };
    eventually("the partial file", partial);
    running.signal(libc::SIGINT);
    assert_eq!(running.finish().status.code(), Some(130));
    assert_eq!(
        (partial(), folder.read("kept.pftrace")),
        (None, "earlier".into())
    );
}
