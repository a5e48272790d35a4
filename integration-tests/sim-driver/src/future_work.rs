//! `VK_SIM_future_work`, an invented extension that stands for commands newer than a layer.

use std::ffi::CStr;

use ash::vk;

pub const NAME: &CStr = c"VK_SIM_future_work";
pub const WORK_COMMAND: &CStr = c"vkCmdFutureWorkSIM";
pub const STATE_COMMAND: &CStr = c"vkCmdSetFutureStateSIM";

/// This second extension has one command, which does what `vkCmdExecuteCommands` does.
pub const EXECUTION_NAME: &CStr = c"VK_SIM_future_execution";
pub const EXECUTE_COMMAND: &CStr = c"vkCmdExecuteCommands2SIM";

/// `vkCmdFutureWorkSIM`: the buffer, the cost units, then [`FLOAT`] and the nine [`INTEGERS`].
/// That is more than the argument registers of x86-64 or AArch64 hold.
pub type CmdFutureWork = unsafe extern "system" fn(
    vk::CommandBuffer,
    u32,
    f32,
    u64,
    u64,
    u64,
    u64,
    u64,
    u64,
    u64,
    u64,
    u64,
);

/// `vkCmdSetFutureStateSIM`, which is free and takes any value.
pub type CmdSetFutureState = unsafe extern "system" fn(vk::CommandBuffer, u32);

/// Any other float argument is a violation.
pub const FLOAT: f32 = 1234.5;

/// Any other integer arguments are a violation.
pub const INTEGERS: [u64; 9] = [
    0x1111_0000_0000_0001,
    0x2222_0000_0000_0002,
    0x3333_0000_0000_0003,
    0x4444_0000_0000_0004,
    0x5555_0000_0000_0005,
    0x6666_0000_0000_0006,
    0x7777_0000_0000_0007,
    0x8888_0000_0000_0008,
    0x9999_0000_0000_0009,
];

/// The extension's commands on one device.
#[derive(Clone, Copy)]
pub struct Commands {
    work: CmdFutureWork,
    set_state: CmdSetFutureState,
}

impl Commands {
    /// Returns `None` unless the extension is enabled.
    ///
    /// # Safety
    /// `device` must be a live device of `instance`.
    pub unsafe fn load(instance: &ash::Instance, device: vk::Device) -> Option<Self> {
        type Untyped = unsafe extern "system" fn();
        // SAFETY: the caller vouches for the device, and these are the commands' signatures.
        unsafe {
            let work = instance.get_device_proc_addr(device, WORK_COMMAND.as_ptr())?;
            let set_state = instance.get_device_proc_addr(device, STATE_COMMAND.as_ptr())?;
            Some(Self {
                work: std::mem::transmute::<Untyped, CmdFutureWork>(work),
                set_state: std::mem::transmute::<Untyped, CmdSetFutureState>(set_state),
            })
        }
    }

    /// Records work that costs [`cost::future_work`](crate::cost::future_work).
    ///
    /// # Safety
    /// `buffer` must belong to the device and be recording.
    pub unsafe fn work(&self, buffer: vk::CommandBuffer, cost_units: u32) {
        let [a, b, c, d, e, f, g, h, i] = INTEGERS;
        // SAFETY: the caller vouches for the buffer.
        unsafe { (self.work)(buffer, cost_units, FLOAT, a, b, c, d, e, f, g, h, i) }
    }

    /// # Safety
    /// `buffer` must belong to the device and be recording.
    pub unsafe fn set_state(&self, buffer: vk::CommandBuffer, value: u32) {
        // SAFETY: the caller vouches for the buffer.
        unsafe { (self.set_state)(buffer, value) }
    }
}
