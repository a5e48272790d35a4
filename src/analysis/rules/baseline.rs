//! What `regression` compares with.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stagelight_format::text_file;

use super::rule::About;
use super::{Rules, RulesError};
use crate::compare::{CounterKey, CounterSample, FrameKey, Sample};
use crate::{Filter, FrameFigure, Profile, StageName, Trace};

const FRAME: &str = crate::Kind::Frame.name();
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
    selections: BTreeMap<String, SavedProfile>,
}

#[derive(Serialize, Deserialize)]
struct SavedProfile {
    runs: usize,
    stages: Vec<SavedStage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    frames: Vec<SavedFrames>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    counters: Vec<SavedCounter>,
}

#[derive(Serialize, Deserialize)]
struct SavedFrames {
    name: String,
    figure: FrameFigure,
    samples: Vec<Sample>,
}

#[derive(Serialize, Deserialize)]
struct SavedCounter {
    name: String,
    kind: String,
    counter: String,
    samples: Vec<CounterSample>,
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
                .filter(|rule| !matches!(rule.about, About::Processes(_)))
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
        let frames = |(
            FrameKey {
                track: name,
                figure,
            },
            samples,
        ): (&FrameKey, &Vec<Sample>)| SavedFrames {
            name: name.clone(),
            figure: *figure,
            samples: samples.clone(),
        };
        let counter = |(key, samples): (&CounterKey, &Vec<CounterSample>)| SavedCounter {
            name: key.stage.name.clone(),
            kind: key.stage.kind.into(),
            counter: key.counter.clone(),
            samples: samples.clone(),
        };
        let profile = |profile: &Profile| SavedProfile {
            runs: profile.runs,
            stages: profile.stages.iter().map(stage).collect(),
            frames: profile.frames.iter().map(frames).collect(),
            counters: profile.counters.iter().map(counter).collect(),
        };
        let saved = Saved {
            selections: self
                .0
                .iter()
                .map(|(subject, it)| (subject.clone(), profile(it)))
                .collect(),
        };
        crate::json::own_document("baseline", VERSION, &saved)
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
        for (subject, saved) in saved.selections {
            baseline.0.insert(subject, saved.restore().map_err(error)?);
        }
        Ok(baseline)
    }
}

impl SavedProfile {
    fn restore(self) -> Result<Profile, String> {
        let runs = self.runs;
        let check = |name: &str, samples: usize| match (1..=runs).contains(&samples) {
            true => Ok(()),
            false => Err(format!("{name:?} has {samples} samples from {runs} runs")),
        };
        let mut profile = Profile {
            runs,
            ..Profile::default()
        };
        for it in self.stages {
            check(&it.name, it.samples.len())?;
            let (name, kind) = (it.name, Filter::parse_kind(&it.kind)?);
            profile.stages.insert(StageName { name, kind }, it.samples);
        }
        for it in self.frames {
            check(&it.name, it.samples.len())?;
            profile.frames.insert(
                FrameKey {
                    track: it.name,
                    figure: it.figure,
                },
                it.samples,
            );
        }
        for it in self.counters {
            check(&it.name, it.samples.len())?;
            let stage = StageName {
                name: it.name,
                kind: match &*it.kind {
                    FRAME => FRAME,
                    kind => Filter::parse_kind(kind)?,
                },
            };
            let counter = it.counter;
            (profile.counters).insert(CounterKey { stage, counter }, it.samples);
        }
        Ok(profile)
    }
}
