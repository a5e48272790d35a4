//! Frames by presents, by boundaries and by labels.

use std::ffi::CString;

use ash::vk;
use integration_tests::gpu::{Gpu, Setup};
use integration_tests::workload::pause;
use integration_tests::{vulkan, workloads};

use super::work;

workloads![two_windows, presents_in_rounds, boundaries, labelled_steps];

/// The first window gets frames 1, 3, 5 and 7, and is resized after two. The second gets the rest.
fn two_windows() {
    let gpu = Gpu::new(Setup::presenting());
    let mut windows = [(); 2].map(|()| gpu.window(vk::PresentModeKHR::FIFO));
    for number in 1..=8 {
        if number == 5 {
            windows[0].recreate();
        }
        windows[(number - 1) % 2].frame(&[work(&gpu, &format!("of {number}"))]);
    }
}

/// Three frames before each pause.
fn presents_in_rounds() {
    let gpu = Gpu::new(Setup::presenting());
    let mut window = gpu.window(vk::PresentModeKHR::FIFO);
    for round in 0..2 {
        for _ in 0..3 {
            window.frame(&[work(&gpu, "work")]);
        }
        pause(&format!("after round {round}"));
    }
}

/// Frames 100 and 101 end in one call, whose last batch belongs to 102.
fn boundaries() {
    let gpu = Gpu::new(Setup {
        extensions: &[ash::ext::frame_boundary::NAME],
        ..Setup::default()
    });
    let buffers = ["a", "b", "c", "d", "e"].map(|name| [work(&gpu, name)]);
    let mut marks = [
        (100, false),
        (100, true),
        (101, true),
        (102, false),
        (102, true),
    ]
    .map(|(id, ends)| {
        let flags = ends.then_some(vk::FrameBoundaryFlagsEXT::FRAME_END);
        (vk::FrameBoundaryEXT::default().frame_id(id)).flags(flags.unwrap_or_default())
    });
    let batches: Vec<_> = (buffers.iter().zip(&mut marks))
        .map(|(buffers, mark)| {
            vk::SubmitInfo::default()
                .command_buffers(buffers)
                .push_next(mark)
        })
        .collect();
    for call in [&batches[..1], &batches[1..4], &batches[4..]] {
        vulkan!(gpu.device.queue_submit(gpu.queue, call, vk::Fence::null())).unwrap();
    }
}

/// Three queue labels `Time step N`, each around two submissions, and a label of another name.
fn labelled_steps() {
    let gpu = Gpu::default();
    for name in ["Time step 0", "other", "Time step 1", "Time step 2"] {
        let buffers = ["first", "second"].map(|name| work(&gpu, name));
        gpu.queue_label(gpu.queue, &CString::new(name).unwrap(), || {
            buffers.into_iter().for_each(|it| gpu.run(&[it]));
        });
    }
}
