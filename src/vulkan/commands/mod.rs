//! Hooks for the commands that go into a command buffer.
//!
//! Most come from one generated table: *work* gets a slice and moves the position, a *boundary*
//! only moves the position, and *state* is not hooked at all.

pub mod binding;
mod details;
pub mod labels;
pub mod passes;
pub mod queries;
mod unknown;

use std::ffi::c_void;

use ash::vk;
use stagelight_format::timeline::{Detail, Kind, Text};
use stagelight_runtime::host::panic::contain;

use crate::counters::CounterQueries;
use crate::device;
use crate::loader::HookAddress;
use crate::record::{CommandBuffer, CommandBufferState};
use crate::replay::{Mark, Subject};

pub use unknown::hook_if_unknown;

type Ptr = *const c_void;

macro_rules! commands {
    (
        work { $($work:ident($($argument:ident: $type:ty),*) => $kind:ident $name:literal
            $describe:ident($($described:ident),*);)* }
        boundaries { $($boundary:ident($($b_argument:ident: $b_type:ty),*) $(-> $result:ty)?;)* }
        by_hand { $($by_hand:ident)* }
        state { $($state:ident)* }
    ) => {
        #[allow(non_camel_case_types)]
        enum Hook { $($work,)* $($boundary,)* }

        pub const HOOKS: &[(&str, HookAddress)] = &[
            $((stringify!($work), HookAddress($work as *const ())),)*
            $((stringify!($boundary), HookAddress($boundary as *const ())),)*
        ];
        #[cfg(test)]
        pub const BY_HAND: &[&str] = &[$(stringify!($by_hand)),*];
        /// Sorted.
        const STATE: &[&str] = &[$(stringify!($state)),*];

        $(
            #[allow(non_snake_case, unused_unsafe)]
            unsafe extern "system" fn $work(buffer: vk::CommandBuffer, $($argument: $type),*) {
                type Next = unsafe extern "system" fn(vk::CommandBuffer, $($type),*);
                // The full path is a function of its own, so that the hook itself saves no register
                // and ends in a jump.
                #[inline(never)]
                unsafe extern "system" fn in_full(buffer: vk::CommandBuffer, $($argument: $type),*) {
                    // SAFETY: Vulkan gives this thread the buffer, and this is the command's index.
                    let (state, next) = unsafe { device::hooked_buffer::<Next>(buffer, Hook::$work as usize) };
                    // SAFETY: the table gives a describer the arguments that it expects, and Vulkan
                    // requires that they are valid.
                    let describe = move |state: &mut CommandBufferState| unsafe {
                        details::$describe(state, $($described),*)
                    };
                    // SAFETY: the program's arguments go to the next layer unchanged.
                    let forward = move || unsafe { next(buffer, $($argument),*) };
                    match Kind::$kind {
                        Kind::Dispatch | Kind::Draw => work(state, Kind::$kind, $name, describe, forward),
                        kind => rare_work(state, kind, $name, &describe, &forward),
                    }
                }
                // SAFETY: Vulkan gives this thread the buffer, which cannot be freed meanwhile.
                if let Some(state) = unsafe { CommandBuffer::of(buffer).map(|ours| ours.state()) }
                    && state.try_skip(Kind::$kind)
                {
                    // SAFETY: this is the command's index, and `Next` is its type.
                    let next: Next = unsafe { state.dispatch.next(Hook::$work as usize) };
                    // SAFETY: the program's arguments go to the next layer unchanged.
                    return unsafe { next(buffer, $($argument),*) };
                }
                // SAFETY: the full path has the same contract as this hook.
                unsafe { in_full(buffer, $($argument),*) }
            }
        )*
        $(
            #[allow(non_snake_case)]
            unsafe extern "system" fn $boundary(buffer: vk::CommandBuffer, $($b_argument: $b_type),*) $(-> $result)? {
                type Next = unsafe extern "system" fn(vk::CommandBuffer, $($b_type),*) $(-> $result)?;
                // SAFETY: Vulkan gives this thread the buffer, and this is the command's index.
                let (state, next) = unsafe { device::hooked_buffer::<Next>(buffer, Hook::$boundary as usize) };
                instrumented(state, CommandBufferState::advance);
                // SAFETY: the program's arguments go to the next layer unchanged.
                unsafe { next(buffer, $($b_argument),*) }
            }
        )*
    };
}

include!("../generated/commands.rs");

/// Runs `step` if the buffer is instrumented.
#[inline(always)]
fn instrumented(
    state: Option<&mut CommandBufferState>,
    step: impl FnOnce(&mut CommandBufferState),
) {
    if let Some(state) = state.filter(|state| state.level.is_some()) {
        contain(|| step(state));
    }
}

/// One copy of [`work`] for the many commands that programs use little.
#[inline(never)]
fn rare_work(
    state: Option<&mut CommandBufferState>,
    kind: Kind,
    command: &'static str,
    describe: &dyn Fn(&mut CommandBufferState) -> Detail,
    forward: &dyn Fn(),
) {
    work(state, kind, command, describe, forward);
}

#[inline(always)]
fn work(
    state: Option<&mut CommandBufferState>,
    kind: Kind,
    command: &'static str,
    describe: impl FnOnce(&mut CommandBufferState) -> Detail,
    forward: impl FnOnce(),
) {
    let Some((Some(level), state)) = state.map(|state| (state.level, state)) else {
        return forward();
    };
    if kind == Kind::Draw {
        state.script().count_draws(1);
    }
    if level < kind.level() {
        state.script().omit(kind);
        contain(|| {
            state.advance();
            state.with_counters(|counters, site| counters.before_work(site, kind, command));
        });
        return forward();
    }
    let start = contain(|| {
        let start = state.mark_and_advance();
        state.with_counters(|counters, site| counters.before_work(site, kind, command));
        start
    });
    forward();
    contain(|| {
        state.with_counters(CounterQueries::after_work);
        let detail = if state.details {
            describe(state)
        } else {
            Detail::None
        };
        finish_work(state, kind, command, detail, start?);
        Some(())
    });
}

#[inline(always)]
fn finish_work(
    state: &mut CommandBufferState,
    kind: Kind,
    command: &'static str,
    detail: Detail,
    start: Mark,
) {
    let end = state.mark_after_work();
    let mut subject = Subject {
        has_debug_name: false,
        kind,
        name: Text::Fixed(command),
        detail,
        pipeline: 0,
    };
    binding::name_after_program(state, command, &mut subject);
    state.script().work(subject, [start, end]);
}
