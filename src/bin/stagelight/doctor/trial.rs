//! Runs a built-in workload on one device, in a process of its own.

use anyhow::{Context, Result, anyhow};
use stagelight_analysis::Trace;
use stagelight_driver::inspect::workloads::{Observed, Workload};

use crate::internal::{self, Child};

/// Runs the workload without the layer.
pub fn alone(device: usize, workload: Workload) -> Result<Observed> {
    let child = Child::new(&[&internal::NAME, &"workload", &device.to_string()])?;
    observe(child.without_layer(), workload)
}

/// Runs the workload with the layer, and with no session.
pub fn untraced(device: usize, workload: Workload) -> Result<Observed> {
    under(Child::new(&[&"run"])?, device, workload)
}

/// Runs the workload under `record` with these flags, as a user would.
pub fn recorded(device: usize, workload: Workload, flags: &[&str]) -> Result<(Observed, Trace)> {
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("doctor.pftrace");
    let mut child = Child::new(&[&"record", &"--duration=30s", &"-o", &path])?;
    child.command.args(flags);
    let observed = under(child, device, workload)?;
    let trace = Trace::open(&path).context("it left no trace")?;
    Ok((observed, trace))
}

fn under(mut launcher: Child, device: usize, workload: Workload) -> Result<Observed> {
    launcher.command.arg("--").arg(std::env::current_exe()?);
    (launcher.command).args([internal::NAME, "workload", &device.to_string()]);
    observe(launcher, workload)
}

fn observe(child: Child, workload: Workload) -> Result<Observed> {
    let answer: Result<Observed, String> = child.with_input(&workload)?.ask_and_succeed()?;
    answer.map_err(|error| anyhow!("the workload failed: {error}"))
}

/// Says what a trace is known to lack.
pub fn gaps(trace: &Trace) -> Vec<String> {
    [trace.faults(), trace.integrity().notes()].concat()
}
