//! Hooks that count the program's debug messengers and report callbacks.

use std::ffi::{CStr, c_void};

use ash::vk;
use stagelight_driver::ffi::cast;

use crate::instance::Instance;
use crate::loader::HookAddress;
use crate::messages::COMMANDS;

pub fn find(name: &CStr) -> Option<HookAddress> {
    let hooks = [
        create::<0> as *const (),
        destroy::<1> as _,
        create::<2> as _,
        destroy::<3> as _,
    ];
    let index = COMMANDS.iter().position(|&command| command == name)?;
    Some(HookAddress(hooks[index]))
}

unsafe extern "system" fn create<const COMMAND: usize>(
    handle: vk::Instance,
    info: *const c_void,
    allocator: *const c_void,
    created: *mut u64,
) -> vk::Result {
    type Next = unsafe extern "system" fn(
        vk::Instance,
        *const c_void,
        *const c_void,
        *mut u64,
    ) -> vk::Result;
    // SAFETY: Vulkan requires a live instance.
    let Some(Instance { listeners, .. }) = (unsafe { Instance::of(handle) }) else {
        return vk::Result::ERROR_EXTENSION_NOT_PRESENT;
    };
    let Some(next) = listeners.next(COMMAND) else {
        return vk::Result::ERROR_EXTENSION_NOT_PRESENT;
    };
    // SAFETY: both commands that create a listener have this type, and the arguments are the
    // program's.
    let result = unsafe { cast::<Next>(next)(handle, info, allocator, created) };
    listeners.count_programs((result == vk::Result::SUCCESS).into());
    result
}

unsafe extern "system" fn destroy<const COMMAND: usize>(
    handle: vk::Instance,
    listener: u64,
    allocator: *const c_void,
) {
    type Next = unsafe extern "system" fn(vk::Instance, u64, *const c_void);
    // SAFETY: Vulkan requires a live instance.
    if let Some(Instance { listeners, .. }) = unsafe { Instance::of(handle) }
        && let Some(next) = listeners.next(COMMAND)
    {
        // SAFETY: both commands that destroy a listener have this type, and the arguments are the
        // program's.
        unsafe { cast::<Next>(next)(handle, listener, allocator) };
        listeners.count_programs(-i64::from(listener != 0));
    }
}
