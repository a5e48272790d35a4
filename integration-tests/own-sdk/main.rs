//! Workloads that have their own copy of the Perfetto SDK, as many engines do.

mod recipes;

use ash::vk;
use integration_tests::gpu::Gpu;
use integration_tests::workload::{boot_time, fact, pause, run_one_of};
use perfetto_sdk::producer::{Backends, Producer, ProducerInitArgsBuilder};
use perfetto_sdk::track_event::{TrackEvent, TrackEventTrack};
use perfetto_sdk::{track_event_categories, track_event_category_enabled, track_event_instant};

integration_tests::workloads![own_sdk, named_thread];

fn main() {
    run_one_of(&[WORKLOADS, recipes::WORKLOADS]);
}

/// Records a command buffer that shows as `work(step)`.
fn work(gpu: &Gpu) -> vk::CommandBuffer {
    let kernel = gpu.kernel("step");
    gpu.record("work", |commands| {
        commands.dispatch(&kernel, 16, 10);
        commands.barrier();
    })
}

track_event_categories! {
    pub mod perfetto_te_ns {
        ("program", "The program's own events", []),
    }
}

fn own_sdk() {
    Producer::init(
        ProducerInitArgsBuilder::new()
            .backends(Backends::SYSTEM)
            .build(),
    );
    TrackEvent::init();
    perfetto_te_ns::register().unwrap();
    let gpu = Gpu::default();
    pause("ready");
    while !track_event_category_enabled!("program") {
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    track_event_instant!("program", "own event");
    gpu.run(&[work(&gpu)]);
    pause("done");
}

/// A thread named `renderer` submits and waits, in a program with a copy of Perfetto's SDK.
fn named_thread() {
    Producer::init(
        ProducerInitArgsBuilder::new()
            .backends(Backends::IN_PROCESS)
            .build(),
    );
    TrackEvent::init();
    fact("uuid", TrackEventTrack::process_track_uuid());
    let gpu = Gpu::default();
    let (buffer, fence) = (work(&gpu), gpu.fence());
    let render = || {
        // SAFETY: it has no preconditions.
        fact(
            "ids",
            [std::process::id(), unsafe { libc::gettid() } as u32],
        );
        let start = boot_time();
        gpu.submit_to(gpu.queue, &[buffer], fence);
        gpu.wait(fence);
        fact("time", [start, boot_time()]);
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("renderer".into());
        thread.spawn_scoped(scope, render).unwrap();
    });
}
