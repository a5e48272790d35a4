//! Commands newer than our table. They get no slice, but each moves the position, so that no
//! timestamp is shared across one.
//!
//! Their signature is unknown, so the hook takes and passes on more arguments than any command
//! has. On the 64-bit Linux ABIs that keeps every argument register and stack slot as it came.

use std::ffi::{CStr, CString};
use std::sync::{Mutex, OnceLock};

use ash::vk;
use stagelight_driver::ffi::cast;
use stagelight_format::timeline::MissingCause;
use stagelight_runtime::host::lock;

use super::{STATE, instrumented};
use crate::device::Device;
use crate::loader::Address;
use crate::record::{CommandBuffer, Recorder};

type Function = unsafe extern "system" fn();

/// What a command's name lets us assume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Guess {
    /// It may stand before a pass is resumed, where no timestamp can.
    State,
    /// It may change where timestamps are allowed.
    Scope,
    Work,
}

impl Guess {
    fn of(name: &str) -> Self {
        let starts = |words: &[&str]| words.iter().any(|word| name.starts_with(word));
        let mentions = |words: &[&str]| words.iter().any(|word| name.contains(word));
        if starts(&["Set", "Bind", "Push"]) {
            Self::State
        } else if starts(&["Begin", "End", "Next", "Execute"])
            && mentions(&["Render", "Subpass", "Tile", "ExecuteCommands"])
        {
            Self::Scope
        } else {
            Self::Work
        }
    }

    fn apply(self, recorder: &mut Recorder) {
        match self {
            Self::State if recorder.script().is_at_start() => return,
            Self::Scope => recorder.stop_timing(MissingCause::UnknownCommand),
            Self::State | Self::Work => {}
        }
        recorder.advance();
        if self != Self::State {
            recorder.metered(|meter, site| meter.before_unknown_command(site));
        }
    }
}

/// The unknown commands that the program has asked one device for, by the hook that serves each.
pub struct UnknownCommands {
    names: Mutex<Vec<CString>>,
    next: [OnceLock<(Function, Guess)>; HOOKS.len()],
}

impl Default for UnknownCommands {
    fn default() -> Self {
        Self {
            names: Mutex::default(),
            next: [const { OnceLock::new() }; HOOKS.len()],
        }
    }
}

/// For a name that has no hook of its own.
pub fn hook_if_unknown(device: &Device, name: &CStr, next: Function) -> Option<Address> {
    let text = name.to_str().ok()?;
    let short = text.strip_prefix("vkCmd")?;
    STATE.binary_search(&text).err()?;

    let mut names = lock(&device.unknown.names);
    let index = names.iter().position(|known| **known == *name);
    let index = index.unwrap_or(names.len());
    let Some(entry) = device.unknown.next.get(index) else {
        _ = device.outside_only.set(MissingCause::UnknownCommand);
        return None;
    };
    if entry.set((next, Guess::of(short))).is_ok() {
        names.push(name.to_owned());
    }
    Some(HOOKS[index])
}

macro_rules! wide_hook {
    ($($integer:ident)*; $($float:ident)*) => {
        unsafe extern "system" fn hook<const INDEX: usize>(
            buffer: vk::CommandBuffer,
            $($integer: Word,)*
            $($float: f64,)*
        ) -> Word {
            type Next = unsafe extern "system" fn(
                vk::CommandBuffer, $($integer: Word,)* $($float: f64,)*
            ) -> Word;
            // SAFETY: this hook was handed out for a command of the buffer's device, and the
            // module's comment says why the wide signature fits it.
            unsafe { cast::<Next>(prepare(buffer, INDEX))(buffer, $($integer,)* $($float,)*) }
        }
    };
}

/// Those beyond the command's own hold whatever was there.
type Word = std::mem::MaybeUninit<usize>;

wide_hook!(a b c d e f g h i j k l m n o p q r s t u v w; f0 f1 f2 f3 f4 f5 f6 f7);

/// # Safety
/// The hook at `index` has been called for `buffer`.
#[inline(never)]
unsafe fn prepare(buffer: vk::CommandBuffer, index: usize) -> Function {
    // SAFETY: the caller's promise: the device is ours, and its entry was set before the hook was
    // handed out.
    unsafe {
        let device = Device::of(buffer).unwrap_unchecked();
        let (next, guess) = *device.unknown.next[index].get().unwrap_unchecked();
        let recorder = CommandBuffer::of(buffer).map(|buffer| buffer.recorder());
        instrumented(recorder, |recorder| guess.apply(recorder));
        next
    }
}

macro_rules! hooks {
    ($($eight:literal)*) => {
        const HOOKS: [Address; 64] = [$(
            Address(hook::<{ $eight * 8 }> as _), Address(hook::<{ $eight * 8 + 1 }> as _),
            Address(hook::<{ $eight * 8 + 2 }> as _), Address(hook::<{ $eight * 8 + 3 }> as _),
            Address(hook::<{ $eight * 8 + 4 }> as _), Address(hook::<{ $eight * 8 + 5 }> as _),
            Address(hook::<{ $eight * 8 + 6 }> as _), Address(hook::<{ $eight * 8 + 7 }> as _),
        )*];
    };
}
hooks!(0 1 2 3 4 5 6 7);
