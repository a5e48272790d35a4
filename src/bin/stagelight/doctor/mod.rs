//! `stagelight doctor`.

mod devices;
mod layer;
mod measure;
mod sampling;
mod traced;
mod trial;

use anyhow::Result;
use serde::Serialize;
use stagelight_analysis::json;
use stagelight_analysis::text::printable;
use stagelight_driver::inspect::Abilities;

use crate::stdout;
use measure::Measurement;

pub use layer::obstacle;

/// Check the loader, the devices, the layer and traced, and say how to mend each fault
///
/// It records a little work on each device. It exits with 1 if it finds a fault.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stagelight doctor\n  stagelight doctor --measure")]
pub struct Arguments {
    /// Also prove on each device that the times and counters are right, and measure the overhead
    ///
    /// It takes under a minute for each device.
    #[arg(long)]
    measure: bool,

    /// How to print the findings
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Ok,
    /// Something is missing that not everyone needs.
    Note,
    Fault,
}

impl Status {
    fn label(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Note => "note",
            Self::Fault => "FAULT",
        }
    }
}

#[derive(Serialize)]
struct Finding {
    status: Status,
    subject: String,
    text: String,
    remedy: Option<String>,
}

/// Something that is wrong, and what to do about it.
pub struct Trouble {
    pub cause: String,
    pub remedy: String,
}

impl Trouble {
    fn new(cause: impl ToString, remedy: impl ToString) -> Self {
        let (cause, remedy) = (cause.to_string(), remedy.to_string());
        Self { cause, remedy }
    }
}

#[derive(Default, Serialize)]
struct Diagnosis {
    faults: usize,
    findings: Vec<Finding>,
    devices: Vec<Abilities>,
    /// The layer has recorded on the devices with these indices, so they can be measured.
    #[serde(skip)]
    recording: Vec<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    measurements: Vec<Measurement>,
}

impl Diagnosis {
    fn ok(&mut self, subject: &str, text: impl ToString) {
        self.findings.push(Finding {
            status: Status::Ok,
            subject: subject.into(),
            text: text.to_string(),
            remedy: None,
        });
    }

    fn note(&mut self, subject: &str, trouble: Trouble) {
        self.add(Status::Note, subject, trouble);
    }

    fn fault(&mut self, subject: &str, trouble: Trouble) {
        self.faults += 1;
        self.add(Status::Fault, subject, trouble);
    }

    fn add(&mut self, status: Status, subject: &str, trouble: Trouble) {
        self.findings.push(Finding {
            status,
            subject: subject.into(),
            text: trouble.cause,
            remedy: Some(trouble.remedy),
        });
    }

    fn text(&self) -> String {
        let mut text = String::new();
        for finding in &self.findings {
            let status = finding.status.label();
            let remedy = finding.remedy.iter().map(|remedy| format!("→ {remedy}"));
            let mut margin = format!("{status:6} {:10}", finding.subject);
            for line in finding
                .text
                .lines()
                .map(printable)
                .chain(remedy.map(|remedy| printable(&remedy)))
            {
                text += &format!("{:17} {line}\n", std::mem::take(&mut margin));
            }
        }
        text
    }
}

pub fn doctor(arguments: Arguments) -> Result<u8> {
    let mut diagnosis = Diagnosis::default();
    let version = stagelight_format::link::VERSION;
    diagnosis.ok("command", format!("Stagelight {version}"));
    devices::examine(&mut diagnosis);
    if !diagnosis.devices.is_empty() {
        sampling::examine_sensors(&mut diagnosis);
        layer::examine(&mut diagnosis);
        layer::examine_installation(&mut diagnosis);
    }
    traced::examine(&mut diagnosis);
    sampling::examine_stacks(&mut diagnosis);
    // People read the findings, and then each device's results, while the next is measured.
    let is_text = matches!(arguments.format, Format::Text);
    if is_text {
        stdout::print(&diagnosis.text())?;
    }
    for &device in diagnosis.recording.iter().filter(|_| arguments.measure) {
        let measurement = Measurement::of(device, &diagnosis.devices[device]);
        if is_text {
            stdout::print(&measurement.text())?;
        }
        diagnosis.faults += measurement.faults().count();
        diagnosis.measurements.push(measurement);
    }
    if !is_text {
        stdout::print(&json::document("doctor", 1, &diagnosis)?)?;
    }
    Ok((diagnosis.faults > 0).into())
}
