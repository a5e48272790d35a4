//! Fills command buffers.

use ash::vk::QueueFlags;

use super::{Generator, Made, is_modern};
use crate::random::program::{Command, Contents, Inherited, PASSES, Recording, Step, Usage};

const DEEPEST: u32 = 3;

/// The place that a recording has to fit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub family: u32,
    /// 0 for a primary.
    depth: u32,
    continues: Option<Inherited>,
    resumes: bool,
    suspends: bool,
    /// The view mask of the passes that it suspends or resumes.
    views: u32,
}

impl Shape {
    pub fn primary(family: u32, views: u32) -> Self {
        Self {
            family,
            depth: 0,
            continues: None,
            resumes: false,
            suspends: false,
            views,
        }
    }

    pub fn between(self, resumes: bool, suspends: bool) -> Self {
        Self {
            resumes,
            suspends,
            ..self
        }
    }

    fn child(self, continues: Option<Inherited>) -> Self {
        Self {
            depth: self.depth + 1,
            continues,
            ..self.between(false, false)
        }
    }

    pub fn is_secondary(self) -> bool {
        self.depth > 0
    }

    pub fn serves_as(mut self, wanted: Self) -> bool {
        if !self.resumes && !self.suspends {
            self.views = wanted.views;
        }
        if wanted.is_secondary() {
            self.depth = self.depth.min(wanted.depth);
        }
        self == wanted
    }
}

/// A recording in the making.
struct Draft {
    shape: Shape,
    commands: Vec<Command>,
    secondaries: Vec<usize>,
    /// How many labels were open before it.
    closable: usize,
    closes: usize,
    opens: usize,
}

impl Draft {
    fn new(shape: Shape, closable: usize) -> Self {
        Self {
            shape,
            commands: Vec::new(),
            secondaries: Vec::new(),
            closable,
            closes: 0,
            opens: 0,
        }
    }

    fn end_label(&mut self) {
        match self.opens {
            0 if self.closes == self.closable => return,
            0 => self.closes += 1,
            _ => self.opens -= 1,
        }
        self.commands.push(Command::EndLabel);
    }
}

impl Generator<'_> {
    pub(super) fn record(&mut self, shape: Shape, open_labels: usize) -> usize {
        let mut draft = Draft::new(shape, open_labels);
        match shape.continues {
            Some(inherited) if self.may_nest(shape) => {
                self.subpass(&mut draft, inherited, Contents::Both);
            }
            Some(inherited) => self.subpass(&mut draft, inherited, Contents::Inline),
            None => self.outside_passes(&mut draft),
        }
        if self
            .dice
            .percent(if shape.is_secondary() { 85 } else { 50 })
        {
            (0..draft.opens).for_each(|_| draft.end_label());
        }
        self.publish(draft)
    }

    pub(super) fn record_label_ends(&mut self, family: u32, labels: usize) -> usize {
        let mut draft = Draft::new(Shape::primary(family, 0), labels);
        (0..labels).for_each(|_| draft.end_label());
        self.publish(draft)
    }

    fn publish(&mut self, draft: Draft) -> usize {
        let (number, shape) = (self.made.len(), draft.shape);
        let usage = match self.dice.percent(self.simultaneous_percent) {
            true => Usage::Simultaneous,
            false => self.dice.pick(&[Usage::Once, Usage::Repeated]),
        };
        let (buffer, fresh) = self.buffer_for(shape);
        let children = draft.secondaries.iter().map(|&it| &self.made[it]);
        let in_prologue =
            fresh && children.clone().all(|it| it.in_prologue) && self.dice.percent(85);
        let below = children.flat_map(|it| it.tree.iter().copied());
        self.made.push(Made {
            buffer,
            usage,
            shape,
            tree: below.chain([number]).collect(),
            labels: [draft.closes, draft.opens],
            in_prologue,
            held: true,
            spent: false,
        });
        let step = Step::Record(Recording {
            number,
            buffer,
            usage,
            continues: shape.continues,
            commands: draft.commands,
        });
        match in_prologue {
            true => self.program.prologue.push(step),
            false => self.program.body.push(step),
        }
        number
    }

    fn can(&self, shape: Shape, flags: QueueFlags) -> bool {
        self.card.families[shape.family as usize]
            .flags
            .contains(flags)
    }

    fn renders_dynamically(&self, shape: Shape) -> bool {
        is_modern(self.card) && self.can(shape, QueueFlags::GRAPHICS)
    }

    fn may_nest(&self, shape: Shape) -> bool {
        shape.depth < if is_modern(self.card) { DEEPEST } else { 1 }
    }

    pub(super) fn wants_suspension(&mut self, shape: Shape) -> bool {
        self.renders_dynamically(shape) && self.dice.percent(self.suspension_percent)
    }

    pub(super) fn views(&mut self) -> u32 {
        self.dice.pick(&[0, 0, 0, 0b11, 0b1101])
    }

    fn size(&mut self) -> u32 {
        1 + self.dice.below(9) as u32
    }

    fn labels(&mut self, draft: &mut Draft) {
        while self.dice.percent(30) {
            if self.dice.percent(50) {
                draft.end_label();
            } else {
                draft.opens += 1;
                draft.commands.push(Command::BeginLabel(self.name() as u32));
            }
        }
    }

    fn outside_passes(&mut self, draft: &mut Draft) {
        let shape = draft.shape;
        let mut suspended = shape.resumes;
        let items = self.dice.below(6 - shape.depth as usize);
        for _ in 0..items.max(shape.resumes.into()) {
            self.labels(draft);
            let suspends = self.wants_suspension(shape);
            match suspended || suspends {
                true => self.part_of_a_pass(draft, suspended, suspends),
                false => self.work(draft),
            }
            suspended = suspends;
        }
        if suspended != shape.suspends {
            self.part_of_a_pass(draft, suspended, shape.suspends);
        }
        self.labels(draft);
    }

    fn work(&mut self, draft: &mut Draft) {
        let shape = draft.shape;
        match self.dice.below(10) {
            0 | 1 if self.can(shape, QueueFlags::COMPUTE) => {
                draft.commands.push(Command::Dispatch(self.size()));
            }
            2 => draft.commands.push(Command::Barrier),
            3..6 if self.may_nest(shape) => self.execute(draft, shape.child(None)),
            6 | 7 if !shape.is_secondary() && self.can(shape, QueueFlags::GRAPHICS) => {
                self.render_pass(draft);
            }
            7 | 8 if self.renders_dynamically(shape) => {
                let views = self.views();
                self.rendering(draft, views, false, false);
            }
            _ => draft.commands.push(Command::Fill(self.size())),
        }
    }

    fn execute(&mut self, draft: &mut Draft, shape: Shape) {
        let secondary = self.obtain(shape, 0);
        draft.opens += self.made[secondary].labels[1];
        draft.secondaries.push(secondary);
        match draft.commands.last_mut() {
            Some(Command::Execute(call)) if self.dice.percent(70) => call.push(secondary),
            _ => draft.commands.push(Command::Execute(vec![secondary])),
        }
    }

    fn contents(&mut self, shape: Shape) -> Contents {
        match self.dice.below(8) {
            0 | 1 if self.may_nest(shape) => Contents::Secondaries,
            2 if self.may_nest(shape) && is_modern(self.card) => Contents::Both,
            _ => Contents::Inline,
        }
    }

    fn render_pass(&mut self, draft: &mut Draft) {
        let pass = self
            .dice
            .below(PASSES.len() - usize::from(!is_modern(self.card)));
        for subpass in 0..PASSES[pass].len() as u32 {
            let contents = self.contents(draft.shape);
            draft.commands.push(match subpass {
                0 => Command::BeginPass(pass, contents),
                _ => Command::NextSubpass(contents),
            });
            self.subpass(draft, Inherited::Subpass { pass, subpass }, contents);
        }
        draft.commands.push(Command::EndPass);
    }

    fn part_of_a_pass(&mut self, draft: &mut Draft, resumes: bool, suspends: bool) {
        let shape = draft.shape;
        match self.may_nest(shape) && self.dice.percent(25) {
            true => self.execute(draft, shape.child(None).between(resumes, suspends)),
            false => self.rendering(draft, shape.views, resumes, suspends),
        }
    }

    fn rendering(&mut self, draft: &mut Draft, views: u32, resumes: bool, suspends: bool) {
        // The parts of one pass may differ in whether they hold secondaries, but in no other flag.
        let contents = match self.contents(draft.shape) {
            Contents::Both if resumes || suspends => Contents::Inline,
            contents => contents,
        };
        draft.commands.push(Command::BeginRendering {
            views,
            contents,
            resumes,
            suspends,
        });
        self.subpass(draft, Inherited::Rendering { views }, contents);
        draft.commands.push(Command::EndRendering);
    }

    fn subpass(&mut self, draft: &mut Draft, inherited: Inherited, contents: Contents) {
        for _ in 0..self.dice.below(4) {
            self.labels(draft);
            let nests = contents == Contents::Both && self.dice.percent(30);
            match nests || contents == Contents::Secondaries {
                true => self.execute(draft, draft.shape.child(Some(inherited))),
                false => draft.commands.push(Command::Draw(self.size())),
            }
        }
        self.labels(draft);
    }
}
