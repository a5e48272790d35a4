//! The workloads of `tests/shipping`.

use std::ffi::CStr;

use ash::ext::layer_settings;
use ash::vk::{self, LayerSettingTypeEXT as Type};
use integration_tests::gpu::{Gpu, Setup};
use integration_tests::workload::{fact, pause};
use integration_tests::{vulkan, workloads};

const LAYER: &CStr = c"VK_LAYER_STAGELIGHT_perfetto";

workloads![one_step, three_instances, with_settings];

/// Shows as `work(step)`. The fact `layers` has the copies of the library that are in the process.
fn step(gpu: &Gpu) {
    let kernel = gpu.kernel("step");
    gpu.run(&[gpu.record("work", |commands| commands.dispatch(&kernel, 4, 10))]);
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let code = maps.lines().filter(|line| line.contains("r-xp"));
    let ours = code.filter(|line| line.contains("libstagelight.so"));
    fact(
        "layers",
        Vec::from_iter(ours.filter_map(|line| line.split_whitespace().nth(5))),
    );
}

/// Whether `VK_EXT_layer_settings` is among the instance extensions.
fn lists_layer_settings() -> bool {
    let entry = vulkan!(ash::Entry::load()).unwrap();
    let listed = vulkan!(entry.enumerate_instance_extension_properties(None)).unwrap();
    fact("extensions", listed.len());
    (listed.iter()).any(|it| it.extension_name_as_c_str() == Ok(layer_settings::NAME))
}

fn one_step() {
    lists_layer_settings();
    step(&Gpu::default());
}

fn three_instances() {
    let first = Gpu::default();
    step(&first);
    pause("first");
    step(&Gpu::default());
    pause("second");
    step(&Gpu::default());
    step(&first);
}

fn setting<'a, T>(
    layer: &'a CStr,
    name: &'a CStr,
    ty: Type,
    value: &'a T,
) -> vk::LayerSettingEXT<'a> {
    vk::LayerSettingEXT {
        ty,
        value_count: 1,
        p_values: std::ptr::from_ref(value).cast(),
        ..vk::LayerSettingEXT::default()
            .layer_name(layer)
            .setting_name(name)
    }
}

/// Asks for the level `submit` and no calls, with one bad value. A second instance asks for less.
fn with_settings() {
    let (submit, draw) = (c"submit".as_ptr(), c"draw".as_ptr());
    let first = [
        setting(c"VK_LAYER_OTHER_layer", c"level", Type::STRING, &draw),
        setting(LAYER, c"level", Type::STRING, &submit),
    ];
    let second = [
        setting(LAYER, c"level", Type::STRING, &draw),
        setting(LAYER, c"calls", Type::BOOL32, &vk::FALSE),
        setting(LAYER, c"counter_pass", Type::INT64, &-1i64),
    ];
    let second = vk::LayerSettingsCreateInfoEXT::default().settings(&second);
    let mut first = vk::LayerSettingsCreateInfoEXT::default().settings(&first);
    first.p_next = (&raw const second).cast();
    let listed = lists_layer_settings();
    fact("listed", listed);
    for chain in [&first, &second] {
        step(&Gpu::new(Setup {
            instance_extensions: &[layer_settings::NAME][..usize::from(listed)],
            instance_chain: std::ptr::from_ref(chain).cast(),
            ..Setup::default()
        }));
    }
}
