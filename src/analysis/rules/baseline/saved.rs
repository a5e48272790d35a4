//! A profile in the form in which every version of a baseline saves it.

use serde::{Deserialize, Serialize};
use stagelight_format::level::Kind;

use crate::compare::{CounterKey, CounterSample, FrameFigure, FrameKey, Profile, Sample};
use crate::select::parse_kind;
use crate::trace::StageName;

#[derive(Serialize, Deserialize)]
pub struct SavedProfile {
    runs: usize,
    stages: Vec<SavedStage>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    frames: Vec<SavedFrames>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    counters: Vec<SavedCounter>,
}

#[derive(Serialize, Deserialize)]
struct SavedStage {
    name: String,
    kind: String,
    samples: Vec<Sample>,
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

impl SavedProfile {
    pub fn of(profile: &Profile) -> Self {
        let stages = profile.stages.iter().map(|(stage, samples)| SavedStage {
            name: stage.name.clone(),
            kind: stage.kind.to_owned(),
            samples: samples.clone(),
        });
        let frames = profile.frames.iter().map(|(key, samples)| SavedFrames {
            name: key.track.clone(),
            figure: key.figure,
            samples: samples.clone(),
        });
        let counters = profile.counters.iter().map(|(key, samples)| SavedCounter {
            name: key.stage.name.clone(),
            kind: key.stage.kind.to_owned(),
            counter: key.counter.clone(),
            samples: samples.clone(),
        });
        Self {
            runs: profile.runs,
            stages: stages.collect(),
            frames: frames.collect(),
            counters: counters.collect(),
        }
    }

    /// Refuses figures that the statistics could not work with.
    pub fn restore(self) -> Result<Profile, String> {
        let runs = self.runs;
        let check_samples = |name: &str, samples: usize| {
            if (1..=runs).contains(&samples) {
                Ok(())
            } else {
                Err(format!("{name:?} has {samples} samples from {runs} runs"))
            }
        };
        let mut profile = Profile {
            runs,
            ..Profile::default()
        };
        for saved in self.stages {
            check_samples(&saved.name, saved.samples.len())?;
            let stage = StageName::new(saved.name, parse_kind(&saved.kind)?);
            profile.stages.insert(stage, saved.samples);
        }
        for saved in self.frames {
            check_samples(&saved.name, saved.samples.len())?;
            let key = FrameKey {
                track: saved.name,
                figure: saved.figure,
            };
            profile.frames.insert(key, saved.samples);
        }
        for saved in self.counters {
            check_samples(&saved.name, saved.samples.len())?;
            let kind = Kind::named(&saved.kind).map_or_else(|| parse_kind(&saved.kind), Ok)?;
            let key = CounterKey {
                stage: StageName::new(saved.name, kind),
                counter: saved.counter,
            };
            profile.counters.insert(key, saved.samples);
        }
        Ok(profile)
    }
}
