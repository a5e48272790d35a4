//! Guesses what a rule that selects nothing may have meant.

use std::collections::BTreeSet;

use stagelight_format::level::{Kind, Level};
use stagelight_format::near::nearest;

use super::blind_spots::level_too_low;
use crate::select::{Filter, Pattern, passes};
use crate::trace::Trace;

/// Says that nothing matches the filter, and names what nearly does.
pub fn no_match(filter: &Filter, trace: &Trace) -> String {
    let mut clauses = vec![format!("no {filter} is in the trace")];
    let stages = trace.names().iter().map(|stage| stage.name.as_str());
    clauses.extend(near("stage", &filter.name, stages));
    clauses.extend(near_scopes(filter, trace));
    clauses.extend(other_kinds(filter, trace));
    if filter.kind.is_some() || trace.level() == Some(Level::Submit) {
        clauses.extend(level_too_low(filter, trace));
    }
    clauses.join("; ")
}

/// Names the labels, queues and processes that nearly match the filter, where none does.
pub fn near_scopes(filter: &Filter, trace: &Trace) -> impl Iterator<Item = String> {
    let queues = || trace.queues().iter();
    let labels = trace
        .names()
        .iter()
        .filter(|stage| stage.kind() == Kind::Label);
    let clauses = [
        near(
            "label",
            &filter.within,
            labels.map(|label| label.name.as_str()),
        ),
        near(
            "queue",
            &filter.queue,
            queues().map(|queue| queue.name.as_str()),
        ),
        near(
            "process",
            &filter.process,
            queues().filter_map(|queue| queue.process.as_deref()),
        ),
    ];
    clauses.into_iter().flatten()
}

/// Lists the names that are most like a pattern, unless the pattern matches one as it is.
pub fn near<'a>(
    what: &str,
    pattern: &Option<Pattern>,
    names: impl Iterator<Item = &'a str>,
) -> Option<String> {
    let pattern = pattern.as_ref()?;
    let names: BTreeSet<_> = names.collect();
    if names.iter().any(|name| pattern.matches(name)) {
        return None;
    }
    let nearest = nearest(pattern.as_str(), names);
    let quoted: Vec<_> = nearest.iter().map(|name| format!("\"{name}\"")).collect();
    (!quoted.is_empty()).then(|| format!("nearest {what} names: {}", quoted.join(", ")))
}

/// Lists the kinds that stages of the wanted name have, if the wanted kind is not among them.
fn other_kinds(filter: &Filter, trace: &Trace) -> Option<String> {
    let wanted = filter.kind?;
    let named = trace
        .names()
        .iter()
        .filter(|stage| passes(&filter.name, &stage.name));
    let kinds: BTreeSet<_> = named.map(|stage| stage.kind).collect();
    if kinds.is_empty() || kinds.contains(wanted) {
        return None;
    }
    Some(format!(
        "such stages are of kind {}",
        Vec::from_iter(kinds).join(", ")
    ))
}
