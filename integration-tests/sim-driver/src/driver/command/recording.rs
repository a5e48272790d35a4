//! What a command buffer holds once it is recorded.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32};

use ash::vk::{self, Handle};

use super::rules::Rules;

/// One command or, when no record is kept, a run of commands that only take time.
pub struct Step {
    pub rules: &'static Rules,
    pub ticks: u64,
    pub effect: Effect,
}

pub enum Effect {
    None,
    Label(Box<str>),
    Checkpoint(usize),
    BeginRenderPass(vk::RenderPass),
    BeginRendering { view_mask: u32 },
    NextSubpass,
    EndPass,
    SetEvent(vk::Event, bool),
    Transfer(Transfer),
    Indirect(Indirect),
    Timestamp(QueryId),
    ResetQueries(QueryId, u32),
    BeginQuery(QueryId, Place),
    EndQuery(QueryId, Place),
    CopyResults(ResultCopy),
    Execute(Arc<Recording>),
}

impl Effect {
    /// Whether the cost depends on a buffer, which recording does not look up.
    pub fn has_late_cost(&self) -> bool {
        matches!(
            self,
            Self::Indirect(_) | Self::Transfer(Transfer::Fill { size: None, .. })
        )
    }
}

pub enum Transfer {
    Copy {
        from: vk::Buffer,
        to: vk::Buffer,
        regions: Range<usize>,
    },
    Fill {
        to: vk::Buffer,
        offset: u64,
        size: Option<u64>,
        word: u32,
    },
    Update {
        to: vk::Buffer,
        offset: u64,
        data: Range<usize>,
    },
}

pub struct Indirect {
    pub is_dispatch: bool,
    pub buffer: vk::Buffer,
    pub offset: u64,
    pub count: u32,
    pub stride: u32,
}

pub struct ResultCopy {
    pub first: QueryId,
    pub count: u32,
    pub to: vk::Buffer,
    pub offset: u64,
    pub stride: u64,
    pub flags: vk::QueryResultFlags,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct QueryId {
    pub pool: vk::QueryPool,
    pub index: u32,
}

impl QueryId {
    pub fn offset(self, by: usize) -> Self {
        let index = self.index + by as u32;
        Self { index, ..self }
    }
}

impl fmt::Display for QueryId {
    fn fmt(&self, to: &mut fmt::Formatter) -> fmt::Result {
        write!(to, "query {} of {:?}", self.index, self.pool)
    }
}

/// Where in its buffer a command stands.
#[derive(Clone, Copy)]
pub struct Place {
    /// Counts from 1.
    pub number: u64,
    pub in_render_pass: bool,
}

/// Pending work and primaries share this, so it outlasts a reset of its buffer.
#[derive(Default)]
pub struct Recording {
    pub buffer: vk::CommandBuffer,
    pub family: u32,
    pub protected: bool,
    pub is_secondary: bool,
    pub usage: vk::CommandBufferUsageFlags,
    pub profiling_epoch: u64,
    pub creation_mark: u64,
    pub inherits_viewports: bool,
    pub inherited_statistics: vk::QueryPipelineStatisticFlags,
    /// The types of the queries that it and its secondaries begin.
    pub query_types: Vec<vk::QueryType>,
    /// A pool of performance queries that it or its secondaries use.
    pub counter_pool: Option<vk::QueryPool>,

    pub steps: Vec<Step>,
    pub regions: Vec<vk::BufferCopy>,
    pub inline_data: Vec<u8>,
    pub command_count: u64,

    // Summaries, which spare a submission the walk through every step.
    pub known_ticks: u64,
    pub has_late_costs: bool,
    pub secondaries: Vec<Arc<Recording>>,
    objects: Vec<u64>,
    queries: Vec<(vk::QueryPool, Range<u32>)>,
    /// Whether it has any action or synchronization command.
    pub acts: bool,
    /// Whether the first of those resumes a render pass that another buffer suspended.
    pub starts_resuming: bool,
    pub ends_suspended: bool,

    /// How many of its executions have not completed.
    pub pending: AtomicU32,
    /// Set once it may not be submitted again.
    pub spent: AtomicBool,
}

impl Recording {
    /// An empty recording that keeps this one's storage.
    pub fn recycled(self) -> Self {
        fn emptied<T>(mut list: Vec<T>) -> Vec<T> {
            list.clear();
            list
        }
        Self {
            steps: emptied(self.steps),
            regions: emptied(self.regions),
            inline_data: emptied(self.inline_data),
            secondaries: emptied(self.secondaries),
            objects: emptied(self.objects),
            queries: emptied(self.queries),
            ..Self::default()
        }
    }

    pub fn note_object(&mut self, handle: impl Handle) {
        let handle = handle.as_raw();
        if !self.objects.iter().rev().take(4).any(|&it| it == handle) {
            self.objects.push(handle);
        }
    }

    #[inline]
    pub fn note_queries(&mut self, first: QueryId, count: u32) {
        let end = first.index.saturating_add(count);
        match self.queries.last_mut() {
            Some((pool, run))
                if *pool == first.pool && (run.start..=run.end).contains(&first.index) =>
            {
                run.end = run.end.max(end);
            }
            _ => self.queries.push((first.pool, first.index..end)),
        }
    }

    /// The objects that its own commands need at execution, some more than once.
    pub fn handles(&self) -> impl Iterator<Item = u64> {
        let pools = self.queries.iter().map(|(pool, _)| pool.as_raw());
        self.objects.iter().copied().chain(pools)
    }

    pub fn uses_queries(&self, pool: vk::QueryPool, range: &Range<u32>) -> bool {
        let mut runs = self.queries.iter();
        runs.any(|(it, run)| *it == pool && run.start < range.end && range.start < run.end)
    }

    pub fn resets(&self, id: QueryId) -> bool {
        self.steps.iter().any(|step| match step.effect {
            Effect::ResetQueries(first, count) => {
                first.pool == id.pool && id.index.wrapping_sub(first.index) < count
            }
            _ => false,
        })
    }

    /// Visits itself and each execution of a secondary within it.
    pub fn visit(&self, visitor: &mut impl FnMut(&Self)) {
        visitor(self);
        for secondary in &self.secondaries {
            secondary.visit(visitor);
        }
    }

    /// Visits each step in the order of execution, with secondaries inline.
    pub fn visit_steps(&self, visitor: &mut impl FnMut(&Step)) {
        for step in &self.steps {
            match &step.effect {
                Effect::Execute(secondary) => secondary.visit_steps(visitor),
                _ => visitor(step),
            }
        }
    }

    /// Checks that it may follow work that did, or did not, leave a render pass suspended.
    /// Returns whether one is suspended afterwards.
    pub fn follow_suspension(&self, suspended: bool, call: &str) -> bool {
        if !self.acts {
            return suspended;
        }
        let buffer = self.buffer;
        match (suspended, self.starts_resuming) {
            (true, false) => violation!(
                "{call}: {buffer:?} comes between a suspended render pass and its resumption"
            ),
            (false, true) => violation!("{call}: {buffer:?} resumes a pass that is not suspended"),
            _ => {}
        }
        self.ends_suspended
    }
}
