//! Runs a test's Vulkan calls in a process of their own, and shortens the common ones.

use std::ffi::CStr;
use std::ops::Deref;
use std::process::Command;
use std::{env, thread};

use ash::vk;
use sim_driver::{CONFIG_VARIABLE, Card, Config, Record};

pub const GRAPHICS: u32 = 0;
pub const COMPUTE: u32 = 1;
pub const TRANSFER: u32 = 2;
pub const VIDEO: u32 = 3;
pub const BOTTOM: vk::PipelineStageFlags = vk::PipelineStageFlags::BOTTOM_OF_PIPE;

/// The driver reads its configuration once, so the test runs itself again as a child, which does
/// `program` and exits.
pub fn run(config: Config, program: impl FnOnce()) -> Record {
    if env::var_os(CONFIG_VARIABLE).is_some() {
        program();
        std::process::exit(0);
    }
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("record.jsonl");
    std::fs::write(&path, "").unwrap();
    let config = config.recording_to(&path);
    let child = Command::new(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", thread::current().name().unwrap()])
        .envs(config.environment(directory.path()).unwrap())
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&child.stdout) + String::from_utf8_lossy(&child.stderr);
    assert!(child.status.success(), "{}\n{output}", child.status);
    assert!(!output.contains("Validation Error"), "{output}");
    Record::load(path).unwrap()
}

/// Runs `program` on a device of `card`, and expects no violation.
pub fn run_clean(card: Card, program: impl FnOnce(&Rig)) -> Record {
    let record = run(Config::new([card]), || program(&Rig::new(&[])));
    assert_violations(&record, &[]);
    record
}

#[track_caller]
pub fn assert_violations(record: &Record, expected: &[&str]) {
    let found = &record.violations;
    let mut pairs = found.iter().zip(expected);
    assert!(
        found.len() == expected.len() && pairs.all(|(found, expected)| found.contains(expected)),
        "expected {expected:#?}, found {found:#?}"
    );
}

pub fn instance(version: u32, layers: &[&CStr]) -> (ash::Entry, ash::Instance) {
    let layers: Vec<_> = layers.iter().map(|name| name.as_ptr()).collect();
    let application = vk::ApplicationInfo::default().api_version(version);
    let extensions = [
        ash::ext::debug_utils::NAME.as_ptr(),
        ash::ext::debug_report::NAME.as_ptr(),
    ];
    let info = vk::InstanceCreateInfo::default()
        .application_info(&application)
        .enabled_layer_names(&layers)
        .enabled_extension_names(&extensions);
    unsafe {
        let entry = ash::Entry::load().unwrap();
        let instance = entry.create_instance(&info, None).unwrap();
        (entry, instance)
    }
}

/// A device with every queue, extension and feature of the first card.
pub struct Rig {
    pub entry: ash::Entry,
    pub instance: ash::Instance,
    pub physical: vk::PhysicalDevice,
    device: ash::Device,
}

impl Deref for Rig {
    type Target = ash::Device;

    fn deref(&self) -> &ash::Device {
        &self.device
    }
}

impl Rig {
    pub fn new(layers: &[&CStr]) -> Self {
        let (entry, instance) = instance(vk::API_VERSION_1_3, layers);
        unsafe {
            let physical = instance.enumerate_physical_devices().unwrap()[0];
            let families = instance.get_physical_device_queue_family_properties(physical);
            let queues = (0..).zip(families).map(|(index, family)| {
                vk::DeviceQueueCreateInfo::default()
                    .queue_family_index(index)
                    .queue_priorities(&[1.0; 2][..family.queue_count as usize])
            });
            let queues: Vec<_> = queues.collect();
            let offered = instance
                .enumerate_device_extension_properties(physical)
                .unwrap();
            let extensions: Vec<_> = offered
                .iter()
                .map(|it| it.extension_name.as_ptr())
                .collect();

            let mut v11 = vk::PhysicalDeviceVulkan11Features::default();
            let mut v12 = vk::PhysicalDeviceVulkan12Features::default();
            let mut v13 = vk::PhysicalDeviceVulkan13Features::default();
            let mut counters = vk::PhysicalDevicePerformanceQueryFeaturesKHR::default();
            let mut nested = vk::PhysicalDeviceNestedCommandBufferFeaturesEXT::default();
            let mut features = vk::PhysicalDeviceFeatures2::default();
            if instance
                .get_physical_device_properties(physical)
                .api_version
                > vk::API_VERSION_1_0
            {
                features = features
                    .push_next(&mut v11)
                    .push_next(&mut v12)
                    .push_next(&mut v13);
                features = features.push_next(&mut counters);
                // Debian's validation layer predates this one.
                if layers.is_empty() {
                    features = features.push_next(&mut nested);
                }
            }
            instance.get_physical_device_features2(physical, &mut features);
            let info = vk::DeviceCreateInfo::default()
                .queue_create_infos(&queues)
                .enabled_extension_names(&extensions)
                .push_next(&mut features);
            let device = instance.create_device(physical, &info, None).unwrap();
            Self {
                entry,
                instance,
                physical,
                device,
            }
        }
    }

    pub fn queue(&self, family: u32) -> vk::Queue {
        unsafe { self.get_device_queue(family, 0) }
    }

    pub fn primary(&self, family: u32, fill: impl FnOnce(vk::CommandBuffer)) -> vk::CommandBuffer {
        self.record(family, vk::CommandBufferLevel::PRIMARY, fill)
    }

    pub fn secondary(&self, fill: impl FnOnce(vk::CommandBuffer)) -> vk::CommandBuffer {
        self.record(GRAPHICS, vk::CommandBufferLevel::SECONDARY, fill)
    }

    fn record(
        &self,
        family: u32,
        level: vk::CommandBufferLevel,
        fill: impl FnOnce(vk::CommandBuffer),
    ) -> vk::CommandBuffer {
        let pool = vk::CommandPoolCreateInfo::default()
            .queue_family_index(family)
            .flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        let inheritance = vk::CommandBufferInheritanceInfo::default();
        let begin = vk::CommandBufferBeginInfo::default().inheritance_info(&inheritance);
        unsafe {
            let info = vk::CommandBufferAllocateInfo::default()
                .command_pool(self.create_command_pool(&pool, None).unwrap())
                .level(level)
                .command_buffer_count(1);
            let buffer = self.allocate_command_buffers(&info).unwrap()[0];
            self.begin_command_buffer(buffer, &begin).unwrap();
            fill(buffer);
            self.end_command_buffer(buffer).unwrap();
            buffer
        }
    }

    pub fn submit(&self, family: u32, buffers: &[vk::CommandBuffer]) -> vk::Fence {
        let batch = vk::SubmitInfo::default().command_buffers(buffers);
        unsafe {
            let fence = self.create_fence(&Default::default(), None).unwrap();
            self.queue_submit(self.queue(family), &[batch], fence)
                .unwrap();
            fence
        }
    }

    pub fn wait(&self, fence: vk::Fence) {
        unsafe { self.wait_for_fences(&[fence], true, u64::MAX) }.unwrap();
    }

    /// Records, submits and waits.
    pub fn execute(&self, family: u32, fill: impl FnOnce(vk::CommandBuffer)) {
        self.wait(self.submit(family, &[self.primary(family, fill)]));
    }

    pub fn timestamp_pool(&self, count: u32) -> vk::QueryPool {
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
        unsafe { self.create_query_pool(&info.query_count(count), None) }.unwrap()
    }

    pub fn results<const N: usize>(&self, pool: vk::QueryPool) -> [u64; N] {
        let mut results = [0; N];
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        unsafe { self.get_query_pool_results(pool, 0, &mut results, flags) }.unwrap();
        results
    }

    /// The timestamps before and after `work`.
    pub fn time(&self, family: u32, work: impl FnOnce(vk::CommandBuffer)) -> [u64; 2] {
        let pool = self.timestamp_pool(2);
        self.execute(family, |buffer| unsafe {
            self.cmd_reset_query_pool(buffer, pool, 0, 2);
            self.cmd_write_timestamp(buffer, BOTTOM, pool, 0);
            work(buffer);
            self.cmd_write_timestamp(buffer, BOTTOM, pool, 1);
        });
        self.results(pool)
    }

    /// A buffer of 64 bytes, and its mapping.
    pub fn mapped_buffer(&self, usage: vk::BufferUsageFlags) -> (vk::Buffer, *mut [u64; 8]) {
        let info = vk::BufferCreateInfo::default().size(64).usage(usage);
        let allocation = vk::MemoryAllocateInfo::default()
            .allocation_size(64)
            .memory_type_index(1);
        unsafe {
            let buffer = self.create_buffer(&info, None).unwrap();
            let memory = self.allocate_memory(&allocation, None).unwrap();
            self.bind_buffer_memory(buffer, memory, 0).unwrap();
            let mapping = self.map_memory(memory, 0, 64, Default::default()).unwrap();
            (buffer, mapping.cast())
        }
    }

    pub fn render(
        &self,
        buffer: vk::CommandBuffer,
        flags: vk::RenderingFlags,
        view_mask: u32,
        inside: impl FnOnce(),
    ) {
        let info = vk::RenderingInfo::default()
            .render_area(vk::Extent2D::default().width(1).height(1).into())
            .layer_count(1)
            .flags(flags)
            .view_mask(view_mask);
        unsafe { self.cmd_begin_rendering(buffer, &info) };
        inside();
        unsafe { self.cmd_end_rendering(buffer) };
    }
}
