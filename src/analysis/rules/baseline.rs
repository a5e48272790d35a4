//! What `regression` compares with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Rules, RulesError};
use crate::analysis::noise::Sample;
use crate::analysis::{Filter, Profile, StageName, Trace};
use crate::text_file;

const SCHEMA: &str = "stagelight.baseline";
const VERSION: u32 = 1;

/// A few figures for each stage that some rules select, from one or more runs of a known build.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Baseline(BTreeMap<String, Profile>);

/// Read first, so that another file or a later version gets a message of its own.
#[derive(Deserialize)]
struct Header {
    schema: Option<String>,
    version: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    schema: String,
    version: u32,
    selections: BTreeMap<String, SavedProfile>,
}

#[derive(Serialize, Deserialize)]
struct SavedProfile {
    runs: usize,
    stages: Vec<SavedStage>,
}

#[derive(Serialize, Deserialize)]
struct SavedStage {
    name: String,
    kind: String,
    samples: Vec<Sample>,
}

impl Baseline {
    /// Measures what each rule selects, whether or not it has `regression` yet.
    pub fn measure(rules: &Rules, runs: &[Trace]) -> Self {
        Self(
            rules
                .rules
                .iter()
                .map(|rule| (rule.subject(), rule.profile(runs)))
                .collect(),
        )
    }

    pub(super) fn profile(&self, subject: &str) -> Option<&Profile> {
        self.0.get(subject)
    }

    /// As a file that is fit to commit.
    pub fn to_json(&self) -> String {
        let stage = |(stage, samples): (&StageName, &Vec<Sample>)| SavedStage {
            name: stage.name.clone(),
            kind: stage.kind.into(),
            samples: samples.clone(),
        };
        let profile = |profile: &Profile| SavedProfile {
            runs: profile.runs,
            stages: profile.stages.iter().map(stage).collect(),
        };
        let saved = Saved {
            schema: SCHEMA.into(),
            version: VERSION,
            selections: self
                .0
                .iter()
                .map(|(subject, it)| (subject.clone(), profile(it)))
                .collect(),
        };
        serde_json::to_string_pretty(&saved).expect("every key is text") + "\n"
    }

    /// Reads what [`Self::to_json`] wrote. Messages call it `file`.
    pub fn from_json(file: &str, bytes: &[u8]) -> Result<Self, RulesError> {
        let text = text_file::decode(bytes);
        let malformed = |error: serde_json::Error| {
            RulesError::new(file, Some(error.line()), format!("not a baseline: {error}"))
        };
        let error = |message: String| RulesError::new(file, None, message);
        let header: Header = serde_json::from_str(&text).map_err(malformed)?;
        if header.schema.as_deref() != Some(SCHEMA) {
            return Err(error(
                "not a baseline: `stagelight check --save-baseline` writes one".into(),
            ));
        }
        if let Some(version) = header.version.filter(|&version| version != VERSION) {
            return Err(error(format!(
                "it has version {version}, and this Stagelight reads version {VERSION}"
            )));
        }

        let saved: Saved = serde_json::from_str(&text).map_err(malformed)?;
        let mut baseline = Self::default();
        for (subject, SavedProfile { runs, stages }) in saved.selections {
            let mut profile = Profile {
                runs,
                ..Profile::default()
            };
            for SavedStage {
                name,
                kind,
                samples,
            } in stages
            {
                if !(1..=runs).contains(&samples.len()) {
                    return Err(error(format!(
                        "{name:?} has {} samples from {runs} runs",
                        samples.len()
                    )));
                }
                let kind = Filter::parse_kind(&kind).map_err(error)?;
                profile.stages.insert(StageName { name, kind }, samples);
            }
            baseline.0.insert(subject, profile);
        }
        Ok(baseline)
    }
}
