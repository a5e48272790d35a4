//! `VK_KHR_pipeline_executable_properties`. Each stage is an executable, whose statistics follow the
//! size of its SPIR-V: 48 registers up to 4 KiB, and beyond that 96 and 7 spills.

use ash::vk::{self, Handle, PipelineCreateFlags as Flags};

use super::device::Device;
use super::features::Feature;
use super::ffi::{self, OutArray};

const CALL: &str = "vkGetPipelineExecutable*KHR";

#[derive(Clone, Default)]
pub struct Pipeline {
    pub flags: Flags,
    /// Each stage comes with the bytes of its code.
    pub stages: Vec<(vk::ShaderStageFlags, usize)>,
}

fn find(device: &Device, pipeline: vk::Pipeline, needed: Flags) -> Pipeline {
    device
        .enabled
        .require(Feature::PipelineExecutableInfo, CALL);
    let state = device.lock(CALL);
    let found = state.objects.peek::<Pipeline>(pipeline.as_raw()).cloned();
    require!(
        found.as_ref().is_some_and(|it| it.flags.contains(needed)),
        "{CALL}: the pipeline was not created with {needed:?}"
    );
    found.unwrap_or_default()
}

pub extern "system" fn get_properties(
    device: &Device,
    info: &vk::PipelineInfoKHR,
    count: &mut u32,
    out: OutArray<vk::PipelineExecutablePropertiesKHR>,
) -> vk::Result {
    let stages = find(device, info.pipeline, Flags::empty()).stages;
    out.fill(count, &stages, |to, &(stage, _)| {
        to.stages = stage;
        ffi::set_text(&mut to.name, format!("{stage:?}").as_bytes());
    })
}

pub extern "system" fn get_statistics(
    device: &Device,
    info: &vk::PipelineExecutableInfoKHR,
    count: &mut u32,
    out: OutArray<vk::PipelineExecutableStatisticKHR>,
) -> vk::Result {
    let stages = find(device, info.pipeline, Flags::CAPTURE_STATISTICS_KHR).stages;
    let (_, bytes) = stages[info.executable_index as usize];
    let (registers, spills) = if bytes <= 4096 { (48, 0) } else { (96, 7) };
    out.fill(
        count,
        &[("VGPRs", registers), ("Spilled VGPRs", spills)],
        |to, &(name, u64)| {
            ffi::set_text(&mut to.name, name.as_bytes());
            to.format = vk::PipelineExecutableStatisticFormatKHR::UINT64;
            to.value = vk::PipelineExecutableStatisticValueKHR { u64 };
        },
    )
}

pub extern "system" fn get_representations(
    device: &Device,
    info: &vk::PipelineExecutableInfoKHR,
    count: &mut u32,
    _: ffi::Unused,
) -> vk::Result {
    find(
        device,
        info.pipeline,
        Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR,
    );
    *count = 0;
    vk::Result::SUCCESS
}
