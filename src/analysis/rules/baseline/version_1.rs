//! Reads baselines of version 1, which knew a selection by a description in English.
//!
//! A description cannot be taken apart again, because its patterns are not escaped. So this module
//! words a rule's key as version 1 did, and looks that up. The wording here must never change.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use super::key::SelectionKey;
use super::saved::SavedProfile;
use crate::compare::Profile;

pub const VERSION: u32 = 1;

#[derive(Deserialize)]
pub struct Saved {
    selections: BTreeMap<String, SavedProfile>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Profiles(BTreeMap<String, Profile>);

impl Profiles {
    pub fn restore(saved: Saved) -> Result<Self, String> {
        let selections = saved.selections.into_iter();
        let profiles = selections.map(|(description, saved)| Ok((description, saved.restore()?)));
        profiles.collect::<Result<_, _>>().map(Self)
    }

    pub fn get(&self, key: &SelectionKey) -> Option<&Profile> {
        let could_be_saved = key.shader.is_none() && key.fold.is_empty();
        self.0.get(&description(key)).filter(|_| could_be_saved)
    }
}

fn description(key: &SelectionKey) -> String {
    let (mut description, counted_thing) = if key.selects_frames() {
        ("frames".to_owned(), "frame")
    } else {
        let kind = key.kind.as_deref().unwrap_or("stage");
        let name = key.stage.as_deref().unwrap_or("*");
        (format!("{kind} \"{name}\""), "execution")
    };
    for (words, pattern) in [
        ("within", &key.within),
        ("on queue", &key.queue),
        ("on track", &key.track),
        ("in process", &key.process),
    ] {
        if let Some(pattern) = pattern {
            description += &format!(" {words} \"{pattern}\"");
        }
    }
    if let Some(time) = key.warmup_ns {
        description += &format!(
            " after {}",
            humantime::format_duration(Duration::from_nanos(time))
        );
    }
    if let Some(count) = key.warmup_count {
        let ending = if count == 1 { "" } else { "s" };
        description += &format!(" after {count} {counted_thing}{ending}");
    }
    description
}
