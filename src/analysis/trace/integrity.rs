//! What a trace lacks, and what went wrong while it was recorded.

use std::collections::BTreeMap;

use serde::Serialize;
use stagelight_format::facts::Recording;
use stagelight_format::timeline::MissingCause;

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
    /// So many records of the sampling of stacks were dropped.
    pub samples_lost: u64,
    /// Stacks were sampled, but not in the processes with these names.
    pub unsampled: Vec<String>,
    /// This is true if packets were dropped or damaged, so that stages may be missing uncounted.
    pub packets_lost: bool,
    /// This is true if the file ends within a packet, or was made from a cut-off `.atp` file.
    pub cut_off: bool,
    /// The data of so many processes ends without their final accounts, as when they are killed.
    pub unfinished_processes: u64,
    /// So many labels were still open at the end. They last until the queue's last work.
    pub unfinished_labels: u64,
    /// Those of the unfinished processes that `record` knows have these names.
    pub ended_abruptly: Vec<String>,
    /// The trace ended under the running program for this reason, which nobody had asked for.
    pub ended_early: Option<String>,
    /// These processes used Vulkan, and their work is not in the trace.
    pub unrecorded: Vec<Unrecorded>,
    /// The program failed with this exit status.
    pub exit_status: Option<u32>,
    /// The program was killed by the signal with this number.
    pub fatal_signal: Option<u32>,
}

/// Describes a process that could not be recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Unrecorded {
    /// The process goes by its name and id.
    pub process: String,
    /// The cause is a clause for people.
    pub cause: String,
}

/// A rules file accepts faults by their kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FaultKind {
    Loss,
    /// These stages or events were lost through a fault of another kind.
    LossThrough(&'static FaultKind),
    /// The driver has given no times.
    NoTimes,
    EarlyEnd,
    ExitStatus,
    Killed,
    Unrecorded,
    DeviceLost,
    /// A submission never finished.
    Unfinished,
}

pub(crate) struct Fault {
    pub kind: FaultKind,
    pub sentence: String,
}

impl Fault {
    pub fn new(kind: FaultKind, sentence: impl Into<String>) -> Self {
        Self {
            kind,
            sentence: sentence.into(),
        }
    }
}

/// A sentence names no more processes than this.
const MOST_NAMES: usize = 3;

impl Integrity {
    /// Takes in what `record` says, once the processes' own accounts have been settled.
    pub(crate) fn add(&mut self, recording: &Recording) {
        self.exit_status = recording.exit_status;
        self.fatal_signal = recording.fatal_signal;
        self.ended_early = recording.ended_early.clone();
        self.ended_abruptly = recording.ended_abruptly.clone();
        self.unfinished_processes = self
            .unfinished_processes
            .max(self.ended_abruptly.len() as u64);
        let unrecorded = recording.unrecorded.iter().map(|unrecorded| Unrecorded {
            process: unrecorded.process.clone(),
            cause: unrecorded.cause.clone(),
        });
        self.unrecorded = unrecorded.collect();
    }

    /// Returns a sentence for each kind of lost data.
    pub fn losses(&self) -> Vec<String> {
        sentences(self.losses_with_kinds())
    }

    fn losses_with_kinds(&self) -> Vec<Fault> {
        let kinds = self.lost.keys().map(|cause| kind_of_loss(cause));
        let stages = kinds.zip(by_cause(&self.lost, "lost"));
        let mut losses: Vec<_> = stages.map(|(kind, text)| Fault::new(kind, text)).collect();
        if self.events_lost > 0 {
            // Work that never finishes takes its frames with it.
            let mut kinds = losses.iter().map(|loss| loss.kind);
            let never_finished = kinds.find(|kind| {
                use FaultKind::{DeviceLost, LossThrough, Unfinished};
                matches!(kind, LossThrough(DeviceLost | Unfinished))
            });
            let kind = never_finished.unwrap_or(FaultKind::Loss);
            let events = count(self.events_lost, "event");
            let sentence = format!("{events} lost: frames, calls, memory or messages are missing");
            losses.push(Fault::new(kind, sentence));
        }
        if self.packets_lost {
            losses.push(Fault::new(
                FaultKind::Loss,
                "packets were dropped or damaged; a larger buffer in the config may help",
            ));
        }
        let mut processes_by_cause = BTreeMap::<&str, Vec<String>>::new();
        for Unrecorded { process, cause } in &self.unrecorded {
            processes_by_cause
                .entry(cause)
                .or_default()
                .push(process.clone());
        }
        for (cause, processes) in processes_by_cause {
            let sentence = format!("{} could not be recorded: {cause}", listed(&processes));
            losses.push(Fault::new(FaultKind::Unrecorded, sentence));
        }
        losses
    }

    /// Returns a sentence that says how the trace ends early, if it does.
    pub fn early_end(&self) -> Option<String> {
        if self.cut_off {
            return Some("the file is cut off; this is what it holds".into());
        }
        if self.ended_early.is_some() {
            return self.ended_early.clone();
        }
        if !self.ended_abruptly.is_empty() {
            let processes = listed(&self.ended_abruptly);
            return Some(format!(
                "{processes} ended abruptly, so the last moments may be missing"
            ));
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
        if self.samples_lost > 0 {
            let records = count(self.samples_lost, "record");
            notes.push(format!("the stacks lack {records}, so functions may seem shorter than they were; a lower --stack-rate may help"));
        }
        if !self.unsampled.is_empty() {
            notes.push(format!("there are no stacks of {}: only what `record` starts is sampled, and the kernel stops at a setuid or setgid program", listed(&self.unsampled)));
        }
        if self.unfinished_labels > 0 {
            notes.push(format!(
                "{} still open at the end",
                count(self.unfinished_labels, "label")
            ));
        }
        notes
    }

    /// Returns a sentence on the program's failure, and those of [`Self::losses`] and
    /// [`Self::early_end`]. [`Trace::faults`](crate::Trace::faults) adds the hangs.
    pub fn faults(&self) -> Vec<String> {
        sentences(self.faults_with_kinds())
    }

    pub(crate) fn faults_with_kinds(&self) -> Vec<Fault> {
        let status = self.exit_status.map(|status| {
            Fault::new(
                FaultKind::ExitStatus,
                format!("the program exited with {status}"),
            )
        });
        let signal = self.fatal_signal.map(|signal| {
            Fault::new(
                FaultKind::Killed,
                format!("the program was killed by signal {signal}"),
            )
        });
        let early_end = self
            .early_end()
            .map(|text| Fault::new(FaultKind::EarlyEnd, text));
        let failures = status.into_iter().chain(signal);
        failures
            .chain(self.losses_with_kinds())
            .chain(early_end)
            .collect()
    }
}

fn kind_of_loss(cause: &str) -> FaultKind {
    let consequences = [
        (MissingCause::DeviceLost, &FaultKind::DeviceLost),
        (MissingCause::Unfinished, &FaultKind::Unfinished),
        (MissingCause::BadTimestamp, &FaultKind::NoTimes),
        (MissingCause::Forked, &FaultKind::Unrecorded),
    ];
    let found = consequences
        .into_iter()
        .find(|(known, _)| known.describe() == cause);
    found.map_or(FaultKind::Loss, |(_, kind)| FaultKind::LossThrough(kind))
}

fn sentences(faults: Vec<Fault>) -> Vec<String> {
    faults.into_iter().map(|fault| fault.sentence).collect()
}

fn listed(processes: &[String]) -> String {
    let first = processes[..processes.len().min(MOST_NAMES)].join(", ");
    match processes.len().saturating_sub(MOST_NAMES) {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

fn by_cause(causes: &BTreeMap<String, u64>, fate: &str) -> Vec<String> {
    let sentence = |(cause, &stages)| format!("{} {fate}: {cause}", count(stages, "stage"));
    causes.iter().map(sentence).collect()
}
