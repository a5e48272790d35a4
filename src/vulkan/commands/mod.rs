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

use crate::counters::Meter;
use crate::loader::Address;
use crate::record::{self, Recorder};
use crate::replay::{Mark, Subject};

pub use unknown::{UnknownCommands, hook_if_unknown};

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
        enum Place { $($work,)* $($boundary,)* }

        pub const HOOKS: &[(&str, Address)] = &[
            $((stringify!($work), Address($work as *const ())),)*
            $((stringify!($boundary), Address($boundary as *const ())),)*
        ];
        #[cfg(test)]
        pub const BY_HAND: &[&str] = &[$(stringify!($by_hand)),*];
        /// Sorted.
        const STATE: &[&str] = &[$(stringify!($state)),*];

        $(
            #[allow(non_snake_case, unused_unsafe)]
            unsafe extern "system" fn $work(buffer: vk::CommandBuffer, $($argument: $type),*) {
                type Next = unsafe extern "system" fn(vk::CommandBuffer, $($type),*);
                // Apart, so that the hook itself saves no register and ends in a jump.
                #[inline(never)]
                unsafe extern "system" fn in_full(buffer: vk::CommandBuffer, $($argument: $type),*) {
                    // SAFETY: valid usage.
                    unsafe {
                        let (recorder, next) = record::hooked::<Next>(buffer, Place::$work as usize);
                        let describe = move |it: &mut Recorder| details::$describe(it, $($described),*);
                        let forward = move || next(buffer, $($argument),*);
                        match Kind::$kind {
                            Kind::Dispatch | Kind::Draw => work(recorder, Kind::$kind, $name, describe, forward),
                            kind => rare_work(recorder, kind, $name, &describe, &forward),
                        }
                    }
                }
                // SAFETY: valid usage.
                unsafe {
                    if let Some(ours) = record::CommandBuffer::of(buffer)
                        && ours.recorder().lets_pass(Kind::$kind)
                    {
                        let next: Next = ours.recorder().device.next(Place::$work as usize);
                        return next(buffer, $($argument),*);
                    }
                    in_full(buffer, $($argument),*)
                }
            }
        )*
        $(
            #[allow(non_snake_case)]
            unsafe extern "system" fn $boundary(buffer: vk::CommandBuffer, $($b_argument: $b_type),*) $(-> $result)? {
                type Next = unsafe extern "system" fn(vk::CommandBuffer, $($b_type),*) $(-> $result)?;
                // SAFETY: valid usage.
                unsafe {
                    let (recorder, next) = record::hooked::<Next>(buffer, Place::$boundary as usize);
                    instrumented(recorder, Recorder::advance);
                    next(buffer, $($b_argument),*)
                }
            }
        )*
    };
}

include!("../generated/commands.rs");

/// Runs `step` if the buffer is instrumented.
#[inline(always)]
fn instrumented(recorder: Option<&mut Recorder>, step: impl FnOnce(&mut Recorder)) {
    if let Some(recorder) = recorder.filter(|recorder| recorder.level.is_some()) {
        contain(|| step(recorder));
    }
}

/// One copy of [`work`] for the many commands that programs use little.
#[inline(never)]
fn rare_work(
    recorder: Option<&mut Recorder>,
    kind: Kind,
    command: &'static str,
    describe: &dyn Fn(&mut Recorder) -> Detail,
    forward: &dyn Fn(),
) {
    work(recorder, kind, command, describe, forward);
}

#[inline(always)]
fn work(
    recorder: Option<&mut Recorder>,
    kind: Kind,
    command: &'static str,
    describe: impl FnOnce(&mut Recorder) -> Detail,
    forward: impl FnOnce(),
) {
    let Some((Some(level), recorder)) = recorder.map(|recorder| (recorder.level, recorder)) else {
        return forward();
    };
    if kind == Kind::Draw {
        recorder.script().count_draws(1);
    }
    if level < kind.level() {
        recorder.script().omit(kind);
        contain(|| {
            recorder.advance();
            recorder.metered(|meter, site| meter.before_work(site, kind, command));
        });
        return forward();
    }
    let start = contain(|| {
        let start = recorder.mark_and_advance();
        recorder.metered(|meter, site| meter.before_work(site, kind, command));
        start
    });
    forward();
    contain(|| {
        recorder.metered(Meter::after_work);
        let detail = if recorder.details {
            describe(recorder)
        } else {
            Detail::None
        };
        finish_work(recorder, kind, command, detail, start?);
        Some(())
    });
}

#[inline(always)]
fn finish_work(
    recorder: &mut Recorder,
    kind: Kind,
    command: &'static str,
    detail: Detail,
    start: Mark,
) {
    let end = recorder.mark_after_work();
    let mut subject = Subject {
        kind,
        name: Text::Fixed(command),
        detail,
    };
    binding::name_after_program(recorder, command, &mut subject);
    recorder.script().work(subject, [start, end]);
}
