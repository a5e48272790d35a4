//! Programs for the simulated driver whose slow frames only stacks, sensors or budgets explain.

use std::ffi::CString;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};
use std::{fs, thread};

use ash::vk::{self, PresentModeKHR as Mode};
use integration_tests::gpu::{Gpu, Setup};
use integration_tests::workload::{argument, fact};
use integration_tests::{vulkan, workloads};

use super::presented::{PLANT_GROUPS, post_processing};
use super::{PLANT, USUAL_FRAMES};

workloads![
    planted_frames,
    planted_gaps,
    limited,
    leave_a_child,
    throttled,
    hoard
];

const PLANTS: [&str; 3] = ["spin", "sleep", "lock"];
const MIB: u64 = 1 << 20;

/// Loads the library that the first argument names, which is built from `programs/plants`.
fn load_plants() -> extern "C" fn(i32) {
    let path = CString::new(argument::<String>(0).unwrap()).unwrap();
    // SAFETY: the library is the tests' own, and has this function with this signature.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null());
        std::mem::transmute(libc::dlsym(library, c"plant".as_ptr()))
    }
}

/// Tells the number of each planted frame, as a fact of the plant's name.
fn planted_frames() {
    let (gpu, plant) = (&Gpu::new(Setup::presenting()), load_plants());
    let (mut window, blur) = (gpu.window(Mode::IMMEDIATE), gpu.kernel("blur"));
    for (index, name) in (0..).zip(PLANTS) {
        (0..USUAL_FRAMES).for_each(|_| window.frame(&[post_processing(gpu, &blur, 1000)]));
        vulkan!(gpu.device.device_wait_idle()).unwrap();
        plant(index as i32);
        window.frame(&[post_processing(gpu, &blur, 1000)]);
        fact(name, (index + 1) * (USUAL_FRAMES + 1));
    }
}

fn planted_gaps() {
    let (gpu, plant) = (Gpu::default(), load_plants());
    let buffer = post_processing(&gpu, &gpu.kernel("blur"), 1000);
    gpu.run(&[buffer]);
    for index in 0..PLANTS.len() {
        plant(index as i32);
        gpu.run(&[buffer]);
    }
}

/// Takes a number of frames, and sleeps so that it shows ten in each second.
fn limited() {
    let gpu = Gpu::new(Setup::presenting());
    let (mut window, blur) = (gpu.window(Mode::IMMEDIATE), gpu.kernel("blur"));
    let start = Instant::now();
    for frame in 1..=argument(0).unwrap() {
        window.frame(&[post_processing(&gpu, &blur, 1000)]);
        thread::sleep(
            (start + Duration::from_millis(100) * frame).saturating_duration_since(Instant::now()),
        );
    }
}

/// Forks a child that outlives it by two seconds, once the card is being sampled.
fn leave_a_child() {
    let _gpu = Gpu::default();
    thread::sleep(PLANT);
    // SAFETY: the child only sleeps and ends.
    unsafe {
        if libc::fork() == 0 {
            libc::sleep(2);
            libc::_exit(0);
        }
    }
}

/// Takes pairs of a file and its contents during the frame `slow`, which must be no shorter.
fn throttled() {
    let changes = Vec::from_iter(
        (0..)
            .step_by(2)
            .map_while(|index| argument::<String>(index).zip(argument::<String>(index + 1))),
    );
    // A file that was emptied first could be read in that state.
    let overwrite = |path: &str, bytes: &[u8]| {
        File::options()
            .write(true)
            .open(path)
            .unwrap()
            .write_all_at(bytes, 0)
            .unwrap()
    };
    let gpu = &Gpu::new(Setup::presenting());
    let (mut window, blur) = (gpu.window(Mode::IMMEDIATE), gpu.kernel("blur"));
    let mut frames = |count, groups| {
        (0..count).for_each(|_| window.frame(&[post_processing(gpu, &blur, groups)]));
        vulkan!(gpu.device.device_wait_idle()).unwrap();
    };
    frames(USUAL_FRAMES, PLANT_GROUPS / 10);
    let originals = Vec::from_iter(changes.iter().map(|(path, _)| fs::read(path).unwrap()));
    changes
        .iter()
        .for_each(|(path, text)| overwrite(path, text.as_bytes()));
    frames(1, 2 * PLANT_GROUPS);
    fact("slow", USUAL_FRAMES + 1);
    changes
        .iter()
        .zip(originals)
        .for_each(|((path, _), bytes)| overwrite(path, &bytes));
    frames(USUAL_FRAMES, PLANT_GROUPS / 10);
}

/// Takes a number of particle buffers of 16 MiB each. At its peak it has those, a terrain of 64 MiB
/// that is named only once it is bound, an image of 4 MiB, and 60 MiB that it never uses.
fn hoard() {
    let gpu = Gpu::default();
    let device = &gpu.device;
    let allocate = |bytes| {
        let info = vk::MemoryAllocateInfo::default().allocation_size(bytes);
        vulkan!(device.allocate_memory(&info, None)).unwrap()
    };
    let buffer = |bytes, memory| {
        let info = vk::BufferCreateInfo::default()
            .size(bytes)
            .usage(vk::BufferUsageFlags::TRANSFER_DST);
        let buffer = vulkan!(device.create_buffer(&info, None)).unwrap();
        vulkan!(device.bind_buffer_memory(buffer, memory, 0)).unwrap();
        buffer
    };
    let work = gpu.record("work", |_| ());
    gpu.run(&[work]);
    let mut memories = vec![allocate(128 * MIB)];
    let mut buffers = vec![gpu.name(buffer(64 * MIB, memories[0]), "terrain")];
    let info = vk::ImageCreateInfo::default()
        .image_type(vk::ImageType::TYPE_2D)
        .format(vk::Format::R8G8B8A8_UNORM)
        .extent(vk::Extent3D::default().width(1024).height(1024).depth(1))
        .mip_levels(1)
        .array_layers(1)
        .samples(vk::SampleCountFlags::TYPE_1)
        .usage(vk::ImageUsageFlags::SAMPLED);
    let image = gpu.name(vulkan!(device.create_image(&info, None)).unwrap(), "sky");
    vulkan!(device.bind_image_memory(image, memories[0], 64 * MIB)).unwrap();
    for _ in 0..argument::<u32>(0).unwrap() {
        memories.push(allocate(16 * MIB));
        buffers.push(gpu.name(buffer(16 * MIB, memories[memories.len() - 1]), "particles"));
    }
    thread::sleep(PLANT / 10);
    gpu.run(&[work]);
    vulkan!(device.destroy_image(image, None));
    buffers
        .into_iter()
        .for_each(|buffer| vulkan!(device.destroy_buffer(buffer, None)));
    memories
        .into_iter()
        .for_each(|memory| vulkan!(device.free_memory(memory, None)));
    gpu.run(&[work]);
}
