//! The built-in rule that a trace be whole.

use crate::rules::finding::{Finding, Status};
use crate::rules::rule::{Rule, Rules};
use crate::trace::Trace;

/// Describes one way in which a trace is not whole.
struct Fault {
    sentence: String,
    /// This key of a rules file accepts such a fault. Some faults cannot be accepted.
    waiver_key: Option<&'static str>,
    is_waived: bool,
}

impl Rules {
    /// Returns the first reason why these rules do not accept the trace as whole, if there is one.
    ///
    /// [`Baseline::measure`](crate::Baseline::measure) takes any trace, so ask this first: a
    /// baseline has to be as whole as what is checked against it.
    pub fn objection_to(&self, trace: &Trace) -> Option<String> {
        let fault = faults(self, trace)
            .into_iter()
            .find(|fault| !fault.is_waived)?;
        Some(fault.sentence)
    }
}

pub fn check(rules: &Rules, trace: &Trace) -> Vec<Finding> {
    let judge = |fault: Fault| match fault.waiver_key {
        _ if fault.is_waived => Finding::new(Status::Warning, fault.sentence),
        Some(key) => Finding::failure(format!("{} ({key} = true accepts this)", fault.sentence)),
        None => Finding::failure(fault.sentence),
    };
    let mut notes = trace.integrity().notes();
    if rules.rules.iter().any(Rule::judges_time) {
        notes.extend(trace.counter_notes().disturbance());
    }
    notes.extend(trace.hangs().iter().map(ToString::to_string));
    let warnings = notes
        .into_iter()
        .map(|note| Finding::new(Status::Warning, note));
    faults(rules, trace)
        .into_iter()
        .map(judge)
        .chain(warnings)
        .collect()
}

fn faults(rules: &Rules, trace: &Trace) -> Vec<Fault> {
    let losses = trace
        .integrity()
        .losses()
        .into_iter()
        .map(|sentence| Fault {
            sentence,
            waiver_key: Some("allow_loss"),
            is_waived: rules.allow_loss,
        });
    let early_end = trace.integrity().early_end().map(|sentence| Fault {
        sentence,
        waiver_key: Some("allow_cut_off"),
        is_waived: rules.allow_cut_off,
    });
    let emptiness = trace.queues().is_empty().then(|| Fault {
        sentence: "it holds no GPU stage".to_owned(),
        waiver_key: None,
        is_waived: false,
    });
    losses.chain(early_end).chain(emptiness).collect()
}
