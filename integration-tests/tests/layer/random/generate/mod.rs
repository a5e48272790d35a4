//! Makes a valid program from a seed, by following the state of each buffer and queue.

mod commands;

use std::collections::HashMap;

use ash::vk::{self, QueueFlags};
use sim_driver::Card;

use crate::random::dice::Dice;
use crate::random::program::{Batch, Buffer, Pool, Queue, Step, Submit, Usage};
use commands::Shape;

pub struct Program {
    pub seed: u64,
    /// Recordings that need nothing of `body`, and so may be made long before it.
    pub prologue: Vec<Step>,
    pub body: Vec<Step>,
}

pub fn is_modern(card: &Card) -> bool {
    card.api_version >= vk::API_VERSION_1_3
}

pub fn generate(card: &Card, seed: u64) -> Program {
    let mut dice = Dice::new(seed);
    let mut all = Vec::new();
    for (family, traits) in (0..).zip(&card.families) {
        // Most that can go wrong needs a render pass.
        let weight = match traits.flags {
            flags if flags.contains(QueueFlags::GRAPHICS) => 4,
            flags => usize::from(flags.contains(QueueFlags::TRANSFER)),
        };
        let queues = (0..traits.queues).map(|index| Queue { family, index });
        all.extend(queues.flat_map(|queue| vec![queue; weight]));
    }
    let mut generator = Generator {
        card,
        queues: (0..=dice.below(3)).map(|_| dice.pick(&all)).collect(),
        simultaneous_percent: dice.pick(&[0, 20, 60, 100]),
        suspension_percent: dice.pick(&[0, 15, 50]),
        dice,
        program: Program {
            seed,
            prologue: Vec::new(),
            body: Vec::new(),
        },
        made: Vec::new(),
        vacant: Vec::new(),
        pending: Vec::new(),
        signalled: Vec::new(),
        buffer_labels: HashMap::new(),
        queue_labels: Vec::new(),
        names: 0,
    };
    for _ in 0..=generator.dice.below(14) {
        generator.step();
    }
    generator.finish()
}

/// What is known of a recording.
struct Made {
    buffer: Buffer,
    usage: Usage,
    shape: Shape,
    /// Itself and every secondary that it reaches.
    tree: Vec<usize>,
    /// How many earlier labels it closes, and how many it leaves open.
    labels: [usize; 2],
    in_prologue: bool,
    /// Whether its buffer still holds it.
    held: bool,
    spent: bool,
}

struct Pending {
    submit: usize,
    queue: Queue,
    recordings: Vec<usize>,
}

struct Generator<'a> {
    card: &'a Card,
    dice: Dice,
    queues: Vec<Queue>,
    simultaneous_percent: usize,
    suspension_percent: usize,
    program: Program,
    made: Vec<Made>,
    /// Buffers that may be recorded again.
    vacant: Vec<Buffer>,
    pending: Vec<Pending>,
    signalled: Vec<usize>,
    buffer_labels: HashMap<Queue, usize>,
    /// The queue of each open queue label.
    queue_labels: Vec<Queue>,
    names: usize,
}

impl Generator<'_> {
    fn name(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn step(&mut self) {
        let queue = self.dice.pick(&self.queues);
        match self.dice.below(10) {
            0 => {
                let name = self.name() as u32;
                self.queue_labels.push(queue);
                self.program.body.push(Step::BeginQueueLabel(queue, name));
            }
            1 => (self.program.body).extend(self.queue_labels.pop().map(Step::EndQueueLabel)),
            2..5 => {
                self.wait();
                (0..self.dice.below(4)).for_each(|_| self.retire());
            }
            _ => {
                let batches = self.dice.pick(&[0, 1, 1, 1, 1, 2, 2, 3]);
                self.submit(queue, batches, Self::fill_batch);
            }
        }
    }

    fn submit(&mut self, queue: Queue, batches: usize, fill: fn(&mut Self, Queue) -> Vec<usize>) {
        let number = self.name();
        self.pending.push(Pending {
            submit: number,
            queue,
            recordings: Vec::new(),
        });
        let modern = is_modern(self.card);
        let batches = (0..batches).map(|_| {
            let waits = self.signalled.pop_if(|_| self.dice.percent(60));
            let signals = self.dice.percent(30).then(|| self.name());
            self.signalled.extend(signals);
            Batch {
                recordings: fill(self, queue),
                waits,
                signals,
                held: modern && self.dice.percent(25),
            }
        });
        let submit = Submit {
            batches: batches.collect(),
            number,
            queue,
            second_form: modern && self.dice.percent(50),
            fence: self.dice.percent(70),
        };
        self.program.body.push(Step::Submit(submit));
    }

    fn fill_batch(&mut self, queue: Queue) -> Vec<usize> {
        let (count, mut suspended) = (self.dice.pick(&[0, 1, 1, 1, 2, 2, 3, 4]), false);
        let whole = Shape::primary(queue.family, self.views());
        let primaries = (1..=count).map(|nth| {
            let resumes = suspended;
            suspended = nth < count && self.wants_suspension(whole);
            let shape = whole.between(resumes, suspended);
            let depth = self.buffer_labels.get(&queue).copied().unwrap_or(0);
            let primary = self.obtain(shape, depth);
            self.launch(queue, primary)
        });
        primaries.collect()
    }

    fn launch(&mut self, queue: Queue, primary: usize) -> usize {
        let (tree, [closes, opens]) = (self.made[primary].tree.clone(), self.made[primary].labels);
        let depth = self.buffer_labels.entry(queue).or_default();
        *depth = *depth - closes + opens;
        for &member in &tree {
            self.made[member].spent |= self.made[member].usage == Usage::Once;
        }
        self.pending.last_mut().unwrap().recordings.extend(tree);
        primary
    }

    /// An old recording that fits and may run now, or else a new one.
    fn obtain(&mut self, shape: Shape, open_labels: usize) -> usize {
        let fits = |made: &Made| {
            let usable = |&number: &usize| {
                let member = &self.made[number];
                let shareable = member.usage == Usage::Simultaneous;
                let free = !shape.is_secondary() && !self.is_pending(number);
                member.held && !member.spent && (shareable || free)
            };
            made.shape.serves_as(shape)
                && made.labels[0] <= open_labels
                && made.tree.iter().all(usable)
        };
        let old: Vec<_> = (0..self.made.len())
            .filter(|&it| fits(&self.made[it]))
            .collect();
        let old = self.dice.pick_any(&old).filter(|_| self.dice.percent(60));
        old.unwrap_or_else(|| self.record(shape, open_labels))
    }

    fn is_pending(&self, recording: usize) -> bool {
        (self.pending.iter()).any(|it| it.recordings.contains(&recording))
    }

    fn wait(&mut self) {
        let choices: Vec<_> = self
            .pending
            .iter()
            .map(|it| (it.submit, it.queue))
            .collect();
        if let Some((submit, queue)) = self.dice.pick_any(&choices) {
            (self.pending).retain(|it| it.queue != queue || it.submit > submit);
            self.program.body.push(Step::Wait(submit));
        }
    }

    /// Gives up a recording that has finished, or its whole pool.
    fn retire(&mut self) {
        let held = (0..self.made.len()).filter(|&it| self.made[it].held);
        let (busy, idle): (Vec<_>, Vec<_>) = held.partition(|&it| self.is_pending(it));
        let Some(chosen) = self.dice.pick_any(&idle) else {
            return;
        };
        let buffer = self.made[chosen].buffer;
        let pool_is_idle = busy
            .iter()
            .all(|&it| self.made[it].buffer.pool != buffer.pool);
        let step = match self.dice.below(if pool_is_idle { 6 } else { 4 }) {
            0 => Some(Step::ResetBuffer(buffer)),
            1 => Some(Step::FreeBuffer(buffer)),
            4 => Some(Step::ResetPool(buffer.pool)),
            5 => Some(Step::DestroyPool(buffer.pool)),
            // Beginning it again resets it.
            _ => None,
        };
        let whole_pool = matches!(step, Some(Step::ResetPool(_) | Step::DestroyPool(_)));
        for made in self.made.iter_mut().filter(|made| made.held) {
            if made.buffer == buffer || (whole_pool && made.buffer.pool == buffer.pool) {
                made.held = false;
                self.vacant.push(made.buffer);
            }
        }
        self.program.body.extend(step);
    }

    /// A buffer to record into, and whether the program has never used it or its pool.
    fn buffer_for(&mut self, shape: Shape) -> (Buffer, bool) {
        let secondary = shape.is_secondary();
        let fits = |it: &Buffer| (it.pool.family, it.secondary) == (shape.family, secondary);
        if let Some(index) = self.vacant.iter().position(fits) {
            return (self.vacant.remove(index), false);
        }
        let pool = Pool {
            family: shape.family,
            number: self.dice.below(2) as u32,
        };
        let cleared = |step: &Step| matches!(step, Step::ResetPool(it) | Step::DestroyPool(it) if *it == pool);
        let untouched = !self.program.body.iter().any(cleared);
        let buffer = Buffer {
            pool,
            number: self.name(),
            secondary,
        };
        (buffer, untouched)
    }

    /// Closes every label, so that the next program starts afresh.
    fn finish(mut self) -> Program {
        for queue in self.queues.clone() {
            if self.buffer_labels.get(&queue).is_some_and(|&open| open > 0) {
                self.submit(queue, 1, |this, queue| {
                    let closer = this.record_label_ends(queue.family, this.buffer_labels[&queue]);
                    vec![this.launch(queue, closer)]
                });
            }
        }
        let ends = self.queue_labels.into_iter().map(Step::EndQueueLabel);
        self.program.body.extend(ends.chain([Step::Finish]));
        self.program
    }
}
