//! Labels and object names, tidy and untidy.

use std::ffi::{CStr, CString};
use std::time::{Duration, Instant};

use ash::ext::debug_utils;
use ash::vk::{self, Handle};
use integration_tests::gpu::{Gpu, Kernel, Setup};
use integration_tests::workload::{argument, fact};
use integration_tests::{vulkan, workloads};

use super::{one_step, step};

workloads![
    labels_closed_later,
    labels_never_closed,
    label_begun_again,
    labels_closed_too_often,
    labels_piled_up,
    odd_names,
    null_labels,
    fresh_names,
    renamed,
    handles_reused,
    fetched_by_instance,
    marker_names,
];

/// Shows as `after(tidy(step))` if no earlier label has disturbed the nesting.
fn run_tidy_label(gpu: &Gpu, kernel: &Kernel) {
    gpu.run(&[gpu.record("after", |it| it.label("tidy", || step(it, kernel)))]);
}

fn opening(gpu: &Gpu, kernel: &Kernel, label: &str) -> vk::CommandBuffer {
    gpu.record("opens", |commands| {
        commands.begin_label(label);
        step(commands, kernel);
    })
}

fn closing(gpu: &Gpu, kernel: &Kernel) -> vk::CommandBuffer {
    gpu.record("closes", |commands| {
        step(commands, kernel);
        commands.end_label();
    })
}

fn labels_closed_later() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("step");
    gpu.run(&[opening(&gpu, &kernel, "submissions")]);
    gpu.run(&[opening(&gpu, &kernel, "buffers"), closing(&gpu, &kernel)]);
    gpu.run(&[closing(&gpu, &kernel)]);
    run_tidy_label(&gpu, &kernel);
}

fn labels_never_closed() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("step");
    let label = vk::DebugUtilsLabelEXT::default().label_name(c"on queue");
    vulkan!(gpu.debug.queue_begin_debug_utils_label(gpu.queue, &label));
    gpu.run(&[opening(&gpu, &kernel, "in buffer")]);
    run_tidy_label(&gpu, &kernel);
}

/// Begins one queue label before each of as many submissions as the argument says.
fn label_begun_again() {
    let gpu = Gpu::default();
    let work = super::one_step(&gpu, "work");
    let label = vk::DebugUtilsLabelEXT::default().label_name(c"token");
    for _ in 0..argument::<usize>(0).unwrap() {
        vulkan!(gpu.debug.queue_begin_debug_utils_label(gpu.queue, &label));
        gpu.run(&[work]);
    }
}

/// Not valid, but common, and drivers let it pass.
fn labels_closed_too_often() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("step");
    gpu.run(&[opening(&gpu, &kernel, "once"), closing(&gpu, &kernel)]);
    gpu.run(&[closing(&gpu, &kernel)]);
    vulkan!(gpu.debug.queue_end_debug_utils_label(gpu.queue));
    gpu.queue_label(gpu.queue, c"on queue", || run_tidy_label(&gpu, &kernel));
}

/// Opens as many nested labels as the argument says and closes them, in each of two buffers.
fn labels_piled_up() {
    let gpu = Gpu::default();
    let (kernel, depth) = (gpu.kernel("step"), argument::<usize>(0).unwrap());
    let pile = gpu.record("pile", |commands| {
        (0..depth).for_each(|level| commands.begin_label(level.to_string()));
        step(commands, &kernel);
        (0..depth).for_each(|_| commands.end_label());
    });
    gpu.run(&[pile]);
    gpu.run(&[pile]);
    run_tidy_label(&gpu, &kernel);
}

fn name_as(gpu: &Gpu, handle: impl Handle, name: Option<&CStr>) {
    let mut info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(handle);
    info.p_object_name = name.map_or(std::ptr::null(), CStr::as_ptr);
    vulkan!(gpu.debug.set_debug_utils_object_name(&info)).unwrap();
}

/// Gives each name to a buffer, a label and a pipeline. The argument is the limit on their length.
fn odd_names() {
    let gpu = Gpu::default();
    let (kernel, limit) = (gpu.kernel("step"), argument::<usize>(0).unwrap());
    for name in [
        b"a".repeat(limit),
        b"b".repeat(limit + 1),
        "€".repeat(1 << 18).into(),
        b"caf\xe9".into(),
        Vec::new(),
    ] {
        let text = CString::new(name.clone()).unwrap();
        name_as(&gpu, kernel.pipeline, Some(&text));
        let buffer = gpu.record("replaced", |commands| {
            commands.begin_label(name);
            step(commands, &kernel);
            commands.end_label();
        });
        name_as(&gpu, buffer, Some(&text));
        gpu.run(&[buffer]);
    }
}

/// A null name is valid for an object. For a label it is not, and Mesa crashes on it.
fn null_labels() {
    let gpu = Gpu::default();
    let (kernel, null) = (gpu.kernel("removed"), Default::default());
    name_as(&gpu, kernel.pipeline, None);
    let buffer = gpu.record("removed", |commands| {
        vulkan!(
            gpu.debug
                .cmd_begin_debug_utils_label(commands.handle, &null)
        );
        step(commands, &kernel);
        commands.end_label();
    });
    name_as(&gpu, buffer, None);
    vulkan!(gpu.debug.queue_begin_debug_utils_label(gpu.queue, &null));
    gpu.run(&[buffer]);
    vulkan!(gpu.debug.queue_end_debug_utils_label(gpu.queue));
}

fn heap_bytes() -> usize {
    // SAFETY: it has no precondition.
    let heap = unsafe { libc::mallinfo2() };
    heap.uordblks + heap.hblkhd
}

/// Runs as many frames of 50 long new names as the first argument says, and reports how far the
/// heap has grown. The layer gets time to catch up while that is more than the second argument.
fn fresh_names() {
    let gpu = Gpu::default();
    let (frames, allowance): (usize, usize) = (argument(0).unwrap(), argument(1).unwrap());
    let (kernel, buffer) = (gpu.kernel("step"), gpu.record("", |_| {}));
    let frame = |frame: usize| {
        let name = |index: usize| format!("{:0>250}", frame * 50 + index);
        gpu.name(buffer, &name(0));
        gpu.name(kernel.pipeline, &name(1));
        gpu.record_into(buffer, Default::default(), &Default::default(), |it| {
            (3..50).for_each(|index| it.label(&name(index), || {}));
            step(it, &kernel);
        });
        let label = CString::new(name(2)).unwrap();
        gpu.queue_label(gpu.queue, &label, || gpu.run(&[buffer]));
    };
    (0..frames / 10).for_each(frame);
    let before = heap_bytes();
    (frames / 10..frames).for_each(frame);
    let (growth, start) = (|| heap_bytes().saturating_sub(before), Instant::now());
    while growth() > allowance && start.elapsed() < Duration::from_secs(30) {
        std::thread::sleep(Duration::from_millis(5));
    }
    fact("growth", growth());
}

/// Each name changes as soon as it may, long before the layer has read its results.
fn renamed() {
    let gpu = Gpu::default();
    let (kernel, target) = (gpu.kernel("first"), gpu.target(16, 0));
    let record = |name| {
        gpu.record(name, |commands| {
            step(commands, &kernel);
            commands.prepare(&target);
            commands.render_pass(&target, vk::SubpassContents::INLINE, || {});
            commands.barrier();
        })
    };
    let pass = gpu.name(target.begin_info().render_pass, "shadow");
    let old = record("old");
    gpu.run(&[old]);
    gpu.name(kernel.pipeline, "second");
    gpu.name(pass, "light");
    gpu.run(&[gpu.name(old, "renamed"), record("new")]);
    gpu.name(old, "too late");
}

/// Makes and destroys a pipeline and a buffer many times, and names every other pair.
fn handles_reused() {
    let gpu = Gpu::default();
    let mut kernel = gpu.kernel("unused");
    for round in 0..40 {
        kernel.pipeline = gpu.churn_pipeline(kernel.layout, 8);
        let buffer = gpu.allocate(gpu.pool, vk::CommandBufferLevel::PRIMARY);
        if round % 2 == 0 {
            gpu.name(kernel.pipeline, &format!("kernel {round}"));
            gpu.name(buffer, &format!("buffer {round}"));
        }
        fact("handles", [kernel.pipeline.as_raw(), buffer.as_raw()]);
        gpu.record_into(buffer, Default::default(), &Default::default(), |it| {
            step(it, &kernel);
        });
        gpu.run(&[buffer]);
        vulkan!(gpu.device.free_command_buffers(gpu.pool, &[buffer]));
        vulkan!(gpu.device.destroy_pipeline(kernel.pipeline, None));
    }
}

fn fetched_by_instance() {
    let gpu = Gpu::default();
    let debug = debug_utils::DeviceFn::load(|name| {
        let instance = gpu.instance.handle();
        vulkan!(gpu.entry.get_instance_proc_addr(instance, name.as_ptr())).unwrap() as _
    });
    let label = |name| vk::DebugUtilsLabelEXT::default().label_name(name);
    let kernel = gpu.unnamed_kernel(8);
    let name = vk::DebugUtilsObjectNameInfoEXT::default()
        .object_handle(kernel.pipeline)
        .object_name(c"named");
    let result = vulkan!((debug.set_debug_utils_object_name_ext)(
        gpu.device.handle(),
        &name
    ));
    result.result().unwrap();
    let buffer = gpu.record("work", |it| {
        vulkan!((debug.cmd_begin_debug_utils_label_ext)(
            it.handle,
            &label(c"in buffer")
        ));
        step(it, &kernel);
        vulkan!((debug.cmd_end_debug_utils_label_ext)(it.handle));
    });
    vulkan!((debug.queue_begin_debug_utils_label_ext)(
        gpu.queue,
        &label(c"on queue")
    ));
    gpu.run(&[buffer]);
    vulkan!((debug.queue_end_debug_utils_label_ext)(gpu.queue));
    gpu.run(&[one_step(&gpu, "after")]);
}

#[expect(deprecated, reason = "older programs use them")]
fn marker_names() {
    let gpu = Gpu::new(Setup {
        extensions: &[ash::ext::debug_marker::NAME],
        ..Setup::default()
    });
    let markers = ash::ext::debug_marker::Device::new(&gpu.instance, &gpu.device);
    let kernel = gpu.unnamed_kernel(8);
    let name = vk::DebugMarkerObjectNameInfoEXT::default()
        .object_type(vk::DebugReportObjectTypeEXT::PIPELINE)
        .object(kernel.pipeline.as_raw())
        .object_name(c"named");
    vulkan!(markers.debug_marker_set_object_name(&name)).unwrap();
    let marker = vk::DebugMarkerMarkerInfoEXT::default().marker_name(c"marked");
    gpu.run(&[gpu.record("work", |commands| {
        vulkan!(markers.cmd_debug_marker_begin(commands.handle, &marker));
        step(commands, &kernel);
        vulkan!(markers.cmd_debug_marker_end(commands.handle));
    })]);
}
