//! Objects and queries that programs need but that have little or no behaviour here.

use ash::vk;

use super::device::Device;
use super::features::Feature;
use super::ffi::{self, Chain, Out, Unused};
use super::objects;

pub struct RenderPass {
    /// By subpass. Empty without multiview.
    pub view_masks: Vec<u32>,
}

fn new_render_pass(device: &Device, view_masks: Vec<u32>, out: Out<vk::RenderPass>) -> vk::Result {
    if view_masks.iter().any(|&mask| mask != 0) {
        device
            .enabled
            .require(Feature::Multiview, "vkCreateRenderPass");
    }
    objects::create_with(device, RenderPass { view_masks }, out)
}

pub unsafe extern "system" fn create_render_pass(
    device: &Device,
    info: &vk::RenderPassCreateInfo,
    _: Unused,
    out: Out<vk::RenderPass>,
) -> vk::Result {
    // SAFETY: Vulkan's contract.
    let masks = unsafe {
        let multiview = Chain::new(info.p_next).get::<vk::RenderPassMultiviewCreateInfo>();
        multiview.map(|it| ffi::slice(it.p_view_masks, it.subpass_count))
    };
    new_render_pass(device, masks.unwrap_or_default().to_vec(), out)
}

pub unsafe extern "system" fn create_render_pass2(
    device: &Device,
    info: &vk::RenderPassCreateInfo2,
    _: Unused,
    out: Out<vk::RenderPass>,
) -> vk::Result {
    // SAFETY: Vulkan's contract.
    let subpasses = unsafe { ffi::slice(info.p_subpasses, info.subpass_count) };
    new_render_pass(
        device,
        subpasses.iter().map(|it| it.view_mask).collect(),
        out,
    )
}

#[derive(Default)]
struct DescriptorPool {
    sets: Vec<vk::DescriptorSet>,
}

pub extern "system" fn create_descriptor_pool(
    device: &Device,
    _info: Unused,
    _: Unused,
    out: Out<vk::DescriptorPool>,
) -> vk::Result {
    objects::create_with(device, DescriptorPool::default(), out)
}

pub unsafe extern "system" fn allocate_descriptor_sets(
    device: &Device,
    info: &vk::DescriptorSetAllocateInfo,
    out: *mut vk::DescriptorSet,
) -> vk::Result {
    const CALL: &str = "vkAllocateDescriptorSets";
    let objects = &mut device.lock(CALL).objects;
    ffi::status(|| {
        for index in 0..info.descriptor_set_count as usize {
            let set = objects.insert(());
            let pool = objects.get::<DescriptorPool>(info.descriptor_pool, CALL)?;
            pool.sets.push(set);
            // SAFETY: Vulkan's contract gives room for that many handles.
            unsafe { out.add(index).write(set) };
        }
        Ok(())
    })
}

fn free_sets(
    device: &Device,
    pool: vk::DescriptorPool,
    call: &str,
    chosen: impl FnMut(&mut vk::DescriptorSet) -> bool,
) -> vk::Result {
    let objects = &mut device.lock(call).objects;
    ffi::status(|| {
        let pool = objects.get::<DescriptorPool>(pool, call)?;
        for set in pool.sets.extract_if(.., chosen).collect::<Vec<_>>() {
            objects.remove(set, call);
        }
        Ok(())
    })
}

pub unsafe extern "system" fn free_descriptor_sets(
    device: &Device,
    pool: vk::DescriptorPool,
    count: u32,
    sets: *const vk::DescriptorSet,
) -> vk::Result {
    // SAFETY: Vulkan's contract.
    let sets = unsafe { ffi::slice(sets, count) };
    free_sets(device, pool, "vkFreeDescriptorSets", |it| sets.contains(it))
}

pub extern "system" fn reset_descriptor_pool(
    device: &Device,
    pool: vk::DescriptorPool,
) -> vk::Result {
    free_sets(device, pool, "vkResetDescriptorPool", |_| true)
}

pub extern "system" fn destroy_descriptor_pool(
    device: &Device,
    pool: vk::DescriptorPool,
    allocator: Unused,
) {
    if pool != vk::DescriptorPool::null() {
        let _ = free_sets(device, pool, "vkDestroyDescriptorPool", |_| true);
        objects::destroy(device, pool, allocator);
    }
}

/// A command whose second parameter names a thing, and whose third receives a count or amount.
pub extern "system" fn get_zero<T: Default>(device: &Device, _: u64, out: Out<T>) -> vk::Result {
    device.check("vkGet*");
    out.write(T::default());
    vk::Result::SUCCESS
}

pub extern "system" fn get_granularity(device: &Device, _: u64, out: Out<vk::Extent2D>) {
    device.check("vkGetRenderAreaGranularity");
    out.write(vk::Extent2D::default().width(1).height(1));
}

pub extern "system" fn get_subresource_layout(
    device: &Device,
    _: vk::Image,
    _: Unused,
    out: Out<vk::SubresourceLayout>,
) {
    device.check("vkGetImageSubresourceLayout");
    out.write(vk::SubresourceLayout::default());
}

pub extern "system" fn get_layout_support(
    device: &Device,
    _: Unused,
    out: &mut vk::DescriptorSetLayoutSupport,
) {
    device.check("vkGetDescriptorSetLayoutSupport");
    out.supported = vk::TRUE;
}

pub extern "system" fn get_peer_features(
    device: &Device,
    _heap: u32,
    _local: u32,
    _remote: u32,
    out: Out<vk::PeerMemoryFeatureFlags>,
) {
    device.check("vkGetDeviceGroupPeerMemoryFeatures");
    out.write(vk::PeerMemoryFeatureFlags::COPY_DST);
}

/// A command that has no effect. Its 0 also reads as `VK_SUCCESS`.
pub extern "system" fn ignore(device: &Device) -> u64 {
    device.check("a device command");
    0
}

/// A core command behind a feature that no simulated card has.
pub extern "system" fn unsupported() -> vk::Result {
    violation!("a command was called whose feature no simulated card has");
    vk::Result::ERROR_FEATURE_NOT_PRESENT
}
