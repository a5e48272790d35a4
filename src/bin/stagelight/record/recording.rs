//! Runs the program once, and gathers its trace until there is a reason to end.

use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal};
use stagelight_format::link::Source;
use stagelight_protos::facts;
use tokio::time::{Instant, sleep_until};

use super::config::Config;
use super::flight::FlightRecorder;
use super::gather::{Gatherer, Process};
use super::live::LiveLine;
use super::orphans::Orphans;
use super::shaders::Shaders;
use super::silence::Lookout;
use super::splice::splice;
use super::store::Store;
use super::system::{SessionEnd, SystemSession};
use super::{Arguments, descriptors};
use crate::layer::Layer;
use crate::output::Output;
use crate::program::{Children, Event, killed_by};
use crate::{say, signals};

/// This is how long a process that the program left behind may take to start using Vulkan.
const STRAGGLER_PATIENCE: Duration = Duration::from_secs(3);
/// How long a program gets to end by itself, at each step of asking it to.
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

/// Says why a recording ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    ProgramEnded,
    TimeUp,
    Signal(Signal),
    /// The trace can no longer be written, or `traced` has ended it. That does not end the program.
    TraceEnded,
}

/// Holds what all runs of the program share.
pub struct Recording<'a> {
    pub arguments: &'a Arguments,
    pub config: Config,
    pub notes: Vec<facts::about::Note>,
    pub layer: Layer,
    pub shaders: Shaders,
    pub children: Children,
}

/// Tells how one run of the program went.
pub struct Run {
    pub ending: Ending,
    /// `record` exits with this status.
    pub code: u8,
    pub processes: Vec<Process>,
    /// The trace is to say this of the run.
    pub facts: facts::Recording,
    pub lookout: Lookout,
    /// Whether its trace was written to the end.
    pub written: Result<()>,
}

impl Run {
    pub fn failed(&self) -> bool {
        self.code != 0 && self.ending == Ending::ProgramEnded || self.written.is_err()
    }
}

impl Recording<'_> {
    /// Runs the program once. `pass` counts the passes of the counters' plan from 1.
    pub async fn run(&mut self, output: &mut Output, pass: Option<usize>) -> Result<Run> {
        let (arguments, children) = (self.arguments, &mut self.children);
        let has_slow_frames = self.config.has_slow_frames(&arguments.options)?;
        let flight = FlightRecorder::new(&arguments.flight, output, has_slow_frames)?;
        // While traced writes the trace, the samples wait in a file of their own.
        let spill = (arguments.system && arguments.sampling.stacks)
            .then(|| output.another())
            .transpose()?;
        let store = Store::new(
            spill.as_ref().unwrap_or(output).file()?,
            self.config.max_file_size(),
            flight,
            &mut self.shaders,
        );
        let mut gatherer = Gatherer::listen(store, self.config.embedded(), &self.notes)?;
        let system = match &self.config {
            Config::System(config) => Some(SystemSession::start(config, output, children)?),
            Config::Embedded(_) => None,
        };

        let mut command = arguments.program.command();
        if !self.config.may_enable(Source::Counters) {
            command.env("STAGELIGHT_COUNTER_FEATURES", "false");
        }
        self.layer.enable(&mut command, &arguments.options);
        command.env(stagelight_format::link::SOCKET_VARIABLE, gatherer.socket());
        command.envs(pass.map(|pass| ("STAGELIGHT_COUNTER_PASS", pass.to_string())));
        descriptors::raise_limit_except_for(&mut command);
        // As their parent, we learn when the last process of the tree has ended.
        let orphans = Orphans::adopt()?;
        // Later runs add only the values of counters to the trace.
        if pass.is_none() {
            gatherer.samples = arguments.sampling.start()?;
        }
        let (program, _) = children.start(&mut command)?;

        gatherer.live = LiveLine::start(arguments, output);

        let time_limit = arguments.duration.or(self.config.duration());
        let deadline = time_limit.and_then(|limit| Instant::now().checked_add(limit));
        let mut follower = Follower {
            program,
            deadline,
            orphans: &orphans,
            lookout: Lookout::new(),
        };
        let ending = follower
            .follow(system.as_ref(), children, &mut gatherer)
            .await;
        let mut facts = facts_of(
            ending,
            program,
            children,
            arguments.flight.keep_last.is_some(),
        );
        tracing::info!(
            cause = describe(ending, program, children),
            "the recording is ending"
        );
        gatherer.live = None;
        gatherer.samples.stop();
        let stopped = match system {
            Some(system) => system.stop(children).await,
            None => gatherer.stop().await,
        };
        let stopped = stopped.and(gatherer.take_last_samples().await);
        let casualties = gatherer.casualties();
        (facts.ended_abruptly, facts.unrecorded) =
            (casualties.ended_abruptly, casualties.unrecorded);
        let (processes, stored) = gatherer.finish(&describe(ending, program, children));
        let written = stopped.and(stored.context("cannot write the trace"));
        let spliced = spill
            .filter(|_| !processes.is_empty())
            .map_or(Ok(()), |samples| splice(&samples, output))
            .context("cannot add the stacks to the trace");
        let written = written.and(spliced);
        if let Err(error) = &written {
            facts.ended_early = Some(first_line(error));
        }
        let ending = match ending {
            Ending::TraceEnded => let_run_on(program, &written, deadline, children).await,
            other => other,
        };
        let code = end_program(program, ending, children).await;
        // The terminal has told them all, and what a program leaves by itself is its own affair.
        let from_terminal =
            matches!(ending, Ending::Signal(signal) if signals::came_from_terminal(signal));
        if ending != Ending::ProgramEnded && !from_terminal {
            for signal in [Signal::TERM, Signal::KILL] {
                orphans.end(children, signal, EXIT_PATIENCE).await;
            }
        }
        Ok(Run {
            ending,
            code,
            processes,
            facts,
            lookout: follower.lookout,
            written,
        })
    }
}

fn describe(ending: Ending, program: Pid, children: &Children) -> String {
    let code = children.exit_code(program).unwrap_or(0);
    match ending {
        Ending::ProgramEnded => match children.fatal_signal(program) {
            Some(signal) => format!("the program was killed by signal {signal}"),
            None => format!("the program exited with {code}"),
        },
        Ending::TimeUp => "the time is up".into(),
        Ending::Signal(signal) => format!("record got signal {}", signal.as_raw()),
        Ending::TraceEnded => "the trace ended early".into(),
    }
}

/// How the program ends after its trace has ended is no fault of the run.
fn facts_of(
    ending: Ending,
    program: Pid,
    children: &Children,
    keeps_last: bool,
) -> facts::Recording {
    let fatal_signal = children.fatal_signal(program).map(i32::unsigned_abs);
    let status = children
        .exit_code(program)
        .filter(|_| fatal_signal.is_none());
    let mut facts = facts::Recording {
        was_stopped: ending != Ending::ProgramEnded,
        ..facts::Recording::default()
    };
    match ending {
        // People end a recording with Ctrl-C, and a flight recorder with any signal.
        Ending::Signal(Signal::INT) => {}
        Ending::Signal(_) if keeps_last => {}
        Ending::Signal(_) => {
            let cause = describe(ending, program, children);
            facts.ended_early = Some(format!("{cause} before the program had ended"));
        }
        _ => {
            facts.fatal_signal = fatal_signal;
            facts.exit_status = status.filter(|&status| status != 0).map(u32::from);
        }
    }
    facts
}

pub fn first_line(error: &anyhow::Error) -> String {
    let error = format!("{error:#}");
    error.lines().next().unwrap_or_default().to_owned()
}

/// Follows the program's processes.
struct Follower<'a> {
    program: Pid,
    deadline: Option<Instant>,
    orphans: &'a Orphans,
    lookout: Lookout,
}

impl Follower<'_> {
    /// Gathers the trace until there is a reason to end it.
    async fn follow(
        &mut self,
        system: Option<&SystemSession>,
        children: &mut Children,
        gatherer: &mut Gatherer<'_>,
    ) -> Ending {
        let never = never();
        let (mut give_up_at, mut announced) = (never, false);
        loop {
            let is_silent = !gatherer.has_met_a_process();
            tokio::select! {
                biased;
                event = children.event() => if let Event::Signal(signal) = event {
                    return Ending::Signal(signal);
                },
                () = sleep_until(self.deadline.unwrap_or(never)) => return Ending::TimeUp,
                written = gatherer.step() => if !written {
                    return Ending::TraceEnded;
                },
                () = sleep_until(give_up_at) => {
                    say("the program left processes running; they are no longer recorded, as they would be with --duration");
                    return Ending::ProgramEnded;
                }
                () = sleep_until(self.lookout.next_look), if is_silent => {
                    self.lookout.look_at(self.orphans.descendants().into_iter());
                }
            }
            match system.and_then(|system| system.end(children)) {
                Some(SessionEnd::TimeUp) => return Ending::TimeUp,
                Some(_) => return Ending::TraceEnded,
                None if children.exit_code(self.program).is_none() => continue,
                None => {}
            }
            // Within a time limit there is no need to guess how long a launcher's game may take,
            // or whether a daemon will start one.
            let has_limit = self.deadline.is_some();
            let others_left = if has_limit {
                self.orphans.any_left()
            } else {
                children.any_left()
            };
            let connected = gatherer.any_connected();
            if !others_left && !connected {
                return Ending::ProgramEnded;
            }
            if others_left && connected && !std::mem::replace(&mut announced, true) {
                say(
                    "the program has ended, but not all that it started; recording until they do, or Ctrl-C",
                );
            }
            give_up_at = if connected || has_limit {
                never
            } else {
                give_up_at.min(Instant::now() + STRAGGLER_PATIENCE)
            };
        }
    }
}

pub fn never() -> Instant {
    Instant::now() + Duration::from_secs(1 << 30)
}

/// Waits for a reason to end a program whose trace is over.
async fn let_run_on(
    program: Pid,
    written: &Result<()>,
    deadline: Option<Instant>,
    children: &mut Children,
) -> Ending {
    if children.exit_code(program).is_none() {
        let cause = written.as_ref().err().map(first_line);
        let cause = cause.as_deref().unwrap_or("a trigger has ended the trace");
        say(format_args!("{cause}; the program runs on, unrecorded"));
    }
    while children.exit_code(program).is_none() {
        tokio::select! {
            event = children.event() => if let Event::Signal(signal) = event {
                return Ending::Signal(signal);
            },
            () = sleep_until(deadline.unwrap_or_else(never)) => return Ending::TimeUp,
        }
    }
    Ending::ProgramEnded
}

/// Returns the status to exit with.
async fn end_program(program: Pid, ending: Ending, children: &mut Children) -> u8 {
    let first = match ending {
        Ending::Signal(signal) if signals::came_from_terminal(signal) => None,
        Ending::Signal(signal) if !signals::was_ignored(signal) => Some(signal),
        _ => Some(Signal::TERM),
    };
    let was_running = children.wait(program, Duration::ZERO).await.is_none();
    for signal in [first, Some(Signal::TERM), Some(Signal::KILL)] {
        if let Some(signal) = signal {
            children.signal(program, signal);
        }
        if let Some(code) = children.wait(program, EXIT_PATIENCE).await {
            // A program that we ended because its time was up has not failed.
            let by_us = [Signal::TERM, Signal::KILL].map(killed_by).contains(&code);
            return if was_running && by_us && ending == Ending::TimeUp {
                0
            } else {
                code
            };
        }
    }
    killed_by(Signal::KILL)
}
