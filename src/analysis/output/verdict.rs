//! Writes a verdict for scripts, CI systems and pull requests.

use std::cmp::Reverse;

use serde::Serialize;

use crate::json;
use crate::rules::{RuleOutcome, Status, Verdict};
use crate::text::printable;

impl Verdict {
    /// Returns the JSON that `stagelight check --format json` prints.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Document<'a> {
            passed: bool,
            status: Option<Status>,
            file: &'a str,
            outcomes: Vec<Outcome<'a>>,
        }
        #[derive(Serialize)]
        struct Outcome<'a> {
            status: Status,
            #[serde(flatten)]
            outcome: &'a RuleOutcome,
        }
        let outcomes = self.outcomes.iter().map(|outcome| Outcome {
            status: outcome.status(),
            outcome,
        });
        let document = Document {
            passed: self.passed(),
            status: self.outcomes.iter().map(RuleOutcome::status).max(),
            file: &self.file,
            outcomes: outcomes.collect(),
        };
        json::own_document("check", 1, &document)
    }

    /// Returns JUnit XML with a test case for each rule, which most CI systems can show.
    pub fn to_junit(&self) -> String {
        let file = xml_text(&self.file);
        let counts = format!(
            r#"tests="{}" failures="{}" errors="0""#,
            self.outcomes.len(),
            self.failures() + self.undecided()
        );
        let cases: String = self
            .outcomes
            .iter()
            .map(|outcome| test_case(outcome, &file))
            .collect();
        format!(
            r#"<?xml version="1.0" encoding="UTF-8"?>
<testsuites {counts}>
  <testsuite name="{file}" {counts}>
{cases}  </testsuite>
</testsuites>
"#
        )
    }

    /// Returns Markdown for a job's summary or a comment on a pull request. Failures come first,
    /// because a long comment is folded.
    pub fn to_markdown(&self) -> String {
        let mut outcomes: Vec<_> = self.outcomes.iter().collect();
        outcomes.sort_by_key(|outcome| Reverse(outcome.status()));
        let mut markdown = format!("### Stagelight: {}\n\n", self.headline());
        for outcome in outcomes {
            let heading = code_span(&self.heading(outcome));
            markdown += &format!("- {} {heading}\n", emoji(outcome.status()));
            for finding in &outcome.findings {
                let message = code_span(&finding.message);
                markdown += &format!("  - {} {message}\n", emoji(finding.status));
            }
        }
        markdown
    }
}

/// `file` must be escaped already.
fn test_case(outcome: &RuleOutcome, file: &str) -> String {
    let findings = || outcome.findings.iter();
    let lines: String = findings()
        .map(|finding| format!("{}: {}\n", finding.status, xml_text(&finding.message)))
        .collect();
    let worst = findings().rev().max_by_key(|finding| finding.status);
    let body = match worst.filter(|finding| finding.status >= Status::Undecided) {
        Some(first) => {
            let message = xml_text(&first.message);
            let kind = match first.status {
                Status::Undecided => r#" type="undecided""#,
                _ => "",
            };
            format!(r#"<failure message="{message}"{kind}>{lines}</failure>"#)
        }
        None => format!("<system-out>{lines}</system-out>"),
    };
    let name = xml_text(&outcome.title);
    let location = match outcome.line {
        Some(line) => format!(r#" file="{file}" line="{line}""#),
        None => String::new(),
    };
    format!(
        r#"    <testcase classname="stagelight" name="{name}"{location}>
      {body}
    </testcase>
"#
    )
}

pub(super) fn xml_text(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

fn emoji(status: Status) -> &'static str {
    match status {
        Status::Passed => "✅",
        Status::Warning => "⚠️",
        Status::Undecided => "❓",
        Status::Failed => "❌",
    }
}

/// Escapes alone would not stop a name from becoming a link or a mention, but a code span does.
pub(super) fn code_span(text: &str) -> String {
    let text = printable(text);
    let backtick_runs = text.split(|character| character != '`');
    let fence = "`".repeat(backtick_runs.map(str::len).max().unwrap_or(0) + 1);
    format!("{fence} {text} {fence}")
}
