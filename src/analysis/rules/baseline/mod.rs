//! What `regression` compares with, and the JSON file that it is saved as.
//!
//! A baseline has one profile for each selection, and finds it by the selecting keys of the rule.
//! So a rule's title, limits and place in the file may change, and so may any text that Stagelight
//! prints, and the baseline still holds.

mod key;
mod saved;
mod version_1;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stagelight_format::text_file;

use super::error::RulesError;
use super::rule::{Rule, Rules};
use crate::compare::Profile;
use crate::fold::folded;
use crate::json;
use crate::trace::Trace;
use key::SelectionKey;
use saved::SavedProfile;

const SCHEMA_NAME: &str = "baseline";
const VERSION: u32 = 2;

/// Holds a few figures for each stage that some rules select, from one or more runs of a known
/// build.
#[derive(Clone, Debug, PartialEq)]
pub struct Baseline(Profiles);

#[derive(Clone, Debug, PartialEq)]
enum Profiles {
    Current(BTreeMap<SelectionKey, Profile>),
    /// Only the text that it was read from can be saved again.
    Version1(version_1::Profiles, String),
}

impl Default for Baseline {
    fn default() -> Self {
        Self(Profiles::Current(BTreeMap::new()))
    }
}

/// This is read first, so that another kind of file or a later version gets a message of its own.
#[derive(Deserialize)]
struct Header {
    schema: Option<String>,
    version: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    selections: Vec<SavedSelection>,
}

#[derive(Serialize, Deserialize)]
struct SavedSelection {
    select: SelectionKey,
    #[serde(flatten)]
    profile: SavedProfile,
}

impl Baseline {
    /// Measures what each rule selects, whether or not the rule has `regression` yet.
    pub fn measure(rules: &Rules, runs: &[Trace]) -> Self {
        let runs = &folded(runs, &rules.folds);
        let mut rules_by_key = BTreeMap::<_, Vec<&Rule>>::new();
        for rule in &rules.rules {
            if let Some(key) = SelectionKey::of(rules, rule) {
                rules_by_key.entry(key).or_default().push(rule);
            }
        }
        let measure = |(key, rules): (SelectionKey, Vec<&Rule>)| {
            // Every figure of every stage would make the file several times as large.
            let regressions = || rules.iter().filter_map(|rule| rule.regression);
            let mut profile = rules[0].profile(runs, false);
            for series in profile.stages.values_mut() {
                series
                    .figures
                    .retain(|&figure, _| regressions().any(|limit| limit.of == figure));
            }
            (key, profile)
        };
        Self(Profiles::Current(
            rules_by_key.into_iter().map(measure).collect(),
        ))
    }

    /// Returns the baseline as a file that is fit to commit.
    pub fn to_json(&self) -> String {
        let profiles = match &self.0 {
            Profiles::Current(profiles) => profiles,
            Profiles::Version1(_, text) => return text.clone(),
        };
        let selections = profiles.iter().map(|(key, profile)| SavedSelection {
            select: key.clone(),
            profile: SavedProfile::of(profile),
        });
        let selections = selections.collect();
        json::own_document(SCHEMA_NAME, VERSION, &Saved { selections })
    }

    /// Reads what [`Self::to_json`] wrote, in this or any earlier version of Stagelight. Errors
    /// name `file` as their source.
    pub fn from_json(file: &str, bytes: &[u8]) -> Result<Self, RulesError> {
        let decoded = text_file::decode(bytes).unless_mixed();
        let text = decoded
            .map_err(|mixed| RulesError::new(file, None, mixed))?
            .text;
        let malformed = |error: serde_json::Error| {
            RulesError::new(file, Some(error.line()), format!("not a baseline: {error}"))
        };
        let header: Header = serde_json::from_str(&text).map_err(malformed)?;
        let profiles = match header.version {
            _ if header.schema != Some(json::schema(SCHEMA_NAME)) => {
                Err("not a baseline: `stagelight check --save-baseline` writes one".to_owned())
            }
            Some(VERSION) => {
                restore(serde_json::from_str(&text).map_err(malformed)?).map(Profiles::Current)
            }
            Some(version_1::VERSION) => {
                let saved = serde_json::from_str(&text).map_err(malformed)?;
                version_1::Profiles::restore(saved)
                    .map(|old| Profiles::Version1(old, text.to_string()))
            }
            Some(version) => Err(format!(
                "it has version {version}, and this Stagelight reads versions 1 to {VERSION}"
            )),
            None => Err("not a baseline: it has no version".to_owned()),
        };
        profiles
            .map(Self)
            .map_err(|message| RulesError::new(file, None, message))
    }

    /// Version 1 knows an unnamed pass by its size alone.
    pub(super) fn knows_passes_by_size(&self) -> bool {
        matches!(self.0, Profiles::Version1(..))
    }

    pub(super) fn profile_for(&self, rules: &Rules, rule: &Rule) -> Option<&Profile> {
        let key = SelectionKey::of(rules, rule)?;
        match &self.0 {
            Profiles::Current(profiles) => profiles.get(&key),
            Profiles::Version1(profiles, _) => profiles.get(&key),
        }
    }
}

fn restore(saved: Saved) -> Result<BTreeMap<SelectionKey, Profile>, String> {
    let mut profiles = BTreeMap::new();
    for selection in saved.selections {
        // A merge of two branches can leave both of their entries, and either might be the wrong
        // one.
        if profiles
            .insert(selection.select, selection.profile.restore()?)
            .is_some()
        {
            return Err("it has one selection twice: save it again".to_owned());
        }
    }
    Ok(profiles)
}
