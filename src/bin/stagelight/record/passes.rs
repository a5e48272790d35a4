//! The counters of a recording: checks them, and decides how often the program runs.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::num::NonZeroUsize;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use stagelight_analysis::text::count;
use stagelight_format::counters::Device;
use stagelight_format::link::{self, Source};

use super::config::Config;
use super::counter_source;
use crate::counters::{self, choice, survey::survey};
use crate::say;

#[derive(clap::Args)]
#[command(next_help_heading = "Counters")]
#[group(id = "passes")]
pub struct Arguments {
    /// GPU counters: names, globs, groups or ids with commas between, or @FILE with one on each
    /// line
    #[arg(long, value_name = "LIST")]
    pub counters: Vec<String>,
    /// Allow up to this many runs of the program, if the hardware cannot count all in one
    #[arg(long, value_name = "N", conflicts_with_all = ["system", "keep_last"])]
    max_passes: Option<NonZeroUsize>,
}

pub struct Passes {
    /// These devices have a selected counter.
    devices: Vec<Device>,
    /// The passes that may be collected, counted from 0.
    allowed: Range<usize>,
    /// Whether `--max-passes` would be accepted.
    may_rerun: bool,
}

impl Arguments {
    pub fn files(&self) -> impl Iterator<Item = &OsStr> {
        self.counters
            .iter()
            .filter_map(|list| list.strip_prefix('@').map(OsStr::new))
    }
}

impl Passes {
    /// Adds the counters to `config` and plans their passes, or returns `None` if none is asked for.
    pub fn plan(all: &super::Arguments, config: &mut Config) -> Result<Option<Self>> {
        let arguments = &all.passes;
        let Some(source) = counter_source::add_to(config, choice::read(&arguments.counters)?)?
        else {
            ensure!(
                arguments.max_passes.is_none(),
                "--max-passes needs counters, from --counters or the config"
            );
            return Ok(None);
        };
        let selection = counter_source::selection(&source);
        let mut catalogue = survey(&selection)?;
        choice::check(&selection, &catalogue)?;
        let mut devices = std::mem::take(&mut catalogue.devices);
        for device in &mut devices {
            device.narrow_to(&selection);
        }
        let impossible: Vec<_> = devices.iter().filter_map(counters::impossible).collect();
        devices.retain(|device| !device.plan.passes.is_empty());
        if devices.is_empty() {
            bail!("{}", impossible.join("\n"));
        }
        impossible.iter().for_each(say);

        let mut settings = all.options.settings()?;
        link::apply_config(&source, &mut settings);
        let first = settings.counter_pass as usize - 1;
        let most = arguments.max_passes.map_or(1, NonZeroUsize::get);
        let has_stages = config.may_enable(Source::Stages);
        ensure!(
            most == 1 || has_stages,
            "--max-passes joins runs by their stages: add {:?} to the config",
            Source::Stages.names()[0]
        );
        let passes = Self {
            may_rerun: has_stages && !all.system && all.flight.keep_last.is_none(),
            devices,
            allowed: first..first.saturating_add(most),
        };
        let needed = passes.needed();
        ensure!(
            first < needed,
            "there is no pass {}: these counters take {}",
            first + 1,
            count(needed as u64, "pass")
        );
        // A config would override the variable by which each run is told its pass.
        settings.counter_pass = 0;
        link::apply_config(&source, &mut settings);
        let config_sets_pass = settings.counter_pass != 0;
        ensure!(
            most == 1 || first == 0 && !config_sets_pass,
            "--max-passes chooses each run's counter_pass; drop one of the two"
        );
        Ok(Some(passes))
    }

    fn needed(&self) -> usize {
        let needs = self.devices.iter().map(|device| device.plan.passes.len());
        needs.max().unwrap_or(0)
    }

    pub fn devices(&self) -> &[Device] {
        &self.devices
    }

    /// Forgets the devices on which the program did no work.
    pub fn keep_devices(&mut self, gpu_ids: &BTreeSet<i32>) {
        self.devices
            .retain(|device| gpu_ids.contains(&device.listing.gpu_id));
    }

    /// Returns how often the program is to run in all.
    pub fn runs(&self) -> usize {
        self.allowed
            .end
            .min(self.needed())
            .saturating_sub(self.allowed.start)
    }

    fn collected(&self, runs: usize) -> Range<usize> {
        self.allowed.start..self.allowed.start + runs
    }

    /// Returns the names of the counters that this many runs leave out on any device.
    pub fn left_out(&self, runs: usize) -> BTreeSet<&str> {
        let counters = self.devices.iter().flat_map(|device| {
            let ids = device.plan.left_out(self.collected(runs));
            ids.into_iter().filter_map(|id| device.counter(id))
        });
        counters.map(|counter| counter.name.as_str()).collect()
    }

    pub fn say_what_is_left_out(&self, runs: usize) {
        for device in &self.devices {
            let left_out = device.plan.left_out(self.collected(runs));
            let needed = device.plan.passes.len();
            let remedy = if self.allowed.len() >= needed {
                "not all were run".into()
            } else if self.may_rerun {
                format!("--max-passes {needed} runs the program once for each")
            } else {
                "--counter-pass chooses which one to collect".into()
            };
            if !left_out.is_empty() {
                say(format_args!(
                    "{} needs {needed} passes; {remedy}. Left out: {}",
                    device.listing.device,
                    choice::names(device, &left_out)
                ));
            }
        }
    }
}
