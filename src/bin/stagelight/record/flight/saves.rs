//! Which incidents get a file, and which file.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use stagelight_format::link::triggers;

use crate::output::unused_sibling;

/// A frame must be this much slower than a saved one to take its file.
const WORTH_REPLACING: f64 = 1.1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Incident {
    Signal,
    Hang,
    /// What looked like a hang has finished.
    LongSubmission,
    SlowFrame,
    Crash,
}

impl Incident {
    pub fn tag(self) -> &'static str {
        match self {
            Self::Signal => "signal",
            Self::Hang => "hang",
            Self::LongSubmission => "long-submission",
            Self::SlowFrame => "slow-frame",
            Self::Crash => "crash",
        }
    }

    pub fn trigger(self) -> &'static str {
        match self {
            Self::Signal | Self::Crash => triggers::SIGNAL,
            Self::Hang => triggers::HANG,
            Self::LongSubmission => triggers::FINISHED,
            Self::SlowFrame => triggers::SLOW_FRAME,
        }
    }

    /// Returns how long a save waits: for data that is on its way, and to put a burst into one
    /// file.
    pub fn aftermath(self) -> Duration {
        match self {
            Self::Signal | Self::Hang | Self::LongSubmission => Duration::from_millis(250),
            Self::SlowFrame | Self::Crash => Duration::from_secs(1),
        }
    }
}

pub struct Saves {
    output: PathBuf,
    most: usize,
    /// Each file stands with the duration of its slowest frame.
    files: BTreeMap<Incident, Vec<(PathBuf, u64)>>,
}

/// The file that a save goes to.
pub enum Destination {
    New(PathBuf),
    /// It replaces the save of a frame of this duration.
    Over(PathBuf, u64),
}

impl Saves {
    pub fn new(output: PathBuf, most: usize) -> Self {
        Self {
            output,
            most,
            files: BTreeMap::new(),
        }
    }

    /// The slowest frames are kept, the first hangs and crashes, and all that the user asks for.
    pub fn destination(&self, incident: Incident, frame: u64) -> Option<Destination> {
        let files = self.files.get(&incident).map_or(&[][..], Vec::as_slice);
        if files.len() < self.most || incident == Incident::Signal {
            let tag = |nth| format!("{}-{nth}", incident.tag());
            return Some(Destination::New(unused_sibling(&self.output, tag)));
        }
        let (path, mildest) = files.iter().min_by_key(|(_, duration)| duration)?;
        let slower = frame as f64 > *mildest as f64 * WORTH_REPLACING;
        (incident == Incident::SlowFrame && slower)
            .then(|| Destination::Over(path.clone(), *mildest))
    }

    pub fn count(&self, incident: Incident) -> usize {
        self.files.get(&incident).map_or(0, Vec::len)
    }

    /// Forgets all but the first `kept` files of an incident, and returns the others.
    pub fn withdraw(&mut self, incident: Incident, kept: usize) -> Vec<PathBuf> {
        let files = self.files.entry(incident).or_default();
        let withdrawn = files.drain(kept.min(files.len())..);
        withdrawn.map(|(path, _)| path).collect()
    }

    pub fn note(&mut self, incident: Incident, path: PathBuf, frame: u64) {
        let files = self.files.entry(incident).or_default();
        files.retain(|(saved, _)| *saved != path);
        files.push((path, frame));
    }
}
