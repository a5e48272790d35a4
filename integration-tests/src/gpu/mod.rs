//! Just enough over `ash` to keep workloads short. Any failure is a panic.

mod commands;
mod passes;
mod resources;
mod swapchain;

use std::ffi::{CStr, CString};
use std::sync::Mutex;

use ash::ext::debug_utils;
use ash::vk::{self, Handle};

pub use commands::Commands;
pub use passes::Target;
pub use resources::{Buffer, Kernel};
pub use swapchain::{Drawn, Window};

use crate::vulkan;
use crate::workload::BY_HAND;

/// Set by the harness when the validation layer must be in the process.
pub const EXPECT_VALIDATION: &str = "WORKLOAD_EXPECTS_VALIDATION";

type Cleanup = Box<dyn FnOnce(&ash::Device) + Send>;

/// An instance, and a device with every queue that takes command buffers.
pub struct Gpu {
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    pub device: ash::Device,
    pub debug: debug_utils::Device,
    /// The first queue of the first family, which does graphics and compute.
    pub queue: vk::Queue,
    pub pool: vk::CommandPool,
    cleanups: Mutex<Vec<Cleanup>>,
}

pub struct Setup<'a> {
    /// From 1.3 on, multiview, timeline semaphores, synchronization2 and dynamic rendering are
    /// enabled, unless `features` is given.
    pub api_version: u32,
    pub card: usize,
    /// Beside debug utils.
    pub instance_extensions: &'a [&'a CStr],
    /// The instance's `pNext` chain.
    pub instance_chain: *const std::ffi::c_void,
    pub extensions: &'a [&'a CStr],
    /// The device's whole `pNext` chain.
    pub features: Option<*const std::ffi::c_void>,
}

impl Default for Setup<'_> {
    fn default() -> Self {
        Self {
            api_version: vk::API_VERSION_1_3,
            card: 0,
            instance_extensions: &[],
            instance_chain: std::ptr::null(),
            extensions: &[],
            features: None,
        }
    }
}

impl Default for Gpu {
    fn default() -> Self {
        Self::new(Setup::default())
    }
}

impl Gpu {
    pub fn new(setup: Setup) -> Self {
        let entry = vulkan!(ash::Entry::load()).unwrap();
        let application = vk::ApplicationInfo::default().api_version(setup.api_version);
        let extensions = setup.instance_extensions.iter().chain([&debug_utils::NAME]);
        let extensions: Vec<_> = extensions.map(|it| it.as_ptr()).collect();
        let mut info = vk::InstanceCreateInfo::default()
            .application_info(&application)
            .enabled_extension_names(&extensions);
        info.p_next = setup.instance_chain;
        let instance = vulkan!(entry.create_instance(&info, None)).unwrap();
        if std::env::var_os(EXPECT_VALIDATION).is_some() {
            let loaded = std::fs::read_to_string("/proc/self/maps").unwrap();
            assert!(
                loaded.contains("khronos_validation"),
                "validation did not load"
            );
        }
        let physical = vulkan!(instance.enumerate_physical_devices()).unwrap()[setup.card];
        let device = create_device(&instance, physical, &setup);
        let mut gpu = Self {
            debug: debug_utils::Device::new(&instance, &device),
            queue: vulkan!(device.get_device_queue(0, 0)),
            pool: vk::CommandPool::null(),
            cleanups: Mutex::default(),
            entry,
            instance,
            physical,
            device,
        };
        gpu.pool = gpu.command_pool(0);
        gpu
    }

    /// Has `destroy` called on `handle` when the device goes.
    pub fn own<H: Copy + Send + 'static>(
        &self,
        handle: ash::prelude::VkResult<H>,
        destroy: unsafe fn(&ash::Device, H, Option<&vk::AllocationCallbacks>),
    ) -> H {
        let handle = handle.unwrap();
        let cleanup = move |device: &_| vulkan!(destroy(device, handle, None));
        self.cleanups.lock().unwrap().push(Box::new(cleanup));
        handle
    }

    pub fn name<H: Handle + Copy>(&self, handle: H, name: &str) -> H {
        let name = CString::new(name).unwrap();
        let info = vk::DebugUtilsObjectNameInfoEXT::default()
            .object_handle(handle)
            .object_name(&name);
        vulkan!(self.debug.set_debug_utils_object_name(&info)).unwrap();
        handle
    }

    pub fn command_pool(&self, family: u32) -> vk::CommandPool {
        let info = vk::CommandPoolCreateInfo::default()
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER)
            .queue_family_index(family);
        let pool = vulkan!(self.device.create_command_pool(&info, None));
        self.own(pool, ash::Device::destroy_command_pool)
    }

    pub fn fence(&self) -> vk::Fence {
        let fence = vulkan!(self.device.create_fence(&Default::default(), None));
        self.own(fence, ash::Device::destroy_fence)
    }

    pub fn semaphore(&self) -> vk::Semaphore {
        let semaphore = vulkan!(self.device.create_semaphore(&Default::default(), None));
        self.own(semaphore, ash::Device::destroy_semaphore)
    }

    pub fn timeline(&self) -> vk::Semaphore {
        let mut kind =
            vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let info = vk::SemaphoreCreateInfo::default().push_next(&mut kind);
        let semaphore = vulkan!(self.device.create_semaphore(&info, None));
        self.own(semaphore, ash::Device::destroy_semaphore)
    }

    /// One batch, through `vkQueueSubmit`.
    pub fn submit_to(&self, queue: vk::Queue, buffers: &[vk::CommandBuffer], fence: vk::Fence) {
        let batch = vk::SubmitInfo::default().command_buffers(buffers);
        vulkan!(self.device.queue_submit(queue, &[batch], fence)).unwrap();
    }

    /// Waits for a fence, and resets it.
    pub fn wait(&self, fence: vk::Fence) {
        vulkan!(self.device.wait_for_fences(&[fence], true, u64::MAX)).unwrap();
        vulkan!(self.device.reset_fences(&[fence])).unwrap();
    }

    /// Submits to the first queue, and waits.
    pub fn run(&self, buffers: &[vk::CommandBuffer]) {
        self.submit_to(self.queue, buffers, vk::Fence::null());
        vulkan!(self.device.queue_wait_idle(self.queue)).unwrap();
    }

    pub fn queue_label(&self, queue: vk::Queue, name: &CStr, body: impl FnOnce()) {
        let label = vk::DebugUtilsLabelEXT::default().label_name(name);
        vulkan!(self.debug.queue_begin_debug_utils_label(queue, &label));
        body();
        vulkan!(self.debug.queue_end_debug_utils_label(queue));
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        _ = vulkan!(self.device.device_wait_idle());
        for cleanup in self.cleanups.get_mut().unwrap().drain(..).rev() {
            cleanup(&self.device);
        }
        vulkan!(self.device.destroy_device(None));
        vulkan!(self.instance.destroy_instance(None));
    }
}

fn create_device(
    instance: &ash::Instance,
    physical: vk::PhysicalDevice,
    setup: &Setup,
) -> ash::Device {
    let families = vulkan!(instance.get_physical_device_queue_family_properties(physical));
    let priorities = [1.0; 64];
    let all_of = |(index, family): (u32, &vk::QueueFamilyProperties)| {
        vk::DeviceQueueCreateInfo::default()
            .queue_family_index(index)
            .queue_priorities(&priorities[..family.queue_count as usize])
    };
    // RADV serves its family for sparse binding on a thread, which crashes on `drm-shim`.
    let takes_commands = |(_, family): &(u32, &vk::QueueFamilyProperties)| {
        family.queue_flags != vk::QueueFlags::SPARSE_BINDING
    };
    let wanted = (0..).zip(&families).filter(takes_commands);
    let queues: Vec<_> = wanted.map(all_of).collect();
    let extensions: Vec<_> = setup.extensions.iter().map(|it| it.as_ptr()).collect();
    let mut info = vk::DeviceCreateInfo::default()
        .queue_create_infos(&queues)
        .enabled_extension_names(&extensions);

    let mut v11 = vk::PhysicalDeviceVulkan11Features::default().multiview(true);
    let mut v12 = vk::PhysicalDeviceVulkan12Features::default()
        .timeline_semaphore(true)
        .host_query_reset(std::env::var_os(BY_HAND).is_some());
    let mut v13 = vk::PhysicalDeviceVulkan13Features::default()
        .synchronization2(true)
        .dynamic_rendering(true);
    if let Some(features) = setup.features {
        info.p_next = features;
    } else if setup.api_version >= vk::API_VERSION_1_3 {
        info = info
            .push_next(&mut v11)
            .push_next(&mut v12)
            .push_next(&mut v13);
    }
    vulkan!(instance.create_device(physical, &info, None)).unwrap()
}
