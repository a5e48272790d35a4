//! Host-visible memory that the GPU copies timestamps into.

use std::collections::BTreeMap;

use ash::vk::{self, MemoryPropertyFlags as Property};
use stagelight_format::timeline::MissingCause;
use stagelight_runtime::host::lock;

use super::Storage;
use crate::log::debug_once;

const SMALLEST_REGION: u32 = 32;
/// Smaller regions are cut from allocations of this many values.
const CHUNK: u32 = 8192;

/// Room for `capacity` timestamps. One owner has it at a time.
#[derive(Debug)]
pub struct Region {
    pub buffer: vk::Buffer,
    /// The offset is in bytes.
    pub offset: u64,
    capacity: u32,
    values: *mut u64,
    /// Whether it may hold values, which its next owner would take for its own.
    is_spent: bool,
}

// SAFETY: the pointer is to mapped memory that only this region covers.
unsafe impl Send for Region {}
// SAFETY: the memory is only written through `&mut self`.
unsafe impl Sync for Region {}

impl Region {
    pub(super) fn memory(&mut self) -> *mut u64 {
        self.values
    }

    /// Whether the last of `count` values has arrived.
    ///
    /// # Safety
    /// The device is live.
    pub unsafe fn is_filled(&self, count: u32) -> bool {
        // SAFETY: the caller's promise, and the region is that long.
        (1..=self.capacity).contains(&count)
            && unsafe { self.values.add(count as usize - 1).read_volatile() } != 0
    }

    /// Moves the first `count` values out, and leaves zeros. So a copy that never happened, as on
    /// a lost device, reads as missing and not as an earlier submission's times.
    ///
    /// # Safety
    /// The device is live, and the GPU has finished with the region.
    pub unsafe fn take_values(&mut self, count: u32, into: &mut Vec<u64>) {
        let count = count.min(self.capacity) as usize;
        // SAFETY: the caller's promise, and the region is that long.
        let values = unsafe { std::slice::from_raw_parts_mut(self.values, count) };
        into.extend_from_slice(values);
        values.fill(0);
    }
}

#[derive(Default)]
pub struct Results {
    chunks: Vec<(vk::Buffer, vk::DeviceMemory)>,
    /// Free regions are keyed by capacity, which is a power of two.
    free: BTreeMap<u32, Vec<Region>>,
}

impl Results {
    /// # Safety
    /// As for [`Storage::destroy`].
    pub unsafe fn destroy(&mut self, vk: &ash::Device) {
        for chunk in std::mem::take(self).chunks {
            // SAFETY: the caller's promise.
            unsafe { destroy_chunk(vk, chunk) };
        }
    }
}

impl Storage {
    /// It holds zeros.
    pub fn take_region(&self, values: u32) -> Result<Region, MissingCause> {
        let capacity = values.max(SMALLEST_REGION).checked_next_power_of_two();
        let capacity = capacity.ok_or(MissingCause::OutOfMemory)?;
        let results = &mut *lock(&self.results);
        let free = results.free.entry(capacity).or_default();
        if free.is_empty() {
            let total = capacity.max(CHUNK);
            let chunk = self.new_chunk(&mut results.chunks, total)?;
            free.extend((0..total).step_by(capacity as usize).map(|first| Region {
                buffer: chunk.buffer,
                offset: u64::from(first) * 8,
                capacity,
                values: chunk.values.wrapping_add(first as usize),
                is_spent: false,
            }));
        }
        let mut region = free.pop().ok_or(MissingCause::OutOfMemory)?;
        if std::mem::take(&mut region.is_spent) {
            // SAFETY: storage is only asked during the program's calls on its device, and the GPU
            // has finished with a free region.
            unsafe { region.values.write_bytes(0, capacity as usize) };
        }
        Ok(region)
    }

    /// Returns a region for values that only the GPU reads, so that [`Region::take_values`] never
    /// clears them.
    pub(super) fn take_scratch_region(&self, values: u32) -> Result<Region, MissingCause> {
        Ok(Region {
            is_spent: true,
            ..self.take_region(values)?
        })
    }

    /// Returns a region that has a buffer to itself, and is never returned.
    pub(super) fn take_chunk(&self, values: u32) -> Result<Region, MissingCause> {
        self.new_chunk(&mut lock(&self.results).chunks, values)
    }

    fn new_chunk(
        &self,
        chunks: &mut Vec<(vk::Buffer, vk::DeviceMemory)>,
        capacity: u32,
    ) -> Result<Region, MissingCause> {
        let mut chunk = Default::default();
        // SAFETY: storage is only asked during the program's calls on its device.
        let created = unsafe { self.create_chunk(capacity, &mut chunk) };
        let (buffer, _) = chunk;
        let Ok(values) = created else {
            debug_once!(result = ?created, "memory for query results could not be had");
            // SAFETY: nothing has used the part that was made.
            unsafe { destroy_chunk(&self.vk, chunk) };
            return Err(MissingCause::OutOfMemory);
        };
        chunks.push(chunk);
        Ok(Region {
            buffer,
            offset: 0,
            capacity,
            values,
            is_spent: false,
        })
    }

    pub fn return_region(&self, region: Region) {
        let mut results = lock(&self.results);
        results
            .free
            .entry(region.capacity)
            .or_default()
            .push(region);
    }

    /// Leaves in `chunk` what it has made, also when it fails.
    ///
    /// # Safety
    /// The device is live.
    unsafe fn create_chunk(
        &self,
        values: u32,
        (buffer, memory): &mut (vk::Buffer, vk::DeviceMemory),
    ) -> Result<*mut u64, vk::Result> {
        let info = vk::BufferCreateInfo::default()
            .size(u64::from(values) * 8)
            .usage(vk::BufferUsageFlags::TRANSFER_DST | vk::BufferUsageFlags::TRANSFER_SRC);
        // SAFETY: the caller's promise. The memory is mappable, and as large as the buffer.
        unsafe {
            *buffer = self.vk.create_buffer(&info, None)?;
            let needs = self.vk.get_buffer_memory_requirements(*buffer);
            let kind = self.memory_type(needs.memory_type_bits);
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(kind.ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?);
            *memory = self.vk.allocate_memory(&info, None)?;
            self.vk.bind_buffer_memory(*buffer, *memory, 0)?;
            let mapped = self
                .vk
                .map_memory(*memory, 0, vk::WHOLE_SIZE, Default::default())?;
            mapped.cast::<u64>().write_bytes(0, values as usize);
            Ok(mapped.cast())
        }
    }

    /// Device-coherent memory keeps its values through a loss of the device, cached memory is quick
    /// to read, and the program needs the card's own more than we do.
    fn memory_type(&self, allowed: u32) -> Option<u32> {
        let types = (0..).zip(self.memory_types.memory_types_as_slice());
        let flags = types.map(|(index, kind)| (index, kind.property_flags));
        let usable = flags.filter(|&(index, flags)| {
            allowed >> index & 1 == 1
                && flags.contains(Property::HOST_VISIBLE | Property::HOST_COHERENT)
                && (self.has_coherent_memory || !flags.contains(Property::DEVICE_COHERENT_AMD))
        });
        let best = usable.min_by_key(|(_, flags)| {
            (
                !flags.contains(Property::DEVICE_COHERENT_AMD),
                !flags.contains(Property::HOST_CACHED),
                flags.contains(Property::DEVICE_LOCAL),
            )
        });
        best.map(|(index, _)| index)
    }
}

/// # Safety
/// Each handle is null or no longer in use.
unsafe fn destroy_chunk(vk: &ash::Device, (buffer, memory): (vk::Buffer, vk::DeviceMemory)) {
    // SAFETY: the caller's promise.
    unsafe {
        vk.destroy_buffer(buffer, None);
        vk.free_memory(memory, None);
    }
}
