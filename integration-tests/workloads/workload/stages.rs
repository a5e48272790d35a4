//! Workloads whose stages are known exactly.

use ash::vk::{self, Handle, ImageLayout};
use integration_tests::gpu::{Gpu, Setup};
use integration_tests::workload::{fact, pause};
use integration_tests::{vulkan, workloads};

workloads![
    five_dispatches,
    render_passes,
    transfers,
    kernels,
    spanning_labels,
    record_once,
    invalid_usage
];

fn five_dispatches() {
    let gpu = Gpu::new(Setup {
        api_version: vk::API_VERSION_1_0,
        ..Setup::default()
    });
    let kernels = ["a", "b", "c", "d", "e"].map(|name| gpu.kernel(name));
    let buffer = gpu.record("work", |commands| {
        let labels = ["outer", "middle", "inner"];
        labels
            .into_iter()
            .for_each(|label| commands.begin_label(label));
        kernels
            .into_iter()
            .for_each(|kernel| commands.dispatch(&kernel, 16, 10));
        labels.into_iter().for_each(|_| commands.end_label());
    });
    gpu.run(&[buffer]);
    fact("pid", std::process::id());
    fact("buffer", buffer.as_raw());
}

/// Each way to begin a pass, and draws direct and indirect, through `vkQueueSubmit2`.
fn render_passes() {
    let gpu = Gpu::default();
    let (named, unnamed) = (gpu.target(64, 0), gpu.target(32, 0));
    gpu.name(named.pass, "g-buffer");
    gpu.name(named.view, "albedo");
    let terrain = gpu.name(gpu.triangles(&named, false), "terrain");
    let (plain, dynamic) = (gpu.triangles(&unnamed, false), gpu.triangles(&named, true));
    let (indirect, indices, picture) = (gpu.buffer(64), gpu.buffer(64), gpu.buffer(64 * 64 * 4));
    indirect.write(&[3, 1, 0, 0, 0]);
    indices.write(&[0, 1, 2]);

    let buffer = gpu.record("frame", |commands| {
        let (device, handle) = (commands.device, commands.handle);
        commands.prepare(&named);
        commands.prepare(&unnamed);
        commands.render_pass(&named, vk::SubpassContents::INLINE, || {
            commands.draw(terrain, 2);
            commands.label("details", || commands.draw(terrain, 5));
        });
        vulkan!(device.cmd_begin_render_pass2(handle, &unnamed.begin_info(), &Default::default()));
        commands.draw(plain, 1);
        vulkan!(device.cmd_end_render_pass2(handle, &Default::default()));
        commands.barrier();
        commands.rendering(&named, Default::default(), || {
            vulkan!(device.cmd_bind_pipeline(handle, vk::PipelineBindPoint::GRAPHICS, dynamic));
            vulkan!(device.cmd_bind_index_buffer(handle, indices.handle, 0, vk::IndexType::UINT32));
            vulkan!(device.cmd_draw_indexed(handle, 3, 1, 0, 0, 0));
            vulkan!(device.cmd_draw_indirect(handle, indirect.handle, 0, 1, 16));
            vulkan!(device.cmd_draw_indexed_indirect(handle, indirect.handle, 0, 1, 20));
        });
        commands.barrier();
        commands.read_back(&named, &picture);
        commands.barrier();
    });
    let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(buffer)];
    let (batch, fence) = (
        vk::SubmitInfo2::default().command_buffer_infos(&buffers),
        gpu.fence(),
    );
    vulkan!(gpu.device.queue_submit2(gpu.queue, &[batch], fence)).unwrap();
    gpu.wait(fence);
    fact("pass", named.pass.as_raw());
    fact("output", [picture.hash()]);
}

fn transfers() {
    let gpu = Gpu::default();
    let (from, to) = (gpu.buffer(1 << 16), gpu.buffer(1 << 16));
    let (a, b, general) = (gpu.target(16, 0), gpu.target(16, 0), ImageLayout::GENERAL);
    let buffer = gpu.record("uploads", |commands| {
        let (device, handle) = (commands.device, commands.handle);
        commands.prepare(&a);
        commands.prepare(&b);
        vulkan!(device.cmd_fill_buffer(handle, from.handle, 0, 2048, 7));
        commands.barrier();
        vulkan!(device.cmd_update_buffer(handle, from.handle, 0, &[9; 12]));
        commands.barrier();
        commands.copy(&from, &to, 4096);
        commands.barrier();
        let regions = [0, 512].map(|at| vk::BufferCopy2::default().dst_offset(at).size(100));
        let info = vk::CopyBufferInfo2::default()
            .src_buffer(from.handle)
            .dst_buffer(to.handle);
        vulkan!(device.cmd_copy_buffer2(handle, &info.regions(&regions)));
        commands.barrier();
        vulkan!(device.cmd_clear_color_image(
            handle,
            b.image,
            general,
            &Default::default(),
            &[b.range()]
        ));
        commands.barrier();
        let region = vk::BufferImageCopy::default()
            .image_subresource(a.layers())
            .image_extent(a.extent());
        vulkan!(device.cmd_copy_buffer_to_image(handle, from.handle, a.image, general, &[region]));
        commands.barrier();
        let half = a.extent().height(8);
        let region = vk::ImageCopy::default()
            .src_subresource(a.layers())
            .dst_subresource(b.layers());
        vulkan!(device.cmd_copy_image(
            handle,
            a.image,
            general,
            b.image,
            general,
            &[region.extent(half)]
        ));
        commands.barrier();
        commands.read_back(&b, &to);
        commands.barrier();
    });
    gpu.run(&[buffer]);
    fact("output", [to.hash()]);
}

/// Pipelines without names, of which the first two differ only by specialisation.
fn kernels() {
    let gpu = Gpu::default();
    let [narrow, wide, narrow_again] = [8, 32, 8].map(|width| gpu.unnamed_kernel(width));
    let counts = gpu.buffer(16);
    counts.write(&[2, 1, 1]);
    let buffer = gpu.record("compute", |commands| {
        commands.dispatch(&narrow, 4, 1);
        commands.bind(&wide, 1);
        vulkan!(commands.device.cmd_dispatch(commands.handle, 5, 3, 2));
        commands.bind(&narrow_again, 1);
        vulkan!(
            commands
                .device
                .cmd_dispatch_indirect(commands.handle, counts.handle, 0)
        );
    });
    gpu.run(&[buffer]);
}

fn spanning_labels() {
    let gpu = Gpu::default();
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| gpu.kernel(name));
    let first = gpu.record("first", |commands| {
        commands.begin_label("two submissions");
        commands.begin_label("two buffers");
        commands.dispatch(&a, 16, 10);
    });
    let second = gpu.record("second", |commands| {
        commands.dispatch(&b, 16, 10);
        commands.end_label();
    });
    let third = gpu.record("third", |commands| {
        commands.dispatch(&c, 16, 10);
        commands.end_label();
    });
    let fourth = gpu.record("fourth", |commands| {
        commands.begin_label("never closed");
        commands.dispatch(&d, 16, 10);
    });
    gpu.queue_label(gpu.queue, c"on the queue", || {
        gpu.run(&[first, second]);
        gpu.run(&[third]);
    });
    gpu.run(&[fourth]);
}

/// Runs an old buffer and a new one twice each, in three rounds with a pause before each.
fn record_once() {
    let gpu = Gpu::default();
    let kernel = gpu.kernel("step");
    let record = |name| {
        gpu.record(name, |commands| {
            commands.label("solve", || commands.dispatch(&kernel, 16, 10));
            commands.barrier();
        })
    };
    let old = record("old");
    gpu.run(&[old]);
    let mut new = None;
    for round in 1..=3 {
        pause(&format!("before round {round}"));
        let new = *new.get_or_insert_with(|| record("new"));
        gpu.run(&[old, new]);
        gpu.run(&[new, old]);
    }
    fact("output", [kernel.data.hash()]);
    pause("done");
}

/// Proves that the tests would hear from the validation layer.
fn invalid_usage() {
    let gpu = Gpu::default();
    let buffer = gpu.buffer(64);
    gpu.record("never submitted", |commands| {
        commands.copy(&buffer, &buffer, 32)
    });
}
