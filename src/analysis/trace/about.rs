//! What a trace says of itself.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::Trace;

/// Says what a trace was recorded with, and on what. It displays as one line. A list is empty if
/// the trace does not tell, as another producer's does not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct About {
    /// These programs did GPU work.
    pub programs: BTreeSet<String>,
    /// They did it on these models of GPU.
    pub devices: BTreeSet<String>,
    /// Each driver is given by its name and version.
    pub drivers: BTreeSet<String>,
    /// The processes were recorded at these levels.
    pub levels: BTreeSet<String>,
    /// These versions of Stagelight wrote the trace.
    pub versions: BTreeSet<String>,
    /// The user gave these to `record --note`.
    pub notes: BTreeMap<String, String>,
}

impl About {
    /// Returns each note as `KEY=VALUE`.
    pub(crate) fn written_notes(&self) -> impl Iterator<Item = String> {
        self.notes
            .iter()
            .map(|(key, value)| format!("{key}={value}"))
    }
}

impl fmt::Display for About {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let lists = [
            ("", &self.programs),
            ("", &self.devices),
            ("", &self.drivers),
            ("level ", &self.levels),
            ("Stagelight ", &self.versions),
        ];
        let known = lists.into_iter().filter(|(_, list)| !list.is_empty());
        let parts =
            known.map(|(word, list)| word.to_owned() + &Vec::from_iter(list.clone()).join(", "));
        f.write_str(&Vec::from_iter(parts.chain(self.written_notes())).join(" · "))
    }
}

impl Trace {
    /// Returns what the trace says of itself.
    pub fn about(&self) -> About {
        let own_queues = || self.queues.iter().filter(|queue| queue.device.is_some());
        let devices = || {
            own_queues()
                .flat_map(|queue| &queue.device)
                .chain(&self.compilers)
        };
        About {
            programs: own_queues()
                .filter_map(|queue| queue.process.clone())
                .collect(),
            devices: devices().map(|device| device.model.clone()).collect(),
            drivers: devices()
                .filter_map(|device| device.driver.clone())
                .collect(),
            levels: self
                .watched
                .iter()
                .map(|watched| watched.level.name().into())
                .collect(),
            ..self.stated.clone()
        }
    }
}
