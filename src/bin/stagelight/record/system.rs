//! A session of `traced`, run by Perfetto's own client, which knows every field of a config.

use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use rustix::process::{Pid, Signal};

use super::config_file::ConfigFile;
use crate::output::Output;
use crate::program::Children;
use crate::say;
use crate::trigger::Traced;

/// `perfetto` would wait for ever for a data source that its producer cannot create.
const START_PATIENCE: Duration = Duration::from_secs(5);
/// `perfetto` may write nothing for this long after it was told to end.
const END_PATIENCE: Duration = Duration::from_secs(60);

pub struct SystemSession {
    pid: Pid,
    log: std::fs::File,
    /// The config's `duration_ms` cannot have ended the session before this time.
    time_up: Option<Instant>,
    has_triggers: bool,
    trace: PathBuf,
}

/// Says why a session has ended without being asked to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SessionEnd {
    TimeUp,
    Trigger,
    /// `perfetto` has failed.
    Failure,
    /// `perfetto` reports success, although nothing in the config has asked for the end.
    Early,
    TracedStopped,
}

impl SystemSession {
    /// Returns once the data sources have started, or have had their time.
    pub fn start(config: &ConfigFile, output: &Output, children: &mut Children) -> Result<Self> {
        let help = Command::new("perfetto").arg("--help").output();
        let help = help.context("--system needs Perfetto's `perfetto` command on the PATH")?;
        let notifies =
            String::from_utf8_lossy(&[help.stdout, help.stderr].concat()).contains("--notify-fd");

        let mut command = Command::new("perfetto");
        let mut input = tempfile::tempfile()?;
        input.write_all(match config {
            ConfigFile::Text(text) => {
                command.arg("--txt");
                text.as_bytes()
            }
            ConfigFile::Binary(bytes) => bytes,
        })?;
        input.rewind()?;
        command.args(["-c", "-", "-o"]).arg(output.partial_path());
        if notifies {
            command.args(["--notify-fd", "1"]);
        }
        let log = tempfile::tempfile()?;
        command
            .stdin(input)
            .stdout(Stdio::piped())
            .stderr(log.try_clone()?);
        // Ctrl-C is for us to act on, and the session must not outlive us.
        command.process_group(0);
        let end_with_parent = || {
            Ok(rustix::process::set_parent_process_death_signal(Some(
                Signal::TERM,
            ))?)
        };
        #[expect(unsafe_code, reason = "only the child can ask for this")]
        // SAFETY: the closure makes one system call, which is safe after a fork.
        unsafe {
            command.pre_exec(end_with_parent)
        };

        let known = config.parse_known_fields().unwrap_or_default();
        let duration = known.duration_ms.filter(|&milliseconds| milliseconds > 0);
        let time_up = duration.map(|limit| Instant::now() + Duration::from_millis(limit.into()));
        let (pid, child) = children.start(&mut command)?;
        let mut session = Self {
            pid,
            log,
            time_up,
            trace: output.partial_path().into(),
            has_triggers: known.trigger_config.is_some(),
        };
        if !notifies {
            return Ok(session);
        }
        let mut pipe = child.stdout.context("no pipe")?;
        let (sender, started) = mpsc::channel();
        // It keeps the pipe open for an answer that comes late.
        std::thread::Builder::new().spawn(move || {
            let mut status = [0];
            _ = sender.send(pipe.read_exact(&mut status).is_ok() && status == [0]);
        })?;
        match started.recv_timeout(START_PATIENCE) {
            Ok(true) => {}
            Ok(false) => return Err(session.failure("the session did not start")),
            Err(_) => say(format_args!(
                "warning: a data source has not started after {START_PATIENCE:?}, so the trace may \
                 lack it; linux.ftrace needs a traced_probes with access to tracefs"
            )),
        }
        Ok(session)
    }

    /// When the service refuses a config, `perfetto` removes the file, and exits with 0.
    fn was_refused(&self) -> bool {
        !self.trace.exists()
    }

    /// Returns `None` while the session runs.
    pub fn end(&self, children: &Children) -> Option<SessionEnd> {
        Some(if children.exit_code(self.pid)? != 0 {
            SessionEnd::Failure
        } else if self.time_up.is_some_and(|time| Instant::now() >= time) {
            SessionEnd::TimeUp
        } else if !Traced::answers() {
            SessionEnd::TracedStopped
        } else if self.was_refused() {
            SessionEnd::Failure
        } else if self.has_triggers {
            SessionEnd::Trigger
        } else {
            SessionEnd::Early
        })
    }

    pub async fn stop(mut self, children: &mut Children) -> Result<()> {
        match self.end(children) {
            Some(SessionEnd::TracedStopped) => bail!("the trace ends early: traced has stopped"),
            Some(SessionEnd::Early) => bail!(
                "the trace ends early: traced has ended the session, as it does at \
                 max_file_size_bytes or on a full disk"
            ),
            _ => {}
        }
        // Until traced has noticed that a program is gone, it would wait 5 s for that to flush.
        // Once it has answered us, it has.
        Traced::answers();
        children.signal(self.pid, Signal::INT);
        match self.await_end(children).await {
            Some(_) if self.was_refused() => Err(self.failure("the session did not start")),
            Some(0) => Ok(()),
            Some(_) => Err(self.failure("the session failed")),
            None => Err(self.failure("the session did not end")),
        }
    }

    /// A large buffer takes minutes to arrive, so only a trace that has stopped growing is given up.
    async fn await_end(&self, children: &mut Children) -> Option<u8> {
        let length = || self.trace.metadata().map_or(0, |file| file.len());
        loop {
            let (before, since) = (length(), Instant::now());
            let code = children.wait(self.pid, END_PATIENCE).await;
            let was_interrupted = since.elapsed() < END_PATIENCE;
            if code.is_some() || was_interrupted || length() == before {
                return code;
            }
        }
    }

    fn failure(&mut self, what: &str) -> anyhow::Error {
        let mut log = Vec::new();
        _ = self
            .log
            .rewind()
            .and_then(|()| self.log.read_to_end(&mut log));
        anyhow!(
            "{what}\nperfetto said:\n{}",
            String::from_utf8_lossy(&log).trim_end()
        )
    }
}
