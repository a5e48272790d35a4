//! The key by which a baseline knows what a rule selects.

use serde::{Deserialize, Serialize};
use stagelight_format::level::Kind;

use crate::rules::rule::{About, Rule, Rules};
use crate::rules::values::Warmup;
use crate::select::Pattern;

/// Holds the selecting keys of a rule, under the names that they have in a rules file. Two rules
/// with equal keys select the same stages or frames.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SelectionKey {
    /// Every rule on frames has the kind `frame` here, whether or not its file says so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The pattern `*` is left out, because it selects as no pattern does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub track: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warmup_ns: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warmup_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shader: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fold: Vec<String>,
}

impl SelectionKey {
    /// Returns `None` for a rule on processes, which has nothing to compare with a baseline.
    pub fn of(rules: &Rules, rule: &Rule) -> Option<Self> {
        let written = |pattern: &Option<Pattern>| Some(pattern.as_ref()?.as_str().to_owned());
        let (kind, track) = match &rule.about {
            About::Stages => (rule.filter.kind, None),
            About::Frames(frames) => (Some(Kind::Frame.name()), written(&frames.track)),
            About::Processes(_) => return None,
            About::Shaders(shaders) => {
                return Some(Self {
                    shader: Some(shaders.pipeline.as_str().into()),
                    ..Self::default()
                });
            }
        };
        let (warmup_ns, warmup_count) = match rule.warmup {
            None => (None, None),
            Some(Warmup::Time(time)) => (Some(time), None),
            Some(Warmup::Count(count)) => (None, Some(count)),
        };
        Some(Self {
            kind: kind.map(str::to_owned),
            stage: written(&rule.filter.name).filter(|pattern| pattern != "*"),
            within: written(&rule.filter.within),
            queue: written(&rule.filter.queue),
            track,
            process: written(&rule.filter.process),
            warmup_ns,
            warmup_count,
            shader: None,
            fold: rules
                .folds
                .iter()
                .filter(|_| matches!(rule.about, About::Stages))
                .map(ToString::to_string)
                .collect(),
        })
    }

    pub fn selects_frames(&self) -> bool {
        self.kind.as_deref().and_then(Kind::named) == Some(Kind::Frame)
    }
}
