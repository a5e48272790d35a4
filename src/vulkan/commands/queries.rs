//! The program's own queries, and other commands that ours must make way for.

use std::ffi::c_void;

use ash::vk;

use super::instrumented;
use crate::counters::ProgramQuery;
use crate::device;
use crate::objects::Properties;
use crate::record::CommandBufferState;

/// Only one statistics query can be active at a time, and the program's comes first.
fn follow(state: Option<&mut CommandBufferState>, pool: vk::QueryPool, query: ProgramQuery) {
    instrumented(state, |state| {
        state.advance();
        if !state.is_counting() {
            return;
        }
        let (pool, _) = state.object(pool);
        if matches!(pool.properties, Properties::StatisticsPool) {
            state.with_counters(|counters, site| counters.follow_program_query(site, query));
        }
    });
}

macro_rules! query_hooks {
    ($($hook:ident($($argument:ident: $type:ty),*) => $event:ident;)*) => {$(
        pub unsafe extern "system" fn $hook<const NEXT: usize>(
            buffer: vk::CommandBuffer,
            pool: vk::QueryPool,
            $($argument: $type),*
        ) {
            type Next = unsafe extern "system" fn(vk::CommandBuffer, vk::QueryPool, $($type),*);
            // SAFETY: Vulkan gives this thread the buffer, and `NEXT` is this command's index.
            let (state, next) = unsafe { device::hooked_buffer::<Next>(buffer, NEXT) };
            follow(state, pool, ProgramQuery::$event);
            // SAFETY: the program's arguments go to the next layer unchanged.
            unsafe { next(buffer, pool, $($argument),*) };
        }
    )*};
}

query_hooks! {
    begin_query(query: u32, flags: u32) => Begins;
    begin_indexed_query(query: u32, flags: u32, index: u32) => Begins;
    end_query(query: u32) => Ends;
    end_indexed_query(query: u32, index: u32) => Ends;
}

pub unsafe extern "system" fn begin_video_coding<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    info: *const c_void,
) {
    type Next = unsafe extern "system" fn(vk::CommandBuffer, *const c_void);
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) = unsafe { device::hooked_buffer::<Next>(buffer, NEXT) };
    instrumented(state, |state| {
        state.advance();
        state.with_counters(|counters, site| counters.before_video_coding(site));
    });
    // SAFETY: the program's own call.
    unsafe { next(buffer, info) };
}
