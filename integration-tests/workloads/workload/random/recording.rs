//! Records a program's command buffers.
//!
//! A marker comes first in each buffer and before each barrier, which tells them from the layer's
//! in the driver's record.

use std::collections::HashMap;

use ash::vk::{self, CommandBufferUsageFlags as Flags, RenderingFlags};
use integration_tests::gpu::{Commands, Gpu};
use integration_tests::vulkan;

use super::program::{Command, Contents, Inherited, PASSES, Recording, Usage, label_name};

/// The objects that commands need.
pub struct Props {
    passes: Vec<vk::RenderPass>,
    filled: vk::Buffer,
}

impl Props {
    pub fn new(gpu: &Gpu, multiview: bool) -> Self {
        let usable = PASSES.iter().filter(|masks| multiview || masks[0] == 0);
        Self {
            passes: usable.map(|masks| render_pass(gpu, masks)).collect(),
            filled: gpu.buffer(4096).handle,
        }
    }

    /// `handles` has the buffer of each recording, this one included.
    pub fn record(
        &self,
        gpu: &Gpu,
        seed: u64,
        recording: &Recording,
        handles: &HashMap<usize, vk::CommandBuffer>,
        midway: impl FnOnce(),
    ) {
        let mut flags = match recording.usage {
            Usage::Once => Flags::ONE_TIME_SUBMIT,
            Usage::Repeated => Flags::empty(),
            Usage::Simultaneous => Flags::SIMULTANEOUS_USE,
        };
        if recording.continues.is_some() {
            flags |= Flags::RENDER_PASS_CONTINUE;
        }
        let mut rendering = vk::CommandBufferInheritanceRenderingInfo::default();
        let plain = vk::CommandBufferInheritanceInfo::default();
        let inheritance = match recording.continues {
            None => plain,
            Some(Inherited::Subpass { pass, subpass }) => {
                plain.render_pass(self.passes[pass]).subpass(subpass)
            }
            Some(Inherited::Rendering { views }) => {
                rendering.view_mask = views;
                plain.push_next(&mut rendering)
            }
        };
        let handle = gpu.name(handles[&recording.number], &recording.name(seed));
        gpu.record_into(handle, flags, &inheritance, |to| {
            mark(to);
            let (early, late) = recording.commands.split_at(recording.commands.len() / 2);
            let add = |command| self.add(to, seed, command, handles);
            early.iter().for_each(add);
            midway();
            late.iter().for_each(add);
        });
    }

    fn add(
        &self,
        to: &Commands,
        seed: u64,
        command: &Command,
        handles: &HashMap<usize, vk::CommandBuffer>,
    ) {
        let (device, buffer) = (to.device, to.handle);
        let area = vk::Extent2D::default().width(8).height(8).into();
        match *command {
            Command::Dispatch(groups) => vulkan!(device.cmd_dispatch(buffer, groups, 1, 1)),
            Command::Fill(size) => {
                vulkan!(device.cmd_fill_buffer(buffer, self.filled, 0, u64::from(size) * 68, 0));
            }
            Command::Draw(vertices) => vulkan!(device.cmd_draw(buffer, vertices, 1, 0, 0)),
            Command::Barrier => {
                mark(to);
                to.barrier();
            }
            Command::BeginLabel(number) => to.begin_label(label_name(number, seed)),
            Command::EndLabel => to.end_label(),
            Command::BeginPass(pass, contents) => {
                let info = vk::RenderPassBeginInfo::default()
                    .render_pass(self.passes[pass])
                    .render_area(area);
                vulkan!(device.cmd_begin_render_pass(buffer, &info, contents.into()));
            }
            Command::NextSubpass(contents) => {
                vulkan!(device.cmd_next_subpass(buffer, contents.into()));
            }
            Command::EndPass => vulkan!(device.cmd_end_render_pass(buffer)),
            Command::BeginRendering {
                views,
                contents,
                resumes,
                suspends,
            } => {
                let flags = [
                    (resumes, RenderingFlags::RESUMING),
                    (suspends, RenderingFlags::SUSPENDING),
                    (
                        contents == Contents::Both,
                        RenderingFlags::CONTENTS_INLINE_EXT,
                    ),
                    (
                        contents != Contents::Inline,
                        RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS,
                    ),
                ];
                let set = flags.into_iter().filter(|(wanted, _)| *wanted);
                let info = vk::RenderingInfo::default()
                    .flags(set.fold(RenderingFlags::empty(), |all, (_, flag)| all | flag))
                    .render_area(area)
                    .layer_count(1)
                    .view_mask(views);
                vulkan!(device.cmd_begin_rendering(buffer, &info));
            }
            Command::EndRendering => vulkan!(device.cmd_end_rendering(buffer)),
            Command::Execute(ref secondaries) => {
                to.execute(&secondaries.iter().map(|it| handles[it]).collect::<Vec<_>>());
            }
        }
    }
}

fn mark(to: &Commands) {
    let label = vk::DebugUtilsLabelEXT::default().label_name(c"the program's");
    vulkan!(to.gpu.debug.cmd_insert_debug_utils_label(to.handle, &label));
}

fn render_pass(gpu: &Gpu, masks: &[u32]) -> vk::RenderPass {
    let subpasses = vec![vk::SubpassDescription::default(); masks.len()];
    let mut multiview = vk::RenderPassMultiviewCreateInfo::default().view_masks(masks);
    let mut info = vk::RenderPassCreateInfo::default().subpasses(&subpasses);
    if masks[0] != 0 {
        info = info.push_next(&mut multiview);
    }
    let pass = vulkan!(gpu.device.create_render_pass(&info, None));
    gpu.own(pass, ash::Device::destroy_render_pass)
}
