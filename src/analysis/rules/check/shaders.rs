//! Checks the limits on the statistics of shaders, which are exact.

use std::collections::BTreeSet;

use stagelight_format::near::nearest;

use super::hints;
use super::regression::NOT_IN_BASELINE;
use crate::compare::{PipelineSamples, pair_pipelines};
use crate::rules::finding::{Finding, Metric, Status};
use crate::rules::rule::{ShaderRule, StatisticLimits};
use crate::rules::values::{Bounds, CounterValue, Share};
use crate::text;
use crate::trace::{Figures, Pipeline, SPIRV_BYTES, SPIRV_INSTRUCTIONS, Trace};

/// One limit names no more shaders than this.
const MOST_FAILURES: usize = 20;

pub fn check(rule: &ShaderRule, trace: &Trace) -> Vec<Finding> {
    let own_parts = |pipeline: &Pipeline| {
        let mut parts = pipeline.parts();
        parts.retain(|part, _| rule.takes_part(part));
        parts
    };
    let mut selected: Vec<_> = rule
        .pipelines(trace)
        .map(|pipeline| (pipeline, own_parts(pipeline)))
        .collect();
    selected.retain(|(pipeline, parts)| !parts.is_empty() || pipeline.shaders.is_empty());
    if selected.is_empty() {
        return vec![Finding::failure(no_match(rule, trace))];
    }
    let mut findings = Vec::new();
    for (name, limits) in &rule.limits {
        let (mut judged, mut gaps) = (Vec::new(), Vec::new());
        for (pipeline, parts) in &selected {
            let mut values = parts
                .iter()
                .filter_map(|(part, figures)| Some((part, value_of(figures, name)?)))
                .peekable();
            if values.peek().is_none() {
                gaps.push(pipeline.short_hash());
            }
            for (bounds, (part, value)) in limits.bounds.iter().cycle().zip(values) {
                let hash = pipeline.short_hash();
                let opening = format!("{name} of {} is", subject(part, &hash, pipeline.title()));
                let measurement = bounds.measure(Metric::Statistic, CounterValue(value));
                judged.push(Finding::judging(
                    &opening,
                    measurement.of_counter(name).of_subject(hash),
                ));
            }
        }
        findings.extend(notable(judged));
        if gaps.len() == selected.len() {
            let known = selected
                .iter()
                .flat_map(|(_, parts)| parts.values().flat_map(Figures::keys));
            findings.push(Finding::failure(no_statistic(
                name,
                known.map(String::as_str).collect(),
            )));
        } else if let Some(first) = gaps.first() {
            let pipelines = text::count(gaps.len() as u64, "pipeline");
            findings.push(gap(
                limits,
                format!("{name} is unknown for {pipelines}, such as {first}"),
            ));
        }
    }
    let undescribed = trace
        .pipelines()
        .iter()
        .filter(|pipeline| pipeline.shaders.is_empty());
    let unseen = undescribed
        .filter(|pipeline| !rule.pipeline.matches_pipeline(pipeline))
        .count();
    if unseen > 0 {
        let pipelines = text::count(unseen as u64, "pipeline");
        let message = format!("the trace lacks the description of {pipelines}, which may be meant");
        let allows_gaps = rule.limits.values().all(|limits| limits.allow_gaps);
        findings.push(Finding::waivable(("allow_gaps", allows_gaps), message));
    }
    findings
}

/// A pipeline whose shaders have changed is held against the one that it has most in common with.
pub fn regression(rule: &ShaderRule, old: &PipelineSamples, new: &PipelineSamples) -> Vec<Finding> {
    let pairs = pair_pipelines(old, new);
    let mut findings = Vec::new();
    for (name, limits) in &rule.limits {
        let Some(max) = limits.regression else {
            continue;
        };
        let mut judged = Vec::new();
        for (hash, sample) in new {
            let before = pairs.get(hash.as_str()).map(|&hash| &old[hash]);
            for (part, figures) in sample
                .parts
                .iter()
                .filter(|(part, _)| rule.takes_part(part))
            {
                let Some(new) = value_of(figures, name) else {
                    continue;
                };
                let label = format!("{name} of {}", subject(part, hash, &sample.title));
                let old = before.and_then(|before| value_of(before.parts.get(part)?, name));
                judged.push(match old {
                    Some(old) => growth(&label, [old, new], max, name, hash),
                    None => gap(limits, format!("{label} {NOT_IN_BASELINE}")),
                });
            }
        }
        findings.extend(notable(judged));
    }
    findings
}

fn growth(label: &str, [old, new]: [f64; 2], max: Share, name: &str, hash: &str) -> Finding {
    let share = if new == old {
        0.0
    } else {
        (new - old) / old.abs()
    };
    let measurement = Bounds::at_most(max).measure(Metric::Regression, Share(share));
    let amount = if share.is_finite() {
        format!(": {}", text::change(share))
    } else {
        String::new()
    };
    let limit = match (measurement.status(), text::change(max.0)) {
        (Status::Passed, limit) => format!(" (at most {limit})"),
        (_, limit) => format!(", above the limit of {limit}"),
    };
    let [old, new] = [old, new].map(text::number);
    let message = format!("{label} went from {old} to {new}{amount}{limit}");
    Finding::new(measurement.status(), message).with(measurement.of_counter(name).of_subject(hash))
}

fn gap(limits: &StatisticLimits, message: String) -> Finding {
    Finding::waivable(("allow_gaps", limits.allow_gaps), message)
}

/// A name may be in any letter case, unless that would make it another's.
fn value_of(figures: &Figures, name: &str) -> Option<f64> {
    let in_any_case = || {
        figures
            .iter()
            .find(|(known, _)| known.eq_ignore_ascii_case(name))
    };
    figures
        .get_key_value(name)
        .or_else(in_any_case)
        .map(|(_, &value)| value)
}

fn subject(part: &str, hash: &str, title: &str) -> String {
    let title = if title.is_empty() {
        String::new()
    } else {
        format!(" ({title})")
    };
    format!("the {part} shader of {hash}{title}")
}

/// Keeps the worst of the findings that did not pass, or else the one with the highest value.
fn notable(mut findings: Vec<Finding>) -> Vec<Finding> {
    let value = |finding: &Finding| {
        finding
            .measurement
            .as_ref()
            .map_or(0.0, |measurement| measurement.value)
    };
    findings.sort_by(|a, b| b.status.cmp(&a.status).then(value(b).total_cmp(&value(a))));
    let not_passed = findings.partition_point(|finding| finding.status != Status::Passed);
    let more = findings
        .get(MOST_FAILURES)
        .filter(|_| not_passed > MOST_FAILURES);
    let more = more.map(|next| {
        Finding::new(
            next.status,
            format!("and {} more", not_passed - MOST_FAILURES),
        )
    });
    findings.truncate(not_passed.clamp(1, MOST_FAILURES));
    findings.extend(more);
    findings
}

fn no_match(rule: &ShaderRule, trace: &Trace) -> String {
    if trace.pipelines().is_empty() {
        return "the trace describes no pipeline".into();
    }
    let words: Vec<_> = trace.pipelines().iter().flat_map(Pipeline::words).collect();
    let shaders = trace
        .pipelines()
        .iter()
        .flat_map(|pipeline| &pipeline.shaders);
    let hints = [
        hints::near(
            "shader",
            &Some(rule.pipeline.clone()),
            words.iter().map(String::as_str),
        ),
        hints::near(
            "stage",
            &rule.stage,
            shaders.map(|shader| shader.stage.as_str()),
        ),
    ];
    let clauses = ["no such shader is in the trace".to_owned()].into_iter();
    Vec::from_iter(clauses.chain(hints.into_iter().flatten())).join("; ")
}

fn no_statistic(name: &str, known: BTreeSet<&str>) -> String {
    let has_drivers = known
        .iter()
        .any(|name| ![SPIRV_BYTES, SPIRV_INSTRUCTIONS].contains(name));
    let near = Vec::from_iter(
        nearest(name, known)
            .iter()
            .map(|name| format!("\"{name}\"")),
    );
    let remedy = match (has_drivers, &near[..]) {
        (false, _) => "record with --shader-stats, on a driver that gives them".into(),
        (true, []) => "`stagelight shaders TRACE HASH` lists those that it has".into(),
        (true, near) => format!("nearest names: {}", near.join(", ")),
    };
    format!("no shader has the statistic \"{name}\"; {remedy}")
}
