//! Memory that the GPU reaches by address.

use ash::Device;
use ash::vk::{self, BufferUsageFlags as Usage};
use integration_tests::gpu::Gpu;
use integration_tests::vulkan;

const SIZE: u64 = 1 << 20;
/// Enough for any use.
const ALIGNMENT: u64 = 256;

/// One host-visible buffer, handed out piece by piece.
pub struct Arena<'a> {
    pub buffer: vk::Buffer,
    pub base: vk::DeviceAddress,
    bytes: &'a mut [u8],
    used: u64,
}

impl<'a> Arena<'a> {
    pub fn new(gpu: &'a Gpu) -> Self {
        let device = &gpu.device;
        let usage = Usage::SHADER_DEVICE_ADDRESS
            | Usage::STORAGE_BUFFER
            | Usage::INDIRECT_BUFFER
            | Usage::SHADER_BINDING_TABLE_KHR
            | Usage::ACCELERATION_STRUCTURE_STORAGE_KHR
            | Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR;
        let info = vk::BufferCreateInfo::default().size(SIZE).usage(usage);
        let buffer = vulkan!(device.create_buffer(&info, None));
        let buffer = gpu.own(buffer, Device::destroy_buffer);

        // Lavapipe has one memory type.
        let mut flags =
            vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(SIZE)
            .push_next(&mut flags);
        let memory = vulkan!(device.allocate_memory(&info, None));
        let memory = gpu.own(memory, Device::free_memory);
        vulkan!(device.bind_buffer_memory(buffer, memory, 0)).unwrap();
        let mapped = vulkan!(device.map_memory(memory, 0, SIZE, Default::default())).unwrap();
        let info = vk::BufferDeviceAddressInfo::default().buffer(buffer);
        Self {
            buffer,
            base: vulkan!(device.get_buffer_device_address(&info)),
            // SAFETY: the mapping is that long, and lasts as long as the device.
            bytes: unsafe { std::slice::from_raw_parts_mut(mapped.cast(), SIZE as usize) },
            used: 0,
        }
    }

    pub fn zeros(&mut self, size: u64) -> vk::DeviceAddress {
        self.put(&vec![0u8; size as usize])
    }

    pub fn put<T: Copy>(&mut self, values: &[T]) -> vk::DeviceAddress {
        let (address, size) = (self.base + self.used, size_of_val(values));
        let place = self.at(address, size as u64).as_mut_ptr();
        // SAFETY: both are that long, and `values` is not in the arena, which is borrowed.
        unsafe { place.copy_from_nonoverlapping(values.as_ptr().cast(), size) };
        self.used += (size as u64).next_multiple_of(ALIGNMENT);
        address
    }

    /// The GPU must not be using it.
    pub fn at(&mut self, address: vk::DeviceAddress, size: u64) -> &mut [u8] {
        &mut self.bytes[(address - self.base) as usize..][..size as usize]
    }
}
