//! Commands that give a buffer its structure: render passes, video coding scopes and secondaries.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk::{self, CommandBufferUsageFlags as Usage, RenderingFlags};

use super::CommandBuffer;
use super::recorder::{Contents, Pass, Recorder};
use super::recording::{Effect, Recording};
use super::rules::{self, Command};
use crate::cost;
use crate::driver::features::Feature;
use crate::driver::ffi;

fn enter_subpass(recorder: &mut Recorder, contents: vk::SubpassContents, call: &str) {
    require!(
        !recorder.recording.is_secondary,
        "{call}: recorded in a secondary"
    );
    recorder.pass = Some(Pass {
        contents: match contents {
            vk::SubpassContents::INLINE => Contents::Inline,
            vk::SubpassContents::SECONDARY_COMMAND_BUFFERS => Contents::Secondaries,
            _ => mixed_contents(recorder, call),
        },
        suspends: false,
        inherited: false,
    });
}

fn mixed_contents(recorder: &Recorder, call: &str) -> Contents {
    let enabled = &recorder.pool.device.enabled;
    enabled.require(Feature::NestedCommandBuffer, call);
    Contents::Both
}

pub extern "system" fn begin_render_pass<C: Command>(
    buffer: &CommandBuffer,
    info: &vk::RenderPassBeginInfo,
    contents: vk::SubpassContents,
) {
    let mut recorder = buffer.record::<C>();
    enter_subpass(&mut recorder, contents, C::RULES.name);
    recorder.recording.note_object(info.render_pass);
    recorder.push(
        C::RULES,
        cost::BEGIN_PASS,
        Effect::BeginRenderPass(info.render_pass),
    );
}

pub extern "system" fn begin_render_pass2(
    buffer: &CommandBuffer,
    info: &vk::RenderPassBeginInfo,
    subpass: &vk::SubpassBeginInfo,
) {
    begin_render_pass::<rules::BeginRenderPass2>(buffer, info, subpass.contents);
}

pub extern "system" fn next_subpass<C: Command>(
    buffer: &CommandBuffer,
    contents: vk::SubpassContents,
) {
    let mut recorder = buffer.record::<C>();
    enter_subpass(&mut recorder, contents, C::RULES.name);
    recorder.push(C::RULES, cost::NEXT_SUBPASS, Effect::NextSubpass);
}

pub extern "system" fn next_subpass2(buffer: &CommandBuffer, subpass: &vk::SubpassBeginInfo) {
    next_subpass::<rules::NextSubpass2>(buffer, subpass.contents);
}

pub extern "system" fn begin_rendering(buffer: &CommandBuffer, info: &vk::RenderingInfo) {
    let rules = rules::BeginRendering::RULES;
    let mut recorder = buffer.record::<rules::BeginRendering>();
    let has = |flag| info.flags.contains(flag);
    match has(RenderingFlags::RESUMING) {
        true => recorder.note_resumption(rules.name),
        false => recorder.note_action(rules.name),
    }
    let view_mask = info.view_mask;
    if view_mask != 0 {
        recorder
            .pool
            .device
            .enabled
            .require(Feature::Multiview, rules.name);
    }
    let contents = if has(RenderingFlags::CONTENTS_INLINE_EXT) {
        mixed_contents(&recorder, rules.name)
    } else if has(RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS) {
        Contents::Secondaries
    } else {
        Contents::Inline
    };
    recorder.recording.ends_suspended = false;
    recorder.pass = Some(Pass {
        contents,
        suspends: has(RenderingFlags::SUSPENDING),
        inherited: false,
    });
    recorder.push(
        rules,
        cost::BEGIN_PASS,
        Effect::BeginRendering { view_mask },
    );
}

pub extern "system" fn end_pass<C: Command>(buffer: &CommandBuffer) {
    let mut recorder = buffer.record::<C>();
    if let Some(pass) = recorder.pass.take() {
        require!(
            !pass.inherited,
            "{}: the primary began this pass",
            C::RULES.name
        );
        recorder.recording.ends_suspended = pass.suspends;
    }
    recorder.push(C::RULES, cost::END_PASS, Effect::EndPass);
}

pub extern "system" fn set_video_coding<C: Command, const INSIDE: bool>(buffer: &CommandBuffer) {
    let mut recorder = buffer.record::<C>();
    require!(
        !INSIDE || recorder.active_queries.is_empty(),
        "{}: a query is active",
        C::RULES.name
    );
    recorder.in_video_coding = INSIDE;
    recorder.spend(C::RULES, cost::VIDEO_CONTROL);
}

const EXECUTE: &str = rules::ExecuteCommands::RULES.name;

pub unsafe extern "system" fn execute_commands(
    buffer: &CommandBuffer,
    count: u32,
    secondaries: *const vk::CommandBuffer,
) {
    let mut recorder = buffer.record::<rules::ExecuteCommands>();
    require!(
        recorder
            .pass
            .is_none_or(|it| it.contents != Contents::Inline),
        "{EXECUTE}: recorded in a subpass whose contents are inline"
    );
    recorder.spend(rules::ExecuteCommands::RULES, 0);
    // SAFETY: Vulkan's contract.
    let secondaries = unsafe { ffi::slice(secondaries, count) };
    for (index, &handle) in secondaries.iter().enumerate() {
        if handle == buffer.handle() {
            violation!("{EXECUTE}: {handle:?} executes itself");
            continue;
        }
        // SAFETY: Vulkan's contract makes it a handle of this driver.
        if let Some(secondary) = unsafe { CommandBuffer::from_handle(handle) }.executable(EXECUTE) {
            check_secondary(&recorder, &secondary);
            // Viewports are not modelled, so only an earlier secondary is taken to have set them.
            require!(
                index > 0 || !secondary.inherits_viewports,
                "{EXECUTE}: {handle:?} has nothing in this call to inherit viewports from"
            );
            super::queries::inherit(&mut recorder, &secondary, EXECUTE);
            add_secondary(&mut recorder, secondary);
        }
    }
}

fn check_secondary(recorder: &Recorder, secondary: &Recording) {
    let (buffer, parent) = (secondary.buffer, &recorder.recording);
    require!(secondary.is_secondary, "{EXECUTE}: {buffer:?} is a primary");
    require!(
        (secondary.family, secondary.protected) == (parent.family, parent.protected),
        "{EXECUTE}: {buffer:?} differs in family or protection"
    );
    require!(
        secondary.usage.contains(Usage::RENDER_PASS_CONTINUE) == recorder.pass.is_some(),
        "{EXECUTE}: {buffer:?} must continue a render pass if, and only if, it runs in one"
    );
    require!(
        secondary.usage.contains(Usage::SIMULTANEOUS_USE) || secondary.pending.load(Relaxed) == 0,
        "{EXECUTE}: {buffer:?} is pending, and is not for simultaneous use"
    );
    if parent.is_secondary {
        let enabled = &recorder.pool.device.enabled;
        enabled.require(Feature::NestedCommandBuffer, EXECUTE);
        if parent.usage.contains(Usage::RENDER_PASS_CONTINUE) {
            enabled.require(Feature::NestedCommandBufferRendering, EXECUTE);
        }
        if secondary.usage.contains(Usage::SIMULTANEOUS_USE) {
            enabled.require(Feature::NestedCommandBufferSimultaneousUse, EXECUTE);
        }
    }
}

fn add_secondary(recorder: &mut Recorder, secondary: Arc<Recording>) {
    let suspended = if secondary.starts_resuming {
        recorder.note_resumption(EXECUTE);
        secondary.ends_suspended
    } else {
        secondary.follow_suspension(recorder.recording.ends_suspended, EXECUTE)
    };
    let parent = &mut recorder.recording;
    parent.acts |= secondary.acts;
    parent.ends_suspended = suspended;
    parent.has_late_costs |= secondary.has_late_costs;
    parent.secondaries.push(secondary.clone());
    let ticks = secondary.known_ticks;
    recorder.push(
        rules::ExecuteCommands::RULES,
        ticks,
        Effect::Execute(secondary),
    );
}
