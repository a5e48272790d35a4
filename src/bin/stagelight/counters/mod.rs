//! `stagelight counters`.

pub mod choice;
pub mod survey;

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use stagelight_analysis::Pattern;
use stagelight_analysis::text::{count, printable, table};
use stagelight_format::counters::{Catalogue, Counter, Device, Selection};

use crate::{say, stdout, text};

const LARGEST_CATALOGUE_MIB: u64 = 32;

/// List the GPU counters of each device, and plan their passes
#[derive(clap::Args)]
#[command(after_help = "Examples:
  stagelight counters --format json > card.json
  stagelight counters --catalogue card.json --plan 'input_*,*_invocations'")]
pub struct Arguments {
    /// Only these: names, globs, groups or ids with commas between, or @FILE with one on each line
    #[arg(value_name = "LIST")]
    lists: Vec<String>,
    /// Another way to give LIST, as `record` takes it
    #[arg(long, value_name = "LIST")]
    counters: Vec<String>,
    /// Show which counters are collected together
    #[arg(long)]
    plan: bool,
    /// Show the plan, and exit with 1 unless this many passes collect every counter
    #[arg(long, value_name = "N")]
    max_passes: Option<NonZeroUsize>,
    /// Read a saved catalogue, and leave this machine's drivers alone
    #[arg(long, value_name = "FILE")]
    catalogue: Option<PathBuf>,
    /// Only devices whose name fits this glob
    #[arg(long, value_name = "GLOB")]
    device: Option<Pattern>,
    /// The JSON is a catalogue, and always has the plan
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

pub fn counters(arguments: Arguments) -> Result<u8> {
    let chosen = choice::read(&[arguments.lists, arguments.counters].concat())?;
    let selection = chosen.clone().unwrap_or_else(|| Selection::new(["*"]));
    let shows_plan = arguments.plan || arguments.max_passes.is_some();
    let mut catalogue = match &arguments.catalogue {
        Some(path) => read_catalogue(path).with_context(|| path.display().to_string())?,
        None if shows_plan || arguments.format == Format::Json => survey::survey(&selection)?,
        // Planning thousands of counters takes a while.
        None => survey::survey(&Selection::default())?,
    };
    if let Some(pattern) = &arguments.device {
        keep_devices(&mut catalogue, pattern)?;
    }
    if let Some(chosen) = &chosen {
        choice::check(chosen, &catalogue)?;
        for device in &mut catalogue.devices {
            device.narrow_to(chosen);
        }
    }

    let most = arguments.max_passes.map_or(usize::MAX, NonZeroUsize::get);
    let devices = catalogue.devices.iter();
    let text = match arguments.format {
        Format::Json => serde_json::to_string_pretty(&catalogue)? + "\n",
        Format::Table if shows_plan => {
            Vec::from_iter(devices.map(|device| plan(device, most))).join("\n")
        }
        Format::Table => Vec::from_iter(devices.map(listing)).join("\n"),
    };
    stdout::print(&text)?;
    let faults = arguments.max_passes.iter().flat_map(|most| {
        let devices = catalogue.devices.iter();
        devices.filter_map(|device| shortfall(device, most.get()))
    });
    Ok((faults.map(say).count() > 0).into())
}

fn read_catalogue(path: &Path) -> Result<Catalogue> {
    let json = text::read(path, LARGEST_CATALOGUE_MIB)?;
    Ok(Catalogue::parse(&json)?)
}

fn keep_devices(catalogue: &mut Catalogue, pattern: &Pattern) -> Result<()> {
    let names = catalogue
        .devices
        .iter()
        .map(|device| device.listing.device.as_str());
    let names = Vec::from_iter(names).join(", ");
    catalogue
        .devices
        .retain(|device| pattern.matches(&device.listing.device));
    ensure!(
        !catalogue.devices.is_empty(),
        "no device matches \"{}\"; there is {names}",
        pattern.as_str()
    );
    Ok(())
}

fn heading(device: &Device) -> String {
    let listing = &device.listing;
    format!("{} (GPU id {})", printable(&listing.device), listing.gpu_id)
}

fn listing(device: &Device) -> String {
    let mut counters: Vec<_> = device.listing.counters.iter().collect();
    let why_none = device
        .listing
        .no_hardware_counters
        .as_deref()
        .map(printable);
    let mut why_none = why_none.map_or_else(String::new, |reason| {
        format!("\nNo hardware counters: {reason}.\n")
    });
    for missing in &device.listing.missing_sensors {
        why_none += &format!("The card has {}.\n", printable(missing));
    }
    if counters.is_empty() {
        return format!("{}: no counters\n{why_none}", heading(device));
    }
    let all = &device.listing.counters;
    counters
        .sort_by_cached_key(|counter| all.iter().position(|other| other.group == counter.group));
    let row = |counter: &&Counter| {
        [
            counter.id.to_string(),
            counter.name.clone(),
            counter.value_type.to_string(),
            counter.unit.to_string(),
            counter.scope.to_string(),
            counter.description.clone(),
        ]
    };
    let group = |group: &[&Counter]| {
        let columns = ["id", "name", "type", "unit", "scope", "description"];
        let rows = table(columns, columns.len(), group.iter().map(row));
        let indented: String = rows.lines().map(|line| format!("  {line}\n")).collect();
        format!("\n{}\n{indented}", printable(&group[0].group))
    };
    let groups = counters.chunk_by(|a, b| a.group == b.group).map(group);
    format!(
        "{}\n{}{why_none}",
        heading(device),
        String::from_iter(groups)
    )
}

fn plan(device: &Device, most: usize) -> String {
    let plan = &device.plan;
    let bound = if plan.exact { "" } else { "at most " };
    let mut text = format!(
        "{}: {bound}{}\n",
        heading(device),
        count(plan.passes.len() as u64, "pass")
    );
    let mut line = |label: &str, ids: &[u32]| {
        if !ids.is_empty() {
            text += &format!("  {label}: {}\n", printable(&choice::names(device, ids)));
        }
    };
    for (number, pass) in (1..).zip(&plan.passes).take(most) {
        line(&format!("pass {number}"), pass);
    }
    line("left out", &plan.left_out(0..most));
    line("not even alone", &plan.impossible);
    if !plan.exact {
        text += "  Only the driver can tell whether fewer will do: plan on the machine with this GPU.\n";
    }
    text
}

/// Returns the reason if `most` passes do not collect everything.
fn shortfall(device: &Device, most: usize) -> Option<String> {
    let (name, plan) = (&device.listing.device, &device.plan);
    if plan.passes.len() > most {
        let needs = if plan.exact { "needs" } else { "may need" };
        let needed = count(plan.passes.len() as u64, "pass");
        return Some(format!(
            "{name} {needs} {needed}, and --max-passes is {most}"
        ));
    }
    impossible(device)
}

/// Returns a sentence on the counters that no pass can hold.
pub fn impossible(device: &Device) -> Option<String> {
    let (name, ids) = (&device.listing.device, &device.plan.impossible);
    let names = choice::names(device, ids);
    (!ids.is_empty()).then(|| format!("{name} cannot collect in one pass, even alone: {names}"))
}
