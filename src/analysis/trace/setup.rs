//! What a trace was recorded on, and how much of the program it could see.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stagelight_format::level::Level;

use super::{Process, Trace};

/// Says how much of one process a session watched.
#[derive(Clone, Debug)]
pub(crate) struct Watched {
    pub process: Process,
    pub level: Level,
    pub compiles: bool,
}

/// Describes a GPU as far as that decides its speed, so two identical cards are equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Device {
    pub model: String,
    /// The first release did not record the driver.
    pub driver: Option<String>,
}

/// Holds what must be equal for the figures of two runs to be comparable. Saved baselines have
/// these fields. Another producer's trace tells neither.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Setup {
    devices: BTreeSet<Device>,
    level: Option<String>,
}

impl Setup {
    /// Says in what the two differ, as far as both tell.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let differ = |what: &str, figure: fn(&Self) -> BTreeSet<&str>| {
            let sides = [self, other].map(figure);
            let is_known = sides.iter().all(|side| !side.is_empty());
            (is_known && sides[0] != sides[1]).then(|| {
                let [ours, theirs] = sides.map(|side| Vec::from_iter(side).join(" and "));
                format!("the runs were recorded {what}: {ours}, and {theirs}")
            })
        };
        differ("on different devices", Self::models)
            .or_else(|| differ("on different drivers", Self::drivers))
            .or_else(|| differ("at different levels", Self::levels))
    }

    fn models(&self) -> BTreeSet<&str> {
        self.devices.iter().map(|device| &*device.model).collect()
    }

    fn drivers(&self) -> BTreeSet<&str> {
        let devices = self.devices.iter();
        devices
            .filter_map(|device| device.driver.as_deref())
            .collect()
    }

    fn levels(&self) -> BTreeSet<&str> {
        self.level.as_deref().into_iter().collect()
    }
}

impl Trace {
    /// Returns the level at which all of Stagelight's stages were recorded, if there are any. A
    /// trace that does not say is taken to be of the lowest level that shows what it holds.
    pub(crate) fn level(&self) -> Option<Level> {
        if self.queues.iter().all(|queue| queue.device.is_none()) {
            return None;
        }
        let stated = self.watched.iter().map(|watched| watched.level).min();
        stated.or_else(|| self.kinds.iter().map(|kind| kind.level()).max())
    }

    pub(crate) fn setup(&self) -> Setup {
        let devices = self.queues.iter().filter_map(|queue| queue.device.as_ref());
        Setup {
            devices: devices.chain(&self.compilers).cloned().collect(),
            level: self.level().map(|level| level.name().to_owned()),
        }
    }
}
