//! A profile in the form in which a baseline saves it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stagelight_format::level::Kind;

use crate::compare::{
    CounterKey, CounterSample, FrameFigure, PipelineSamples, Profile, Sample, Series,
};
use crate::select::parse_kind;
use crate::trace::{Setup, StageName};

#[derive(Serialize, Deserialize)]
pub struct SavedProfile {
    runs: usize,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    setups: BTreeSet<Setup>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    clocks_mhz: Vec<u64>,
    stages: Vec<SavedStage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    together: Option<Series>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    frames: Vec<SavedFrames>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    counters: Vec<SavedCounter>,
    #[serde(default, skip_serializing_if = "PipelineSamples::is_empty")]
    pipelines: PipelineSamples,
}

#[derive(Serialize, Deserialize)]
struct SavedStage {
    name: String,
    kind: String,
    #[serde(flatten)]
    series: Series,
    /// Version 1 has these typical times in place of a series.
    #[serde(default, skip_serializing)]
    samples: Option<Vec<Sample>>,
}

#[derive(Serialize, Deserialize)]
struct SavedFrames {
    name: String,
    #[serde(flatten)]
    series: Series,
    /// Version 1 has an entry for each figure, in place of a series.
    #[serde(default, skip_serializing)]
    figure: Option<FrameFigure>,
    #[serde(default, skip_serializing)]
    samples: Option<Vec<Sample>>,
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
        let stages = profile.stages.iter().map(|(stage, series)| SavedStage {
            name: stage.name.clone(),
            kind: stage.kind.to_owned(),
            series: series.clone(),
            samples: None,
        });
        let frames = profile.frames.iter().map(|(track, series)| SavedFrames {
            name: track.clone(),
            series: series.clone(),
            figure: None,
            samples: None,
        });
        let counters = profile.counters.iter().map(|(key, samples)| SavedCounter {
            name: key.stage.name.clone(),
            kind: key.stage.kind.to_owned(),
            counter: key.counter.clone(),
            samples: samples.clone(),
        });
        Self {
            runs: profile.runs,
            setups: profile.setups.clone(),
            clocks_mhz: profile.clocks.clone(),
            stages: stages.collect(),
            together: Some(profile.together.clone()).filter(|all| !all.costs.is_empty()),
            frames: frames.collect(),
            counters: counters.collect(),
            pipelines: profile.pipelines.clone(),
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
        let check_series = |name: &str, series: &Series| {
            let mut lengths: Vec<_> = series.figures.values().map(Vec::len).collect();
            if !series.costs.is_empty() || lengths.is_empty() {
                lengths.push(series.costs.len());
            }
            lengths
                .into_iter()
                .try_for_each(|length| check_samples(name, length))
        };
        let mut profile = Profile {
            runs,
            setups: self.setups,
            clocks: self.clocks_mhz,
            pipelines: self.pipelines,
            together: self.together.unwrap_or_default(),
            ..Profile::default()
        };
        for mut saved in self.stages {
            let typical = saved.samples.map(|samples| (FrameFigure::Typical, samples));
            saved.series.figures.extend(typical);
            check_series(&saved.name, &saved.series)?;
            let stage = StageName::new(saved.name, parse_kind(&saved.kind)?);
            profile.stages.insert(stage, saved.series);
        }
        for saved in self.frames {
            let series = profile
                .frames
                .entry(saved.name.clone())
                .or_insert(saved.series);
            series.figures.extend(saved.figure.zip(saved.samples));
            check_series(&saved.name, series)?;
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
