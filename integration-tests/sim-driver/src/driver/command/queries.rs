//! Records query commands. What depends on a query's state is checked when they execute.

use ash::vk;

use super::CommandBuffer;
use super::recorder::Recorder;
use super::recording::{Effect, Place, QueryId, ResultCopy};
use super::rules::{self, Command};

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
    let query = QueryId { pool, index };
    let mut recorder = buffer.record::<rules::BeginQuery>();
    require!(
        recorder.active_queries.iter().all(|it| it.pool != pool),
        "vkCmdBeginQuery: another query of {pool:?} is active"
    );
    recorder.active_queries.push(query);
    recorder.recording.note_queries(query, 1);
    let effect = Effect::BeginQuery(query, place(&recorder));
    recorder.push(rules::BeginQuery::RULES, 0, effect);
}

pub extern "system" fn end(buffer: &CommandBuffer, pool: vk::QueryPool, index: u32) {
    let query = QueryId { pool, index };
    let mut recorder = buffer.record::<rules::EndQuery>();
    require!(
        recorder.active_queries.contains(&query),
        "vkCmdEndQuery: {query} was not begun in this command buffer"
    );
    recorder.active_queries.retain(|&it| it != query);
    let effect = Effect::EndQuery(query, place(&recorder));
    recorder.push(rules::EndQuery::RULES, 0, effect);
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
