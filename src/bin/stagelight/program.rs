//! The user's program: starts it, passes signals on to it, and learns how it ended.

use std::collections::HashMap;
use std::ffi::OsString;
use std::ops::ControlFlow::{self, Break, Continue};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{self, Pid, Signal, WaitId, WaitIdOptions, WaitOptions, WaitStatus};
use tokio::signal::unix::{self, SignalKind};

use crate::signals;

/// A command line, after `--`.
#[derive(clap::Args)]
pub struct CommandLine {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
    pub words: Vec<OsString>,
}

impl CommandLine {
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        signals::pass_on_inherited(&mut command);
        command
    }
}

pub enum Event {
    /// One of our children has ended.
    Ended,
    /// We were asked to end.
    Signal(Signal),
}

/// Our child processes, and the signals that we get.
pub struct Children {
    /// This has each child that we started, with its status once it has ended.
    started: HashMap<Pid, Option<WaitStatus>>,
    ended: unix::Signal,
    requests: [unix::Signal; 4],
}

/// A shell adds the signal's number to this.
const KILLED: i32 = 128;
const REQUESTS: [Signal; 4] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];

impl Children {
    pub fn new() -> Result<Self> {
        signals::prepare()?;
        let [a, b, c, d] = REQUESTS.map(listen);
        Ok(Self {
            started: HashMap::new(),
            ended: listen(Signal::CHILD)?,
            requests: [a?, b?, c?, d?],
        })
    }

    pub fn start(&mut self, command: &mut Command) -> Result<(Pid, std::process::Child)> {
        let program = command.get_program().display().to_string();
        let child = command
            .spawn()
            .with_context(|| format!("cannot run {program}"))?;
        let pid = Pid::from_child(&child);
        // Arguments and variables can hold secrets, so they stay out of the diagnostics.
        tracing::info!(program, pid = child.id(), "started a program");
        self.started.insert(pid, None);
        Ok((pid, child))
    }

    pub async fn event(&mut self) -> Event {
        let [a, b, c, d] = &mut self.requests;
        loop {
            let signal = tokio::select! {
                biased;
                _ = a.recv() => REQUESTS[0],
                _ = b.recv() => REQUESTS[1],
                _ = c.recv() => REQUESTS[2],
                _ = d.recv() => REQUESTS[3],
                _ = self.ended.recv() => break,
            };
            if !signals::is_to_be_ignored(signal) {
                return Event::Signal(signal);
            }
        }
        self.reap();
        Event::Ended
    }

    /// Runs `work` on another thread. On a signal it gives the exit code at once, so that the
    /// caller can remove a half-written file.
    pub async fn until_signal<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> Result<ControlFlow<u8, T>> {
        let (sender, mut outcome) = tokio::sync::oneshot::channel();
        std::thread::Builder::new().spawn(move || _ = sender.send(work()))?;
        loop {
            tokio::select! {
                outcome = &mut outcome => return outcome?.map(Continue),
                event = self.event() => if let Event::Signal(signal) = event {
                    return Ok(Break(killed_by(signal)));
                },
            }
        }
    }

    /// Reaps our children, and the orphans that `record` adopts.
    fn reap(&mut self) {
        while let Ok(Some((pid, status))) = process::wait(WaitOptions::NOHANG) {
            if let Some(slot @ None) = self.started.get_mut(&pid) {
                tracing::debug!(pid = pid.as_raw_nonzero(), ?status, "a program has ended");
                *slot = Some(status);
            }
        }
    }

    /// Returns the status as a shell reports it: 128 plus the signal for one that was killed.
    pub fn exit_code(&self, pid: Pid) -> Option<u8> {
        let status = (*self.started.get(&pid)?)?;
        let killed = || Some(KILLED + self.fatal_signal(pid)?);
        Some(status.exit_status().or_else(killed)? as u8)
    }

    /// Returns the number of the signal that ended the child.
    pub fn fatal_signal(&self, pid: Pid) -> Option<i32> {
        (*self.started.get(&pid)?)?.terminating_signal()
    }

    pub fn signal(&self, pid: Pid, signal: Signal) {
        if self.exit_code(pid).is_none() {
            let sent = process::kill_process(pid, signal);
            tracing::debug!(
                pid = pid.as_raw_nonzero(),
                ?signal,
                ?sent,
                "signalled a program"
            );
        }
    }

    /// Waits for `pid` to end, and gives up after `limit` or on a signal.
    pub async fn wait(&mut self, pid: Pid, limit: Duration) -> Option<u8> {
        let waiting = async {
            while self.exit_code(pid).is_none() && matches!(self.event().await, Event::Ended) {}
        };
        _ = tokio::time::timeout(limit, waiting).await;
        self.exit_code(pid)
    }

    /// Whether any child is left in our process group. Daemons leave it.
    pub fn any_left(&mut self) -> bool {
        self.reap();
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        process::waitid(WaitId::Pgid(None), options).is_ok()
    }
}

/// Keeps a signal that asks for something we cannot do from ending us.
pub fn decline(request: Signal, answer: &'static str) -> Result<()> {
    let mut requests = listen(request)?;
    tokio::spawn(async move {
        while requests.recv().await.is_some() {
            crate::say(answer);
        }
    });
    Ok(())
}

fn listen(signal: Signal) -> std::io::Result<unix::Signal> {
    unix::signal(SignalKind::from_raw(signal.as_raw()))
}

/// Returns the exit code of a process that this signal ends.
pub fn killed_by(signal: Signal) -> u8 {
    (KILLED + signal.as_raw()) as u8
}
