//! The GPU time of each pipeline, over all passes.

use std::cmp::Reverse;

use serde::Serialize;

use crate::select::{Filter, Pattern, Selection};
use crate::trace::{Pipeline, Trace};

/// Says how long the GPU spent on a pipeline.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct PipelineTime {
    /// So many of its draws or dispatches were timed.
    pub count: u64,
    /// Those took this long.
    #[serde(rename = "gpu_ns")]
    pub gpu: Option<u64>,
    /// The render passes that have drawn with it took this long, with all their other pipelines.
    #[serde(rename = "passes_ns")]
    pub passes: Option<u64>,
}

/// Holds a pipeline's row in a [`Report`](crate::Report).
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PipelineReport {
    /// Slices show this hash.
    pub hash: String,
    /// This is the pipeline's name, or else its description.
    pub title: String,
    /// The GPU spent this long on it.
    #[serde(flatten)]
    pub time: PipelineTime,
}

/// Holds a pipeline with its time.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct TimedPipeline<'a> {
    /// The trace says this of the pipeline.
    #[serde(flatten)]
    pub pipeline: &'a Pipeline,
    /// The GPU spent this long on it.
    #[serde(flatten)]
    pub time: PipelineTime,
}

/// Lists pipelines, as `stagelight shaders` does.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShaderReport<'a> {
    /// The pipelines are sorted by their time, and then by their size, with the largest first.
    pub pipelines: Vec<TimedPipeline<'a>>,
}

impl<'a> ShaderReport<'a> {
    /// Lists the pipelines that match, with the time of their stages that pass `filter`. A pattern
    /// matches a pipeline's hash or name, or a source file, entry point or resource of its shaders.
    pub fn new(trace: &'a Trace, pattern: Option<&Pattern>, filter: &Filter) -> Self {
        let mut pipelines = timed_pipelines(trace, &filter.on(trace));
        pipelines
            .retain(|timed| pattern.is_none_or(|pattern| pattern.matches_pipeline(timed.pipeline)));
        Self { pipelines }
    }
}

pub(super) fn rows(trace: &Trace, selection: &Selection) -> Vec<PipelineReport> {
    let timed = timed_pipelines(trace, selection).into_iter();
    let used = timed.filter(|timed| timed.time != PipelineTime::default());
    let row = |TimedPipeline { pipeline, time }| PipelineReport {
        hash: pipeline.short_hash(),
        title: pipeline.title().into(),
        time,
    };
    used.map(row).collect()
}

fn timed_pipelines<'a>(trace: &'a Trace, selection: &Selection) -> Vec<TimedPipeline<'a>> {
    let pipelines = trace.pipelines();
    if pipelines.is_empty() {
        return Vec::new();
    }
    let mut sums = vec![(0, 0u64); trace.details.len()];
    selection.stages().for_each(|(_, stage)| {
        let (count, total) = &mut sums[stage.detail as usize];
        *count += 1;
        *total = total.saturating_add(stage.duration());
    });
    let untimed = |pipeline| TimedPipeline {
        pipeline,
        time: PipelineTime::default(),
    };
    let mut timed: Vec<_> = pipelines.iter().map(untimed).collect();
    let index_of = |&hash: &u64| {
        pipelines
            .binary_search_by_key(&hash, |pipeline| pipeline.hash)
            .ok()
    };
    for (detail, (count, total)) in trace
        .details
        .iter()
        .zip(sums)
        .filter(|(_, (count, _))| *count > 0)
    {
        let add = |sum: &mut Option<u64>| *sum = Some(sum.unwrap_or(0).saturating_add(total));
        if let Some(index) = index_of(&detail.pipeline) {
            timed[index].time.count += count;
            add(&mut timed[index].time.gpu);
        }
        for index in detail.drew_with.iter().filter_map(index_of) {
            add(&mut timed[index].time.passes);
        }
    }
    timed.sort_by_cached_key(|TimedPipeline { pipeline, time }| {
        let sizes = pipeline
            .shaders
            .iter()
            .filter_map(|shader| shader.spirv_bytes);
        Reverse((time.gpu.or(time.passes), sizes.fold(0, u64::saturating_add)))
    });
    timed
}
