//! What a program asks for when it creates its instance and device, and what it then finds.

use std::ffi::{CString, c_void};

use ash::vk;
use integration_tests::gpu::{Gpu, Setup};
use integration_tests::workload::{argument, fact};
use integration_tests::{vulkan, workloads};

use super::{one_step, record_for, step};

workloads![features, commands_found, stacked];

/// Asks for the Vulkan version 1.x that the first argument gives.
fn versioned<'a>() -> Setup<'a> {
    Setup {
        api_version: vk::make_api_version(0, 1, argument(0).unwrap(), 0),
        ..Setup::default()
    }
}

/// A copy of a structure, chained to `next`, in a page that cannot be written.
fn read_only<T>(structure: T, next: *const c_void) -> *const c_void {
    let (size, flags) = (size_of::<T>(), libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new and large enough, and every structure starts with that header.
    unsafe {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let page = libc::mmap(std::ptr::null_mut(), size, access, flags, -1, 0);
        assert_ne!(page, libc::MAP_FAILED);
        page.cast::<T>().write(structure);
        (*page.cast::<vk::BaseInStructure>()).p_next = next.cast();
        assert_eq!(libc::mprotect(page, size, libc::PROT_READ), 0);
        page
    }
}

/// Copies on every family that can. The second argument lists the device's read-only chain: a
/// number stands for an unknown structure of that type.
fn features() {
    let links = argument::<String>(1).unwrap();
    let chain = links
        .split_whitespace()
        .rfold(std::ptr::null(), |next, link| match link {
            "base" => {
                let robust = vk::PhysicalDeviceFeatures::default().robust_buffer_access(true);
                read_only(
                    vk::PhysicalDeviceFeatures2::default().features(robust),
                    next,
                )
            }
            "1.1" => read_only(
                vk::PhysicalDeviceVulkan11Features::default().multiview(true),
                next,
            ),
            "1.2" => read_only(vk::PhysicalDeviceVulkan12Features::default(), next),
            "reset" => read_only(vk::PhysicalDeviceHostQueryResetFeatures::default(), next),
            number => {
                let unknown = vk::BaseInStructure {
                    s_type: vk::StructureType::from_raw(number.parse().unwrap()),
                    ..Default::default()
                };
                read_only(unknown, next)
            }
        });
    let gpu = Gpu::new(Setup {
        features: Some(chain),
        ..versioned()
    });
    let (from, to, fence) = (gpu.buffer(4096), gpu.buffer(4096), gpu.fence());
    let families = vulkan!(
        gpu.instance
            .get_physical_device_queue_family_properties(gpu.physical)
    );
    for (family, properties) in (0..).zip(families) {
        if properties.queue_flags.contains(vk::QueueFlags::TRANSFER) {
            let buffer = record_for(&gpu, family, "work", |it| it.copy(&from, &to, 4096));
            gpu.submit_to(
                vulkan!(gpu.device.get_device_queue(family, 0)),
                &[buffer],
                fence,
            );
            gpu.wait(fence);
        }
    }
}

/// Reports which of the commands in the file `commands` each way of asking finds.
fn commands_found() {
    let gpu = Gpu::new(versioned());
    let (instance, device) = (gpu.instance.handle(), gpu.device.handle());
    for command in std::fs::read_to_string("commands").unwrap().lines() {
        let text = CString::new(command).unwrap();
        let name = text.as_ptr();
        for (way, function) in [
            (
                "global",
                vulkan!(gpu.entry.get_instance_proc_addr(vk::Instance::null(), name)),
            ),
            (
                "instance",
                vulkan!(gpu.entry.get_instance_proc_addr(instance, name)),
            ),
            (
                "device",
                vulkan!(gpu.instance.get_device_proc_addr(device, name)),
            ),
        ] {
            if function.is_some() {
                fact("found", format!("{way} {command}"));
            }
        }
    }
    gpu.run(&[one_step(&gpu, "work")]);
}

/// Submits with a fence and without, and reports the result.
fn stacked() {
    let gpu = Gpu::new(versioned());
    let (kernel, target, fence) = (gpu.kernel("step"), gpu.target(16, 0), gpu.fence());
    gpu.name(target.begin_info().render_pass, "pass");
    let buffer = gpu.record("work", |commands| {
        commands.label("label", || step(commands, &kernel));
        commands.prepare(&target);
        commands.render_pass(&target, vk::SubpassContents::INLINE, || {});
        commands.barrier();
    });
    gpu.queue_label(gpu.queue, c"on queue", || {
        gpu.run(&[buffer]);
        gpu.submit_to(gpu.queue, &[buffer], fence);
        gpu.wait(fence);
    });
    fact("output", kernel.data.hash());
}
