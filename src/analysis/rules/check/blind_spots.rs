//! Keeps a limit from holding only because the trace could not see what the rule is about.

use stagelight_format::level::{Kind, Level};
use stagelight_format::timeline::MissingCause;

use super::hints;
use crate::rules::finding::Finding;
use crate::rules::rule::{Rule, Rules};
use crate::rules::values::Warmup;
use crate::select::{Filter, Pattern, passes};
use crate::text;
use crate::trace::Trace;

/// Unnamed draws and barriers go by their commands, each of which begins with one of these.
const COMMANDS_AT_LEVEL_DRAW: [&str; 11] = [
    "DrawCluster",
    "DrawIndexed",
    "DrawIndexedIndirect",
    "DrawIndexedIndirectCount",
    "DrawIndirect",
    "DrawMeshTasks",
    "DrawMulti",
    "PipelineBarrier",
    "ResetEvent",
    "SetEvent",
    "WaitEvents",
];

/// Says why the trace could not have shown a stage of this rule, if that is so.
pub fn why_nothing_could_match(rule: &Rule, trace: &Trace) -> Option<String> {
    level_too_low(&rule.filter, trace)
        .or_else(|| missing_scope(&rule.filter, trace))
        .or_else(|| warmup_too_long(rule, trace))
}

pub fn level_too_low(filter: &Filter, trace: &Trace) -> Option<String> {
    let kind = filter.kind.and_then(Kind::named);
    let Some(level) = trace.level() else {
        let is_known = |kind| trace.names().iter().any(|name| name.kind() == kind);
        let unknown = kind.filter(|&kind| kind != Kind::Other && !is_known(kind))?;
        return Some(format!(
            "the trace's producer tells no {} from other stages",
            unknown.name()
        ));
    };
    let names_a_command = |pattern: &Pattern| {
        let is_meant = |name| pattern.matches(name) || pattern.as_str().starts_with(name);
        !pattern.matches("")
            && (pattern.matches("Draw") || COMMANDS_AT_LEVEL_DRAW.into_iter().any(is_meant))
    };
    let needed = match kind {
        Some(kind) if filter.within.is_none() => kind.level(),
        Some(kind) => kind.level().max(Level::Pass),
        None if filter.name.as_ref().is_some_and(names_a_command) => Level::Draw,
        None if filter.name.is_some() || filter.within.is_some() => Level::Pass,
        None => Level::Submit,
    };
    (level < needed).then(|| {
        let (level, needed) = (level.name(), needed.name());
        format!("a trace at the level {level} cannot show that: record with --level {needed}")
    })
}

/// A queue or a label may itself be what must not occur. But where it only narrows the search for
/// something else, it must exist, as a process must.
fn missing_scope(filter: &Filter, trace: &Trace) -> Option<String> {
    let scope = Filter {
        process: filter.process.clone(),
        ..Filter::default()
    };
    let has_process = filter.process.is_none()
        || scope.on(trace).queues().next().is_some()
        || trace
            .watched
            .iter()
            .any(|watched| scope.takes_process(&watched.process));
    let has_queue = trace
        .queues()
        .iter()
        .any(|queue| passes(&filter.queue, &queue.name));
    let has_label = trace
        .names()
        .iter()
        .any(|stage| passes(&filter.within, &stage.name));
    let seeks_stages = filter.name.is_some() || filter.kind.is_some();
    let missing = [
        ("process", &filter.process, !has_process),
        ("queue", &filter.queue, seeks_stages && !has_queue),
        ("label", &filter.within, seeks_stages && !has_label),
    ];
    missing.into_iter().find_map(|(what, pattern, is_missing)| {
        let pattern = pattern.as_ref().filter(|_| is_missing)?.as_str();
        let clauses = [format!("no {what} \"{pattern}\" is in the trace")].into_iter();
        Some(Vec::from_iter(clauses.chain(hints::near_scopes(filter, trace))).join("; "))
    })
}

fn warmup_too_long(rule: &Rule, trace: &Trace) -> Option<String> {
    rule.warmup?;
    let mut is_warm = rule.warmup_test(trace);
    let mut stages = trace.queues().iter().flat_map(|queue| queue.stages());
    (!stages.any(&mut is_warm)).then(|| match rule.warmup {
        Some(Warmup::Time(_)) => {
            let length = text::time(trace.span().end - trace.span().start);
            format!("the warm-up skips the whole trace, which lasts {length}")
        }
        _ => "the warm-up skips the whole trace".into(),
    })
}

/// A trace counts the stages that ran untimed, but has no names for them. So any of them may be one
/// that breaks a limit.
pub fn untimed_stages(rules: &Rules, rule: &Rule, trace: &Trace) -> Vec<Finding> {
    if !rule.needs_every_execution() {
        return Vec::new();
    }
    let kind = rule.filter.kind.and_then(Kind::named);
    let untimed = trace.integrity().untimed.iter();
    let hiding = untimed.filter(|(cause, _)| may_hide(cause, kind));
    let finding = |(cause, &stages)| {
        let stages = text::count(stages, "stage");
        let message = format!("{stages} ran untimed, and may be meant: {cause}");
        Finding::waivable(("allow_untimed", rules.allow_untimed), message)
    };
    hiding.map(finding).collect()
}

/// Tells whether stages that are untimed for this cause may be of the kind, or of any if it is
/// `None`.
pub fn may_hide(cause: &str, kind: Option<Kind>) -> bool {
    let is = |known: MissingCause| known.describe() == cause;
    if is(MissingCause::SecondaryContents) {
        return matches!(
            kind,
            None | Some(Kind::Label | Kind::CommandBuffer | Kind::Draw)
        );
    }
    // The first two never have a slice, and the last is a fault of the whole trace.
    ![
        MissingCause::SparseBind,
        MissingCause::EmptyLabel,
        MissingCause::StillRunning,
    ]
    .into_iter()
    .any(is)
}
