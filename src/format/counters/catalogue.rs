//! The counters of a machine's devices, in a form that can be saved and used elsewhere.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{BackEnd, Counter, DeviceCounters, Plan, Selection, Unknown, plan};

const FORMAT: &str = "stagelight-counters";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Catalogue {
    #[serde(flatten)]
    header: Header,
    pub devices: Vec<Device>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Header {
    format: String,
    version: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    #[serde(flatten)]
    pub listing: DeviceCounters,
    pub plan: PlannedIds,
}

/// A [`Plan`], by the ids of its counters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlannedIds {
    pub passes: Vec<Vec<u32>>,
    pub impossible: Vec<u32>,
    /// If not, these passes work, but the driver may allow fewer.
    pub exact: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum CatalogueError {
    #[error("not a catalogue of counters; `stagelight counters --format json` writes one")]
    OtherFormat,
    #[error("the catalogue has version {0}, and this Stagelight reads version {VERSION}")]
    OtherVersion(u32),
    #[error("not a valid catalogue")]
    Malformed(#[from] serde_json::Error),
    #[error("not a valid catalogue: on {device}, {fault}")]
    Inconsistent { device: String, fault: String },
}

impl Catalogue {
    pub fn new(devices: Vec<Device>) -> Self {
        let header = Header {
            format: FORMAT.into(),
            version: VERSION,
        };
        Self { header, devices }
    }

    /// Reads one whose plans cover all its counters.
    pub fn parse(json: &str) -> Result<Self, CatalogueError> {
        let header: Header = serde_json::from_str(json)?;
        if header.format != FORMAT {
            return Err(CatalogueError::OtherFormat);
        }
        if header.version != VERSION {
            return Err(CatalogueError::OtherVersion(header.version));
        }
        let catalogue: Self = serde_json::from_str(json)?;
        for device in &catalogue.devices {
            if let Some(fault) = device.fault() {
                let device = device.listing.device.clone();
                return Err(CatalogueError::Inconsistent { device, fault });
            }
        }
        Ok(catalogue)
    }

    /// Returns the items of `selection` that no device knows.
    pub fn unknown(&self, selection: &Selection) -> Vec<Unknown> {
        let all = self
            .devices
            .iter()
            .flat_map(|device| &device.listing.counters);
        selection.resolve(all).unknown
    }
}

impl Device {
    pub fn counter(&self, id: u32) -> Option<&Counter> {
        self.listing
            .counters
            .iter()
            .find(|counter| counter.id == id)
    }

    /// Drops the other counters. The plan must have covered those that stay.
    ///
    /// Without the driver, counters are known to go together only where the plan has them so.
    pub fn narrow_to(&mut self, selection: &Selection) {
        let selected = selection.resolve(&self.listing.counters).counters;
        let is_selected = |id: &u32| selected.iter().any(|counter| counter.id == *id);
        let mut planned = self.plan.passes.iter().flatten();
        let is_hardware = |id| {
            self.counter(id)
                .is_some_and(|counter| counter.back_end == BackEnd::Hardware)
        };
        let as_planned = planned.all(|id| is_selected(id) || !is_hardware(*id));

        let known: Vec<HashSet<_>> = (self.plan.passes.iter())
            .map(|pass| pass.iter().collect())
            .collect();
        let together = |ids: &[u32]| {
            known
                .iter()
                .any(|pass| ids.iter().all(|id| pass.contains(id)))
        };
        let narrowed = plan(&selected, together);
        let exact = narrowed.passes.len() <= 1 || as_planned && self.plan.exact;
        self.plan = PlannedIds::of(&narrowed, exact);
        self.listing.counters = selected.into_iter().cloned().collect();
    }

    fn fault(&self) -> Option<String> {
        let plan = self.plan.passes.iter().flatten();
        let planned: HashSet<_> = plan.chain(&self.plan.impossible).collect();
        let mut seen = HashSet::new();
        self.listing.counters.iter().find_map(|Counter { id, .. }| {
            match (seen.insert(id), planned.contains(id)) {
                (false, _) => Some(format!("two counters have the id {id}")),
                (_, false) => Some(format!("the plan lacks the counter {id}")),
                _ => None,
            }
        })
    }
}

impl PlannedIds {
    pub fn of(plan: &Plan, exact: bool) -> Self {
        let ids = |counters: &Vec<&Counter>| counters.iter().map(|counter| counter.id).collect();
        Self {
            passes: plan.passes.iter().map(ids).collect(),
            impossible: ids(&plan.impossible),
            exact,
        }
    }

    /// Returns the counters that only passes outside `collected`, counted from 0, have.
    pub fn left_out(&self, collected: std::ops::Range<usize>) -> Vec<u32> {
        plan::left_out(&self.passes, collected, |id| id)
    }
}
