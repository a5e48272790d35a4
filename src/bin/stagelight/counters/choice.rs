//! Reads the user's choice of counters, and checks it.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use stagelight_format::counters::{Catalogue, Device, Selection};
use stagelight_format::text_file;

/// Each argument is a list, or `@` and a file. Without any there is no selection.
pub fn read(arguments: &[String]) -> Result<Option<Selection>> {
    let mut items = Vec::new();
    for argument in arguments {
        match argument.strip_prefix('@') {
            Some(path) => items.extend(read_file(path.as_ref()).context(argument.clone())?),
            None => {
                let empty = argument.trim().is_empty();
                ensure!(!empty, "the list of counters is empty; '*' selects all");
                items.push(argument.clone());
            }
        }
    }
    Ok((!arguments.is_empty()).then(|| Selection::new(items)))
}

fn read_file(path: &Path) -> Result<Vec<String>> {
    let text = text_file::as_text(&text_file::read(path)?).context("it is not a text file")?;
    let items = text.lines().map(item_on).filter(|it| !it.is_empty());
    let items: Vec<_> = items.map(String::from).collect();
    ensure!(!items.is_empty(), "it names no counter; * selects all");
    Ok(items)
}

/// Without a comment, and without the quotes and empty cells that spreadsheets add.
fn item_on(line: &str) -> &str {
    let line = line.trim_start();
    // Counters of one name are numbered, as in `Busy #2`.
    let starts_comment = |&at: &usize| {
        at == 0
            || line[..at].ends_with(char::is_whitespace)
                && !line[at + 1..].starts_with(|c: char| c.is_ascii_digit())
    };
    let comment = line.match_indices('#').map(|it| it.0).find(starts_comment);
    let cell = &line[..comment.unwrap_or(line.len())];
    let cell = cell.trim_matches(|c: char| c.is_whitespace() || c == ',' || c == ';');
    let unquoted = |quote| cell.strip_prefix(quote)?.strip_suffix(quote);
    unquoted('"').or(unquoted('\'')).unwrap_or(cell).trim()
}

/// Every item must select something on some device.
pub fn check(selection: &Selection, catalogue: &Catalogue) -> Result<()> {
    let unknown = catalogue.unknown(selection);
    let unknown: Vec<_> = unknown.iter().map(ToString::to_string).collect();
    let devices = catalogue
        .devices
        .iter()
        .map(|it| it.listing.device.as_str());
    ensure!(
        unknown.is_empty(),
        "{}\n`stagelight counters` lists the counters of {}",
        unknown.join("\n"),
        Vec::from_iter(devices).join(" and ")
    );
    Ok(())
}

/// The names of these counters of `device`, for a sentence.
pub fn names(device: &Device, ids: &[u32]) -> String {
    let counters = ids.iter().filter_map(|&id| device.counter(id));
    Vec::from_iter(counters.map(|it| it.name.as_str())).join(", ")
}
