//! The shape of a rules file. Anything that could make a rule check less than it seems to is an error.

use serde::Deserialize;
use serde::de::{Deserializer, Error};
use toml::{Spanned, Value};

use super::limits::Statistic;
use super::values::{Bounds, Ends, Share, Time, Warmup};
use super::{Rule, Rules, RulesError};
use crate::analysis::{Comparison, Filter, Pattern};
use crate::text_file::line_at;

const MOST_RULES: usize = 10_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    rule: Vec<Spanned<WrittenRule>>,
    warmup: Option<Warmup>,
    noise: Option<Share>,
    #[serde(default)]
    allow_loss: bool,
    #[serde(default)]
    allow_cut_off: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[rule]]")]
struct WrittenRule {
    title: Option<String>,
    stage: Option<Glob>,
    kind: Option<Kind>,
    queue: Option<Glob>,
    process: Option<Glob>,
    within: Option<Glob>,
    warmup: Option<Warmup>,
    count: Option<Bounds<u64>>,
    total: Option<Bounds<Time>>,
    mean: Option<Bounds<Time>>,
    p50: Option<Bounds<Time>>,
    p95: Option<Bounds<Time>>,
    p99: Option<Bounds<Time>>,
    max: Option<Bounds<Time>>,
    regression: Option<Spanned<Regression>>,
    before: Option<Others>,
    overlap: Option<Overlap>,
    #[serde(alias = "utilization")]
    utilisation: Option<Bounds<Share>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a limit such as { max = \"10%\" }")]
struct Regression {
    max: Share,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table such as { with = \"compute*\", min = \"30%\" }"
)]
struct Overlap {
    with: Others,
    min: Option<Share>,
    max: Option<Share>,
}

#[derive(Default, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a stage's name, or a table such as { stage = \"a\", queue = \"b\" }"
)]
struct Selector {
    stage: Option<Glob>,
    kind: Option<Kind>,
    queue: Option<Glob>,
    process: Option<Glob>,
    within: Option<Glob>,
}

impl Selector {
    fn filter(self) -> Result<Filter, &'static str> {
        let [name, queue, process, within] =
            [self.stage, self.queue, self.process, self.within].map(|it| Some(it?.0));
        if self.kind.is_none()
            && [&name, &queue, &process, &within]
                .iter()
                .all(|it| it.is_none())
        {
            return Err(
                "say which stages are meant, with `stage`, `kind`, `queue`, `process` or `within`",
            );
        }
        Ok(Filter {
            name,
            kind: self.kind.map(|kind| kind.0),
            queue,
            process,
            within,
            ..Filter::default()
        })
    }
}

/// The second party of a rule about two: a name, or a selector.
struct Others(Filter);

impl<'de> Deserialize<'de> for Others {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let selector = match Value::deserialize(input)? {
            Value::String(name) => Selector {
                stage: Some(name.try_into().map_err(D::Error::custom)?),
                ..Selector::default()
            },
            other => {
                Selector::deserialize(other).map_err(|error| D::Error::custom(error.message()))?
            }
        };
        selector.filter().map(Self).map_err(D::Error::custom)
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Glob(Pattern);

impl TryFrom<String> for Glob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse().map(Self)
    }
}

struct Kind(&'static str);

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Filter::parse_kind(&String::deserialize(input)?)
            .map(Self)
            .map_err(D::Error::custom)
    }
}

pub fn rules(file: &str, text: &str) -> Result<Rules, RulesError> {
    let error = |offset, message: &str| RulesError::new(file, Some(line_at(text, offset)), message);
    if text.matches("[[").count() > MOST_RULES {
        return Err(error(0, "there may be at most 10000 rules"));
    }
    let written: File = toml::from_str(text).map_err(|it| {
        let message = it.message().replace("unknown field", "unknown key");
        error(it.span().map_or(0, |span| span.start), message.trim_end())
    })?;
    if written.rule.is_empty() {
        return Err(error(
            0,
            "there is no [[rule]]; `stagelight check TRACE --init` writes some to start from",
        ));
    }
    let rule = |rule: Spanned<WrittenRule>| {
        let offset = rule.span().start;
        rule.into_inner()
            .finish(text, offset, written.warmup)
            .map_err(|message| error(offset, message))
    };
    Ok(Rules {
        file: file.to_owned(),
        rules: written
            .rule
            .into_iter()
            .map(rule)
            .collect::<Result<_, _>>()?,
        noise: written
            .noise
            .map_or(Comparison::DEFAULT_NOISE, |noise| noise.0),
        allow_loss: written.allow_loss,
        allow_cut_off: written.allow_cut_off,
    })
}

impl WrittenRule {
    fn finish(
        self,
        text: &str,
        offset: usize,
        warmup: Option<Warmup>,
    ) -> Result<Rule, &'static str> {
        use Statistic::{Max, Mean, P50, P95, P99, Total};
        let selector = Selector {
            stage: self.stage,
            kind: self.kind,
            queue: self.queue,
            process: self.process,
            within: self.within,
        };
        let times = [
            (Total, self.total),
            (Mean, self.mean),
            (P50, self.p50),
            (P95, self.p95),
            (P99, self.p99),
            (Max, self.max),
        ];
        let overlap = |Overlap { with, min, max }| {
            Ends { min, max }.try_into().map(|bounds| (with.0, bounds))
        };
        let rule = Rule {
            line: line_at(text, offset),
            title: self.title,
            filter: selector.filter()?,
            warmup: self.warmup.or(warmup),
            count: self.count,
            times: times
                .into_iter()
                .filter_map(|(statistic, bounds)| Some((statistic, bounds?)))
                .collect(),
            regression: self
                .regression
                .map(|it| (it.get_ref().max, line_at(text, it.span().start))),
            before: self.before.map(|others| others.0),
            overlap: self.overlap.map(overlap).transpose()?,
            utilisation: self.utilisation,
        };
        let relations =
            rule.before.is_some() || rule.overlap.is_some() || rule.utilisation.is_some();
        match relations
            || rule.count.is_some()
            || !rule.times.is_empty()
            || rule.regression.is_some()
        {
            true => Ok(rule),
            false => Err("this rule checks nothing: add a limit such as `count` or `p95`"),
        }
    }
}
