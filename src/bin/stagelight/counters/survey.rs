//! Asks this machine's drivers for their counters. Drivers can crash or hang, so a child does it.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use ash::vk;
use stagelight::counters::{Catalogue, Device, PlannedIds, Probe, Selection, plan};

use crate::probe::open_vulkan;

const PATIENCE: Duration = Duration::from_secs(60);
/// Starts the line of the answer, because drivers print too.
const ANSWER: &str = "stagelight-survey ";

type Answer = Result<Catalogue, String>;

/// All counters of every device, each with the driver's plan for `selection`.
pub fn survey(selection: &Selection) -> Result<Catalogue> {
    ask_child(selection).context("cannot list this machine's counters")
}

fn ask_child(selection: &Selection) -> Result<Catalogue> {
    let (mut question, output) = (tempfile::tempfile()?, tempfile::tempfile()?);
    serde_json::to_writer(&question, selection)?;
    question.rewind()?;
    let mut child = Command::new(std::env::current_exe()?)
        .arg("survey")
        .env("STAGELIGHT_DISABLE", "1")
        .stdin(question)
        .stdout(output.try_clone()?)
        .stderr(output.try_clone()?)
        .spawn()?;
    let status = wait(&mut child)?;
    let output = read_back(output)?;
    if let Some(answer) = output.lines().find_map(|it| it.strip_prefix(ANSWER)) {
        return serde_json::from_str::<Answer>(answer)?.map_err(|reason| anyhow!(reason));
    }
    let last_line = output.lines().rfind(|it| !it.trim().is_empty());
    let last_words = last_line.map_or_else(String::new, |it| format!(", after it printed: {it}"));
    match status {
        Some(status) => bail!("a Vulkan driver crashed ({status}){last_words}"),
        None => bail!("a Vulkan driver hung for {PATIENCE:?}{last_words}"),
    }
}

/// `None` if it had to be killed.
fn wait(child: &mut Child) -> Result<Option<ExitStatus>> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    child.kill()?;
    Ok(None)
}

fn read_back(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// The child's side.
pub fn answer() -> Result<u8> {
    let selection = serde_json::from_reader(std::io::stdin().lock())?;
    let answer = serde_json::to_string(&ask_drivers(&selection))?;
    println!("\n{ANSWER}{answer}");
    Ok(0)
}

fn ask_drivers(selection: &Selection) -> Answer {
    let (entry, instance) = open_vulkan(vk::API_VERSION_1_1)?;
    // SAFETY: the instance is live.
    let physical = unsafe { instance.enumerate_physical_devices() };
    let physical = physical.map_err(|error| format!("Vulkan finds no device: {error}"))?;
    let device = |physical| {
        // SAFETY: the instance is of Vulkan 1.1, owns the device, and outlives the probe.
        let probe = unsafe { Probe::new(&entry, &instance, physical) };
        let selected = selection.resolve(&probe.catalogue.counters).counters;
        let plan = PlannedIds::of(&plan(&selected, |ids| probe.passes(ids) == 1), true);
        Device {
            listing: probe.catalogue,
            plan,
        }
    };
    let devices: Vec<_> = physical.into_iter().map(device).collect();
    // SAFETY: the probes are gone.
    unsafe { instance.destroy_instance(None) };
    match devices.is_empty() {
        true => Err("Vulkan finds no device".into()),
        false => Ok(Catalogue::new(devices)),
    }
}
