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
        let strangers = own_children().collect();
        Ok(Self { strangers })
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
    let ours = [process::getpid(), process::getpgrp()].map(|id| id.as_raw_nonzero().to_string());
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(move |entry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let status = fs::read(entry.path().join("stat")).ok()?;
        // The name may hold anything. The state, the parent and the group follow it.
        let after_name = str::from_utf8(status.rsplit(|&byte| byte == b')').next()?).ok()?;
        let parent_and_group = after_name.split_whitespace().skip(1).take(2);
        parent_and_group.eq(&ours).then_some(pid)
    })
}
