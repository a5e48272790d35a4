//! A device with its queues, which owns all that a workload creates.

use std::cell::RefCell;

use ash::prelude::VkResult;
use ash::vk;

use crate::family::Family;
use crate::physical_device::PhysicalDevice;
use crate::quirks::Quirks;

/// Two queues of a family show whether the layer keeps them apart, and more would show no more.
const QUEUES_OF_A_FAMILY: u32 = 2;

pub struct Gpu {
    pub vk: ash::Device,
    /// Each of these has timestamps. The first can run shaders, and can draw if any can.
    pub queues: Vec<Queue>,
    pub tick_ns: f64,
    pub quirks: Quirks,
    memory: vk::PhysicalDeviceMemoryProperties,
    destructors: RefCell<Vec<Destructor>>,
}

type Destructor = Box<dyn FnOnce(&ash::Device)>;
type Destroy<T> = unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks<'_>>);

pub struct Queue {
    pub handle: vk::Queue,
    /// This is the name of its track.
    pub name: String,
    pub family: Family,
    pub flags: vk::QueueFlags,
}

impl Gpu {
    pub fn new(physical: &PhysicalDevice) -> VkResult<Self> {
        let properties = |family: &Family| physical.families[family.index as usize];
        let count = |family: &Family| properties(family).queue_count.min(QUEUES_OF_A_FAMILY);
        let mut families = Family::all(&physical.families, &[]);
        families.retain(|family| family.untimed.is_none() && family.role != "Video");
        families.sort_by_key(|family| (family.role != "Graphics", family.role != "Compute"));
        if !families.first().is_some_and(|family| family.copies_results) {
            return Err(vk::Result::ERROR_FEATURE_NOT_PRESENT);
        }

        let priorities = [1.0; QUEUES_OF_A_FAMILY as usize];
        let requests = families.iter().map(|family| {
            vk::DeviceQueueCreateInfo::default()
                .queue_family_index(family.index)
                .queue_priorities(&priorities[..count(family) as usize])
        });
        let requests: Vec<_> = requests.collect();
        let info = vk::DeviceCreateInfo::default().queue_create_infos(&requests);
        // SAFETY: the info asks only for queues that the physical device has.
        let vk = unsafe { (physical.instance.vk).create_device(physical.handle, &info, None) }?;

        let mut queues = Vec::new();
        for family in families {
            queues.extend((0..count(&family)).map(|index| Queue {
                // SAFETY: the device was created with this queue.
                handle: unsafe { vk.get_device_queue(family.index, index) },
                name: format!("{} {}", family.role, family.first_of_role + index),
                family,
                flags: properties(&family).queue_flags,
            }));
        }
        Ok(Self {
            vk,
            queues,
            tick_ns: physical.properties.limits.timestamp_period.into(),
            quirks: Quirks::of(&physical.identity),
            memory: physical.memory,
            destructors: RefCell::default(),
        })
    }

    /// Has a new object destroyed with the device.
    ///
    /// # Safety
    /// `destroy` is the right function for the object, which is this device's and has no other owner.
    pub unsafe fn own<T: Copy + 'static>(&self, object: T, destroy: Destroy<T>) -> T {
        // SAFETY: the caller's promise, and the device is idle when the destructors run.
        let destructor = move |vk: &ash::Device| unsafe { destroy(vk, object, None) };
        self.destructors.borrow_mut().push(Box::new(destructor));
        object
    }

    /// Allocates memory on the card, if there is any that meets the needs.
    pub fn allocate(&self, needs: vk::MemoryRequirements) -> VkResult<vk::DeviceMemory> {
        let is_remote = |&index: &u32| {
            let flags = self.memory.memory_types[index as usize].property_flags;
            !flags.contains(vk::MemoryPropertyFlags::DEVICE_LOCAL)
        };
        let types = 0..self.memory.memory_type_count;
        let allowed = types.filter(|index| needs.memory_type_bits >> index & 1 == 1);
        let chosen = allowed.min_by_key(is_remote);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(chosen.ok_or(vk::Result::ERROR_OUT_OF_DEVICE_MEMORY)?);
        // SAFETY: the type is one of the device's, and the memory is new.
        Ok(unsafe {
            self.own(
                self.vk.allocate_memory(&info, None)?,
                ash::Device::free_memory,
            )
        })
    }

    /// Creates a buffer that shaders and transfers can write.
    pub fn buffer(&self, bytes: u64) -> VkResult<vk::Buffer> {
        let usage = vk::BufferUsageFlags::STORAGE_BUFFER | vk::BufferUsageFlags::TRANSFER_DST;
        let transfer_source = vk::BufferUsageFlags::TRANSFER_SRC;
        let info = vk::BufferCreateInfo::default()
            .size(bytes)
            .usage(usage | transfer_source);
        // SAFETY: the buffer is new, and gets memory that meets its own requirements.
        unsafe {
            let buffer = self.vk.create_buffer(&info, None)?;
            self.own(buffer, ash::Device::destroy_buffer);
            let memory = self.allocate(self.vk.get_buffer_memory_requirements(buffer))?;
            self.vk.bind_buffer_memory(buffer, memory, 0)?;
            Ok(buffer)
        }
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        // SAFETY: only this thread uses the queues.
        _ = unsafe { self.vk.device_wait_idle() };
        for destructor in self.destructors.take().into_iter().rev() {
            destructor(&self.vk);
        }
        // SAFETY: the device is idle or lost, and all of its objects have been destroyed.
        unsafe { self.vk.destroy_device(None) };
    }
}
