//! Follows the programs through the driver's record. It lists their stages, and checks on the way
//! that every timestamp was needed.

mod commands;
mod excuses;

use std::collections::{BTreeSet, HashMap};

use sim_driver::record::Command as Ran;
use sim_driver::{Card, Record};

use super::tape::{MARKER, Tape};
use super::*;
use crate::random::program::{
    Command, Contents, Recording, Script, Step, Submit, Usage, label_name,
};

/// Each recording by its program's seed and its number, with the level that it was made for.
type Recordings<'a> = HashMap<(u64, usize), (&'a Recording, Level)>;

pub fn expect(
    card: &Card,
    script: &Script,
    sessions: &[Session],
    record: &Record,
) -> Result<Expectation, Failure> {
    let (mut recordings, mut queues) = (Recordings::new(), HashMap::new());
    let (mut stages, mut submits) = (Vec::new(), Vec::new());
    for (step, &(seed, ref what)) in script.steps.iter().enumerate() {
        let running = sessions.iter().filter(|it| it.steps.contains(&step));
        let level = running.map(|it| it.level).max();
        let queue = match *what {
            Step::Record(ref recording) => {
                let level = level.unwrap_or(Level::Submit);
                recordings.insert((seed, recording.number), (recording, level));
                continue;
            }
            Step::Submit(Submit { queue, .. })
            | Step::BeginQueueLabel(queue, _)
            | Step::EndQueueLabel(queue) => queue,
            _ => continue,
        };
        let state = queues.entry(queue);
        let mut walk = Walk {
            state: state.or_insert_with(|| QueueState::new(Tape::of(record, queue))),
            card,
            recordings: &recordings,
            stages: &mut stages,
            queue,
            seed,
            step,
            awkward: false,
            unplaced: Vec::new(),
        };
        match what {
            Step::Submit(submit) => {
                submits.push(step);
                (walk.submit(submit, level.is_some())).map_err(|it| Failure::at(step, it))?;
            }
            Step::BeginQueueLabel(_, number) => {
                let label = walk.add("label", label_name(*number, seed), Level::Pass);
                walk.stages[label].spans = true;
                walk.state.queue_labels.push(label);
            }
            _ => walk.stages[walk.state.queue_labels.pop().unwrap()].steps[1] = step,
        }
    }
    Ok(Expectation { stages, submits })
}

/// Stages are given by their index.
struct QueueState<'a> {
    tape: Tape<'a>,
    labels: Vec<usize>,
    queue_labels: Vec<usize>,
    pass: Option<usize>,
    suspended: bool,
    /// How many more timestamps may stand between primaries.
    allowance: isize,
}

impl<'a> QueueState<'a> {
    fn new(tape: Tape<'a>) -> Self {
        Self {
            tape,
            labels: Vec::new(),
            queue_labels: Vec::new(),
            pass: None,
            suspended: false,
            allowance: 0,
        }
    }
}

/// One execution of one buffer.
struct Run {
    level: Level,
    /// Why it may hold no timestamp at all.
    gate: Excuses,
    /// The part of that which goes for its secondaries too.
    inherited: Excuses,
    contents: Contents,
    suspends: bool,
    resumed: bool,
    /// This is the lowest level at which the buffer's own slice is shown.
    shown_at: Level,
    /// Whether it starts by resuming a pass in which no timestamp may stand.
    starts_barred: bool,
    position: usize,
    /// The positions at which a stage starts or ends, and those of the timestamps in it.
    wanted: BTreeSet<usize>,
    written: Vec<usize>,
}

impl Run {
    fn is_empty(&self) -> bool {
        self.has_bounds() && self.position == 0 && !self.resumed
    }

    /// Whether it may have timestamps for its own sake.
    fn has_bounds(&self) -> bool {
        self.level >= self.shown_at.max(Level::Pass)
    }

    fn times_itself(&self) -> bool {
        let has_both = self.written.contains(&0) && self.written.contains(&self.position);
        self.has_bounds() && !self.starts_barred && has_both
    }
}

struct Walk<'a, 'r> {
    state: &'a mut QueueState<'r>,
    card: &'a Card,
    recordings: &'a Recordings<'a>,
    stages: &'a mut Vec<Stage>,
    queue: Queue,
    seed: u64,
    step: usize,
    /// Whether a pass in this batch is suspended or resumed where no timestamp may stand beside it.
    awkward: bool,
    /// The bounds at the current position, whose latest time is not known yet.
    unplaced: Vec<(usize, usize)>,
}

impl<'a, 'r> Walk<'a, 'r> {
    fn submit(&mut self, submit: &Submit, traced: bool) -> Result<(), String> {
        let mut primaries = Vec::new();
        for batch in &submit.batches {
            self.awkward = batch.recordings.iter().any(|&it| self.is_awkward(it));
            let (mut first, mut from_outside) = (None, false);
            for &number in &batch.recordings {
                let (begin, timestamps) = self.state.tape.wind_to(Ran::BEGIN_BUFFER)?;
                self.state.allowance -= timestamps as isize;
                self.state.tape.settle(begin.start_ns);
                let (stage, run) = self.buffer(number, None)?;
                primaries.push(stage);
                from_outside |= !run.times_itself();
                let (head, place) = *first.get_or_insert((stage, primaries.len()));
                if self.state.suspended {
                    continue;
                }
                // The first buffer of a chain that is timed from outside stands for all of it.
                if from_outside && head != stage {
                    let (name, more) = (&self.stages[head].name, primaries.len() - place);
                    self.stages[head].chain_name = Some(format!("{name} + {more} more"));
                    self.bounds(head)[1].time[1] = self.bounds(stage)[1].time[1];
                }
                self.state.allowance += if from_outside && traced { 2 } else { 0 };
                if self.state.allowance < 0 {
                    return Err(format!("needless timestamps around recording {number}"));
                }
                self.state.allowance = self.state.allowance.min(1);
                (first, from_outside) = (None, false);
            }
        }
        if let (Some(&first), Some(&last)) = (primaries.first(), primaries.last()) {
            let (start, mut end) = (self.bounds(first)[0].clone(), self.bounds(last)[1].clone());
            end.excuses = self.family_excuses();
            for &label in &self.state.queue_labels {
                let both = || [start.clone(), start.clone()];
                self.stages[label].bounds.get_or_insert_with(both)[1] = end.clone();
            }
        }
        Ok(())
    }

    /// Walks a buffer whose beginning the tape has just passed.
    fn buffer(&mut self, number: usize, parent: Option<&Run>) -> Result<(usize, Run), String> {
        let (recording, level) = self.recordings[&(self.seed, number)];
        let mut inherited = parent.map_or_else(|| self.family_excuses(), |it| it.inherited.clone());
        // Nothing of the layer's can stand between two runs of these.
        if recording.usage == Usage::Simultaneous {
            let [resumes, suspends] = self.joints(number);
            inherited.extend((suspends && parent.is_some()).then_some(SUSPENDED));
            inherited.extend(resumes.then_some(SIMULTANEOUS));
        }
        let shown_at = match (parent, recording.continues) {
            (None, _) => Level::Submit,
            (Some(_), None) => Level::Pass,
            (Some(_), Some(_)) => Level::Draw,
        };
        let mut run = Run {
            level,
            shown_at,
            gate: &inherited | &self.gate(number),
            inherited,
            contents: Contents::Inline,
            suspends: false,
            resumed: false,
            starts_barred: false,
            position: 0,
            wanted: BTreeSet::new(),
            written: Vec::new(),
        };
        let stage = self.add("command_buffer", recording.name(self.seed), shown_at);
        let first_inside = self.stages.len();
        let outside = |walk: &Self| {
            let Some(parent) = parent else {
                return walk.gap_excuses();
            };
            let mut excuses = walk.excuses(parent);
            excuses.extend((parent.level < shown_at).then_some(TOO_EARLY));
            excuses
        };
        let outside_start = outside(self);
        let inside_start = self.bound(stage, 0, &mut run).clone();

        self.wind_to(MARKER, &mut run)?;
        let (labels_before, mut closed) = (self.state.labels.clone(), Vec::new());
        for command in &recording.commands {
            if matches!(command, Command::EndLabel) {
                closed.extend(
                    self.state
                        .labels
                        .last()
                        .filter(|it| labels_before.contains(it)),
                );
            }
            self.command(command, &mut run)?;
        }
        let end = self.wind_to(Ran::END_BUFFER, &mut run)?;
        let inside_end = self.bound(stage, 1, &mut run).clone();
        if parent.is_none() {
            self.place(end.end_ns);
        }

        // A buffer is timed from within if it can be, and else from outside.
        let outside = &outside_start | &outside(self);
        let inside = &inside_start | &inside_end;
        let excuses = match outside.is_empty() || (inside.is_empty() && !run.is_empty()) {
            true => Excuses::new(),
            false => &outside | &inside,
        };
        self.bounds(stage)[0].excuses = if parent.is_none() {
            outside_start
        } else {
            excuses.clone()
        };
        self.bounds(stage)[1].excuses = excuses;
        self.stages[stage].hidden =
            level.max(parent.map_or(Level::Pass, |it| it.level)) == Level::Submit;
        if run.is_empty() {
            for within in (first_inside..self.stages.len()).chain(closed) {
                self.bounds(within)[0].excuses.extend(&outside);
            }
        }

        let mut wanted = run.wanted.clone();
        match run.written.iter().find(|position| !wanted.remove(position)) {
            Some(position) => Err(format!(
                "a needless timestamp at position {position} of recording {number}"
            )),
            None => Ok((stage, run)),
        }
    }

    fn wind_to(&mut self, name: &str, run: &mut Run) -> Result<&'r Ran, String> {
        let (command, timestamps) = self.state.tape.wind_to(name)?;
        run.written.extend(vec![run.position; timestamps]);
        Ok(command)
    }

    /// Passes a command that moves the position.
    fn advance(&mut self, name: &str, run: &mut Run) -> Result<&'r Ran, String> {
        let command = self.wind_to(name, run)?;
        self.place(command.start_ns);
        self.state.tape.settle(command.end_ns);
        run.position += 1;
        Ok(command)
    }

    fn place(&mut self, latest: u64) {
        for (stage, side) in std::mem::take(&mut self.unplaced) {
            self.bounds(stage)[side].time[1] = latest;
        }
    }

    fn add(&mut self, kind: &'static str, name: String, level: Level) -> usize {
        self.stages.push(Stage {
            queue: self.queue,
            kind,
            name,
            level,
            steps: [self.step; 2],
            bounds: None,
            spans: false,
            hidden: false,
            chain_name: None,
        });
        self.stages.len() - 1
    }

    fn open(&mut self, kind: &'static str, name: String, level: Level, run: &mut Run) -> usize {
        let stage = self.add(kind, name, level);
        self.stages[stage].hidden = run.level == Level::Submit;
        self.bound(stage, 0, run);
        stage
    }

    /// Puts a stage's start (side 0) or end at the current position.
    fn bound(&mut self, stage: usize, side: usize, run: &mut Run) -> &Excuses {
        let mut excuses = self.excuses(run);
        match run.level >= self.stages[stage].level.max(Level::Pass) {
            true => _ = run.wanted.insert(run.position),
            false => _ = excuses.insert(TOO_EARLY),
        }
        let bound = Bound {
            step: self.step,
            time: [self.state.tape.settled(); 2],
            excuses,
        };
        self.unplaced.push((stage, side));
        let stage = &mut self.stages[stage];
        stage.steps[side] = self.step;
        let bounds = (stage.bounds).get_or_insert_with(|| [bound.clone(), bound.clone()]);
        bounds[side] = bound;
        &bounds[side].excuses
    }

    fn bounds(&mut self, stage: usize) -> &mut [Bound; 2] {
        self.stages[stage].bounds.as_mut().unwrap()
    }
}
