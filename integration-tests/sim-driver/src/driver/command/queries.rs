//! Records query commands. What depends on a query's state is checked when they execute.

use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, QueryPipelineStatisticFlags as Statistics, QueryType};

use super::CommandBuffer;
use super::recorder::Recorder;
use super::recording::{Effect, Place, QueryId, Recording, ResultCopy};
use super::rules::{self, Command};
use crate::driver::features::Feature;
use crate::driver::query::QueryPool;

pub struct ActiveQuery {
    id: QueryId,
    kind: QueryType,
    statistics: Statistics,
    pub in_pass: bool,
}

#[inline(always)]
fn timestamp<C: Command>(buffer: &CommandBuffer, stage: u64, query: QueryId) {
    let call = C::RULES.name;
    let mut recorder = buffer.record::<C>();
    require!(
        recorder.pool.family.timestamp_valid_bits > 0,
        "{call}: family {} has no valid timestamp bits",
        recorder.pool.family_index
    );
    require!(
        stage & stage.wrapping_sub(1) == 0,
        "{call}: {stage:#x} is more than one stage"
    );
    recorder.recording.note_queries(query, 1);
    recorder.push(C::RULES, 0, Effect::Timestamp(query));
}

pub extern "system" fn write_timestamp(
    buffer: &CommandBuffer,
    stage: vk::PipelineStageFlags,
    pool: vk::QueryPool,
    index: u32,
) {
    timestamp::<rules::WriteTimestamp>(buffer, stage.as_raw().into(), QueryId { pool, index });
}

pub extern "system" fn write_timestamp2(
    buffer: &CommandBuffer,
    stage: vk::PipelineStageFlags2,
    pool: vk::QueryPool,
    index: u32,
) {
    timestamp::<rules::WriteTimestamp2>(buffer, stage.as_raw(), QueryId { pool, index });
}

pub extern "system" fn reset(buffer: &CommandBuffer, pool: vk::QueryPool, index: u32, count: u32) {
    let first = QueryId { pool, index };
    let mut recorder = buffer.record::<rules::ResetQueryPool>();
    recorder.recording.note_queries(first, count);
    recorder.push(
        rules::ResetQueryPool::RULES,
        0,
        Effect::ResetQueries(first, count),
    );
}

fn place(recorder: &Recorder) -> Place {
    Place {
        number: recorder.recording.command_count,
        in_render_pass: recorder.pass.is_some(),
    }
}

pub extern "system" fn begin(buffer: &CommandBuffer, pool: vk::QueryPool, index: u32) {
    const CALL: &str = rules::BeginQuery::RULES.name;
    let id = QueryId { pool, index };
    let mut recorder = buffer.record::<rules::BeginQuery>();
    let mut state = recorder.pool.device.lock(CALL);
    let found = state.objects.get::<QueryPool>(pool, CALL);
    let Ok((kind, statistics)) = found.map(|it| (it.kind, it.statistics)) else {
        return;
    };
    drop(state);
    require!(
        recorder.active_queries.iter().all(|it| it.kind != kind),
        "{CALL}: another query of type {kind:?} is active"
    );
    let does = |work| recorder.pool.family.flags.contains(work);
    let compute = Statistics::COMPUTE_SHADER_INVOCATIONS;
    require!(
        (does(vk::QueueFlags::GRAPHICS) || compute.contains(statistics))
            && (does(vk::QueueFlags::COMPUTE) || !statistics.contains(compute)),
        "{CALL}: family {} cannot count {statistics:?}",
        recorder.pool.family_index
    );
    let counter_pool = (kind == QueryType::PERFORMANCE_QUERY_KHR).then_some(pool);
    note_use(&mut recorder, &[kind], counter_pool, CALL);
    let place = place(&recorder);
    recorder.active_queries.push(ActiveQuery {
        id,
        kind,
        statistics,
        in_pass: place.in_render_pass,
    });
    recorder.recording.note_queries(id, 1);
    recorder.push(rules::BeginQuery::RULES, 0, Effect::BeginQuery(id, place));
}

pub extern "system" fn end(buffer: &CommandBuffer, pool: vk::QueryPool, index: u32) {
    let id = QueryId { pool, index };
    let mut recorder = buffer.record::<rules::EndQuery>();
    let place = place(&recorder);
    match recorder.active_queries.iter().position(|it| it.id == id) {
        Some(at) => require!(
            recorder.active_queries.remove(at).in_pass == place.in_render_pass,
            "vkCmdEndQuery: {id} began on the other side of a render pass's edge"
        ),
        None => violation!("vkCmdEndQuery: {id} was not begun in this command buffer"),
    }
    recorder.push(rules::EndQuery::RULES, 0, Effect::EndQuery(id, place));
}

fn note_use(
    recorder: &mut Recorder,
    kinds: &[QueryType],
    counter_pool: Option<vk::QueryPool>,
    call: &str,
) {
    let (device, recording) = (recorder.pool.device, &mut recorder.recording);
    for kind in kinds {
        if !recording.query_types.contains(kind) {
            recording.query_types.push(*kind);
        }
    }
    let Some(pool) = counter_pool else { return };
    match recording.counter_pool.replace(pool) {
        None => _ = device.profiled_buffers.fetch_add(1, Relaxed),
        Some(earlier) if earlier == pool => {}
        Some(_) => (device.enabled).require(Feature::PerformanceCounterMultipleQueryPools, call),
    }
}

/// Checks a secondary against the queries that are active where it is executed.
pub fn inherit(recorder: &mut Recorder, secondary: &Recording, call: &str) {
    let buffer = secondary.buffer;
    for ActiveQuery {
        kind, statistics, ..
    } in &recorder.active_queries
    {
        let enabled = &recorder.pool.device.enabled;
        enabled.require(Feature::InheritedQueries, call);
        require!(
            *kind != QueryType::PERFORMANCE_QUERY_KHR,
            "{call}: a performance query is active"
        );
        require!(
            secondary.inherited_statistics.contains(*statistics),
            "{call}: {buffer:?} does not inherit {statistics:?}"
        );
        require!(
            !secondary.query_types.contains(kind),
            "{call}: {buffer:?} begins a query of type {kind:?}, while one is active"
        );
    }
    note_use(
        recorder,
        &secondary.query_types,
        secondary.counter_pool,
        call,
    );
}

pub extern "system" fn copy_results(
    buffer: &CommandBuffer,
    pool: vk::QueryPool,
    index: u32,
    count: u32,
    to: vk::Buffer,
    offset: u64,
    stride: u64,
    flags: vk::QueryResultFlags,
) {
    let first = QueryId { pool, index };
    let mut recorder = buffer.record::<rules::CopyQueryPoolResults>();
    recorder.recording.note_queries(first, count);
    recorder.recording.note_object(to);
    let copy = ResultCopy {
        first,
        count,
        to,
        offset,
        stride,
        flags,
    };
    recorder.push(
        rules::CopyQueryPoolResults::RULES,
        0,
        Effect::CopyResults(copy),
    );
}
