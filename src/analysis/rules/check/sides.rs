//! Finds what a rule compares, in the baseline and in the runs.

use crate::compare::{FrameFigure, Profile, Question, Series};
use crate::rules::baseline::Baseline;
use crate::rules::error::RulesError;
use crate::rules::rule::{About, Rule, Rules};
use crate::select::Pattern;
use crate::trace::{Trace, is_same_counter};

const TYPICAL_INSTEAD: &str = "the baseline holds only typical times, which miss a slowdown in \
                               less than half of a run: save it again";

/// Holds the baseline's profile and that of the runs, each with only what one rule compares.
pub struct Sides {
    pub old: Profile,
    pub new: Profile,
    figure: FrameFigure,
    names_its_stages: bool,
    /// This says so if the baseline lacks the rule's figure, and another stands in.
    pub note: Option<String>,
}

impl Sides {
    /// Returns `None` if the rule compares nothing with a baseline.
    pub fn for_rule(
        rules: &Rules,
        rule: &Rule,
        runs: &[Trace],
        baseline: Option<&Baseline>,
    ) -> Result<Option<Self>, RulesError> {
        let counter_drift = rule.counters.values().find_map(|limits| limits.drift);
        let compares_shaders = matches!(&rule.about, About::Shaders(shaders)
            if shaders.limits.values().any(|limits| limits.regression.is_some()));
        let (key, line) = match (rule.regression, counter_drift) {
            (Some(regression), _) => ("regression", regression.line),
            (None, Some(drift)) => (drift.key(), rule.line),
            (None, None) if compares_shaders => ("regression", rule.line),
            (None, None) => return Ok(None),
        };
        let error = |message| RulesError::new(&rules.file, Some(line), message);
        let lacks = |what: &str| {
            let selection = rule.description();
            error(format!(
                "the baseline has {what} for {selection}: save it again"
            ))
        };
        let baseline =
            baseline.ok_or_else(|| error(format!("`{key}` needs a baseline: pass --baseline")))?;
        let old = baseline
            .profile_for(rules, rule)
            .ok_or_else(|| lacks("nothing"))?;
        let old = keep_compared(old.clone(), rule);
        let new = keep_compared(rule.profile(runs, baseline.knows_passes_by_size()), rule);
        if let Some(difference) = old
            .difference_in_setup(&new)
            .filter(|_| !rules.allow_different_setup)
        {
            return Err(error(format!(
                "{difference} (allow_different_setup = true accepts this)"
            )));
        }

        let wanted = rule
            .regression
            .map(|regression| regression.of)
            .unwrap_or_default();
        let old_series = || old.stages.values().chain(old.frames.values());
        let all_have = |figure| old_series().all(|series: &Series| series.has(figure));
        let figure = if all_have(wanted) {
            wanted
        } else if !all_have(FrameFigure::Mean) && all_have(FrameFigure::Typical) {
            FrameFigure::Typical
        } else {
            return Err(lacks(&format!("no {wanted}")));
        };
        Ok(Some(Self {
            note: (figure != wanted).then(|| TYPICAL_INSTEAD.into()),
            names_its_stages: !rule.filter.name.as_ref().is_none_or(Pattern::is_wide),
            old,
            new,
            figure,
        }))
    }

    pub fn question(&self) -> Question<'_> {
        Question::for_rule(&self.old, &self.new, self.figure, self.names_its_stages)
    }
}

/// Each figure that is compared widens all intervals, so those without a limit are dropped.
fn keep_compared(mut profile: Profile, rule: &Rule) -> Profile {
    if rule.regression.is_none() {
        profile.stages.clear();
        profile.minor_stages.clear();
        profile.frames.clear();
    }
    profile.counters.retain(|key, _| {
        let mut counters = rule.counters.iter();
        counters.any(|(name, limits)| limits.drift.is_some() && is_same_counter(&key.counter, name))
    });
    profile
}
