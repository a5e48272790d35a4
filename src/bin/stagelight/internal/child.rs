//! Drivers can crash or hang, so the command lets a child call them.

use std::ffi::OsStr;
use std::io::{Read, Seek};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::layer::DISABLE_VARIABLE;

const PATIENCE: Duration = Duration::from_secs(60);
/// This starts the line of the answer, because drivers print too.
const ANSWER: &str = "stagelight-answer ";

pub struct Child {
    pub command: Command,
}

struct Output {
    /// This is `None` if the child had to be killed.
    status: Option<ExitStatus>,
    /// This holds both its stdout and its stderr.
    text: String,
}

impl Child {
    /// Prepares to run this command again, with these arguments.
    pub fn new(arguments: &[&dyn AsRef<OsStr>]) -> Result<Self> {
        let mut command = Command::new(std::env::current_exe()?);
        command.args(arguments).stdin(Stdio::null());
        command.env_remove(stagelight_format::link::SOCKET_VARIABLE);
        Ok(Self { command })
    }

    pub fn without_layer(mut self) -> Self {
        self.command.env(DISABLE_VARIABLE, "1");
        self
    }

    pub fn with_input(mut self, input: &impl Serialize) -> Result<Self> {
        let mut file = tempfile::tempfile()?;
        serde_json::to_writer(&file, input)?;
        file.rewind()?;
        self.command.stdin(file);
        Ok(self)
    }

    fn run(mut self) -> Result<Output> {
        let mut file = tempfile::tempfile()?;
        let command = self.command.stdout(file.try_clone()?);
        let mut child = command.stderr(file.try_clone()?).spawn()?;
        let start = Instant::now();
        let mut status = None;
        while status.is_none() && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(2));
            status = child.try_wait()?;
        }
        if status.is_none() {
            child.kill()?;
        }
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        let text = String::from_utf8_lossy(&bytes).into_owned();
        let request = self.command.get_args();
        tracing::debug!(?request, ?status, "a child has called the drivers");
        tracing::trace!(printed = text);
        Ok(Output { status, text })
    }

    /// Runs the child, and returns what it passes to [`answer`].
    pub fn ask<T: DeserializeOwned>(self) -> Result<T> {
        self.run()?.answer()
    }

    /// Asks a child that must also end well, since a crash after its answer may be the layer's.
    pub fn ask_and_succeed<T: DeserializeOwned>(self) -> Result<T> {
        let output = self.run()?;
        let said = output.text.lines().filter(|line| !line.starts_with(ANSWER));
        let said = Vec::from_iter(said).join("\n");
        match output.status {
            Some(status) if status.success() => output.answer(),
            Some(status) => bail!("the test ended with {status}\n{}", said.trim()),
            None => bail!("the test hung\n{}", said.trim()),
        }
    }
}

impl Output {
    fn answer<T: DeserializeOwned>(self) -> Result<T> {
        let Self { status, text } = self;
        if let Some(answer) = text.lines().find_map(|line| line.strip_prefix(ANSWER)) {
            return Ok(serde_json::from_str(answer)?);
        }
        let last_line = text.lines().rfind(|line| !line.trim().is_empty());
        let last_words =
            last_line.map_or_else(String::new, |line| format!(", after it printed: {line}"));
        match status {
            Some(status) => bail!("a Vulkan driver crashed ({status}){last_words}"),
            None => bail!("a Vulkan driver hung for {PATIENCE:?}{last_words}"),
        }
    }
}

pub fn answer(answer: impl Serialize) -> Result<()> {
    println!("\n{ANSWER}{}", serde_json::to_string(&answer)?);
    Ok(())
}
