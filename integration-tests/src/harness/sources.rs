//! Finds the source of a package that the workspace depends on.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use super::Running;

/// Returns the directory of the package's manifest.
pub fn source_of(package: &str) -> PathBuf {
    static METADATA: LazyLock<Value> = LazyLock::new(|| {
        // Offline, Cargo fails on any gap in its cache of the index, which other tests update.
        let mut command = Command::new(env!("CARGO"));
        command.args(["metadata", "--format-version=1", "--locked"]);
        command.arg("--filter-platform=host-tuple");
        serde_json::from_str(&Running::start(command).finish_with(0).stdout).unwrap()
    });
    let mut packages = METADATA["packages"].as_array().unwrap().iter();
    let found = packages.find(|found| found["name"] == package).unwrap();
    Path::new(found["manifest_path"].as_str().unwrap()).with_file_name("")
}
