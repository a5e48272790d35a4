//! The flight recorder: holds a recording's last seconds, and saves them when something happens.

mod past;
mod ring;
mod saves;
mod snapshot;

use std::collections::BTreeMap;
use std::fs::{self, File, Metadata};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use stagelight_analysis::text::{count, time};
use stagelight_protos::facts::Recording;
use stagelight_protos::stagelight::{Delivery, Frame};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::time::{Instant, sleep_until};

use super::marks::{self, Origin};
use super::report::append_facts;
use super::shaders::Shaders;
use super::unrecorded;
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
    /// The save is to hold what has arrived since this time.
    start: u64,
    cause: String,
}

pub struct FlightRecorder {
    ring: Ring,
    span: Duration,
    mib: u32,
    saves: Saves,
    /// Each save gets the owner and permissions of this file.
    model: Option<Metadata>,
    /// Processes that cannot be recorded leave their marks here.
    pub link_directory: PathBuf,
    /// Whether a frame that is under way may yet cause a save, and so must not expire.
    keeps_frames: bool,
    /// This is the longest frame that has been slow since the last save of one.
    slow_frame: Option<Frame>,
    /// So many submissions have been taken for hangs, and have not finished.
    open_hangs: usize,
    /// There were so many files of hangs when none was open.
    files_of_real_hangs: usize,
    pending: BTreeMap<Incident, Pending>,
    unsaved: BTreeMap<Incident, u64>,
    requests: Signal,
}

impl FlightRecorder {
    pub fn new(arguments: &Arguments, output: &Output, keeps_frames: bool) -> Result<Option<Self>> {
        let Some(span) = arguments.keep_last else {
            return Ok(None);
        };
        let nanoseconds = span.as_nanos().try_into().unwrap_or(u64::MAX);
        Ok(Some(Self {
            ring: Ring::new(nanoseconds, (arguments.keep_mib as usize) << 20),
            span,
            mib: arguments.keep_mib,
            saves: Saves::new(output.name.clone(), arguments.max_saves),
            model: output.model.clone(),
            link_directory: PathBuf::new(),
            keeps_frames,
            slow_frame: None,
            open_hangs: 0,
            files_of_real_hangs: 0,
            pending: BTreeMap::new(),
            unsaved: BTreeMap::new(),
            requests: signal(SignalKind::user_defined1())?,
        }))
    }

    pub fn add(&mut self, process: u32, packets: &[u8], delivery: &Delivery) -> io::Result<()> {
        self.ring.add(process, packets, boot_time())?;
        if let Some(frame) = delivery.slow_frame {
            frame.keep_if_longest(&mut self.slow_frame);
        }
        for trigger in &delivery.triggers {
            if trigger == Incident::SlowFrame.trigger() {
                self.note(Incident::SlowFrame, "a frame was slow".into());
            } else if trigger == Incident::Hang.trigger() {
                self.note_hang();
            } else if trigger == Incident::LongSubmission.trigger() {
                self.take_back_hang();
            }
        }
        // What led up to an incident must not expire while its save waits.
        let awaited = self.pending.values().map(|pending| pending.start);
        let open_frames = self.keeps_frames.then(|| self.ring.start_of_open_frames());
        let start = awaited
            .chain(open_frames)
            .fold(self.ring.span_start(), u64::min);
        self.ring.drop_before(start)
    }

    fn note_hang(&mut self) {
        if self.open_hangs == 0 {
            self.files_of_real_hangs = self.saves.count(Incident::Hang);
        }
        self.open_hangs += 1;
        self.note(
            Incident::Hang,
            "the GPU has stopped making progress, or was lost".into(),
        );
    }

    /// A file from the middle of a long submission would show a hang. One that shows the whole
    /// submission takes its place.
    fn take_back_hang(&mut self) {
        if self.open_hangs == 0 {
            return;
        }
        self.open_hangs -= 1;
        if self.open_hangs > 0 {
            return;
        }
        self.pending.remove(&Incident::Hang);
        for path in self
            .saves
            .withdraw(Incident::Hang, self.files_of_real_hangs)
        {
            if fs::remove_file(&path).is_ok() {
                say(format_args!(
                    "that was no hang, so {} is removed",
                    path.display()
                ));
            }
        }
        self.note(Incident::LongSubmission, "a submission was long".into());
    }

    pub fn note_gone(&mut self, process: u32, name: &str, complete: bool) {
        self.ring.note_gone(process);
        if !complete {
            self.note(Incident::Crash, format!("{name} ended abruptly"));
        }
    }

    fn note(&mut self, incident: Incident, cause: String) {
        let mut start = self.ring.span_start();
        if let (Incident::SlowFrame, Some(frame)) = (incident, self.slow_frame) {
            start = start.min(frame.start_ns);
        }
        let pending = self.pending.entry(incident).or_insert_with(|| Pending {
            start,
            due: Instant::now() + incident.aftermath(),
            time: boot_time(),
            cause,
        });
        pending.start = pending.start.min(start);
    }

    pub async fn save_when_due(&mut self, shaders: &Shaders) {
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
            Some(incident) = due => self.save(incident, shaders),
            _ = self.requests.recv() => self.note(Incident::Signal, "record got SIGUSR1".into()),
        }
    }

    /// A failure is no reason to end the recording.
    fn save(&mut self, incident: Incident, shaders: &Shaders) {
        let Some(mut pending) = self.pending.remove(&incident) else {
            return;
        };
        if self.ring.is_empty() {
            return say(format_args!(
                "{}, but nothing is recorded yet",
                pending.cause
            ));
        }
        let frame = self.slow_frame.take_if(|_| incident == Incident::SlowFrame);
        let frame = frame.map_or(0, |frame| frame.duration_ns);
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
            let mut output = Output::create_like(&path, self.model.clone())?;
            let trigger = Some((incident.trigger(), pending.time));
            let contents = self.ring.save(output.file()?, pending.start, trigger)?;
            let unrecorded = unrecorded::read(&self.link_directory).into_iter();
            let facts = Recording {
                unrecorded: unrecorded.map(|(_, process)| process).collect(),
                ..Recording::default()
            };
            // The ring has kept the notes that the processes wrote.
            append_facts(output.file()?, &facts, &[], shaders.facts(true))?;
            if contents.has_frames {
                marks::add(&mut output, Origin::FlightRecorder);
            }
            output.save().map(|()| contents)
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

    pub fn finish(mut self, file: File, cause: &str, shaders: &Shaders) -> io::Result<()> {
        // A crash that has ended the recording is what the last file shows.
        self.pending.remove(&Incident::Crash);
        for incident in Vec::from_iter(self.pending.keys().copied()) {
            self.save(incident, shaders);
        }
        for (incident, &times) in &self.unsaved {
            let saves = count(times, &format!("{} save", incident.tag()));
            say(format_args!("skipped {saves}; --max-saves allows more"));
        }
        if !self.ring.is_empty() {
            let span = humantime::format_duration(self.span);
            say(format_args!("{cause}: saving the last {span}"));
            self.warn_if_shortened(&self.ring.save(file, self.ring.span_start(), None)?);
        }
        Ok(())
    }
}

/// Returns the time on the trace's clock, in nanoseconds.
fn boot_time() -> u64 {
    let now = rustix::time::clock_gettime(rustix::time::ClockId::Boottime);
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
