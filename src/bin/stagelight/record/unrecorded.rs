//! Reads the marks of processes that could not be recorded. See [`link::UNRECORDED_PREFIX`].

use std::fs::DirEntry;
use std::path::Path;

use stagelight_format::link;
use stagelight_protos::facts::recording::Unrecorded;

/// Returns each process that has left its mark in the link's directory, with its id.
pub fn read(directory: &Path) -> Vec<(String, Unrecorded)> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let mut unrecorded: Vec<_> = entries.filter_map(read_mark).collect();
    unrecorded.sort_by(|(one, _), (other, _)| one.cmp(other));
    unrecorded
}

fn read_mark(entry: DirEntry) -> Option<(String, Unrecorded)> {
    let name = entry.file_name();
    name.to_str()?.strip_prefix(link::UNRECORDED_PREFIX)?;
    let target = entry.path().read_link().ok()?;
    let text = target.to_string_lossy();
    let (pid, rest) = text.split_once('\n')?;
    let (name, cause) = rest.split_once('\n')?;
    let unrecorded = Unrecorded {
        process: format!("{name} (pid {pid})"),
        cause: cause.to_owned(),
    };
    Some((pid.to_owned(), unrecorded))
}
