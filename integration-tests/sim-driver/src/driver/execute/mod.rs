//! Works out how long a batch takes, and later applies its effects.

mod buffers;
mod queries;

use ash::vk::Handle;

use super::command::{Effect, Recording, Step};
use super::device::Queue;
use super::gpu::GpuState;
use super::log;
use super::objects::Objects;
use super::resources::RenderPass;
use super::submit::Batch;
use super::sync::Event;
use crate::record::Command;

/// When a batch runs, in elapsed ticks.
pub struct Plan {
    pub start: u64,
    pub end: u64,
    /// In order, the costs that depend on buffers and so were unknown while recording.
    late_costs: Vec<u64>,
    stall: Option<Stall>,
    pub progress: Progress,
}

/// Where a [`Fault::Stick`](crate::Fault::Stick) caught the batch.
struct Stall {
    /// Counts the batch's draws, dispatches and copies from 1.
    work: u64,
    from: u64,
    /// Known once it is released.
    ticks: Option<u64>,
}

/// How far the effects of a batch have been applied.
#[derive(Default)]
pub struct Progress {
    pub until: u64,
    steps: usize,
    work: [u64; 2],
    view_masks: Vec<u32>,
    /// For the record, if there is one.
    pub commands: Vec<Command>,
    pub checkpoint: Option<usize>,
}

fn is_work(step: &Step) -> bool {
    let kinds = [
        "vkCmdDraw",
        "vkCmdDispatch",
        "vkCmdCopyBuffer",
        "vkCmdCopyImage",
    ];
    kinds.iter().any(|kind| step.rules.name.starts_with(kind))
}

impl Plan {
    pub fn new(batch: &Batch, start: u64, objects: &Objects) -> Self {
        let mut plan = Self {
            start,
            end: start,
            late_costs: Vec::new(),
            stall: None,
            progress: Progress::default(),
        };
        for recording in &batch.recordings {
            plan.end = plan.end.saturating_add(recording.known_ticks);
            plan.add_late_costs(recording, objects);
        }
        plan
    }

    /// Counts `sticks_in` down by the batch's work, and sticks where that reaches 0.
    pub fn stick(&mut self, batch: &Batch, sticks_in: &mut u64) {
        let (mut from, mut work) = (self.start, 0);
        let mut late_costs = self.late_costs.iter();
        for primary in &batch.recordings {
            primary.visit_steps(&mut |step| {
                if *sticks_in > 0 && is_work(step) {
                    (work, *sticks_in) = (work + 1, *sticks_in - 1);
                    self.stall = (*sticks_in == 0).then_some(Stall {
                        work,
                        from,
                        ticks: None,
                    });
                }
                from = from.saturating_add(cost_of(step, &mut late_costs));
            });
        }
    }

    /// The tick at which it sticks, until it is released.
    pub fn stuck_from(&self) -> Option<u64> {
        let stall = self.stall.as_ref()?;
        stall.ticks.is_none().then_some(stall.from)
    }

    pub fn release(&mut self, elapsed: u64) {
        if let Some(stall) = self.stall.as_mut().filter(|it| it.ticks.is_none()) {
            self.end += *stall.ticks.insert(elapsed.saturating_sub(stall.from));
        }
    }

    fn add_late_costs(&mut self, recording: &Recording, objects: &Objects) {
        if !recording.has_late_costs {
            return;
        }
        for step in &recording.steps {
            if let Effect::Execute(secondary) = &step.effect {
                self.add_late_costs(secondary, objects);
            } else if step.effect.has_late_cost() {
                let ticks = buffers::late_cost(step, objects);
                self.late_costs.push(ticks);
                self.end = self.end.saturating_add(ticks);
            }
        }
    }
}

fn cost_of(step: &Step, late_costs: &mut std::slice::Iter<u64>) -> u64 {
    let late = step.effect.has_late_cost().then(|| late_costs.next());
    late.flatten().copied().unwrap_or(step.ticks)
}

/// Applies those of the batch's commands that end by tick `until`, and have not been applied.
pub fn execute(
    queue: &Queue,
    batch: &Batch,
    plan: &mut Plan,
    until: u64,
    objects: &mut Objects,
    gpu: &mut GpuState,
) {
    let before = std::mem::take(&mut plan.progress);
    let mut execution = Execution {
        queue,
        plan,
        objects,
        gpu,
        counter_pass: batch.counter_pass,
        now: plan.start,
        until,
        steps: 0,
        steps_applied: before.steps,
        works_begun: 0,
        work: before.work,
        late_costs: plan.late_costs.iter(),
        view_masks: before.view_masks,
        commands: before.commands,
        checkpoint: before.checkpoint,
    };
    let mut primaries = batch.recordings.iter();
    primaries.try_for_each(|primary| execution.run(primary, primary, 0));
    plan.progress = Progress {
        until,
        steps: execution.steps,
        work: execution.work,
        view_masks: execution.view_masks,
        commands: execution.commands,
        checkpoint: execution.checkpoint,
    };
}

struct Execution<'a> {
    queue: &'a Queue,
    plan: &'a Plan,
    objects: &'a mut Objects,
    gpu: &'a mut GpuState,
    counter_pass: u32,
    now: u64,
    until: u64,
    steps: usize,
    /// By an earlier execution of the same plan.
    steps_applied: usize,
    works_begun: u64,
    checkpoint: Option<usize>,
    /// The vertices drawn and the work groups dispatched so far.
    work: [u64; 2],
    late_costs: std::slice::Iter<'a, u64>,
    /// Those of the subpasses to come, and last that of the current one.
    view_masks: Vec<u32>,
    commands: Vec<Command>,
}

impl Execution<'_> {
    /// Returns `None` at the first command that has not ended.
    fn run(&mut self, recording: &Recording, primary: &Recording, depth: u32) -> Option<()> {
        self.advance(Command::BEGIN_BUFFER, 0, recording, depth)?;
        for step in &recording.steps {
            if let Effect::Execute(secondary) = &step.effect {
                self.run(secondary, primary, depth + 1)?;
                continue;
            }
            let cost = cost_of(step, &mut self.late_costs);
            let mut ticks = cost;
            if let Some(stall) = self.plan.stall.as_ref().filter(|_| is_work(step)) {
                self.works_begun += 1;
                if self.works_begun == stall.work {
                    ticks = ticks.saturating_add(stall.ticks?);
                }
            }
            if self.advance(step.rules.name, ticks, recording, depth)? {
                self.count_work(step.rules.name, cost);
                self.apply(step, recording, primary);
            }
        }
        self.advance(Command::END_BUFFER, 0, recording, depth)
            .map(drop)
    }

    /// Moves past a command if it has ended, and returns whether it is yet to be applied.
    fn advance(
        &mut self,
        name: &'static str,
        ticks: u64,
        recording: &Recording,
        depth: u32,
    ) -> Option<bool> {
        let start = self.now;
        self.now = Some(start.saturating_add(ticks)).filter(|&end| end <= self.until)?;
        self.steps += 1;
        let is_new = self.steps > self.steps_applied;
        if is_new && log::is_recording() {
            let clock = &self.gpu.clock;
            self.commands.push(Command {
                name: name.into(),
                buffer: recording.buffer.as_raw(),
                depth,
                start_ticks: clock.counter_at(start),
                end_ticks: clock.counter_at(self.now),
                start_ns: clock.ns_at(start),
                end_ns: clock.ns_at(self.now),
                label: None,
                timestamp: None,
            });
        }
        Some(is_new)
    }

    fn apply(&mut self, step: &Step, recording: &Recording, primary: &Recording) {
        let call = step.rules.name;
        match &step.effect {
            Effect::None | Effect::Indirect(_) | Effect::Execute(_) => {}
            Effect::Checkpoint(marker) => self.checkpoint = Some(*marker),
            Effect::Label(text) => {
                if let Some(command) = self.commands.last_mut() {
                    command.label = Some(text.to_string());
                }
            }
            Effect::BeginRenderPass(pass) => {
                if let Some(pass) = self.objects.find::<RenderPass>(*pass) {
                    self.view_masks.extend(pass.view_masks.iter().rev());
                }
            }
            Effect::BeginRendering { view_mask } => self.view_masks.push(*view_mask),
            Effect::NextSubpass => _ = self.view_masks.pop(),
            Effect::EndPass => self.view_masks.clear(),
            Effect::SetEvent(event, is_set) => {
                if let Some(event) = self.objects.find::<Event>(*event) {
                    event.is_set = *is_set;
                }
            }
            Effect::Transfer(transfer) => {
                buffers::transfer(transfer, recording, self.objects, call);
            }
            Effect::Timestamp(query) => {
                let written = self.write_timestamp(*query, call);
                if let Some(command) = self.commands.last_mut() {
                    command.timestamp = written;
                }
            }
            Effect::ResetQueries(first, count) => _ = self.reset_queries(*first, *count, call),
            Effect::BeginQuery(query, place) => {
                self.check_counters(*query, *place, step, recording, primary);
                self.begin_query(*query, call);
            }
            Effect::EndQuery(query, place) => {
                self.check_counters(*query, *place, step, recording, primary);
                self.end_query(*query, call);
            }
            Effect::CopyResults(copy) => _ = self.copy_results(copy, call),
        }
    }
}
