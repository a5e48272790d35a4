//! Compiles, memory and messages.

use ash::vk;
use integration_tests::gpu::Gpu;
use integration_tests::workload::pause;
use integration_tests::{shader, vulkan, workloads};

use super::work;

workloads![compiles, allocations, messages];

const MIB: u64 = 1 << 20;

/// Creates one compute pipeline twice through a cache, and a graphics pipeline.
fn compiles() {
    let gpu = Gpu::default();
    let layout = gpu.unnamed_kernel(8).layout;
    let cache = vulkan!(gpu.device.create_pipeline_cache(&Default::default(), None));
    let cache = gpu.own(cache, ash::Device::destroy_pipeline_cache);
    let stage = vk::PipelineShaderStageCreateInfo::default()
        .stage(vk::ShaderStageFlags::COMPUTE)
        .module(gpu.name(gpu.module(shader!("churn.comp")), "churn"))
        .name(c"main");
    let create = |info, name| {
        let created = vulkan!(gpu.device.create_compute_pipelines(cache, &[info], None));
        let created = gpu.own(Ok(created.unwrap()[0]), ash::Device::destroy_pipeline);
        gpu.name(created, name);
    };
    let info = (vk::ComputePipelineCreateInfo::default().stage(stage)).layout(layout);
    create(info, "cold");
    // The program's own question must get its answer.
    let (mut answer, mut stages) = (Default::default(), [Default::default()]);
    let mut question = vk::PipelineCreationFeedbackCreateInfo::default()
        .pipeline_creation_feedback(&mut answer)
        .pipeline_stage_creation_feedbacks(&mut stages);
    create(info.push_next(&mut question), "warm");
    assert!((answer.flags).contains(vk::PipelineCreationFeedbackFlags::VALID));
    gpu.name(gpu.triangles(&gpu.target(16, 0), false), "triangles");
    gpu.run(&[work(&gpu, "work")]);
}

/// Holds 1 and 2 MiB at the first pause. Then it frees the first, binds a buffer to 4 more, and
/// makes enough submissions to wrap a small ring buffer.
fn allocations() {
    let gpu = Gpu::default();
    let device = &gpu.device;
    let allocate = |bytes, kind| {
        let info = vk::MemoryAllocateInfo::default().allocation_size(bytes);
        vulkan!(device.allocate_memory(&info.memory_type_index(kind), None)).unwrap()
    };
    let info = vk::BufferCreateInfo::default().size(MIB);
    let info = info.usage(vk::BufferUsageFlags::TRANSFER_DST);
    let [early, late] = [(); 2].map(|()| vulkan!(device.create_buffer(&info, None)).unwrap());
    let needs = vulkan!(device.get_buffer_memory_requirements(early));
    let kind = needs.memory_type_bits.trailing_zeros();
    let (one, two) = (allocate(MIB, kind), allocate(2 * MIB, kind));
    vulkan!(device.bind_buffer_memory(early, one, 0)).unwrap();
    pause("holding 3");
    vulkan!(device.destroy_buffer(early, None));
    vulkan!(device.free_memory(one, None));
    let four = allocate(4 * MIB, kind);
    vulkan!(device.bind_buffer_memory(late, four, MIB)).unwrap();
    vulkan!(device.destroy_buffer(late, None));
    let buffer = gpu.record("empty", |_| ());
    (0..2000).for_each(|_| gpu.run(&[buffer]));
    pause("holding 6");
    vulkan!(device.free_memory(two, None));
    vulkan!(device.free_memory(four, None));
}

/// Inserts labels, and sends messages as a driver and as validation would.
fn messages() {
    use vk::DebugUtilsMessageSeverityFlagsEXT as Severity;
    use vk::DebugUtilsMessageTypeFlagsEXT as Type;
    let gpu = Gpu::default();
    let label = |name| vk::DebugUtilsLabelEXT::default().label_name(name);
    let kernel = gpu.kernel("step");
    let buffer = gpu.record("work", |it| {
        it.dispatch(&kernel, 4, 10);
        vulkan!((gpu.debug).cmd_insert_debug_utils_label(it.handle, &label(c"stepped")));
        it.barrier();
    });
    vulkan!((gpu.debug).queue_insert_debug_utils_label(gpu.queue, &label(c"about to run")));
    (0..2).for_each(|_| gpu.run(&[buffer]));

    let functions = ash::ext::debug_utils::Instance::new(&gpu.entry, &gpu.instance);
    let long = std::ffi::CString::new([b"\xff".as_slice(), &[b'x'; 9000]].concat()).unwrap();
    for (severity, kind, text) in [
        (Severity::WARNING, Type::PERFORMANCE, c"slow path"),
        (Severity::ERROR, Type::GENERAL, &long),
    ] {
        let data = vk::DebugUtilsMessengerCallbackDataEXT::default().message(text);
        vulkan!(functions.submit_debug_utils_message(severity, kind, &data));
    }
}
