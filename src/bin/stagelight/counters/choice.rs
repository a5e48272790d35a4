//! Reads the user's choice of counters, and checks it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use stagelight_format::counters::sensors::Sensors;
use stagelight_format::counters::{BackEnd, Catalogue, Device, Selection};
use stagelight_format::text_file;

use crate::text;

/// Reads arguments of which each is a list, or `@` and a file. Without any there is no selection.
pub fn read(arguments: &[String]) -> Result<Option<Selection>> {
    let mut items = Vec::new();
    for argument in arguments {
        if let Some(path) = argument.strip_prefix('@') {
            items.extend(read_file(path.as_ref()).context(argument.clone())?);
        } else {
            let is_empty = argument.trim().is_empty();
            ensure!(!is_empty, "the list of counters is empty; '*' selects all");
            items.push(argument.clone());
        }
    }
    Ok((!arguments.is_empty()).then(|| Selection::new(items)))
}

fn read_file(path: &Path) -> Result<Vec<String>> {
    let text = text::read(path, text_file::HANDWRITTEN_MIB)?;
    let items: Vec<String> = text_file::lines(&text)
        .map(|line| bare_cell(without_comment(line)))
        .filter(|item| !item.is_empty())
        .map(String::from)
        .collect();
    ensure!(!items.is_empty(), "it names no counter; * selects all");
    Ok(items)
}

/// Counters that share a name are numbered, as in `Busy #2`, so not every `#` starts a comment.
fn without_comment(line: &str) -> &str {
    for (index, _) in line.match_indices('#') {
        let (before, after) = (&line[..index], &line[index + 1..]);
        let is_number = after.starts_with(|next: char| next.is_ascii_digit());
        if before.is_empty() || before.ends_with(char::is_whitespace) && !is_number {
            return before;
        }
    }
    line
}

/// Removes the quotes and the empty cells that a spreadsheet adds to a line.
fn bare_cell(line: &str) -> &str {
    let cell = line.trim_matches(|edge: char| edge.is_whitespace() || edge == ',' || edge == ';');
    let unquoted = |quote| cell.strip_prefix(quote)?.strip_suffix(quote);
    unquoted('"').or(unquoted('\'')).unwrap_or(cell).trim()
}

/// Fails unless every item selects something on some device.
pub fn check(selection: &Selection, catalogue: &Catalogue) -> Result<()> {
    let unknown = catalogue.unknown(selection);
    let mut unknown: Vec<_> = unknown.iter().map(ToString::to_string).collect();
    if !unknown.is_empty() && !Sensors::selected_by(selection).is_empty() {
        for Device { listing, .. } in &catalogue.devices {
            let has_none = listing
                .counters
                .iter()
                .all(|counter| counter.back_end != BackEnd::Sampled);
            let unexplained =
                (has_none && listing.missing_sensors.is_empty()).then_some("no sensors");
            let missing = listing
                .missing_sensors
                .iter()
                .map(String::as_str)
                .chain(unexplained);
            unknown.extend(missing.map(|missing| format!("{} has {missing}", listing.device)));
        }
    }
    ensure!(
        unknown.is_empty(),
        "{}\n`stagelight counters` lists the counters of {}",
        unknown.join("\n"),
        device_names(catalogue).join(" and ")
    );
    Ok(())
}

pub fn device_names(catalogue: &Catalogue) -> Vec<&str> {
    let devices = catalogue.devices.iter();
    devices.map(|device| &*device.listing.device).collect()
}

/// Lists these counters of `device` by name, for a sentence.
pub fn names(device: &Device, ids: &[u32]) -> String {
    let counters = ids.iter().filter_map(|&id| device.counter(id));
    let names: Vec<_> = counters.map(|counter| counter.name.as_str()).collect();
    names.join(", ")
}
