//! Acceleration structures, and rays through them.

use ash::khr::{
    acceleration_structure, deferred_host_operations, ray_tracing_maintenance1,
    ray_tracing_pipeline,
};
use ash::vk::{self, AccelerationStructureTypeKHR as Level, ShaderStageFlags as Stage};
use integration_tests::gpu::{Commands, Gpu};
use integration_tests::workload::fact;
use integration_tests::{shader, vulkan, workloads};

use super::arena::Arena;
use super::device::modern_gpu;

workloads![ray_tracing, deferred_pipeline];

/// Lavapipe's size and alignment of a shader group's handle.
const HANDLE: u64 = 32;
const SIDE: u32 = 8;

/// Builds a scene of one triangle, copies it, and traces the copy in each of the three ways.
fn ray_tracing() {
    let gpu = modern_gpu();
    let structures = acceleration_structure::Device::new(&gpu.instance, &gpu.device);
    let rays = ray_tracing_pipeline::Device::new(&gpu.instance, &gpu.device);
    let more_rays = ray_tracing_maintenance1::Device::new(&gpu.instance, &gpu.device);
    let arena = &mut Arena::new(&gpu);

    let geometry = triangle(arena);
    let bottom = Structure::new(&structures, arena, Level::BOTTOM_LEVEL, geometry);
    let geometry = instance_of(arena, &bottom);
    let [top, copy] =
        [(); 2].map(|()| Structure::new(&structures, arena, Level::TOP_LEVEL, geometry));
    let results = arena.zeros(u64::from(4 * SIDE * SIDE));

    let push = vk::PushConstantRange::default()
        .stage_flags(Stage::RAYGEN_KHR)
        .size(16);
    let layout =
        gpu.pipeline_layout(&vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&[push]));
    let [named, unnamed] = [(); 2].map(|()| Tracer::new(&gpu, &rays, arena, layout));
    gpu.name(named.pipeline, "reflections");
    let size = arena.put(&[SIDE, 2, 1]);
    let whole_call = arena.put(&[unnamed.indirect_call()]);

    gpu.run(&[gpu.record("frame", |commands| {
        let (device, handle) = (commands.device, commands.handle);
        let bind = |tracer: &Tracer| {
            let point = vk::PipelineBindPoint::RAY_TRACING_KHR;
            vulkan!(device.cmd_bind_pipeline(handle, point, tracer.pipeline));
        };
        // Before the builds, which must not take its name.
        bind(&named);
        commands.label("scene", || {
            bottom.build(commands);
            top.build(commands);
        });
        let info = vk::CopyAccelerationStructureInfoKHR::default()
            .src(top.handle)
            .dst(copy.handle);
        vulkan!(structures.cmd_copy_acceleration_structure(handle, &info));
        commands.barrier();

        let addresses = [copy.address, results].map(u64::to_ne_bytes).concat();
        vulkan!(device.cmd_push_constants(handle, layout, push.stage_flags, 0, &addresses));
        for tracer in [&named, &unnamed] {
            let ([generate, miss, hit], none) = (&tracer.tables, &Default::default());
            bind(tracer);
            vulkan!(rays.cmd_trace_rays(handle, generate, miss, hit, none, SIDE, 4, 1));
            commands.barrier();
            let indirect = rays.fp().cmd_trace_rays_indirect_khr;
            vulkan!(indirect(handle, generate, miss, hit, none, size));
            commands.barrier();
        }
        vulkan!(more_rays.cmd_trace_rays_indirect2(handle, whole_call));
        commands.barrier();
    })]);
    let words = arena.at(results, u64::from(4 * SIDE * SIDE)).as_chunks().0;
    let words: Vec<_> = words.iter().map(|&it| u32::from_ne_bytes(it)).collect();
    fact("output", words);
}

/// Creates the pipeline by a deferred operation, and then names it.
fn deferred_pipeline() {
    let gpu = modern_gpu();
    let rays = ray_tracing_pipeline::Device::new(&gpu.instance, &gpu.device);
    let operations = deferred_host_operations::Device::new(&gpu.instance, &gpu.device);
    let push = [vk::PushConstantRange::default()
        .stage_flags(Stage::RAYGEN_KHR)
        .size(16)];
    let layout =
        gpu.pipeline_layout(&vk::PipelineLayoutCreateInfo::default().push_constant_ranges(&push));
    let operation = vulkan!(operations.create_deferred_operation(None)).unwrap();
    let pipeline = with_info(&gpu, layout, |info| {
        let (create, mut pipeline) = (
            rays.fp().create_ray_tracing_pipelines_khr,
            vk::Pipeline::null(),
        );
        let (device, no_cache) = (gpu.device.handle(), vk::PipelineCache::null());
        let result = vulkan!(create(
            device,
            operation,
            no_cache,
            1,
            info,
            std::ptr::null(),
            &mut pipeline
        ));
        fact("was_deferred", result == vk::Result::OPERATION_DEFERRED_KHR);
        if result == vk::Result::OPERATION_DEFERRED_KHR {
            while vulkan!(operations.deferred_operation_join(operation)).is_err() {}
        }
        pipeline
    });
    vulkan!(operations.destroy_deferred_operation(operation, None));
    gpu.name(pipeline, "reflections");
}

/// Has `create` make a pipeline from its info.
fn with_info(
    gpu: &Gpu,
    layout: vk::PipelineLayout,
    create: impl FnOnce(&vk::RayTracingPipelineCreateInfoKHR) -> vk::Pipeline,
) -> vk::Pipeline {
    let stage = |stage, code| {
        let module = gpu.module(code);
        let info = vk::PipelineShaderStageCreateInfo::default().name(c"main");
        info.stage(stage).module(module)
    };
    let stages = [
        stage(Stage::RAYGEN_KHR, shader!("probe.rgen")),
        stage(Stage::MISS_KHR, shader!("probe.rmiss")),
        stage(Stage::CLOSEST_HIT_KHR, shader!("probe.rchit")),
    ];
    let empty = vk::RayTracingShaderGroupCreateInfoKHR::default()
        .general_shader(vk::SHADER_UNUSED_KHR)
        .closest_hit_shader(vk::SHADER_UNUSED_KHR)
        .any_hit_shader(vk::SHADER_UNUSED_KHR)
        .intersection_shader(vk::SHADER_UNUSED_KHR);
    let groups = [
        empty.general_shader(0),
        empty.general_shader(1),
        empty
            .ty(vk::RayTracingShaderGroupTypeKHR::TRIANGLES_HIT_GROUP)
            .closest_hit_shader(2),
    ];
    let info = vk::RayTracingPipelineCreateInfoKHR::default()
        .stages(&stages)
        .groups(&groups)
        .max_pipeline_ray_recursion_depth(1)
        .layout(layout);
    gpu.own(Ok(create(&info)), ash::Device::destroy_pipeline)
}

type Geometry = vk::AccelerationStructureGeometryKHR<'static>;

fn read_at(device_address: vk::DeviceAddress) -> vk::DeviceOrHostAddressConstKHR {
    vk::DeviceOrHostAddressConstKHR { device_address }
}

fn triangle(arena: &mut Arena) -> Geometry {
    let corners = arena.put(&[[0f32, 0., 0.], [1., 0., 0.], [0., 1., 0.]]);
    let triangles = vk::AccelerationStructureGeometryTrianglesDataKHR::default()
        .vertex_format(vk::Format::R32G32B32_SFLOAT)
        .vertex_data(read_at(corners))
        .vertex_stride(12)
        .max_vertex(2)
        .index_type(vk::IndexType::NONE_KHR);
    Geometry::default()
        .geometry_type(vk::GeometryTypeKHR::TRIANGLES)
        .geometry(vk::AccelerationStructureGeometryDataKHR { triangles })
}

fn instance_of(arena: &mut Arena, bottom: &Structure) -> Geometry {
    let instance = vk::AccelerationStructureInstanceKHR {
        transform: vk::TransformMatrixKHR {
            matrix: [1., 0., 0., 0., 0., 1., 0., 0., 0., 0., 1., 0.],
        },
        instance_custom_index_and_mask: vk::Packed24_8::new(0, 0xff),
        instance_shader_binding_table_record_offset_and_flags: vk::Packed24_8::new(0, 0),
        acceleration_structure_reference: vk::AccelerationStructureReferenceKHR {
            device_handle: bottom.address,
        },
    };
    let instances = vk::AccelerationStructureGeometryInstancesDataKHR::default()
        .data(read_at(arena.put(&[instance])));
    Geometry::default()
        .geometry_type(vk::GeometryTypeKHR::INSTANCES)
        .geometry(vk::AccelerationStructureGeometryDataKHR { instances })
}

/// An acceleration structure of one primitive.
struct Structure<'a> {
    functions: &'a acceleration_structure::Device,
    handle: vk::AccelerationStructureKHR,
    address: vk::DeviceAddress,
    geometries: [Geometry; 1],
    /// Without the geometries.
    build: vk::AccelerationStructureBuildGeometryInfoKHR<'static>,
}

impl<'a> Structure<'a> {
    fn new(
        functions: &'a acceleration_structure::Device,
        arena: &mut Arena,
        level: Level,
        geometry: Geometry,
    ) -> Self {
        let geometries = [geometry];
        let build = vk::AccelerationStructureBuildGeometryInfoKHR::default().ty(level);
        let mut sizes = Default::default();
        vulkan!(functions.get_acceleration_structure_build_sizes(
            vk::AccelerationStructureBuildTypeKHR::DEVICE,
            &{ build }.geometries(&geometries),
            &[1],
            &mut sizes
        ));
        let address = arena.zeros(sizes.acceleration_structure_size);
        let info = vk::AccelerationStructureCreateInfoKHR::default()
            .ty(level)
            .buffer(arena.buffer)
            .offset(address - arena.base)
            .size(sizes.acceleration_structure_size);
        let handle = vulkan!(functions.create_acceleration_structure(&info, None)).unwrap();
        let info =
            vk::AccelerationStructureDeviceAddressInfoKHR::default().acceleration_structure(handle);
        let scratch = vk::DeviceOrHostAddressKHR {
            device_address: arena.zeros(sizes.build_scratch_size),
        };
        Self {
            functions,
            handle,
            address: vulkan!(functions.get_acceleration_structure_device_address(&info)),
            geometries,
            build: build
                .dst_acceleration_structure(handle)
                .scratch_data(scratch),
        }
    }

    fn build(&self, commands: &Commands) {
        let build = { self.build }.geometries(&self.geometries);
        let range = vk::AccelerationStructureBuildRangeInfoKHR::default().primitive_count(1);
        vulkan!(self.functions.cmd_build_acceleration_structures(
            commands.handle,
            &[build],
            &[&[range]]
        ));
        commands.barrier();
    }
}

impl Drop for Structure<'_> {
    fn drop(&mut self) {
        vulkan!(
            self.functions
                .destroy_acceleration_structure(self.handle, None)
        );
    }
}

/// The pipeline of `shaders/probe.*`, with its tables for ray generation, misses and hits.
struct Tracer {
    pipeline: vk::Pipeline,
    tables: [vk::StridedDeviceAddressRegionKHR; 3],
}

impl Tracer {
    fn new(
        gpu: &Gpu,
        rays: &ray_tracing_pipeline::Device,
        arena: &mut Arena,
        layout: vk::PipelineLayout,
    ) -> Self {
        let pipeline = with_info(gpu, layout, |info| {
            let (at_once, no_cache) = Default::default();
            vulkan!(rays.create_ray_tracing_pipelines(at_once, no_cache, &[*info], None)).unwrap()
                [0]
        });
        let tables = [0, 1, 2].map(|group| {
            let handle =
                vulkan!(rays.get_ray_tracing_shader_group_handles(pipeline, group, 1, HANDLE as _));
            vk::StridedDeviceAddressRegionKHR {
                device_address: arena.put(&handle.unwrap()),
                stride: HANDLE,
                size: HANDLE,
            }
        });
        Self { pipeline, tables }
    }

    fn indirect_call(&self) -> vk::TraceRaysIndirectCommand2KHR {
        let [generate, miss, hit] = self.tables.map(|table| table.device_address);
        vk::TraceRaysIndirectCommand2KHR::default()
            .raygen_shader_record_address(generate)
            .raygen_shader_record_size(HANDLE)
            .miss_shader_binding_table_address(miss)
            .miss_shader_binding_table_size(HANDLE)
            .miss_shader_binding_table_stride(HANDLE)
            .hit_shader_binding_table_address(hit)
            .hit_shader_binding_table_size(HANDLE)
            .hit_shader_binding_table_stride(HANDLE)
            .width(SIDE)
            .height(SIDE)
            .depth(1)
    }
}
