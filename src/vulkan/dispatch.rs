//! A device's dispatch table: the functions of the next layer.

use std::ffi::CStr;

use ash::vk::{self, Handle};
use stagelight_driver::ffi::cast;

use crate::loader::SetLoaderData;

/// The table has room for this many hooks. It is an array, so that forwarding takes one load.
pub const MOST_HOOKS: usize = 384;

/// The functions that hooks forward to, and those that we call on our own account.
pub struct Dispatch {
    /// This holds the next layer's function for each hook, by the hook's index.
    next: [vk::PFN_vkVoidFunction; MOST_HOOKS],
    /// This holds the command's name for each hook, by the hook's index.
    names: Vec<&'static str>,
    /// Our own calls go through this table, and use Vulkan 1.0 only.
    pub vk: ash::Device,
    /// This is present if `hostQueryReset` was enabled for us.
    pub reset_on_host: Option<vk::PFN_vkResetQueryPool>,
    get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    /// These are the commands of extensions that we enabled and the program did not.
    hidden: Vec<&'static CStr>,
    set_loader_data: Option<SetLoaderData>,
    get_semaphore_value: Option<vk::PFN_vkGetSemaphoreCounterValue>,
}

/// What the creation of a device has decided about its commands.
pub struct DispatchInfo {
    pub get_proc_addr: vk::PFN_vkGetDeviceProcAddr,
    pub set_loader_data: Option<SetLoaderData>,
    pub api_version: u32,
    /// The device has `vkResetQueryPool` under this name, if at all.
    pub host_reset_command: Option<&'static CStr>,
    pub hidden: Vec<&'static CStr>,
}

impl Dispatch {
    /// `hooks` gives each hook's name and the next layer's function, in the order of their indices.
    ///
    /// # Safety
    /// `device` outlives the result, and was created as `info` says.
    pub unsafe fn new(
        device: vk::Device,
        info: DispatchInfo,
        hooks: impl Iterator<Item = (&'static str, vk::PFN_vkVoidFunction)>,
    ) -> Self {
        let mut next = [None; MOST_HOOKS];
        let mut names = Vec::new();
        for (index, (name, function)) in hooks.enumerate() {
            next[index] = function;
            names.push(name);
        }
        // SAFETY: the device is live, and the name is terminated.
        let function = |name: &CStr| unsafe { (info.get_proc_addr)(device, name.as_ptr()) };
        let address = |name: &CStr| function(name).map_or(std::ptr::null(), |found| found as _);
        // Below Vulkan 1.2 only the extension's name is valid, whatever drivers hand out.
        let get_semaphore_value = if info.api_version >= vk::API_VERSION_1_2 {
            function(c"vkGetSemaphoreCounterValue")
        } else {
            function(c"vkGetSemaphoreCounterValueKHR")
        };
        let reset_on_host = info.host_reset_command.and_then(function);
        Self {
            next,
            names,
            // SAFETY: `address` looks up the commands of this device.
            vk: unsafe { ash::Device::load_with(address, device) },
            // SAFETY: the command has this type under both of its names.
            reset_on_host: reset_on_host.map(|found| unsafe { cast(found) }),
            // SAFETY: the command has this type under both of its names.
            get_semaphore_value: get_semaphore_value.map(|found| unsafe { cast(found) }),
            get_proc_addr: info.get_proc_addr,
            hidden: info.hidden,
            set_loader_data: info.set_loader_data,
        }
    }

    /// Returns the function that a hook forwards to.
    ///
    /// # Safety
    /// The hook with this index has been called, and `F` is its type.
    #[inline(always)]
    pub unsafe fn next<F: Copy>(&self, hook: usize) -> F {
        // SAFETY: a hook is handed out only where the next layer has the function.
        unsafe { cast(self.next[hook].unwrap_unchecked()) }
    }

    /// Returns the name of the command that a hook was called as.
    pub fn command_name(&self, hook: usize) -> &'static str {
        self.names[hook]
    }

    /// Returns the next layer's function, if the program would find it without us.
    pub fn visible_function(&self, name: &CStr) -> vk::PFN_vkVoidFunction {
        // SAFETY: the caller of `new` keeps the device alive, and the name is terminated.
        let function = unsafe { (self.get_proc_addr)(self.vk.handle(), name.as_ptr()) };
        function.filter(|_| !self.hidden.contains(&name))
    }

    /// # Safety
    /// `semaphore` is a live timeline semaphore of this device.
    pub unsafe fn semaphore_value(&self, semaphore: vk::Semaphore) -> Option<u64> {
        let mut value = 0;
        // SAFETY: the caller guarantees a live timeline semaphore, and `value` is writable.
        let result = unsafe { self.get_semaphore_value?(self.vk.handle(), semaphore, &mut value) };
        result.result_with_success(value).ok()
    }

    /// Allocates a command buffer of our own.
    ///
    /// # Safety
    /// This thread has `pool` to itself.
    pub unsafe fn allocate_primary(
        &self,
        pool: vk::CommandPool,
    ) -> Result<vk::CommandBuffer, vk::Result> {
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .command_buffer_count(1);
        // SAFETY: the caller has the pool to itself.
        let buffer = unsafe { self.vk.allocate_command_buffers(&info) }?[0];
        // SAFETY: the buffer has just been allocated from this device.
        unsafe { self.set_loader_data(buffer) }?;
        Ok(buffer)
    }

    /// Gives a command buffer of ours the loader's table pointer, by which the layers below find
    /// their state. The loader does this only for the program's buffers.
    ///
    /// # Safety
    /// `buffer` has just been allocated from this device.
    unsafe fn set_loader_data(&self, buffer: vk::CommandBuffer) -> Result<(), vk::Result> {
        let device = self.vk.handle();
        if let Some(set) = self.set_loader_data {
            // SAFETY: the loader's callback takes any new dispatchable object of the device.
            return unsafe { set(device, buffer) }.result();
        }
        // SAFETY: every dispatchable object starts with that pointer, and only we know the buffer.
        unsafe { *(buffer.as_raw() as *mut usize) = *(device.as_raw() as *const usize) };
        Ok(())
    }
}
