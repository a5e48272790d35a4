//! Dynamic rendering that is suspended in one buffer and resumed in the next.

use ash::vk::{self, RenderingFlags as Flags};
use integration_tests::gpu::{Commands, Gpu, Target};
use integration_tests::workload::pause;
use integration_tests::workloads;

use crate::kit::{AGAIN, Lane, SIMULTANEOUS, prepared_target};

workloads![
    suspended,
    suspended_in_secondaries,
    repeated_link,
    repeated_link_with_secondary,
    suspended_before_session
];

const START: Flags = Flags::SUSPENDING;
const MIDDLE: Flags = Flags::from_raw(Flags::SUSPENDING.as_raw() | Flags::RESUMING.as_raw());
const END: Flags = Flags::RESUMING;

#[derive(Clone, Copy)]
struct Scene {
    target: Target,
    pipeline: vk::Pipeline,
}

impl Scene {
    fn new(gpu: &Gpu) -> Self {
        let target = prepared_target(gpu, 0);
        let pipeline = gpu.triangles(&target, true);
        Self { target, pipeline }
    }

    /// One draw in a part of the pass.
    fn part(self, flags: Flags) -> impl FnOnce(&Commands) {
        move |commands| commands.rendering(&self.target, flags, || commands.draw(self.pipeline, 1))
    }

    fn chain(self, lane: &Lane) -> [vk::CommandBuffer; 3] {
        [("start", START), ("middle", MIDDLE), ("end", END)]
            .map(|(name, flags)| lane.primary(name, AGAIN, self.part(flags)))
    }
}

/// A buffer with only state and labels may stand within the chain.
fn suspended() {
    let gpu = Gpu::default();
    let (lane, scene) = (Lane::new(&gpu, 0), Scene::new(&gpu));
    let [start, middle, end] = scene.chain(&lane);
    lane.run(&[start, middle, end]);
    let idle = lane.primary("idle", AGAIN, |commands| commands.label("nothing", || {}));
    lane.run(&[start, idle, end]);
}

fn suspended_in_secondaries() {
    let gpu = Gpu::default();
    let (lane, scene) = (Lane::new(&gpu, 0), Scene::new(&gpu));
    let [start, middle, end] = [("start", START), ("middle", MIDDLE), ("end", END)]
        .map(|(name, flags)| lane.secondary(name, AGAIN, scene.part(flags)));
    let whole = lane.primary("whole", AGAIN, |it| it.execute(&[start, middle, end]));
    lane.run(&[whole]);
    let first = lane.primary("first", AGAIN, |it| it.execute(&[start, middle]));
    let second = lane.primary("second", AGAIN, |it| it.execute(&[end]));
    lane.run(&[first, second]);
}

/// One buffer runs twice within the pass.
fn repeated_link() {
    let gpu = Gpu::default();
    let (lane, scene) = (Lane::new(&gpu, 0), Scene::new(&gpu));
    let [start, _, end] = scene.chain(&lane);
    let link = lane.primary("link", SIMULTANEOUS, scene.part(MIDDLE));
    lane.run(&[start, link, link, end]);
}

/// The buffer that runs twice ends one pass, runs a secondary, and starts another pass.
fn repeated_link_with_secondary() {
    let gpu = Gpu::default();
    let (lane, scene, kernel) = (Lane::new(&gpu, 0), Scene::new(&gpu), gpu.kernel("k"));
    let [start, _, end] = scene.chain(&lane);
    let inner = lane.secondary("inner", SIMULTANEOUS, |it| it.dispatch(&kernel, 3, 1));
    let link = lane.primary("link", SIMULTANEOUS, |commands| {
        scene.part(END)(commands);
        commands.execute(&[inner]);
        scene.part(START)(commands);
    });
    lane.run(&[start, link, link, end]);
}

fn suspended_before_session() {
    let gpu = Gpu::default();
    let (lane, scene) = (Lane::new(&gpu, 0), Scene::new(&gpu));
    let chain = scene.chain(&lane);
    pause("recorded");
    lane.run(&chain);
    pause("done");
}
