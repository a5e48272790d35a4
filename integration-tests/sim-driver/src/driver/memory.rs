//! Device memory, and the buffers and images bound to it.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use ash::vk::{self, Handle};

use super::device::Device;
use super::ffi::{self, Out, Unused};
use super::objects::{self, Objects};

pub const HEAP_SIZE: u64 = 1 << 32;
const ALIGNMENT: u64 = 64;
/// The driver itself takes so much of each heap.
const OWN_USAGE: u64 = 1 << 20;

/// The process has allocated so much of each heap, on all cards together.
static ALLOCATED: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

pub fn usage() -> [u64; 2] {
    ALLOCATED
        .each_ref()
        .map(|bytes| bytes.load(Ordering::Relaxed) + OWN_USAGE)
}

/// The first type cannot be mapped, which catches code that takes whatever comes first.
fn memory_types() -> [vk::MemoryType; 4] {
    use vk::MemoryPropertyFlags as Is;
    let host = Is::HOST_VISIBLE | Is::HOST_COHERENT;
    [
        (Is::DEVICE_LOCAL, 0),
        (host, 1),
        (host | Is::HOST_CACHED, 1),
        (Is::DEVICE_LOCAL | Is::PROTECTED, 0),
    ]
    .map(|(property_flags, heap_index)| vk::MemoryType {
        property_flags,
        heap_index,
    })
}

pub fn properties() -> vk::PhysicalDeviceMemoryProperties {
    let host = vk::MemoryHeap::default().size(HEAP_SIZE);
    vk::PhysicalDeviceMemoryProperties::default()
        .memory_types(&memory_types())
        .memory_heaps(&[host.flags(vk::MemoryHeapFlags::DEVICE_LOCAL), host])
}

/// Pages of its own, so that it costs nothing until touched and a stale mapping faults.
struct Pages {
    start: *mut u8,
    size: u64,
    heap: usize,
}

// SAFETY: the pages belong to no thread, and the driver touches them only under the device's lock.
unsafe impl Send for Pages {}
// SAFETY: as above.
unsafe impl Sync for Pages {}

impl Pages {
    fn new(size: u64, heap: usize) -> Option<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let kind = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a fresh anonymous mapping affects nothing else.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size as usize, access, kind, -1, 0) };
        (start != libc::MAP_FAILED).then(|| {
            ALLOCATED[heap].fetch_add(size, Ordering::Relaxed);
            Self {
                start: start.cast(),
                size,
                heap,
            }
        })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        ALLOCATED[self.heap].fetch_sub(self.size, Ordering::Relaxed);
        // SAFETY: `new` made this mapping.
        unsafe { libc::munmap(self.start.cast(), self.size as usize) };
    }
}

struct DeviceMemory {
    pages: Arc<Pages>,
    mappable: bool,
}

pub struct Buffer {
    pub size: u64,
    usage: vk::BufferUsageFlags,
    flags: vk::BufferCreateFlags,
    pages: Weak<Pages>,
    offset: u64,
}

struct Image {
    requirements: vk::MemoryRequirements,
}

/// A checked range of a buffer.
pub struct Bytes {
    pages: Arc<Pages>,
    offset: u64,
    size: u64,
}

impl Bytes {
    /// Finds `size` bytes of `buffer` for a command that needs `usage`, or reports why not.
    pub fn of(
        objects: &Objects,
        buffer: vk::Buffer,
        (offset, size): (u64, u64),
        usage: vk::BufferUsageFlags,
        call: &str,
    ) -> Option<Self> {
        let found = objects.peek::<Buffer>(buffer.as_raw())?;
        require!(
            found.usage.contains(usage),
            "{call}: buffer {buffer:?} lacks {usage:?} usage"
        );
        if offset.saturating_add(size) > found.size {
            violation!("{call}: {size} bytes at {offset} overrun buffer {buffer:?}");
            return None;
        }
        let pages = found.pages.upgrade();
        require!(
            pages.is_some() || found.flags.contains(vk::BufferCreateFlags::SPARSE_BINDING),
            "{call}: buffer {buffer:?} has no memory"
        );
        Some(Self {
            pages: pages?,
            offset: found.offset + offset,
            size,
        })
    }

    pub fn with<R>(self, use_bytes: impl FnOnce(&mut [u8]) -> R) -> R {
        // SAFETY: binding and `of` checked the range, and `self` keeps the pages. Vulkan bars the
        // host from bytes that the device is using, and the driver does not nest these calls.
        use_bytes(unsafe {
            let start = self.pages.start.add(self.offset as usize);
            std::slice::from_raw_parts_mut(start, self.size as usize)
        })
    }
}

pub extern "system" fn allocate(
    device: &Device,
    info: &vk::MemoryAllocateInfo,
    _: Unused,
    out: Out<vk::DeviceMemory>,
) -> vk::Result {
    const CALL: &str = "vkAllocateMemory";
    let mut state = device.lock(CALL);
    let kind = memory_types().get(info.memory_type_index as usize).copied();
    let Some(kind) = kind.filter(|_| info.allocation_size > 0) else {
        violation!("{CALL}: no such memory type, or a size of 0");
        return ffi::REJECTED;
    };
    let possible = info.allocation_size <= HEAP_SIZE && !device.gpu.lock().faults.fail_memory;
    let Some(pages) = possible
        .then(|| Pages::new(info.allocation_size, kind.heap_index as usize))
        .flatten()
    else {
        return vk::Result::ERROR_OUT_OF_DEVICE_MEMORY;
    };
    out.write(state.objects.insert(DeviceMemory {
        pages: Arc::new(pages),
        mappable: (kind.property_flags).contains(vk::MemoryPropertyFlags::HOST_VISIBLE),
    }));
    vk::Result::SUCCESS
}

pub extern "system" fn free(device: &Device, memory: vk::DeviceMemory, _: Unused) {
    const CALL: &str = "vkFreeMemory";
    let mut state = device.lock(CALL);
    if let Some(freed) = state.objects.peek::<DeviceMemory>(memory.as_raw()) {
        let in_use = state.any_pending_handle(|handle| {
            let buffer = state.objects.peek::<Buffer>(handle);
            buffer.is_some_and(|buffer| buffer.pages.as_ptr() == Arc::as_ptr(&freed.pages))
        });
        require!(!in_use, "{CALL}: pending work uses {memory:?}");
    }
    state.objects.remove(memory, CALL);
}

pub extern "system" fn map(
    device: &Device,
    memory: vk::DeviceMemory,
    offset: u64,
    size: u64,
    _: vk::MemoryMapFlags,
    out: Out<*mut c_void>,
) -> vk::Result {
    const CALL: &str = "vkMapMemory";
    ffi::status(|| {
        let mut state = device.lock(CALL);
        let memory = state.objects.get::<DeviceMemory>(memory, CALL)?;
        let least = if size == vk::WHOLE_SIZE { 1 } else { size };
        if !memory.mappable || offset.saturating_add(least) > memory.pages.size {
            violation!("{CALL}: the memory is not host-visible, or is too small");
            return Err(vk::Result::ERROR_MEMORY_MAP_FAILED);
        }
        out.write(memory.pages.start.wrapping_add(offset as usize).cast());
        Ok(())
    })
}

pub extern "system" fn create_buffer(
    device: &Device,
    info: &vk::BufferCreateInfo,
    _: Unused,
    out: Out<vk::Buffer>,
) -> vk::Result {
    let buffer = Buffer {
        size: info.size,
        usage: info.usage,
        flags: info.flags,
        pages: Weak::new(),
        offset: 0,
    };
    objects::create_with(device, buffer, out)
}

pub extern "system" fn create_image(
    device: &Device,
    info: &vk::ImageCreateInfo,
    _: Unused,
    out: Out<vk::Image>,
) -> vk::Result {
    let requirements = image_needs(info);
    objects::create_with(device, Image { requirements }, out)
}

pub extern "system" fn bind_buffer(
    device: &Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    const CALL: &str = "vkBindBufferMemory";
    ffi::status(|| {
        let objects = &mut device.lock(CALL).objects;
        let pages = objects.get::<DeviceMemory>(memory, CALL)?.pages.clone();
        let buffer = objects.get::<Buffer>(buffer, CALL)?;
        let needs = buffer_needs(buffer.size, buffer.flags);
        if !offset.is_multiple_of(needs.alignment) || offset.saturating_add(needs.size) > pages.size
        {
            violation!("{CALL}: the buffer is misaligned or does not fit");
            return Err(ffi::REJECTED);
        }
        (buffer.pages, buffer.offset) = (Arc::downgrade(&pages), offset);
        Ok(())
    })
}

pub unsafe extern "system" fn bind_buffers(
    device: &Device,
    count: u32,
    infos: *const vk::BindBufferMemoryInfo,
) -> vk::Result {
    // SAFETY: Vulkan's contract.
    let mut infos = unsafe { ffi::slice(infos, count) }.iter();
    ffi::status(|| {
        infos
            .try_for_each(|it| bind_buffer(device, it.buffer, it.memory, it.memory_offset).result())
    })
}

fn needs(size: u64, protected: bool) -> vk::MemoryRequirements {
    vk::MemoryRequirements {
        size: size.next_multiple_of(ALIGNMENT),
        alignment: ALIGNMENT,
        memory_type_bits: if protected { 0b1000 } else { 0b0111 },
    }
}

fn buffer_needs(size: u64, flags: vk::BufferCreateFlags) -> vk::MemoryRequirements {
    needs(size, flags.contains(vk::BufferCreateFlags::PROTECTED))
}

fn image_needs(info: &vk::ImageCreateInfo) -> vk::MemoryRequirements {
    let extent = info.extent;
    let sides = [extent.width, extent.height, extent.depth, info.array_layers];
    let texels: u64 = sides.map(u64::from).iter().product();
    needs(
        texels * 4,
        info.flags.contains(vk::ImageCreateFlags::PROTECTED),
    )
}

pub extern "system" fn get_buffer_needs(
    device: &Device,
    buffer: vk::Buffer,
    out: &mut vk::MemoryRequirements,
) {
    const CALL: &str = "vkGetBufferMemoryRequirements";
    if let Ok(buffer) = device.lock(CALL).objects.get::<Buffer>(buffer, CALL) {
        *out = buffer_needs(buffer.size, buffer.flags);
    }
}

pub extern "system" fn get_image_needs(
    device: &Device,
    image: vk::Image,
    out: &mut vk::MemoryRequirements,
) {
    const CALL: &str = "vkGetImageMemoryRequirements";
    if let Ok(image) = device.lock(CALL).objects.get::<Image>(image, CALL) {
        *out = image.requirements;
    }
}

pub extern "system" fn get_buffer_needs2(
    device: &Device,
    info: &vk::BufferMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    get_buffer_needs(device, info.buffer, &mut out.memory_requirements);
}

pub extern "system" fn get_image_needs2(
    device: &Device,
    info: &vk::ImageMemoryRequirementsInfo2,
    out: &mut vk::MemoryRequirements2,
) {
    get_image_needs(device, info.image, &mut out.memory_requirements);
}

pub unsafe extern "system" fn predict_buffer_needs(
    device: &Device,
    info: &vk::DeviceBufferMemoryRequirements,
    out: &mut vk::MemoryRequirements2,
) {
    device.check("vkGetDeviceBufferMemoryRequirements");
    // SAFETY: Vulkan's contract.
    let info = unsafe { &*info.p_create_info };
    out.memory_requirements = buffer_needs(info.size, info.flags);
}

pub unsafe extern "system" fn predict_image_needs(
    device: &Device,
    info: &vk::DeviceImageMemoryRequirements,
    out: &mut vk::MemoryRequirements2,
) {
    device.check("vkGetDeviceImageMemoryRequirements");
    // SAFETY: Vulkan's contract.
    out.memory_requirements = image_needs(unsafe { &*info.p_create_info });
}
