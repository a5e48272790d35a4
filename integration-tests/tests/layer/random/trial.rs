//! Plays many programs in one process, and judges each trace of it.

use std::collections::BTreeSet;
use std::ops::Range;

use integration_tests::harness::{Lab, Running, Trace, Traced, built, config, counter_source};
use sim_driver::record::Batch;
use sim_driver::{Card, Extension};

use super::dice::Dice;
use super::generate::{Program, generate, is_modern};
use super::oracle::{self, Failure, Level, Session};
use super::program::{Pause, Script, Step};

pub struct Trial {
    card: Card,
    lab: Lab,
    script: Script,
}

impl Trial {
    /// All prologues come first, in `phases` slices of each. Also returns the step that ends each
    /// phase.
    pub fn new(card: &Card, seeds: Range<u64>, phases: usize) -> (Self, Vec<usize>) {
        let mut dice = Dice::new(seeds.start);
        let mut programs: Vec<_> = seeds.map(|seed| generate(card, seed)).collect();
        let (mut steps, mut ends) = (Vec::new(), Vec::new());
        for left in (1..=phases).rev() {
            for Program { seed, prologue, .. } in &mut programs {
                let count = match left {
                    1 => prologue.len(),
                    _ => dice
                        .below(2 * prologue.len() / left + 2)
                        .min(prologue.len()),
                };
                steps.extend(prologue.drain(..count).map(|step| (*seed, step)));
            }
            ends.push(steps.len().saturating_sub(1));
        }
        for Program { seed, body, .. } in programs {
            steps.extend(body.into_iter().map(|step| (seed, step)));
        }
        let trial = Self {
            card: card.clone(),
            lab: Lab::simulated([card.clone()]),
            script: Script {
                modern: is_modern(card),
                steps,
                pauses: Vec::new(),
                slow: 0..0,
            },
        };
        (trial, ends)
    }

    pub fn steps(&self) -> usize {
        self.script.steps.len()
    }

    fn save(&self) -> [String; 3] {
        let script = serde_json::to_vec(&self.script).unwrap();
        std::fs::write(self.lab.path("script.json"), script).unwrap();
        [built("workload"), "play".into(), "script.json".into()]
    }

    /// Under `stagelight record`. Returns how many slices were right.
    pub fn record(&self, level: Level, more_flags: &[&str]) -> Result<usize, Failure> {
        let player = self.save();
        let player = player.each_ref().map(String::as_str);
        // The player marks barriers with inserted labels. Logged, those take a timestamp, which
        // only the draw level has there anyway.
        let log = format!("--log={}", level == Level::Draw);
        let level_name = level.name();
        let flags = [&["--level", &level_name, &log], more_flags].concat();
        finish(Running::start(self.lab.record(&flags, &player)))?;
        let steps = 0..self.steps();
        self.judge(&[Session { level, steps }], &[(0, self.lab.trace())])
    }

    /// Counts the submit calls whose timestamps the host has read, and those that the GPU copied.
    pub fn readouts(&self) -> [usize; 2] {
        let truth = self.lab.truth();
        let calls_with = |name| {
            let has_it = |batch: &&Batch| batch.commands.iter().any(|it| it.name == name);
            BTreeSet::from_iter(truth.batches.iter().filter(has_it).map(|it| it.submit)).len()
        };
        let copied = calls_with("vkCmdCopyQueryPoolResults");
        [calls_with("vkCmdWriteTimestamp") - copied, copied]
    }

    /// Under `stagelight record`, with counters of both back ends.
    pub fn count(&self, boundary: &str) -> Result<Trace, Failure> {
        let mut counters = vec!["input_vertices", "compute_invocations"];
        counters.extend(
            self.card
                .has(Extension::PerformanceQuery)
                .then_some("Busy cycles"),
        );
        let config = at_level(Level::Draw) + &counter_source(&counters, boundary, "");
        std::fs::write(self.lab.path("config"), config).unwrap();
        let player = self.save();
        let player = player.each_ref().map(String::as_str);
        finish(Running::start(self.lab.record(&["-c", "config"], &player)))?;
        Ok(self.lab.trace())
    }

    /// Under `traced`, with sessions that start and stop between steps or inside a recording.
    pub fn attach(&mut self, sessions: &[Session]) -> Result<usize, Failure> {
        let mut changes = Vec::new();
        for (index, Session { steps, .. }) in sessions.iter().enumerate() {
            changes.extend([(steps.start, false, index), (steps.end, true, index)]);
        }
        changes.sort_unstable();
        let pauses = changes.iter().map(|&(next, stops, _)| Pause {
            step: next - 1,
            releases: stops,
        });
        self.script.pauses = pauses.collect();

        let traced = Traced::start(&self.lab);
        let mut player = self.start(&traced);
        let mut running: Vec<_> = sessions.iter().map(|_| None).collect();
        let mut files = Vec::new();
        for (_, _, index) in changes {
            player.resume();
            player.reach("step");
            match running[index].take() {
                None => running[index] = Some(traced.session(&at_level(sessions[index].level))),
                Some(session) => files.push((index, session.stop_unread())),
            }
        }
        finish(player)?;
        files.retain(|(index, _)| self.submits_in(&sessions[*index]) > 0);
        let files = files.into_iter();
        let traces: Vec<_> = files
            .map(|(index, file)| (index, Trace::load(&file)))
            .collect();
        self.judge(sessions, &traces)
    }

    /// Under `traced`, with a session that starts, or else stops, while the player goes on through
    /// the steps in `window`. The trace must be right for one of the places where that may have
    /// been.
    pub fn race(
        &mut self,
        level: Level,
        window: Range<usize>,
        starts: bool,
    ) -> Result<usize, Failure> {
        let edges = [window.start, window.end, self.steps()];
        let pause = |next| Pause {
            step: next - 1,
            releases: true,
        };
        (self.script.pauses, self.script.slow) = (edges.map(pause).into(), window.clone());

        let traced = Traced::start(&self.lab);
        let mut player = self.start(&traced);
        let early = (!starts).then(|| traced.session(&at_level(level)));
        player.resume();
        player.reach("step");
        player.resume();
        let stopped = early.map(|session| session.stop_unread());
        let late = starts.then(|| traced.session(&at_level(level)));
        player.reach("step");
        player.resume();
        player.reach("step");
        let file = stopped.or(late.map(|session| session.stop_unread()));
        finish(player)?;

        let (trace, truth) = (Trace::load(&file.unwrap()), self.lab.truth());
        let session = |edge| match starts {
            true => Session {
                level,
                steps: edge..self.steps(),
            },
            false => Session {
                level,
                steps: 0..edge,
            },
        };
        let mut verdict = Err(Failure::somewhere("the trace has the wrong submits".into()));
        for guess in (window.start..=window.end).map(session) {
            if verdict.is_err() && self.submits_in(&guess) == trace.submits.len() {
                // A submit that a stop overtakes has timestamps, though the trace does not have it.
                let widest = if starts {
                    guess.clone()
                } else {
                    session(window.end)
                };
                verdict = oracle::expect(&self.card, &self.script, &[widest], &truth)
                    .and_then(|expected| oracle::judge(&self.card, &expected, &guess, &trace));
            }
        }
        verdict
    }

    fn submits_in(&self, session: &Session) -> usize {
        let steps = self.script.steps[session.steps.clone()].iter();
        steps
            .filter(|(_, step)| matches!(step, Step::Submit(_)))
            .count()
    }

    fn start(&self, traced: &Traced) -> Running {
        let player = self.save();
        let mut player = Running::start(self.lab.run(&[], &player.each_ref().map(String::as_str)));
        player.reach("ready");
        traced.wait_for_producer();
        player
    }

    /// Each trace comes with the index of its session.
    fn judge(&self, sessions: &[Session], traces: &[(usize, Trace)]) -> Result<usize, Failure> {
        let expected = oracle::expect(&self.card, &self.script, sessions, &self.lab.truth())?;
        let judge = |(index, trace): &(usize, Trace)| {
            let session = &sessions[*index];
            oracle::judge(&self.card, &expected, session, trace).map_err(|failure| Failure {
                message: format!("in {session:?} of {sessions:?}\n{}", failure.message),
                ..failure
            })
        };
        traces.iter().map(judge).sum()
    }

    /// The message, and the program at fault with the number of each step.
    pub fn explain(&self, failure: &Failure) -> String {
        let steps = &self.script.steps;
        let alone = steps.iter().all(|(seed, _)| *seed == steps[0].0);
        let mut text = failure.message.clone();
        if let Some(seed) = failure
            .step
            .or(alone.then_some(0))
            .map(|step| steps[step].0)
        {
            text += &format!("\nthe program of seed {seed}:\n");
            for (index, (_, step)) in steps.iter().enumerate().filter(|(_, it)| it.0 == seed) {
                let arrow = if failure.step == Some(index) {
                    "->"
                } else {
                    "  "
                };
                text += &format!("{arrow} {index}: {}\n", describe(step));
            }
        }
        text
    }
}

fn at_level(level: Level) -> String {
    config(&format!(r#"legacy_config: "level={}""#, level.name()))
}

fn finish(player: Running) -> Result<(), Failure> {
    let finished = player.finish();
    match finished.complaints().first() {
        Some(complaint) => Err(Failure::somewhere(complaint.to_string())),
        None if finished.status.success() => Ok(()),
        None => Err(Failure::somewhere(finished.to_string())),
    }
}

fn describe(step: &Step) -> String {
    let Step::Record(it) = step else {
        return format!("{step:?}");
    };
    let level = if it.buffer.secondary {
        "secondary"
    } else {
        "primary"
    };
    let continues = it.continues.map(|pass| format!(" within {pass:?}"));
    format!(
        "recording {}: {:?} {level}{} in buffer {} of pool {}.{}\n        {:?}",
        it.number,
        it.usage,
        continues.unwrap_or_default(),
        it.buffer.number,
        it.buffer.pool.family,
        it.buffer.pool.number,
        it.commands
    )
}
