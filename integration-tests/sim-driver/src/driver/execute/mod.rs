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
}

impl Plan {
    pub fn new(batch: &Batch, start: u64, objects: &Objects) -> Self {
        let mut plan = Self {
            start,
            end: start,
            late_costs: Vec::new(),
        };
        for recording in &batch.recordings {
            plan.end = plan.end.saturating_add(recording.known_ticks);
            plan.add_late_costs(recording, objects);
        }
        plan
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

/// Applies the batch's commands, and returns them for the record if there is one.
pub fn execute(
    queue: &Queue,
    batch: &Batch,
    plan: &Plan,
    objects: &mut Objects,
    gpu: &mut GpuState,
) -> Vec<Command> {
    let mut execution = Execution {
        queue,
        plan,
        objects,
        gpu,
        counter_pass: batch.counter_pass,
        now: plan.start,
        work: [0; 2],
        late_costs: plan.late_costs.iter(),
        view_masks: Vec::new(),
        commands: Vec::new(),
    };
    for primary in &batch.recordings {
        execution.run(primary, primary, 0);
    }
    execution.commands
}

struct Execution<'a> {
    queue: &'a Queue,
    plan: &'a Plan,
    objects: &'a mut Objects,
    gpu: &'a mut GpuState,
    counter_pass: u32,
    now: u64,
    /// The vertices drawn and the work groups dispatched so far.
    work: [u64; 2],
    late_costs: std::slice::Iter<'a, u64>,
    /// Those of the subpasses to come, and last that of the current one.
    view_masks: Vec<u32>,
    commands: Vec<Command>,
}

impl Execution<'_> {
    fn run(&mut self, recording: &Recording, primary: &Recording, depth: u32) {
        self.advance(Command::BEGIN_BUFFER, 0, recording, depth);
        for step in &recording.steps {
            if let Effect::Execute(secondary) = &step.effect {
                self.run(secondary, primary, depth + 1);
                continue;
            }
            let late = step.effect.has_late_cost().then(|| self.late_costs.next());
            let ticks = late.flatten().copied().unwrap_or(step.ticks);
            self.advance(step.rules.name, ticks, recording, depth);
            self.count_work(step.rules.name, ticks);
            self.apply(step, recording, primary);
        }
        self.advance(Command::END_BUFFER, 0, recording, depth);
    }

    fn advance(&mut self, name: &'static str, ticks: u64, recording: &Recording, depth: u32) {
        let start = self.now;
        self.now = start.saturating_add(ticks);
        if log::is_recording() {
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
    }

    fn apply(&mut self, step: &Step, recording: &Recording, primary: &Recording) {
        let call = step.rules.name;
        match &step.effect {
            Effect::None | Effect::Indirect(_) | Effect::Execute(_) => {}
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
