//! Writes a comparison's sections on what the runs took besides time: energy and memory.

use super::table::Table;
use crate::compare::{EnergyChange, MemoryChange};
use crate::text;

const MOST_MEMORY_ROWS: usize = 12;

pub fn energy_section(changes: &[EnergyChange]) -> Table {
    let row = |energy: &EnergyChange| {
        let (old, new) = (energy.old_joules, energy.new_joules);
        let show = |joules: f64| match joules {
            ..1.0 => format!("{:.1} mJ", joules * 1e3),
            _ => format!("{joules:.2} J"),
        };
        let change = (old > 0.0).then(|| text::change(new / old - 1.0));
        [
            energy.name.clone(),
            show(old),
            show(new),
            change.unwrap_or_default(),
        ]
    };
    Table::new(
        ["the card's energy per frame", "old", "new", "change"],
        1,
        changes.iter().map(row),
    )
}

pub fn memory_section(changes: &[MemoryChange], top: Option<usize>) -> Table {
    let row = |change: &MemoryChange| {
        let (name, kind) = match (&change.name, change.kind) {
            (Some(name), kind) => (name.clone(), kind),
            (None, kind @ ("buffer" | "image")) => ("(unnamed)".into(), kind),
            (None, total) => (total.replace('_', " "), ""),
        };
        let size = |bytes: Option<u64>| bytes.map_or("unlisted".into(), text::bytes);
        let growth = change.old_bytes.zip(change.new_bytes).map(|(old, new)| {
            format!(
                "{}{}",
                if new < old { "-" } else { "+" },
                text::bytes(new.abs_diff(old))
            )
        });
        [
            name,
            kind.into(),
            size(change.old_bytes),
            size(change.new_bytes),
            growth.unwrap_or_default(),
        ]
    };
    let most = top.unwrap_or(MOST_MEMORY_ROWS);
    Table::new(
        ["memory at the peak", "kind", "old", "new", "change"],
        2,
        changes.iter().take(most).map(row),
    )
    .leaving_out(changes.len().saturating_sub(most))
}
