//! The command carries the layer with it.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;

use integration_tests::harness::{Lab, built};

use crate::{exits, lab, workload};

/// Where a copy of the command that stands alone puts the layer.
fn unpacked_by_a_lone_copy(lab: &Lab) -> PathBuf {
    exits(0, lab.bare(&["cp", &built("stagelight"), "."]));
    let script = r#""$0" five_dispatches >/dev/null && echo "${XDG_CONFIG_DIRS%%:*}""#;
    let record = [
        "./stagelight",
        "record",
        "-o",
        "trace.pftrace",
        "--",
        "sh",
        "-c",
        script,
        &workload(),
    ];
    let directory = exits(0, lab.bare(&record)).stdout;
    assert_eq!(lab.trace().slices.len(), 9);
    directory.trim_end().into()
}

#[test]
fn it_unpacks_this_builds_library_where_only_the_user_can_write_and_mends_it() {
    let lab = lab();
    let directory = unpacked_by_a_lone_copy(&lab);
    assert_eq!(directory.parent().unwrap(), lab.path("cache/stagelight"));
    for path in directory.ancestors().take(2) {
        assert_eq!(fs::metadata(path).unwrap().mode() & 0o777, 0o700);
    }
    let library = directory.join("libstagelight.so");
    fs::write(&library, "damaged").unwrap();
    unpacked_by_a_lone_copy(&lab);
    assert!(fs::read(library).unwrap() == fs::read(built("libstagelight.so")).unwrap());
}

#[test]
fn a_directory_that_others_can_write_to_is_passed_over() {
    let lab = lab();
    let open = lab.path("cache/stagelight");
    fs::create_dir_all(&open).unwrap();
    fs::set_permissions(&open, Permissions::from_mode(0o777)).unwrap();
    assert!(!unpacked_by_a_lone_copy(&lab).starts_with(&open));
    assert_eq!(fs::read_dir(open).unwrap().count(), 0);
}
