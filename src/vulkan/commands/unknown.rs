//! Commands newer than our table. They get no slice, but each moves the position, so that no
//! timestamp is shared across one.
//!
//! Their signature is unknown, so the hook takes and passes on more arguments than any command
//! has. On the 64-bit Linux ABIs that keeps every argument register and stack slot as it came.

use std::ffi::CStr;

use ash::vk;
use stagelight_driver::ffi::cast;
use stagelight_format::timeline::MissingCause;

use super::{STATE, instrumented};
use crate::device::Device;
use crate::loader::HookAddress;
use crate::record::{CommandBuffer, MOST_UNKNOWN_COMMANDS};

type Function = unsafe extern "system" fn();

/// Returns the hook for a name that has none of its own, if it is that of an unknown `vkCmd*`.
pub fn hook_if_unknown(device: &Device, name: &CStr, next: Function) -> Option<HookAddress> {
    let name = name.to_str().ok()?;
    if !name.starts_with("vkCmd") || STATE.binary_search(&name).is_ok() {
        return None;
    }
    if name.contains("Execute") && name.contains("Commands") {
        device.recording.time_secondaries_from_outside_only();
    }
    let Some(index) = device.unknown_commands.index_of(name, next) else {
        device
            .recording
            .time_from_outside_only(MissingCause::UnknownCommand);
        return None;
    };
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
    // SAFETY: the hook was handed out by a registered device, and `buffer` is one of its own.
    let device = unsafe { Device::of(buffer).unwrap_unchecked() };
    // SAFETY: the device has set the entry before it handed out the hook with this index.
    let command = unsafe { device.unknown_commands.get(index).unwrap_unchecked() };
    // SAFETY: Vulkan gives a command buffer to one thread while it is recorded.
    let state = unsafe { CommandBuffer::of(buffer).map(|buffer| buffer.state()) };
    instrumented(state, |state| command.apply(state));
    command.next
}

macro_rules! hooks {
    ($($eight:literal)*) => {
        const HOOKS: [HookAddress; MOST_UNKNOWN_COMMANDS] = [$(
            HookAddress(hook::<{ $eight * 8 }> as _), HookAddress(hook::<{ $eight * 8 + 1 }> as _),
            HookAddress(hook::<{ $eight * 8 + 2 }> as _), HookAddress(hook::<{ $eight * 8 + 3 }> as _),
            HookAddress(hook::<{ $eight * 8 + 4 }> as _), HookAddress(hook::<{ $eight * 8 + 5 }> as _),
            HookAddress(hook::<{ $eight * 8 + 6 }> as _), HookAddress(hook::<{ $eight * 8 + 7 }> as _),
        )*];
    };
}
hooks!(0 1 2 3 4 5 6 7);
