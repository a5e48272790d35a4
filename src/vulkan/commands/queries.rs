//! The program's own queries, and other commands that ours must make way for.

use std::ffi::c_void;

use ash::vk;

use super::instrumented;
use crate::objects::Facts;
use crate::record::{self, Recorder};

/// Only one statistics query can be active at a time, and the program's comes first.
fn follow(recorder: Option<&mut Recorder>, pool: vk::QueryPool, begins: bool) {
    instrumented(recorder, |recorder| {
        recorder.advance();
        if recorder.is_counting() && matches!(recorder.object(pool).0.facts, Facts::StatisticsPool)
        {
            recorder.metered(|meter, site| meter.follow_program_query(site, begins));
        }
    });
}

macro_rules! query_hooks {
    ($($hook:ident($($argument:ident: $type:ty),*) => $begins:literal;)*) => {$(
        pub unsafe extern "system" fn $hook<const NEXT: usize>(
            buffer: vk::CommandBuffer,
            pool: vk::QueryPool,
            $($argument: $type),*
        ) {
            type Next = unsafe extern "system" fn(vk::CommandBuffer, vk::QueryPool, $($type),*);
            // SAFETY: valid usage.
            unsafe {
                let (recorder, next) = record::hooked::<Next>(buffer, NEXT);
                follow(recorder, pool, $begins);
                next(buffer, pool, $($argument),*);
            }
        }
    )*};
}

query_hooks! {
    begin_query(query: u32, flags: u32) => true;
    begin_indexed_query(query: u32, flags: u32, index: u32) => true;
    end_query(query: u32) => false;
    end_indexed_query(query: u32, index: u32) => false;
}

pub unsafe extern "system" fn begin_video_coding<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    info: *const c_void,
) {
    type Next = unsafe extern "system" fn(vk::CommandBuffer, *const c_void);
    // SAFETY: valid usage.
    let (recorder, next) = unsafe { record::hooked::<Next>(buffer, NEXT) };
    instrumented(recorder, |recorder| {
        recorder.advance();
        recorder.metered(|meter, site| meter.before_video_coding(site));
    });
    // SAFETY: the program's own call.
    unsafe { next(buffer, info) };
}
