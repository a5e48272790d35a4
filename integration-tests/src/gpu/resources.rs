//! Buffers and compute pipelines.

use ash::Device;
use ash::vk::{self, BufferUsageFlags as Usage, MemoryPropertyFlags as Memory};

use super::Gpu;
use crate::{shader, vulkan};

/// Host-visible, and zeroed at first.
#[derive(Clone, Copy)]
pub struct Buffer {
    pub handle: vk::Buffer,
    pub size: u64,
    address: usize,
}

impl Buffer {
    /// The GPU must not be using it.
    pub fn write(&self, words: &[u32]) {
        assert!(size_of_val(words) as u64 <= self.size);
        // SAFETY: the mapping is that long.
        unsafe { (self.address as *mut u32).copy_from(words.as_ptr(), words.len()) };
    }

    /// The GPU must have finished with it.
    pub fn hash(&self) -> u64 {
        // SAFETY: the mapping is that long.
        let bytes =
            unsafe { std::slice::from_raw_parts(self.address as *const u8, self.size as usize) };
        xxhash_rust::xxh3::xxh3_64(bytes)
    }
}

/// `shaders/churn.comp`, on a buffer of its own.
#[derive(Clone, Copy)]
pub struct Kernel {
    pub pipeline: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub set_layout: vk::DescriptorSetLayout,
    pub set: vk::DescriptorSet,
    pub data: Buffer,
}

impl Gpu {
    pub fn memory(&self, needs: vk::MemoryRequirements, flags: Memory) -> vk::DeviceMemory {
        let memory = vulkan!(
            self.instance
                .get_physical_device_memory_properties(self.physical)
        );
        let fits = |&index: &u32| {
            needs.memory_type_bits >> index & 1 == 1
                && memory.memory_types[index as usize]
                    .property_flags
                    .contains(flags)
        };
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index((0..memory.memory_type_count).find(fits).unwrap());
        self.own(
            vulkan!(self.device.allocate_memory(&info, None)),
            Device::free_memory,
        )
    }

    pub fn buffer(&self, size: u64) -> Buffer {
        let usage = Usage::TRANSFER_SRC
            | Usage::TRANSFER_DST
            | Usage::STORAGE_BUFFER
            | Usage::INDIRECT_BUFFER
            | Usage::INDEX_BUFFER;
        let info = vk::BufferCreateInfo::default().size(size).usage(usage);
        let handle = self.own(
            vulkan!(self.device.create_buffer(&info, None)),
            Device::destroy_buffer,
        );
        let needs = vulkan!(self.device.get_buffer_memory_requirements(handle));
        let memory = self.memory(needs, Memory::HOST_VISIBLE | Memory::HOST_COHERENT);
        vulkan!(self.device.bind_buffer_memory(handle, memory, 0)).unwrap();
        let mapped = vulkan!(self.device.map_memory(memory, 0, size, Default::default())).unwrap();
        let buffer = Buffer {
            handle,
            size,
            address: mapped as usize,
        };
        buffer.write(&vec![0; size as usize / 4]);
        buffer
    }

    pub fn module(&self, spirv: &[u8]) -> vk::ShaderModule {
        let code = ash::util::read_spv(&mut std::io::Cursor::new(spirv)).unwrap();
        let info = vk::ShaderModuleCreateInfo::default().code(&code);
        self.own(
            vulkan!(self.device.create_shader_module(&info, None)),
            Device::destroy_shader_module,
        )
    }

    pub fn pipeline_layout(&self, info: &vk::PipelineLayoutCreateInfo) -> vk::PipelineLayout {
        self.own(
            vulkan!(self.device.create_pipeline_layout(info, None)),
            Device::destroy_pipeline_layout,
        )
    }

    /// With workgroups of 8.
    pub fn kernel(&self, name: &str) -> Kernel {
        let kernel = self.unnamed_kernel(8);
        self.name(kernel.pipeline, name);
        kernel
    }

    pub fn unnamed_kernel(&self, workgroup: u32) -> Kernel {
        let (device, storage) = (&self.device, vk::DescriptorType::STORAGE_BUFFER);
        let bindings = [vk::DescriptorSetLayoutBinding::default()
            .descriptor_type(storage)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE)];
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        let set_layout = vulkan!(device.create_descriptor_set_layout(&info, None));
        let set_layouts = [self.own(set_layout, Device::destroy_descriptor_set_layout)];

        let sizes = [vk::DescriptorPoolSize::default()
            .ty(storage)
            .descriptor_count(1)];
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(1)
            .pool_sizes(&sizes);
        let pool = self.own(
            vulkan!(device.create_descriptor_pool(&info, None)),
            Device::destroy_descriptor_pool,
        );
        let info = vk::DescriptorSetAllocateInfo::default()
            .descriptor_pool(pool)
            .set_layouts(&set_layouts);
        let set = vulkan!(device.allocate_descriptor_sets(&info)).unwrap()[0];
        let data = self.buffer(1 << 18);
        let whole = [vk::DescriptorBufferInfo::default()
            .buffer(data.handle)
            .range(data.size)];
        let write = vk::WriteDescriptorSet::default()
            .dst_set(set)
            .descriptor_type(storage)
            .buffer_info(&whole);
        vulkan!(device.update_descriptor_sets(&[write], &[]));

        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&set_layouts)
            .push_constant_ranges(&[Kernel::PUSH_CONSTANTS]);
        let layout = self.pipeline_layout(&info);
        Kernel {
            pipeline: self.own(
                Ok(self.churn_pipeline(layout, workgroup)),
                Device::destroy_pipeline,
            ),
            layout,
            set_layout: set_layouts[0],
            set,
            data,
        }
    }

    /// The caller destroys it.
    pub fn churn_pipeline(&self, layout: vk::PipelineLayout, workgroup: u32) -> vk::Pipeline {
        self.compute_pipeline(shader!("churn.comp"), layout, workgroup)
    }

    /// The caller destroys it.
    pub fn compute_pipeline(
        &self,
        code: &[u8],
        layout: vk::PipelineLayout,
        workgroup: u32,
    ) -> vk::Pipeline {
        let (entries, data) = (
            [vk::SpecializationMapEntry::default().size(4)],
            workgroup.to_ne_bytes(),
        );
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(&data);
        let stage = vk::PipelineShaderStageCreateInfo::default()
            .stage(vk::ShaderStageFlags::COMPUTE)
            .module(self.module(code))
            .name(c"main")
            .specialization_info(&constants);
        let info = vk::ComputePipelineCreateInfo::default()
            .stage(stage)
            .layout(layout);
        vulkan!(
            self.device
                .create_compute_pipelines(Default::default(), &[info], None)
        )
        .unwrap()[0]
    }
}

impl Kernel {
    pub const PUSH_CONSTANTS: vk::PushConstantRange = vk::PushConstantRange {
        stage_flags: vk::ShaderStageFlags::COMPUTE,
        offset: 0,
        size: 4,
    };
}
