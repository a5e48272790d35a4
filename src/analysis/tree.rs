//! Arranges a queue's stages by what encloses them: label, pass, pipeline.
//!
//! A node stands for the stages with one identity under one parent. Command buffers are left out
//! where they have stages within, because how work is split among them says nothing of its cost.

use std::cmp::Reverse;

use stagelight_format::level::Kind;

use crate::numbered::Numbered;
use crate::select::Selection;
use crate::stretch::length;
use crate::sweep::Sweep;
use crate::trace::{Lane, Queue, Stage, StageName, Trace};

/// A program may use a fresh label in every frame, so the names beyond this many are taken together.
pub const MOST_NAMES: usize = 10_000;
/// What lies deeper counts towards its ancestor.
const DEEPEST: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// A parent's index is below those of its children.
    pub parent: Option<u32>,
    /// This is an index into the trace's names, or `None` for the small stages of one kind.
    name: Option<u32>,
    kind: Kind,
    /// The stages run the pipeline with this hash, or have 0 here.
    pub pipeline: u64,
}

impl Node {
    pub fn name(&self, trace: &Trace) -> StageName {
        match self.name {
            Some(name) => trace.names()[name as usize].clone(),
            None => StageName::new("(others)", self.kind),
        }
    }
}

pub struct Tree<'a> {
    trace: &'a Trace,
    /// This tells for each of the trace's names whether it gets nodes of its own.
    is_listed: Vec<bool>,
    nodes: Numbered<Node>,
}

impl<'a> Tree<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self {
            trace,
            is_listed: largest_names(trace),
            nodes: Numbered::default(),
        }
    }

    pub fn nodes(&self) -> &[Node] {
        &self.nodes.values
    }

    /// Shows `visit` each selected stage with the index of its node, and returns for each node how
    /// long the queue was busy with it or with its descendants.
    pub fn add(
        &mut self,
        selection: &Selection,
        queue: &Queue,
        mut visit: impl FnMut(u32, Stage),
    ) -> Vec<u64> {
        let mut passes = selection.stage_test();
        // Each enclosing stage is kept with the time at which it ends.
        let mut enclosing = Vec::<(u64, u32)>::new();
        let mut busy = vec![0; self.nodes().len()];
        let mut sweep = Sweep::<Option<u32>>::default();
        let credit = |busy: &mut Vec<u64>, time, node: Option<u32>| {
            node.inspect(|&node| busy[node as usize] += length(&time));
        };
        let mut stages = queue.stages_with_lanes().peekable();
        while let Some((stage, lane)) = stages.next() {
            let has_ended =
                |end: u64| end < stage.end() || (end <= stage.start() && stage.duration() > 0);
            while enclosing.pop_if(|&mut (end, _)| has_ended(end)).is_some() {}
            let mut node = enclosing.last().map(|&(_, node)| node);
            let kind = self.trace.kind_of(stage);
            let has_contents = stages
                .peek()
                .is_some_and(|(next, _)| next.start() < stage.end());
            let is_shown =
                enclosing.len() < DEEPEST && !(kind == Kind::CommandBuffer && has_contents);
            if passes(stage) && is_shown {
                let own = self.node_for(node, stage, kind);
                busy.resize(self.nodes().len(), 0);
                visit(own, stage);
                node = Some(own);
                if has_contents && matches!(kind, Kind::Label | Kind::RenderPass | Kind::Other) {
                    enclosing.push((stage.end(), own));
                }
            }
            if lane == Lane::Work {
                sweep.advance(stage.start(), |time, node| credit(&mut busy, time, node));
                sweep.open(stage.end(), node);
            }
        }
        sweep.advance(u64::MAX, |time, node| credit(&mut busy, time, node));
        for (index, node) in self.nodes().iter().enumerate().rev() {
            if let Some(parent) = node.parent {
                busy[parent as usize] += busy[index];
            }
        }
        busy
    }

    #[inline]
    fn node_for(&mut self, parent: Option<u32>, stage: Stage, kind: Kind) -> u32 {
        let name = self.trace.identified(stage).name;
        let name = self.is_listed[name as usize].then_some(name);
        self.nodes.number(Node {
            parent,
            name,
            kind,
            pipeline: name.map_or(0, |_| self.trace.detail_of(stage).pipeline),
        })
    }
}

fn largest_names(trace: &Trace) -> Vec<bool> {
    let names = trace.names().len();
    let mut is_listed = vec![true; names];
    if names > MOST_NAMES {
        let mut totals = vec![0u64; names];
        for stage in trace.queues().iter().flat_map(Queue::stages) {
            let total = &mut totals[trace.identified(stage).name as usize];
            *total = total.saturating_add(stage.duration());
        }
        let mut by_size: Vec<u32> = (0..names as u32).collect();
        by_size
            .select_nth_unstable_by_key(MOST_NAMES, |&name| (Reverse(totals[name as usize]), name));
        by_size[MOST_NAMES..]
            .iter()
            .for_each(|&name| is_listed[name as usize] = false);
    }
    is_listed
}

/// Returns the indices of nodes, each with its depth, so that children follow their parent with the
/// largest first.
pub fn depth_first(parents: &[Option<u32>], size: impl Fn(usize) -> u64) -> Vec<(usize, usize)> {
    let mut order: Vec<_> = (0..parents.len()).collect();
    order.sort_by_key(|&node| (parents[node], Reverse(size(node))));
    let children_of = |parent: Option<u32>| {
        let first = order.partition_point(|&node| parents[node] < parent);
        let count = order[first..].partition_point(|&node| parents[node] == parent);
        order[first..first + count].iter().rev()
    };
    let mut pending: Vec<_> = children_of(None).map(|&node| (node, 0)).collect();
    let mut visited = Vec::new();
    while let Some((node, depth)) = pending.pop() {
        visited.push((node, depth));
        pending.extend(children_of(Some(node as u32)).map(|&child| (child, depth + 1)));
    }
    visited
}
