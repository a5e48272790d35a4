//! The cost of one queue's stages, as a tree.

use serde::Serialize;

use crate::select::Selection;
use crate::trace::{Pipeline, Queue, Size, StageName, Trace};
use crate::tree::{Tree, depth_first};

/// Summarises the executions of one stage within one chain of labels and passes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TreeRow {
    /// The row's parent is the last row before it with a lower depth. The top has the depth 0.
    pub depth: usize,
    /// The stage has this name and kind. An unnamed render pass goes by its attachments.
    #[serde(flatten)]
    pub stage: StageName,
    /// The stage runs the pipeline with this hash.
    pub pipeline: Option<String>,
    /// The stage ran so often.
    pub count: u64,
    /// The queue was busy with the stage, and with those within it, for this long.
    #[serde(rename = "total_ns")]
    pub total: u64,
    /// That is this much for each frame, if there are frames.
    #[serde(rename = "per_frame_ns")]
    pub per_frame: Option<u64>,
    /// That is this share of the parent's time, or at the top of the queue's busy time.
    pub share_of_parent: f64,
    /// This gives the render area or the launch size, or the least and the greatest of several.
    pub size: Option<String>,
    /// This describes the pipeline if it has no name.
    pub description: Option<String>,
}

#[derive(Clone, Copy, Default)]
struct Executions {
    count: u64,
    last_detail: u32,
    sizes: Option<[Size; 2]>,
}

pub(super) fn rows(trace: &Trace, selection: &Selection, queue: &Queue, busy: u64) -> Vec<TreeRow> {
    let mut tree = Tree::new(trace);
    let mut executions = Vec::<Executions>::new();
    let totals = tree.add(selection, queue, |node, stage| {
        if node as usize == executions.len() {
            executions.push(Executions::default());
        }
        let own = &mut executions[node as usize];
        own.count += 1;
        if std::mem::replace(&mut own.last_detail, stage.detail) != { stage.detail }
            && let Some(size) = trace.detail_of(stage).size
        {
            let [least, greatest] = own.sizes.get_or_insert([size; 2]);
            *least = std::cmp::min_by_key(*least, size, |size| size.amount());
            *greatest = std::cmp::max_by_key(*greatest, size, |size| size.amount());
        }
    });
    let track = trace
        .main_frame_track(queue)
        .map(|track| &trace.frame_tracks()[track]);
    let frames = track.map(|track| track.starting_in(&selection.frame_window).len() as u64);
    let parents: Vec<_> = tree.nodes().iter().map(|node| node.parent).collect();
    let row = |(index, depth): (usize, usize)| {
        let (node, total) = (tree.nodes()[index], totals[index]);
        let whole = node.parent.map_or(busy, |parent| totals[parent as usize]);
        let pipeline = trace.pipeline(node.pipeline);
        let unnamed = pipeline.filter(|pipeline| pipeline.name.is_none());
        TreeRow {
            depth,
            stage: node.name(trace),
            pipeline: pipeline.map(Pipeline::short_hash),
            count: executions[index].count,
            total,
            per_frame: frames.and_then(|frames| total.checked_div(frames)),
            share_of_parent: (total as f64 / whole.max(1) as f64).min(1.0),
            size: executions[index].sizes.map(|[least, greatest]| {
                let range = (least != greatest).then(|| format!("{least} to {greatest}"));
                range.unwrap_or_else(|| least.to_string())
            }),
            description: unnamed
                .map(|pipeline| pipeline.description.clone())
                .filter(|text| !text.is_empty()),
        }
    };
    depth_first(&parents, |node| totals[node])
        .into_iter()
        .map(row)
        .collect()
}
