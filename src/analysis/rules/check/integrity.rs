//! The built-in rule that a trace be whole.

use stagelight_format::timeline::MissingCause;

use crate::rules::finding::{Finding, Status};
use crate::rules::rule::{Rule, Rules};
use crate::text;
use crate::trace::{Fault, FaultKind, Trace};

const NO_STAGE: &str = "it holds no GPU stage";

impl Rules {
    /// Returns the first reason why these rules do not accept the trace as whole, if there is one.
    ///
    /// [`Baseline::measure`](crate::Baseline::measure) takes any trace, so ask this first: a
    /// baseline has to be as whole as what is checked against it.
    pub fn objection_to(&self, trace: &Trace) -> Option<String> {
        let mut findings = check(self, trace).into_iter();
        Some(
            findings
                .find(|finding| finding.status == Status::Failed)?
                .message,
        )
    }

    /// Returns the key that accepts such a fault, and whether the rules accept it.
    fn waiver(&self, kind: FaultKind) -> (&'static str, bool) {
        match kind {
            FaultKind::Loss => ("allow_loss", self.allow_loss),
            FaultKind::NoTimes => ("allow_loss", self.are_on_shaders_alone()),
            FaultKind::LossThrough(&cause) => {
                let (key, is_waived) = self.waiver(cause);
                (key, is_waived || self.allow_loss)
            }
            FaultKind::EarlyEnd | FaultKind::Killed => ("allow_cut_off", self.allow_cut_off),
            FaultKind::ExitStatus => ("allow_exit_status", self.allow_exit_status),
            FaultKind::Unrecorded => ("allow_unrecorded", self.allow_unrecorded),
            FaultKind::DeviceLost => ("allow_device_lost", self.allow_device_lost),
            FaultKind::Unfinished => ("allow_hang", self.allow_hang),
        }
    }
}

pub fn check(rules: &Rules, trace: &Trace) -> Vec<Finding> {
    let mut faults = trace.faults_with_kinds();
    faults.extend(still_running(trace));
    let judge = |fault: Fault| Finding::waivable(rules.waiver(fault.kind), fault.sentence);
    let mut findings: Vec<_> = faults.into_iter().map(judge).collect();
    if trace.queues().is_empty() && !rules.are_on_shaders_alone() {
        findings.push(Finding::failure(NO_STAGE));
    }

    let mut notes = trace.integrity().notes();
    if rules.rules.iter().any(Rule::judges_time) {
        notes.extend(trace.counter_notes().disturbance());
    }
    findings.extend(
        notes
            .into_iter()
            .map(|note| Finding::new(Status::Warning, note)),
    );
    findings
}

/// A trace may end before a hang has lasted long enough to be reported.
fn still_running(trace: &Trace) -> Option<Fault> {
    let &stages = trace
        .integrity()
        .untimed
        .get(MissingCause::StillRunning.describe())?;
    let stages = text::count(stages, "stage");
    let sentence = format!("{stages} had not finished when the trace gave up waiting");
    Some(Fault::new(FaultKind::Unfinished, sentence))
}
