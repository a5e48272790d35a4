//! A session of `traced`, run by Perfetto's own client, which knows every field of a config.

use std::io::{Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use rustix::process::{Pid, Signal};

use super::config_file::ConfigFile;
use crate::output::Output;
use crate::program::Children;
use crate::say;

/// `perfetto` would wait for ever for a data source that its producer cannot create.
const START_PATIENCE: Duration = Duration::from_secs(5);

pub struct SystemSession {
    pid: Pid,
    log: std::fs::File,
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

        let (pid, child) = children.start(&mut command)?;
        let mut session = Self { pid, log };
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

    pub fn pid(&self) -> Pid {
        self.pid
    }

    pub async fn stop(mut self, children: &mut Children) -> Result<()> {
        children.signal(self.pid, Signal::INT);
        match children.wait(self.pid, Duration::from_secs(60)).await {
            Some(0) => Ok(()),
            Some(_) => Err(self.failure("the session failed")),
            None => Err(self.failure("the session did not end")),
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
