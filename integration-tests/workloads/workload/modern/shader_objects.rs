//! Shaders that come without a pipeline, or without a module.

use std::ffi::CStr;

use ash::ext::{mesh_shader, shader_object};
use ash::vk::{self, ShaderStageFlags as Stage};
use integration_tests::gpu::{Commands, Gpu, Kernel, Target};
use integration_tests::workload::fact;
use integration_tests::{shader, vulkan, workloads};

use super::device::{modern_gpu, paint};

workloads![compute_shaders, graphics_shaders];

/// Destroys the shaders that it made.
struct Shaders {
    functions: shader_object::Device,
    made: Vec<vk::ShaderEXT>,
}

impl Shaders {
    fn new(gpu: &Gpu) -> Self {
        Self {
            functions: shader_object::Device::new(&gpu.instance, &gpu.device),
            made: Vec::new(),
        }
    }

    fn create(&mut self, info: vk::ShaderCreateInfoEXT, spirv: &[u8]) -> vk::ShaderEXT {
        let code = words(spirv);
        let mut info = info.code_type(vk::ShaderCodeTypeEXT::SPIRV).name(c"main");
        (info.p_code, info.code_size) = (code.as_ptr().cast(), spirv.len());
        let shader = vulkan!(self.functions.create_shaders(&[info], None)).unwrap()[0];
        self.made.push(shader);
        shader
    }

    fn bind(&self, commands: &Commands, bindings: &[(Stage, vk::ShaderEXT)]) {
        let (stages, shaders): (Vec<_>, Vec<_>) = bindings.iter().copied().unzip();
        vulkan!(
            self.functions
                .cmd_bind_shaders(commands.handle, &stages, &shaders)
        );
    }

    /// All that a pipeline would have set.
    fn set_state(&self, commands: &Commands, target: &Target) {
        let (set, handle, side) = (&self.functions, commands.handle, target.size as f32);
        let viewport = vk::Viewport::default().width(side).height(side);
        let one = vk::SampleCountFlags::TYPE_1;
        vulkan!({
            set.cmd_set_viewport_with_count(handle, &[viewport]);
            set.cmd_set_scissor_with_count(handle, &[target.area()]);
            set.cmd_set_vertex_input(handle, &[], &[]);
            set.cmd_set_primitive_topology(handle, vk::PrimitiveTopology::TRIANGLE_LIST);
            set.cmd_set_primitive_restart_enable(handle, false);
            set.cmd_set_rasterizer_discard_enable(handle, false);
            set.cmd_set_rasterization_samples(handle, one);
            set.cmd_set_sample_mask(handle, one, &[!0]);
            set.cmd_set_alpha_to_coverage_enable(handle, false);
            set.cmd_set_polygon_mode(handle, vk::PolygonMode::FILL);
            set.cmd_set_cull_mode(handle, vk::CullModeFlags::NONE);
            set.cmd_set_front_face(handle, vk::FrontFace::CLOCKWISE);
            set.cmd_set_depth_test_enable(handle, false);
            set.cmd_set_depth_write_enable(handle, false);
            set.cmd_set_depth_bias_enable(handle, false);
            set.cmd_set_stencil_test_enable(handle, false);
            set.cmd_set_color_blend_enable(handle, 0, &[vk::FALSE]);
            set.cmd_set_color_write_mask(handle, 0, &[vk::ColorComponentFlags::RGBA]);
        });
    }
}

impl Drop for Shaders {
    fn drop(&mut self) {
        for &shader in &self.made {
            vulkan!(self.functions.destroy_shader(shader, None));
        }
    }
}

/// Vulkan wants code aligned.
fn words(spirv: &[u8]) -> Vec<u32> {
    ash::util::read_spv(&mut std::io::Cursor::new(spirv)).unwrap()
}

/// Gives `create` what specialises `shaders/churn.comp` to this workgroup size.
fn specialised<T>(workgroup: u32, create: impl FnOnce(&vk::SpecializationInfo) -> T) -> T {
    let constants = vk::SpecializationInfo::default();
    let entry = vk::SpecializationMapEntry::default().size(4);
    create(
        &constants
            .map_entries(&[entry])
            .data(&workgroup.to_ne_bytes()),
    )
}

/// A pipeline like the kernel's own, but whose code is chained to its stage.
fn inline_pipeline(gpu: &Gpu, kernel: &Kernel, module_name: Option<&CStr>) -> vk::Pipeline {
    let code = words(shader!("churn.comp"));
    let created = specialised(8, |constants| {
        let mut module = vk::ShaderModuleCreateInfo::default().code(&code);
        let mut name =
            vk::DebugUtilsObjectNameInfoEXT::default().object_handle(vk::ShaderModule::null());
        let mut stage = vk::PipelineShaderStageCreateInfo::default()
            .name(c"main")
            .stage(Stage::COMPUTE)
            .specialization_info(constants)
            .push_next(&mut module);
        if let Some(text) = module_name {
            name = name.object_name(text);
            stage = stage.push_next(&mut name);
        }
        let info = vk::ComputePipelineCreateInfo::default().layout(kernel.layout);
        let (device, no_cache) = (&gpu.device, Default::default());
        vulkan!(device.create_compute_pipelines(no_cache, &[info.stage(stage)], None))
    });
    gpu.own(Ok(created.unwrap()[0]), ash::Device::destroy_pipeline)
}

/// Runs the same code in every form. The n-th dispatch has n groups.
fn compute_shaders() {
    let gpu = modern_gpu();
    let kernel = gpu.unnamed_kernel(8);
    let mut shaders = Shaders::new(&gpu);
    let [named, narrow, wide] = [16, 8, 32].map(|workgroup| {
        specialised(workgroup, |constants| {
            let info = vk::ShaderCreateInfoEXT::default()
                .stage(Stage::COMPUTE)
                .set_layouts(std::slice::from_ref(&kernel.set_layout))
                .push_constant_ranges(&[Kernel::PUSH_CONSTANTS])
                .specialization_info(constants);
            shaders.create(info, shader!("churn.comp"))
        })
    });
    gpu.name(named, "cull");
    let inline = [None, Some(c"blur")].map(|name| inline_pipeline(&gpu, &kernel, name));

    gpu.run(&[gpu.record("frame", |commands| {
        let mut groups = 0;
        let mut dispatch = || {
            groups += 1;
            vulkan!(commands.device.cmd_dispatch(commands.handle, groups, 1, 1));
            commands.barrier();
        };
        commands.bind(&kernel, 10);
        dispatch();
        for shader in [named, narrow, wide] {
            shaders.bind(commands, &[(Stage::COMPUTE, shader)]);
            dispatch();
        }
        for pipeline in inline {
            commands.bind(&Kernel { pipeline, ..kernel }, 10);
            dispatch();
        }
    })]);
    fact("output", [kernel.data.hash()]);
}

/// The n-th draw has n instances or groups.
fn graphics_shaders() {
    let gpu = modern_gpu();
    let mesh_draws = mesh_shader::Device::new(&gpu.instance, &gpu.device);
    let target = gpu.target(32, 0);
    let pipeline = gpu.name(gpu.triangles(&target, true), "pipeline");
    let mut shaders = Shaders::new(&gpu);
    let info = |stage| vk::ShaderCreateInfoEXT::default().stage(stage);
    let mut create = |info: vk::ShaderCreateInfoEXT, code: &[u8], name: Option<&str>| {
        let shader = shaders.create(info, code);
        (
            info.stage,
            name.map_or(shader, |name| gpu.name(shader, name)),
        )
    };
    let [vertex, skinning] = [None, Some("skinning")].map(|name| {
        let info = info(Stage::VERTEX).next_stage(Stage::FRAGMENT);
        create(info, shader!("triangle.vert"), name)
    });
    let [fragment, water] = [None, Some("water")]
        .map(|name| create(info(Stage::FRAGMENT), shader!("ripple.frag"), name));
    let without_tasks = info(Stage::MESH_EXT)
        .next_stage(Stage::FRAGMENT)
        .flags(vk::ShaderCreateFlagsEXT::NO_TASK_SHADER);
    let meshlets = create(without_tasks, shader!("triangle.mesh"), Some("meshlets"));
    let [no_vertex, no_mesh] = [Stage::VERTEX, Stage::MESH_EXT].map(|it| (it, Default::default()));

    paint(&gpu, &target, |commands| {
        let bind = |bindings: &[_]| shaders.bind(commands, bindings);
        let draw = |instances| vulkan!(gpu.device.cmd_draw(commands.handle, 3, instances, 0, 0));
        commands.rendering(&target, Default::default(), || {
            commands.draw(pipeline, 1);
            shaders.set_state(commands, &target);
            bind(&[vertex, no_mesh, fragment]);
            draw(2);
            bind(&[skinning]);
            draw(3);
            bind(&[water]);
            draw(4);
            bind(&[meshlets, no_vertex, fragment]);
            vulkan!(mesh_draws.cmd_draw_mesh_tasks(commands.handle, 5, 1, 1));
            // The last of the two to be bound is not the one that runs.
            bind(&[skinning]);
            bind(&[meshlets]);
            bind(&[no_mesh]);
            draw(6);
        });
        commands.barrier();
        let other = gpu.triangles(&target, true);
        commands.rendering(&target, Default::default(), || commands.draw(other, 7));
    });
}
