//! A test's side of the conversation with a program. A program that hangs fails the test.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::workload::{FACT, PAUSED};

/// Only ever reached by a hang.
pub(super) const PATIENCE: Duration = Duration::from_secs(180);

/// Polls until `probe` gives something.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Dropping it kills the program and all that it started.
pub struct Running {
    child: Child,
    lines: Receiver<String>,
    stdout: String,
    stderr: std::fs::File,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let stderr = tempfile::tempfile().unwrap();
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .process_group(0);
        let spawned = command.stderr(stderr.try_clone().unwrap()).spawn();
        let mut child =
            spawned.unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
        let (sender, lines) = mpsc::channel();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || {
            let mut lines = stdout.split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Self {
            child,
            lines,
            stdout: String::new(),
            stderr,
        }
    }

    pub fn pid(&self) -> i32 {
        self.child.id() as i32
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: the process is our child, and has not been reaped.
        assert_eq!(unsafe { libc::kill(self.pid(), signal) }, 0);
    }

    /// Waits until the workload has called `pause(step)`.
    #[track_caller]
    pub fn reach(&mut self, step: &str) {
        while let Ok(line) = self.lines.recv_timeout(PATIENCE) {
            self.stdout += &format!("{line}\n");
            if line.strip_prefix(PAUSED) == Some(step) {
                return;
            }
        }
        // The pipe closes a moment before the process can be reaped.
        std::thread::sleep(Duration::from_millis(100));
        let status = self.status();
        panic!(
            "{step:?} was not reached, and the status is {status:?}:\n{}{}",
            self.stdout.clone(),
            self.read_stderr()
        );
    }

    pub fn send(&mut self, input: &[u8]) {
        self.child.stdin.as_mut().unwrap().write_all(input).unwrap();
    }

    /// Sends a line, and waits for the next that the program prints.
    #[track_caller]
    pub fn ask(&mut self, line: &str) -> String {
        self.send(format!("{line}\n").as_bytes());
        match self.lines.recv_timeout(PATIENCE) {
            Ok(answer) => answer,
            Err(_) => panic!("no answer:\n{}", self.read_stderr()),
        }
    }

    pub fn resume(&mut self) {
        self.send(b"\n");
    }

    /// `None` while it runs.
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Waits for the end, and leaves the input open meanwhile: a paused workload stays paused.
    #[track_caller]
    pub fn finish_paused(mut self) -> Finished {
        let status = eventually("the program to end", || self.status());
        self.kill_group();
        while let Ok(line) = self.lines.recv_timeout(PATIENCE) {
            self.stdout += &format!("{line}\n");
        }
        Finished {
            status,
            stderr: self.read_stderr(),
            stdout: std::mem::take(&mut self.stdout),
        }
    }

    /// Lets the program run through any further pause to its end.
    #[track_caller]
    pub fn finish(mut self) -> Finished {
        self.child.stdin = None;
        self.finish_paused()
    }

    /// It must succeed, with no complaint from validation or the simulated driver.
    #[track_caller]
    pub fn finish_cleanly(self) -> Finished {
        let finished = self.finish();
        assert!(
            finished.status.success() && finished.complaints().is_empty(),
            "{finished}"
        );
        finished
    }

    /// It must exit with `code`.
    #[track_caller]
    pub fn finish_with(self, code: i32) -> Finished {
        let finished = self.finish();
        assert_eq!(finished.status.code(), Some(code), "{finished}");
        finished
    }

    /// What it has printed there so far.
    pub fn read_stderr(&self) -> String {
        // The program shares the file's position, so that must not move.
        let mut bytes = vec![0; self.stderr.metadata().unwrap().len() as usize];
        self.stderr.read_exact_at(&mut bytes, 0).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    fn kill_group(&self) {
        // SAFETY: the group is the one that we made for the child.
        unsafe { libc::kill(-self.pid(), libc::SIGKILL) };
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.kill_group();
            _ = self.child.wait();
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl std::fmt::Display for Finished {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "{}\n--- stdout\n{}--- stderr\n{}",
            self.status, self.stdout, self.stderr
        )
    }
}

impl Finished {
    /// The lines from the validation layer and the simulated driver.
    pub fn complaints(&self) -> Vec<&str> {
        let signs = [
            "Validation Error",
            "Validation Warning",
            "VUID-",
            "sim-driver: violation",
        ];
        // Validation 1.3.239 trips over its own threads when one waits for a fence while another
        // signals a semaphore, and says that this is its own bug.
        let own_bugs = [
            "UNASSIGNED-VkSemaphore-state-timeout",
            "UNASSIGNED-VkFence-state-timeout",
        ];
        let lines = self.stdout.lines().chain(self.stderr.lines());
        lines
            .filter(|line| !own_bugs.iter().any(|bug| line.contains(bug)))
            .filter(|line| signs.iter().any(|sign| line.contains(sign)))
            .collect()
    }

    #[track_caller]
    pub fn assert_says(&self, text: &str) {
        assert!(self.stderr.contains(text), "no {text:?} in {self}");
    }

    /// The lines that the command and the layer printed, without their prefix.
    pub fn messages(&self) -> Vec<&str> {
        self.stderr
            .lines()
            .filter_map(|line| line.strip_prefix("stagelight: "))
            .collect()
    }

    /// Every value that the workload gave under this name.
    pub fn facts<T: DeserializeOwned>(&self, name: &str) -> Vec<T> {
        let prefix = format!("{FACT}{name} ");
        let values = self
            .stdout
            .lines()
            .filter_map(|line| line.strip_prefix(&prefix));
        values
            .map(|value| serde_json::from_str(value).unwrap())
            .collect()
    }

    #[track_caller]
    pub fn fact<T: DeserializeOwned>(&self, name: &str) -> T {
        let fact = self.facts(name).pop();
        fact.unwrap_or_else(|| panic!("no fact {name:?} in {self}"))
    }
}
