//! What a rule that selects nothing may have meant.

use std::collections::BTreeSet;

use stagelight_format::near::nearest;

use crate::{Filter, Pattern, Trace};

/// Says that nothing matches, and names what nearly does.
pub fn no_match(filter: &Filter, trace: &Trace) -> String {
    let (names, queues) = (trace.names().iter(), trace.queues().iter());
    let labels = names.clone().filter(|it| it.kind == "label");
    let hints = [
        near(
            "stage",
            &filter.name,
            names.clone().map(|it| &*it.name).collect(),
        ),
        near(
            "label",
            &filter.within,
            labels.map(|it| &*it.name).collect(),
        ),
        near(
            "queue",
            &filter.queue,
            queues.clone().map(|it| &*it.name).collect(),
        ),
        near(
            "process",
            &filter.process,
            queues.filter_map(|it| it.process.as_deref()).collect(),
        ),
    ];
    let named = names.filter(|it| {
        filter
            .name
            .as_ref()
            .is_none_or(|name| name.matches(&it.name))
    });
    let kinds: BTreeSet<_> = named.map(|it| it.kind).collect();
    let wrong_kind = filter
        .kind
        .filter(|kind| !kinds.is_empty() && !kinds.contains(kind));
    let wrong_kind = wrong_kind.map(|_| {
        format!(
            "such stages are of kind {}",
            Vec::from_iter(kinds).join(", ")
        )
    });
    let hints = hints.into_iter().flatten().chain(wrong_kind);
    hints.fold(format!("no {filter} is in the trace"), |message, hint| {
        format!("{message}; {hint}")
    })
}

/// The three most similar names, unless the pattern fits one as it is.
pub fn near(what: &str, pattern: &Option<Pattern>, names: BTreeSet<&str>) -> Option<String> {
    let pattern = pattern
        .as_ref()
        .filter(|it| !names.iter().any(|name| it.matches(name)))?;
    let nearest = nearest(pattern.as_str(), names);
    let nearest: Vec<_> = nearest.iter().map(|name| format!("\"{name}\"")).collect();
    (!nearest.is_empty()).then(|| format!("nearest {what} names: {}", nearest.join(", ")))
}
