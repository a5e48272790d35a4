//! Many calls of one kind at a time, on the simulated driver.

use std::time::{Duration, Instant};

use ash::vk::{self, CommandBufferUsageFlags as Usage};
use integration_tests::gpu::{Commands, Gpu, Kernel, Target};
use integration_tests::workload::{argument, fact, section};
use integration_tests::{shader, vulkan, workloads};
use sim_driver::Fault;

use crate::by_hand::Timestamps;

workloads![calls, two_threads];

const COMMANDS: u32 = 2000;
const OBJECTS: u32 = 200;
const SUBMITS: u32 = 50;
const SHADER_BYTES: usize = 256 << 10;

struct Scene<'a> {
    gpu: &'a Gpu,
    kernels: [Kernel; 2],
    target: Target,
    triangles: vk::Pipeline,
    buffer: vk::CommandBuffer,
    timestamps: Timestamps,
}

impl<'a> Scene<'a> {
    fn new(gpu: &'a Gpu) -> Self {
        let target = gpu.target(64, 0);
        Self {
            gpu,
            kernels: ["horizontal blur", "vertical blur"].map(|name| gpu.kernel(name)),
            target,
            triangles: gpu.name(gpu.triangles(&target, false), "opaque geometry"),
            buffer: gpu.allocate(gpu.command_pool(0), vk::CommandBufferLevel::PRIMARY),
            timestamps: Timestamps::new(gpu, 2 * COMMANDS + 4),
        }
    }

    /// `measure` is given each kind of command to record.
    fn record(&mut self, measure: fn(&str, u32, &mut dyn FnMut())) {
        let (gpu, timestamps) = (self.gpu, &mut self.timestamps);
        let body = |it: &Commands| {
            let (device, buffer) = (it.device, it.handle);
            timestamps.begin(it);
            it.bind(&self.kernels[0], 1);
            let (point, layout) = (vk::PipelineBindPoint::COMPUTE, self.kernels[0].layout);
            measure("state", 2 * COMMANDS, &mut || {
                for _ in 0..COMMANDS {
                    let (sets, stage) = ([self.kernels[0].set], vk::ShaderStageFlags::COMPUTE);
                    vulkan!(device.cmd_bind_descriptor_sets(buffer, point, layout, 0, &sets, &[]));
                    vulkan!(device.cmd_push_constants(buffer, layout, stage, 0, &[0; 4]));
                }
            });
            measure("stage", COMMANDS, &mut || {
                for kernel in self.kernels.iter().cycle().take(COMMANDS as usize) {
                    vulkan!(device.cmd_bind_pipeline(buffer, point, kernel.pipeline));
                    vulkan!(device.cmd_dispatch(buffer, 1, 1, 1));
                    timestamps.write(it);
                }
            });
            it.render_pass(&self.target, vk::SubpassContents::INLINE, || {
                it.draw(self.triangles, 1);
                measure("draw", 10 * COMMANDS, &mut || {
                    (0..10 * COMMANDS).for_each(|_| vulkan!(device.cmd_draw(buffer, 3, 1, 0, 0)));
                });
            });
        };
        gpu.record_into(
            self.buffer,
            Usage::ONE_TIME_SUBMIT,
            &Default::default(),
            body,
        );
    }

    /// The buffers are new each time: the peer prints a line for one that runs twice between
    /// presents.
    fn submit(&self, name: &str, submits: &mut [(Timestamps, vk::Fence)], fenced: bool) {
        let (gpu, device) = (self.gpu, &self.gpu.device);
        let small = |(timestamps, _): &mut (Timestamps, _)| {
            gpu.record("small", |it| {
                timestamps.begin(it);
                it.dispatch(&self.kernels[0], 1, 1);
                timestamps.write(it);
                timestamps.end(it);
            })
        };
        let buffers: Vec<_> = submits.iter_mut().map(small).collect();
        let fences: Vec<_> = submits.iter().map(|it| it.1).collect();
        // So that the simulated GPU's thread takes no part.
        Fault::Hold.inject();
        section(name, SUBMITS, &mut || {
            for (&buffer, &fence) in buffers.iter().zip(&fences) {
                gpu.submit_to(
                    gpu.queue,
                    &[buffer],
                    if fenced { fence } else { vk::Fence::null() },
                );
            }
        });
        Fault::Release.inject();
        vulkan!(device.queue_wait_idle(gpu.queue)).unwrap();
        vulkan!(device.reset_fences(&fences)).unwrap();
        // A layer's worker gives back what the round took.
        std::thread::sleep(Duration::from_millis(argument(1).unwrap_or(5)));
        vulkan!(device.free_command_buffers(gpu.pool, &buffers));
    }

    fn objects(&self, code: &[u32]) {
        let (gpu, device) = (self.gpu, &self.gpu.device);
        let view = vk::ImageViewCreateInfo::default()
            .image(self.target.image)
            .view_type(vk::ImageViewType::TYPE_2D)
            .format(Target::FORMAT)
            .subresource_range(self.target.range());
        let mut views = Vec::with_capacity(OBJECTS as usize);
        section("create", OBJECTS, &mut || {
            views.extend(
                (0..OBJECTS).map(|_| vulkan!(device.create_image_view(&view, None)).unwrap()),
            );
        });
        section("name", OBJECTS, &mut || {
            for &view in &views {
                let info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(view);
                let info = info.object_name(c"albedo of the terrain");
                vulkan!(gpu.debug.set_debug_utils_object_name(&info)).unwrap();
            }
        });
        (views.into_iter()).for_each(|it| vulkan!(device.destroy_image_view(it, None)));

        let memory = vk::MemoryAllocateInfo::default().allocation_size(256);
        let mut all = Vec::with_capacity(OBJECTS as usize);
        section("allocate", OBJECTS, &mut || {
            all.extend(
                (0..OBJECTS).map(|_| vulkan!(device.allocate_memory(&memory, None)).unwrap()),
            );
        });
        (all.into_iter()).for_each(|it| vulkan!(device.free_memory(it, None)));

        section("shader", SHADER_BYTES as u32 >> 10, &mut || {
            let info = vk::ShaderModuleCreateInfo::default().code(code);
            let module = vulkan!(device.create_shader_module(&info, None)).unwrap();
            vulkan!(device.destroy_shader_module(module, None));
        });
    }
}

/// Takes the number of rounds, and the milliseconds to rest after submits.
fn calls() {
    let gpu = Gpu::default();
    let mut scene = Scene::new(&gpu);
    let spirv = &mut std::io::Cursor::new(&shader!("churn.comp")[..]);
    let mut code = ash::util::read_spv(spirv).unwrap();
    // The simulated driver runs no shader, so anything may follow.
    code.resize(SHADER_BYTES / 4, 1 << 16);
    let mut submits: Vec<_> = (0..SUBMITS)
        .map(|_| (Timestamps::new(&gpu, 2), gpu.fence()))
        .collect();
    for _ in 0..argument(0).unwrap() {
        scene.record(section);
        scene.objects(&code);
        scene.submit("submit", &mut submits, false);
        scene.submit("fenced submit", &mut submits, true);
    }
}

/// How many times as much two threads record as one.
fn two_threads() {
    let gpu = Gpu::default();
    let mut scenes = [Scene::new(&gpu), Scene::new(&gpu)];
    let mut seconds = |threads: usize| {
        let start = Instant::now();
        std::thread::scope(|scope| {
            for scene in &mut scenes[..threads] {
                scope.spawn(|| (0..20).for_each(|_| scene.record(|_, _, body| body())));
            }
        });
        start.elapsed().as_secs_f64()
    };
    let rounds: Vec<_> = (0..25).map(|_| [seconds(1), seconds(2)]).collect();
    let best = |index: usize| rounds.iter().map(|it| it[index]).fold(f64::MAX, f64::min);
    fact("speed-up", 2.0 * best(0) / best(1));
}
