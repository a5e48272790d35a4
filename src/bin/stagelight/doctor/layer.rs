//! Whether the layer loads and records, found out by trying.

use std::path::Path;

use anyhow::{Result, ensure};
use stagelight_driver::inspect::workloads::Workload;

use super::devices::can_be_timed;
use super::{Diagnosis, Trouble, trial};
use crate::internal::{self, Answer, Child};
use crate::layer::{DISABLE_VARIABLE, ENABLE_VARIABLE, Layer, installed};
use crate::options::LayerOptions;

/// The workload has one command buffer and one transfer.
const STAGES: usize = 2;

/// Examines the layer that `record` and `run` use.
pub fn examine(diagnosis: &mut Diagnosis) {
    let errors = crate::options::from_environment().1.errors;
    for error in &errors {
        diagnosis.fault(
            "settings",
            Trouble::new(error, "correct or remove that setting"),
        );
    }
    let unpacked = Layer::provide().map_err(|error| {
        let remedy = "point XDG_CACHE_HOME at a directory of your own from which programs may run";
        Trouble::new(format!("{error:#}"), remedy)
    });
    match unpacked.and_then(|layer| obstacle(&layer).map_or(Ok(layer), Err)) {
        Ok(layer) => diagnosis.ok("layer", format!("loads from {}", layer.library().display())),
        Err(trouble) => return diagnosis.fault("layer", trouble),
    }
    // `record` would refuse to start.
    if !errors.is_empty() {
        return;
    }
    for device in 0..diagnosis.devices.len() {
        match can_be_timed(&diagnosis.devices[device]).then(|| record(device)) {
            Some(Ok(())) => {
                diagnosis.ok("layer", format!("records on device {device}"));
                diagnosis.recording.push(device);
            }
            Some(Err(error)) => {
                let cause = format!("does not record on device {device}: {error:#}");
                let remedy = "if other programs run on this device, report this output as a bug";
                diagnosis.fault("layer", Trouble::new(cause, remedy));
            }
            None => {}
        }
    }
}

fn record(device: usize) -> Result<()> {
    let (_, trace) = trial::recorded(device, Workload::Transfer, &["--level=pass"])?;
    let stages = trace
        .queues()
        .iter()
        .flat_map(|queue| queue.stages())
        .count();
    ensure!(
        stages == STAGES,
        "the trace has {stages} of {STAGES} stages\n{}",
        trial::gaps(&trace).join("\n")
    );
    Ok(())
}

/// Examines the layer that `STAGELIGHT_ENABLE=1` gives.
pub fn examine_installation(diagnosis: &mut Diagnosis) {
    let all = installed();
    let Some(found) = all.first() else {
        let cause =
            format!("no; `record` and `run` work without, and {ENABLE_VARIABLE}=1 does not");
        return diagnosis.note("installed", Trouble::new(cause, "run `stagelight install`"));
    };
    let manifest = found.manifest.display();
    let enable = |child: &mut Child| _ = child.command.env(ENABLE_VARIABLE, "1");
    match why_not_loaded(&found.library, enable) {
        Some(Trouble { cause, remedy }) => {
            let trouble = Trouble::new(format!("{manifest} does not load: {cause}"), remedy);
            diagnosis.fault("installed", trouble);
        }
        None if found.is_this_build() => {
            diagnosis.ok(
                "installed",
                format!("{manifest} loads with {ENABLE_VARIABLE}=1"),
            );
        }
        None => {
            let cause = format!("{manifest} loads, but is of another build than this command");
            diagnosis.note(
                "installed",
                Trouble::new(cause, "install again to bring it up to date"),
            );
        }
    }
    if !all.iter().any(|found| found.suits_the_loader()) {
        let cause = "VK_INSTANCE_LAYERS needs a second manifest under loaders 1.3.234 to 1.3.246, \
                     and under no other";
        let remedy = "`stagelight install` adds or removes it";
        diagnosis.note("installed", Trouble::new(cause, remedy));
    }
    for hidden in all[1..]
        .iter()
        .filter(|other| !other.is_this_build() || !found.is_this_build())
    {
        let cause = format!("{} is hidden by the one above", hidden.manifest.display());
        diagnosis.note("installed", Trouble::new(cause, "uninstall one of them"));
    }
}

/// Returns the reason if a program would not load this layer.
pub fn obstacle(layer: &Layer) -> Option<Trouble> {
    let enable = |child: &mut Child| layer.enable(&mut child.command, &LayerOptions::default());
    why_not_loaded(&layer.library(), enable)
}

fn why_not_loaded(library: &Path, enable: impl FnOnce(&mut Child)) -> Option<Trouble> {
    let ask = || -> Result<Answer<Result<bool, String>>> {
        let mut child = Child::new(&[&internal::NAME, &"loads", &library])?;
        enable(&mut child);
        child.ask()
    };
    let debug = "VK_LOADER_DEBUG=layer shows what the loader does";
    let has_loaded = match ask() {
        Ok(Ok(has_loaded)) => has_loaded,
        Ok(Err(no_vulkan)) => return Some(Trouble::new(&no_vulkan, no_vulkan.remedy())),
        Err(error) => return Some(Trouble::new(format!("{error:#}"), debug)),
    };
    let mut switches = [DISABLE_VARIABLE, "VK_LOADER_LAYERS_DISABLE"].into_iter();
    Some(match has_loaded {
        Ok(true) => return None,
        Ok(false) => match switches.find(|name| std::env::var_os(name).is_some()) {
            Some(name) => Trouble::new(format!("{name} is set, and turns it off"), "unset it"),
            None => Trouble::new("the Vulkan loader passes it over", debug),
        },
        Err(cause) => Trouble::new(cause, "install it again, from a build for this system"),
    })
}
