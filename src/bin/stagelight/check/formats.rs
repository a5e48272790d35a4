//! A verdict for CI systems and pull requests. Names stay text in each.

use serde_json::json;
use stagelight_analysis::text::printable;
use stagelight_analysis::{RuleOutcome, Status, Verdict};

use crate::stdout;

pub fn json(verdict: &Verdict) -> anyhow::Result<String> {
    let outcome = |it: &RuleOutcome| {
        json!({
            "title": it.title,
            "line": it.line,
            "status": it.status(),
            "findings": it.findings,
        })
    };
    let outcomes: Vec<_> = verdict.outcomes.iter().map(outcome).collect();
    let body = json!({ "passed": verdict.passed(), "file": verdict.file, "outcomes": outcomes });
    stdout::json("check", &body)
}

pub fn junit(verdict: &Verdict) -> String {
    let counts = format!(
        r#"tests="{}" failures="{}" errors="0""#,
        verdict.outcomes.len(),
        verdict.failures()
    );
    let file = xml(&verdict.file);
    let case = |outcome: &RuleOutcome| {
        let lines = outcome
            .findings
            .iter()
            .map(|it| format!("{}: {}\n", it.status, xml(&it.message)));
        let lines: String = lines.collect();
        let body = match outcome
            .findings
            .iter()
            .find(|it| it.status == Status::Failed)
        {
            Some(first) => format!(
                r#"<failure message="{}">{lines}</failure>"#,
                xml(&first.message)
            ),
            None => format!("<system-out>{lines}</system-out>"),
        };
        let place = outcome
            .line
            .map(|line| format!(r#" file="{file}" line="{line}""#));
        let (name, place) = (xml(&outcome.title), place.unwrap_or_default());
        format!(
            "    <testcase classname=\"stagelight\" name=\"{name}\"{place}>\n      {body}\n    </testcase>\n"
        )
    };
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  \
         <testsuite name=\"{file}\" {counts}>\n{}  </testsuite>\n</testsuites>\n",
        verdict.outcomes.iter().map(case).collect::<String>()
    )
}

fn xml(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;");
    text.replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

/// Failures first, because a long comment is folded.
pub fn markdown(verdict: &Verdict) -> String {
    let mut outcomes: Vec<_> = verdict.outcomes.iter().collect();
    outcomes.sort_by_key(|outcome| std::cmp::Reverse(outcome.status()));
    let sign = |status| match status {
        Status::Passed => "✅",
        Status::Warning => "⚠️",
        Status::Failed => "❌",
    };
    let item = |outcome: &RuleOutcome| {
        let findings = outcome
            .findings
            .iter()
            .map(|it| format!("  - {} {}\n", sign(it.status), code(&it.message)));
        format!(
            "- {} {}\n{}",
            sign(outcome.status()),
            code(&verdict.heading(outcome)),
            findings.collect::<String>()
        )
    };
    format!(
        "### Stagelight: {}\n\n{}",
        verdict.headline(),
        outcomes.into_iter().map(item).collect::<String>()
    )
}

/// A code span, because escapes alone do not stop a name from becoming a link or a mention.
fn code(text: &str) -> String {
    let text = printable(text);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run + 1);
    format!("{fence} {text} {fence}")
}
