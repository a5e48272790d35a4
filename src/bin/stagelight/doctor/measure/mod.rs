//! `doctor --measure`: whether the layer's results are right on a device, and what they cost.

mod counters;
mod overhead;
mod timing;

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::Serialize;
use stagelight_analysis::text::{printable, table};
use stagelight_driver::inspect::Abilities;
use stagelight_driver::inspect::workloads::Workload;

use super::{Status, trial};
use overhead::FrameTime;

/// No new turn of frames starts after this long, which keeps a device under a minute.
const TIME_FOR_A_DEVICE: Duration = Duration::from_secs(25);

#[derive(Serialize)]
pub struct Measurement {
    /// This is an index into the diagnosis's devices.
    device: usize,
    #[serde(skip)]
    name: String,
    passed: bool,
    checks: Vec<Check>,
    frames: Vec<FrameTime>,
}

#[derive(Serialize)]
struct Check {
    subject: &'static str,
    status: Status,
    /// This is the figure that was judged, where there is one.
    value: Option<f64>,
    text: String,
}

impl Check {
    fn new(subject: &'static str, is_right: bool, value: f64, text: String) -> Self {
        Self {
            subject,
            status: if is_right { Status::Ok } else { Status::Fault },
            value: Some(value),
            text,
        }
    }

    fn not_made(subject: &'static str, status: Status, why: impl ToString) -> Self {
        Self {
            subject,
            status,
            value: None,
            text: why.to_string(),
        }
    }

    fn failed_to_run(subject: &'static str, error: &anyhow::Error) -> Self {
        Self::not_made(subject, Status::Fault, format!("{error:#}"))
    }
}

impl Measurement {
    pub fn of(device: usize, abilities: &Abilities) -> Self {
        let deadline = Instant::now() + TIME_FOR_A_DEVICE;
        let mut measurement = Self {
            device,
            name: abilities.name.clone(),
            passed: false,
            checks: Vec::new(),
            frames: Vec::new(),
        };
        match trial::alone(device, Workload::Sizing) {
            Ok(sized) => measurement.run_checks(abilities, sized.groups, deadline),
            Err(error) => measurement.add("workload", Err(error)),
        }
        measurement.passed = measurement.faults().count() == 0;
        measurement
    }

    fn run_checks(&mut self, abilities: &Abilities, groups: u32, deadline: Instant) {
        let device = self.device;
        self.add("durations", timing::on_one_queue(device, groups));
        self.add("queues", timing::on_all_queues(device, groups));
        self.add("counters", counters::check(device, abilities, groups));
        let overhead = overhead::frame_times(device, groups, deadline).map(|frames| {
            self.frames = frames;
            vec![overhead::judge(&self.frames)]
        });
        self.add("overhead", overhead);
    }

    fn add(&mut self, subject: &'static str, checks: Result<Vec<Check>>) {
        match checks {
            Ok(checks) => self.checks.extend(checks),
            Err(error) => self.checks.push(Check::failed_to_run(subject, &error)),
        }
    }

    /// Returns the subjects of the checks that failed.
    pub fn faults(&self) -> impl Iterator<Item = &'static str> {
        let failed = |check: &&Check| check.status == Status::Fault;
        self.checks.iter().filter(failed).map(|check| check.subject)
    }

    pub fn text(&self) -> String {
        let rows = self.checks.iter();
        let rows = rows.map(|check| [check.status.label(), check.subject, &check.text]);
        let mut parts = vec![
            format!("\nDevice {}: {}\n", self.device, printable(&self.name)),
            table(["", "check", "measured"], 3, rows),
        ];
        if !self.frames.is_empty() {
            parts.push(overhead::table(&self.frames));
        }
        parts.push(if self.passed {
            "Verdict: Stagelight's results are right on this device.\n".into()
        } else {
            format!(
                "Verdict: do not trust Stagelight's results on this device (failed: {}).\n\
                 Please report it as a bug, with the output of `stagelight doctor --measure \
                 --format json`.\n",
                Vec::from_iter(self.faults()).join(", ")
            )
        });
        parts.join("\n")
    }
}
