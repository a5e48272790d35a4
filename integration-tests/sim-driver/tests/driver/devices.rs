//! Cards, device creation, and life under the validation layer.

use ash::vk;
use sim_driver::{Card, Config, Extension};

use crate::rig::*;

fn create_device(
    instance: &ash::Instance,
    info: vk::DeviceCreateInfo,
) -> Result<ash::Device, vk::Result> {
    let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
    unsafe {
        let physical = instance.enumerate_physical_devices()?[0];
        instance.create_device(physical, &info.queue_create_infos(&queues), None)
    }
}

#[test]
fn commands_are_null_unless_enabled() {
    let record = run(Config::default(), || unsafe {
        let (_entry, instance) = instance(vk::API_VERSION_1_1, &[]);
        let extensions = [Extension::HostQueryReset.name().as_ptr()];
        let info = vk::DeviceCreateInfo::default().enabled_extension_names(&extensions);
        let device = create_device(&instance, info).unwrap();
        let has = |name: &std::ffi::CStr| {
            instance
                .get_device_proc_addr(device.handle(), name.as_ptr())
                .is_some()
        };
        assert!(has(c"vkCmdDispatchBase") && has(c"vkResetQueryPoolEXT"));
        assert!(!has(c"vkResetQueryPool") && !has(c"vkQueueSubmit2KHR"));
        assert!(!has(c"vkCmdFutureWorkSIM"));
        device.destroy_device(None);
        instance.destroy_instance(None);
    });
    assert_violations(&record, &[]);
    assert_eq!(record.devices[0].extensions, ["VK_EXT_host_query_reset"]);
}

#[test]
fn feature_chains_are_checked() {
    let card = Card::discrete().without(&[Extension::TimelineSemaphore]);
    let record = run(Config::new([card]), || {
        let (_entry, instance) = instance(vk::API_VERSION_1_2, &[]);
        let mut core = vk::PhysicalDeviceVulkan12Features::default();
        let mut own =
            vk::PhysicalDeviceTimelineSemaphoreFeatures::default().timeline_semaphore(true);
        let info = vk::DeviceCreateInfo::default()
            .push_next(&mut core)
            .push_next(&mut own);
        let error = create_device(&instance, info).err();
        assert_eq!(error, Some(vk::Result::ERROR_FEATURE_NOT_PRESENT));
    });
    assert_violations(&record, &["is beside", "the card lacks"]);
}

#[test]
fn twins_differ_by_pci_address_and_can_form_a_group() {
    run(Config::new(Card::twins()).as_device_group(), || unsafe {
        let (_entry, instance) = instance(vk::API_VERSION_1_1, &[]);
        assert_eq!(instance.enumerate_physical_device_groups_len(), Ok(1));
        let cards = instance.enumerate_physical_devices().unwrap();
        let buses = cards.into_iter().map(|card| {
            let mut pci = vk::PhysicalDevicePCIBusInfoPropertiesEXT::default();
            let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut pci);
            instance.get_physical_device_properties2(card, &mut properties);
            pci.pci_bus
        });
        assert_eq!(buses.collect::<Vec<_>>(), [3, 10]);
    });
}

#[test]
fn handles_are_reused_and_leaks_are_reported() {
    let record = run(Config::default(), || unsafe {
        let rig = Rig::new(&[]);
        let first = rig.timestamp_pool(1);
        rig.destroy_query_pool(first, None);
        assert_eq!(rig.timestamp_pool(1), first);
        rig.destroy_device(None);
    });
    assert_violations(&record, &["1 of VkQueryPool still alive"]);
}

#[test]
fn the_validation_layer_accepts_the_card() {
    let record = run(Config::default(), || unsafe {
        let rig = Rig::new(&[c"VK_LAYER_KHRONOS_validation"]);
        let format = vk::Format::R8G8B8A8_UNORM;
        let info = vk::ImageCreateInfo::default()
            .image_type(vk::ImageType::TYPE_2D)
            .format(format)
            .extent(vk::Extent3D::default().width(8).height(8).depth(1))
            .mip_levels(1)
            .array_layers(2)
            .samples(vk::SampleCountFlags::TYPE_1)
            .usage(vk::ImageUsageFlags::COLOR_ATTACHMENT);
        let image = rig.create_image(&info, None).unwrap();
        let size = rig.get_image_memory_requirements(image).size;
        let info = vk::MemoryAllocateInfo::default().allocation_size(size);
        let memory = rig.allocate_memory(&info, None).unwrap();
        rig.bind_image_memory(image, memory, 0).unwrap();
        let range = vk::ImageSubresourceRange::default()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .level_count(1)
            .layer_count(2);
        let info = vk::ImageViewCreateInfo::default()
            .image(image)
            .view_type(vk::ImageViewType::TYPE_2D_ARRAY)
            .format(format)
            .subresource_range(range);
        let views = [rig.create_image_view(&info, None).unwrap()];

        let attachments = [vk::AttachmentDescription2::default()
            .format(format)
            .samples(vk::SampleCountFlags::TYPE_1)
            .load_op(vk::AttachmentLoadOp::DONT_CARE)
            .final_layout(vk::ImageLayout::GENERAL)];
        let colour = [vk::AttachmentReference2::default().layout(vk::ImageLayout::GENERAL)];
        let subpass = vk::SubpassDescription2::default().color_attachments(&colour);
        let subpasses = [
            vk::SubpassDescription2::default().view_mask(0b01),
            subpass.view_mask(0b11),
        ];
        let info = vk::RenderPassCreateInfo2::default()
            .attachments(&attachments)
            .subpasses(&subpasses);
        let pass = rig.create_render_pass2(&info, None).unwrap();
        let info = vk::FramebufferCreateInfo::default()
            .render_pass(pass)
            .attachments(&views);
        let framebuffer = rig
            .create_framebuffer(&info.width(8).height(8).layers(1), None)
            .unwrap();

        let pool = rig.timestamp_pool(3);
        rig.reset_query_pool(pool, 0, 3);
        rig.execute(GRAPHICS, |buffer| {
            let info = vk::RenderPassBeginInfo::default()
                .render_pass(pass)
                .framebuffer(framebuffer)
                .render_area(vk::Extent2D::default().width(8).height(8).into());
            rig.cmd_begin_render_pass(buffer, &info, vk::SubpassContents::INLINE);
            rig.cmd_write_timestamp(buffer, BOTTOM, pool, 0);
            rig.cmd_next_subpass(buffer, vk::SubpassContents::INLINE);
            rig.cmd_write_timestamp(buffer, BOTTOM, pool, 1);
            rig.cmd_end_render_pass(buffer);
        });
        let [first, second, other_view] = rig.results(pool);
        assert_eq!(
            (second - first, other_view),
            (sim_driver::cost::NEXT_SUBPASS, 0)
        );
    });
    assert_violations(&record, &[]);
}
