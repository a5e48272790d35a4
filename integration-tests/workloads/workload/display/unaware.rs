//! Programs that know nothing of display timing.

use std::ffi::CString;
use std::time::Duration;

use ash::vk::{self, PresentModeKHR as Mode};
use integration_tests::gpu::{Gpu, Setup, Window};
use integration_tests::workload::{argument, fact, pause};
use integration_tests::{vulkan, workloads};
use sim_driver::Fault;

workloads![
    frames,
    burst,
    resized,
    two_swapchains,
    in_three_parts,
    display_commands_found
];

/// Lets every queued frame reach the screen, and be noticed there.
pub fn settle(gpu: &Gpu) {
    vulkan!(gpu.device.device_wait_idle()).unwrap();
    std::thread::sleep(Duration::from_millis(150));
}

fn show(gpu: &Gpu, window: &mut Window, frames: u32) {
    (0..frames).for_each(|_| window.frame(&[]));
    settle(gpu);
}

/// Two swapchains in turn, with so many frames each, in a present mode given by its number.
fn frames() {
    let gpu = Gpu::new(Setup::presenting());
    let mut window = gpu.window(Mode::from_raw(argument(1).unwrap()));
    show(&gpu, &mut window, argument(0).unwrap());
    window.recreate();
    show(&gpu, &mut window, argument(0).unwrap());
}

/// The times of 39 frames become known at once, and one more frame follows.
fn burst() {
    let gpu = Gpu::new(Setup::presenting());
    let mut window = gpu.window(Mode::FIFO);
    Fault::HoldPresentTimes(true).inject();
    show(&gpu, &mut window, 39);
    Fault::HoldPresentTimes(false).inject();
    show(&gpu, &mut window, 1);
}

/// A swapchain that goes out of date and is replaced, beside one that is destroyed while its frames
/// are still queued.
fn resized() {
    let gpu = Gpu::new(Setup::presenting());
    let mut window = gpu.window(Mode::FIFO);
    show(&gpu, &mut window, 4);
    Fault::OutdateSwapchains.inject();
    let refused = window.frame_with(&[], std::ptr::null());
    assert_eq!(refused, Err(vk::Result::ERROR_OUT_OF_DATE_KHR));
    window.recreate();
    let mut second = gpu.window(Mode::FIFO);
    show(&gpu, &mut second, 3);
    (0..2).for_each(|_| second.frame(&[]));
    drop(second);
    show(&gpu, &mut window, 4);
}

/// Six presents, each to two swapchains.
fn two_swapchains() {
    let gpu = Gpu::new(Setup::presenting());
    let mut windows = [Mode::FIFO, Mode::IMMEDIATE].map(|mode| gpu.window(mode));
    for _ in 0..6 {
        let images = windows.each_mut().map(|it| it.draw(&[]).unwrap());
        windows[0].present(&images, std::ptr::null()).unwrap();
    }
    settle(&gpu);
}

/// Five frames each before, during and after a session.
fn in_three_parts() {
    let gpu = Gpu::new(Setup::presenting());
    let mut window = gpu.window(Mode::FIFO);
    for part in ["before", "during", "after"] {
        show(&gpu, &mut window, 5);
        pause(part);
    }
}

/// Reports which of the commands among its arguments each way of asking finds.
fn display_commands_found() {
    let gpu = Gpu::new(Setup::presenting());
    let (instance, device) = (gpu.instance.handle(), gpu.device.handle());
    for name in (0..).map_while(argument::<String>) {
        let text = CString::new(name.clone()).unwrap();
        let by_instance = vulkan!(gpu.entry.get_instance_proc_addr(instance, text.as_ptr()));
        let by_device = vulkan!(gpu.instance.get_device_proc_addr(device, text.as_ptr()));
        fact("found", (name, by_instance.is_some(), by_device.is_some()));
    }
}
