//! The flight recorder: holds a recording's last seconds, and saves them when something happens.

mod past;
mod ring;
mod saves;
mod snapshot;

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use stagelight_analysis::text::{count, time};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep_until};

use crate::output::Output;
use crate::say;
use ring::{Contents, Ring};
use saves::{Destination, Incident, Saves};

#[derive(clap::Args)]
#[command(next_help_heading = "Flight recorder")]
#[group(id = "flight")]
pub struct Arguments {
    /// Keep only this much of the end (such as 10s). Also save it on SIGUSR1, a hang or a slow
    /// frame
    #[arg(long, value_name = "TIME", value_parser = super::parse_duration)]
    pub keep_last: Option<Duration>,
    /// The most memory that the kept time may take
    #[arg(
        long,
        value_name = "MIB",
        default_value_t = 256,
        requires = "keep_last"
    )]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    keep_mib: u32,
    /// The most files for each of hangs, slow frames and crashes
    #[arg(long, value_name = "N", default_value_t = 5, requires = "keep_last")]
    max_saves: usize,
}

/// An incident whose save is waiting for its aftermath.
struct Pending {
    due: Instant,
    /// The incident happened at this time on the trace's clock.
    time: u64,
    cause: String,
}

pub struct FlightRecorder {
    ring: Ring,
    span: Duration,
    mib: u32,
    saves: Saves,
    pending: BTreeMap<Incident, Pending>,
    unsaved: BTreeMap<Incident, u64>,
    requests: Signal,
}

impl FlightRecorder {
    pub fn new(arguments: &Arguments, output: &Path) -> Result<Option<Self>> {
        let Some(span) = arguments.keep_last else {
            return Ok(None);
        };
        let nanoseconds = span.as_nanos().try_into().unwrap_or(u64::MAX);
        Ok(Some(Self {
            ring: Ring::new(nanoseconds, (arguments.keep_mib as usize) << 20),
            span,
            mib: arguments.keep_mib,
            saves: Saves::new(output.into(), arguments.max_saves),
            pending: BTreeMap::new(),
            unsaved: BTreeMap::new(),
            requests: signal(SignalKind::user_defined1())?,
        }))
    }

    pub fn add(&mut self, process: u32, packets: &[u8], triggers: &[String]) -> io::Result<()> {
        self.ring.add(process, packets, boot_time())?;
        // What led up to an incident must not expire while its save waits.
        if self.pending.is_empty() {
            self.ring.drop_expired()?;
        }
        for (incident, cause) in [
            (Incident::Hang, "the GPU hung or was lost"),
            (Incident::SlowFrame, "a frame was slow"),
        ] {
            if triggers.iter().any(|name| name == incident.trigger()) {
                self.note(incident, cause.into());
            }
        }
        Ok(())
    }

    pub fn note_gone(&mut self, process: u32, name: &str, complete: bool) {
        self.ring.note_gone(process);
        if !complete {
            self.note(Incident::Crash, format!("{name} ended abruptly"));
        }
    }

    fn note(&mut self, incident: Incident, cause: String) {
        self.pending.entry(incident).or_insert_with(|| Pending {
            due: Instant::now() + incident.aftermath(),
            time: boot_time(),
            cause,
        });
    }

    pub async fn save_when_due(&mut self) {
        let next = self
            .pending
            .iter()
            .map(|(&incident, save)| (save.due, incident))
            .min();
        let due = async {
            let (due, incident) = next?;
            sleep_until(due).await;
            Some(incident)
        };
        tokio::select! {
            Some(incident) = due => self.save(incident),
            _ = self.requests.recv() => self.note(Incident::Signal, "record got SIGUSR1".into()),
        }
    }

    /// A failure is no reason to end the recording.
    fn save(&mut self, incident: Incident) {
        let Some(mut pending) = self.pending.remove(&incident) else {
            return;
        };
        if self.ring.is_empty() {
            return say(format_args!(
                "{}, but nothing is recorded yet",
                pending.cause
            ));
        }
        let mut frame = 0;
        if incident == Incident::SlowFrame {
            frame = std::mem::take(&mut self.ring.longest_frame);
        }
        if frame > 0 {
            pending.cause = format!("a frame took {}", time(frame));
        }
        let (path, remark) = match self.saves.destination(incident, frame) {
            Some(Destination::New(path)) => (path, String::new()),
            Some(Destination::Over(path, milder)) => {
                (path, format!(", in place of one of {}", time(milder)))
            }
            None => return *self.unsaved.entry(incident).or_default() += 1,
        };
        let write = || {
            let output = Output::create(&path)?;
            let trigger = Some((incident.trigger(), pending.time));
            let contents = self.ring.save(output.file()?, trigger)?;
            output.save(false).map(|_| contents)
        };
        let (cause, name) = (&pending.cause, path.display());
        match write() {
            Ok(contents) => {
                let stages = count(contents.stages, "stage");
                say(format_args!("{cause}: wrote {name}{remark}: {stages}"));
                self.warn_if_shortened(&contents);
                self.saves.note(incident, path, frame);
            }
            Err(error) => say(format_args!(
                "{cause}, but {name} was not written: {error:#}"
            )),
        }
    }

    fn warn_if_shortened(&self, contents: &Contents) {
        if let Some(covered) = contents.shortened_to {
            say(format_args!(
                "only the last {} of {} fit into {} MiB; --keep-mib allows more",
                time(covered),
                humantime::format_duration(self.span),
                self.mib
            ));
        }
    }

    pub fn finish(mut self, file: File, cause: &str) -> io::Result<()> {
        // A crash that has ended the recording is what the last file shows.
        self.pending.remove(&Incident::Crash);
        for incident in Vec::from_iter(self.pending.keys().copied()) {
            self.save(incident);
        }
        for (incident, &times) in &self.unsaved {
            let saves = count(times, &format!("{} save", incident.tag()));
            say(format_args!("skipped {saves}; --max-saves allows more"));
        }
        if !self.ring.is_empty() {
            self.ring.drop_expired()?;
            let span = humantime::format_duration(self.span);
            say(format_args!("{cause}: saving the last {span}"));
            self.warn_if_shortened(&self.ring.save(file, None)?);
        }
        Ok(())
    }
}

/// Returns the time on the trace's clock, in nanoseconds.
fn boot_time() -> u64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
