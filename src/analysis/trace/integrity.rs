//! What a trace lacks.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::text::count;

/// Says what is known to be missing from a trace.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Integrity {
    /// For each cause, so many stages ran and were dropped.
    pub lost: BTreeMap<String, u64>,
    /// For each cause, so many stages ran where Vulkan allows no timestamp.
    pub untimed: BTreeMap<String, u64>,
    /// So many frames, calls, memory events and log messages were dropped.
    pub events_lost: u64,
    /// This is true if packets were dropped or damaged, so that stages may be missing uncounted.
    pub packets_lost: bool,
    /// This is true if the file ends within a packet, or was made from a cut-off `.atp` file.
    pub cut_off: bool,
    /// The data of so many processes ends without their final accounts, as when they are killed.
    pub unfinished_processes: u64,
    /// So many labels were still open at the end. They last until the queue's last work.
    pub unfinished_labels: u64,
}

impl Integrity {
    /// Returns a sentence for each kind of lost data.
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

    /// Returns a sentence that says how the trace ends early, if it does.
    pub fn early_end(&self) -> Option<String> {
        if self.cut_off {
            return Some("the file is cut off; this is what it holds".into());
        }
        match self.unfinished_processes {
            0 => None,
            1 => Some("a process's data ends abruptly; its last moments may be missing".into()),
            many => Some(format!(
                "the data of {many} processes ends abruptly; their last moments may be missing"
            )),
        }
    }

    /// Returns a sentence for each thing that is no fault, but is good to know.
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

    /// Returns the sentences of [`Self::losses`] and [`Self::early_end`] together.
    pub fn faults(&self) -> Vec<String> {
        self.losses().into_iter().chain(self.early_end()).collect()
    }
}

fn by_cause(causes: &BTreeMap<String, u64>, fate: &str) -> Vec<String> {
    let sentence = |(cause, &stages)| format!("{} {fate}: {cause}", count(stages, "stage"));
    causes.iter().map(sentence).collect()
}
