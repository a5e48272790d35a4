//! What a launcher script leaves running when it is ended. Those processes become our children.

use std::collections::HashSet;
use std::time::Duration;
use std::{fs, io};

use rustix::process::{self, Pid, Signal};

use crate::program::{Children, Event};

pub struct Orphans {
    /// The children that a shell had started before it became us, as for `2> >(tee log)`.
    strangers: HashSet<Pid>,
}

impl Orphans {
    /// Has orphans become our children. Call it before the program starts.
    pub fn adopt() -> io::Result<Self> {
        process::set_child_subreaper(Some(process::getpid()))?;
        let children = processes().filter(|entry| entry.parent == Some(process::getpid()));
        let strangers = children.map(|entry| entry.pid).collect();
        Ok(Self { strangers })
    }

    /// Lists the program's processes, daemons included, and none that was there before it.
    pub fn descendants(&self) -> Vec<Pid> {
        let all: Vec<_> = processes()
            .filter(|entry| !self.strangers.contains(&entry.pid))
            .collect();
        let mut found = vec![process::getpid()];
        let mut searched = 0;
        // The list is no snapshot, so a reused id could make a circle of it.
        while searched < found.len() && found.len() <= all.len() {
            let parent = Some(found[searched]);
            found.extend(
                all.iter()
                    .filter(|entry| entry.parent == parent)
                    .map(|entry| entry.pid),
            );
            searched += 1;
        }
        found.split_off(1)
    }

    /// Whether any of the program's processes is left, even a daemon.
    pub fn any_left(&self) -> bool {
        let is_ours = |entry: Entry| {
            entry.parent == Some(process::getpid()) && !self.strangers.contains(&entry.pid)
        };
        processes().any(is_ours)
    }

    /// Sends `signal` to each, and to those that it leaves in turn. Gives up after `limit`, or on
    /// a signal. Our process group is not signalled as a whole, because a pipeline shares it.
    pub async fn end(&self, children: &mut Children, signal: Signal, limit: Duration) {
        let mut told = HashSet::new();
        let ending = async {
            while children.any_left() {
                let left =
                    Vec::from_iter(own_children().filter(|child| !self.strangers.contains(child)));
                for &orphan in left.iter().filter(|&&orphan| told.insert(orphan)) {
                    _ = process::kill_process(orphan, signal);
                }
                if left.is_empty() || matches!(children.event().await, Event::Signal(_)) {
                    return;
                }
            }
        };
        _ = tokio::time::timeout(limit, ending).await;
    }
}

/// Lists our children, except the daemons, which have left our process group.
fn own_children() -> impl Iterator<Item = Pid> {
    let ours = (Some(process::getpid()), Some(process::getpgrp()));
    let children = processes().filter(move |entry| (entry.parent, entry.group) == ours);
    children.map(|entry| entry.pid)
}

/// A parent or a group outside our PID namespace has no id.
struct Entry {
    pid: Pid,
    parent: Option<Pid>,
    group: Option<Pid>,
}

impl Entry {
    /// `status` is the text of `/proc/PID/stat`.
    fn parse(pid: Pid, status: &[u8]) -> Option<Self> {
        // The name may hold anything. The state, the parent and the group follow it.
        let after_name = str::from_utf8(status.rsplit(|&byte| byte == b')').next()?).ok()?;
        let mut ids = after_name.split_whitespace().skip(1).map(parse_id);
        Some(Self {
            pid,
            parent: ids.next()?,
            group: ids.next()?,
        })
    }
}

/// The kernel gives -1 as the group of a process that is reaped while its status is read.
fn parse_id(text: &str) -> Option<Pid> {
    Pid::from_raw(text.parse().ok().filter(|&id| id > 0)?)
}

fn processes() -> impl Iterator<Item = Entry> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        let pid = parse_id(entry.file_name().to_str()?)?;
        Entry::parse(pid, &fs::read(entry.path().join("stat")).ok()?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_process_that_is_being_reaped_has_neither_parent_nor_group() {
        let ids = |status: &str| {
            let entry = Entry::parse(Pid::INIT, status.as_bytes()).unwrap();
            [entry.parent, entry.group].map(|id| id.map(Pid::as_raw_pid))
        };
        assert_eq!(ids("1 (a) S 2 3) S 40 41 42 0 -1"), [Some(40), Some(41)]);
        assert_eq!(ids("1 (game) X 0 -1 -1 0 -1"), [None, None]);
    }
}
