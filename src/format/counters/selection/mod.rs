//! Which counters the user asked for.

#[cfg(test)]
mod tests;

use std::fmt;

use serde::{Deserialize, Serialize};
use stagelight_protos::perfetto::GpuCounterConfig;

use super::Counter;
use crate::glob::Glob;
use crate::near::nearest;

/// Names, globs on names, groups and ids, in any letter case. An empty one selects nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    names: Vec<String>,
    ids: Vec<u32>,
}

/// What a selection means on one device.
#[derive(Debug, PartialEq)]
pub struct Resolved<'a> {
    /// Each once, in the device's order, so that the order of the selection does not matter.
    pub counters: Vec<&'a Counter>,
    pub unknown: Vec<Unknown>,
}

/// An item of a selection that selects nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    pub item: String,
    /// Similar names of counters and groups.
    pub near: Vec<String>,
}

impl Selection {
    /// An item may be a list with commas. Blank items are skipped.
    pub fn new(items: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = items
            .into_iter()
            .map(|item| item.as_ref().trim().to_owned());
        Self {
            names: names.filter(|name| !name.is_empty()).collect(),
            ids: Vec::new(),
        }
    }

    pub fn from_config(config: &GpuCounterConfig) -> Self {
        Self {
            ids: config.counter_ids.clone(),
            ..Self::new(&config.counter_names)
        }
    }

    /// The config that [`Self::from_config`] reads as this selection.
    pub fn to_config(&self) -> GpuCounterConfig {
        GpuCounterConfig {
            counter_ids: self.ids.clone(),
            counter_names: self.names.clone(),
            ..GpuCounterConfig::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.ids.is_empty()
    }

    pub fn resolve<'a>(&self, counters: impl IntoIterator<Item = &'a Counter>) -> Resolved<'a> {
        let mut entries: Vec<_> = counters.into_iter().map(Entry::new).collect();
        let mut unknown = Vec::new();
        // Names can hold commas, so only an item that selects nothing is taken for a list.
        let mut items = Vec::from_iter(&self.names);
        items.retain(|item| !select_named(&mut entries, item));
        for item in items.into_iter().flat_map(|item| split_list(item)) {
            if !select_named(&mut entries, item) {
                let counters = entries.iter().map(|entry| entry.counter);
                let names =
                    counters.flat_map(|counter| [counter.name.as_str(), counter.group.as_str()]);
                let near = nearest(item, names.filter(|name| !name.is_empty()).collect());
                unknown.push(Unknown {
                    item: item.into(),
                    near: near.into_iter().map(String::from).collect(),
                });
            }
        }
        for &id in &self.ids {
            if !select(&mut entries, |entry| entry.counter.id == id) {
                unknown.push(Unknown {
                    item: id.to_string(),
                    near: Vec::new(),
                });
            }
        }
        let selected = entries.into_iter().filter(|entry| entry.selected);
        Resolved {
            counters: selected.map(|entry| entry.counter).collect(),
            unknown,
        }
    }
}

struct Entry<'a> {
    counter: &'a Counter,
    /// In lower case, as is the group.
    name: String,
    group: String,
    selected: bool,
}

impl<'a> Entry<'a> {
    fn new(counter: &'a Counter) -> Self {
        Self {
            counter,
            name: counter.name.trim().to_lowercase(),
            group: counter.group.trim().to_lowercase(),
            selected: false,
        }
    }
}

/// Splits at the commas that are not a glob's own. It gives at least one item.
fn split_list(list: &str) -> Vec<&str> {
    let mut depth = 0u32;
    let items = list.split(|c| {
        match c {
            '{' | '[' => depth += 1,
            '}' | ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    });
    let items: Vec<_> = items
        .map(str::trim)
        .filter(|item| !item.is_empty())
        .collect();
    if items.is_empty() { vec![list] } else { items }
}

/// The most specific reading of `item` that selects anything counts.
fn select_named(entries: &mut [Entry], item: &str) -> bool {
    let item = item.to_lowercase();
    let glob = Glob::new(&item);
    select(entries, |entry| entry.name == item)
        || select(entries, |entry| entry.group == item)
        || item
            .parse()
            .is_ok_and(|id: u32| select(entries, |entry| entry.counter.id == id))
        || select(entries, |entry| glob.matches(&entry.name))
}

/// Returns whether any entry was wanted.
fn select(entries: &mut [Entry], wanted: impl Fn(&Entry) -> bool) -> bool {
    let found = entries.iter_mut().filter(|entry| wanted(entry));
    found.map(|entry| entry.selected = true).count() > 0
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "no counter matches \"{}\"", self.item)?;
        if self.near.is_empty() {
            Ok(())
        } else {
            write!(f, "; nearest: \"{}\"", self.near.join("\", \""))
        }
    }
}
