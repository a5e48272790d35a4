//! Guesses what a misspelt name was meant to be.

use std::collections::BTreeSet;

/// Returns up to three of `names`, the most similar to the name or glob first.
pub fn nearest<'a>(pattern: &str, names: BTreeSet<&'a str>) -> Vec<&'a str> {
    let folded = |text: &str| -> String {
        let letters = text.chars().take(256);
        letters.flat_map(char::to_lowercase).collect()
    };
    let wanted = folded(&pattern.replace(['*', '?'], ""));
    let likeness = |name: &str| {
        let name = folded(name);
        strsim::jaro_winkler(&wanted, &name) + f64::from(u8::from(name.contains(&wanted)))
    };
    let mut ranked: Vec<_> = names
        .into_iter()
        .map(|candidate| (likeness(candidate), candidate))
        .collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = ranked.first().map_or(0.0, |&(likeness, _)| likeness);
    let close = ranked
        .into_iter()
        .filter(|&(likeness, _)| likeness > best - 0.15);
    close.take(3).map(|(_, name)| name).collect()
}
