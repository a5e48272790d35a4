//! What a trace lacks.

use std::collections::BTreeMap;

use serde::Serialize;

use super::format::count;

/// What is known to be missing from a trace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Integrity {
    /// Stages that ran and were dropped, by cause.
    pub lost: BTreeMap<String, u64>,
    /// Stages that ran where Vulkan allows no timestamp, by cause.
    pub untimed: BTreeMap<String, u64>,
    /// Frames, calls, memory events and log messages that were dropped.
    pub events_lost: u64,
    /// Whether packets were dropped or damaged, so that stages may be missing uncounted.
    pub packets_lost: bool,
    /// Whether the file ends in the middle of a packet, or was made of a cut-off `.atp` file.
    pub cut_off: bool,
    /// Processes whose data ends without their final accounts, as when they are killed.
    pub unfinished_processes: u64,
    /// Labels that were still open at the end. They last until the queue's last work.
    pub unfinished_labels: u64,
}

impl Integrity {
    /// A sentence for each kind of lost data.
    pub fn losses(&self) -> Vec<String> {
        let mut losses = by_cause(&self.lost, "lost");
        if self.events_lost > 0 {
            losses.push(format!(
                "{} lost: frames, calls, memory or messages are missing",
                count(self.events_lost, "event")
            ));
        }
        if self.packets_lost {
            losses.push(
                "packets were dropped or damaged; a larger buffer in the config may help".into(),
            );
        }
        losses
    }

    /// A sentence that says how the trace ends early, if it does.
    pub fn early_end(&self) -> Option<String> {
        match (self.cut_off, self.unfinished_processes) {
            (true, _) => Some("the file is cut off; this is what it holds".into()),
            (false, 0) => None,
            (false, 1) => {
                Some("a process's data ends abruptly; its last moments may be missing".into())
            }
            (false, many) => Some(format!(
                "the data of {many} processes ends abruptly; their last moments may be missing"
            )),
        }
    }

    /// A sentence for each thing that is no fault, but is good to know.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = by_cause(&self.untimed, "ran but could not be timed");
        if self.unfinished_labels > 0 {
            notes.push(format!(
                "{} still open at the end",
                count(self.unfinished_labels, "label")
            ));
        }
        notes
    }

    /// The losses and the early end.
    pub fn faults(&self) -> Vec<String> {
        self.losses().into_iter().chain(self.early_end()).collect()
    }
}

fn by_cause(causes: &BTreeMap<String, u64>, fate: &str) -> Vec<String> {
    let sentence = |(cause, &stages)| format!("{} {fate}: {cause}", count(stages, "stage"));
    causes.iter().map(sentence).collect()
}
