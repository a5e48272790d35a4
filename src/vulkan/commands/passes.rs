//! Render passes of both kinds. A pass's own timestamps stand outside it.

use std::sync::Arc;

use ash::vk::{self, Handle, RenderingFlags, SubpassContents};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::{Detail, Kind, MissingCause, Text};
use stagelight_runtime::host::panic::contain;

use super::{Ptr, instrumented};
use crate::counters::CounterQueries;
use crate::device;
use crate::objects::{Attachment, Properties, RenderPass};
use crate::record::{CommandBufferState, Scope};
use crate::replay::{LabelBalance, Subject};

pub unsafe extern "system" fn begin<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    info: *const vk::RenderPassBeginInfo,
    contents: SubpassContents,
) {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) =
        unsafe { device::hooked_buffer::<vk::PFN_vkCmdBeginRenderPass>(buffer, NEXT) };
    instrumented(state, |state| {
        // SAFETY: Vulkan requires a valid info.
        open_object(state, unsafe { &*info }, contents)
    });
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(buffer, info, contents) };
}

pub unsafe extern "system" fn begin2<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    info: *const vk::RenderPassBeginInfo,
    subpass: *const vk::SubpassBeginInfo,
) {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) =
        unsafe { device::hooked_buffer::<vk::PFN_vkCmdBeginRenderPass2>(buffer, NEXT) };
    instrumented(state, |state| {
        // SAFETY: Vulkan requires that both infos are valid.
        let (info, contents) = unsafe { (&*info, (*subpass).contents) };
        open_object(state, info, contents);
    });
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(buffer, info, subpass) };
}

fn open_object(
    state: &mut CommandBufferState,
    info: &vk::RenderPassBeginInfo,
    contents: SubpassContents,
) {
    let pass = state.render_pass(info.render_pass);
    let described = pass.as_ref().filter(|_| state.details);
    let (object, script) = state.object(info.render_pass);
    let name = object.name.as_deref().map(|name| script.text.add(name));
    let attachments = script
        .text
        .add(described.map_or("", |pass| pass.describe_attachments()));
    open(state, name, info.render_area, attachments, info.render_pass);
    let undivided = contents == SubpassContents::INLINE
        && pass.as_ref().is_some_and(|pass| pass.subpasses == 1);
    state.with_counters(|counters, site| counters.before_pass(site, undivided));
    enter_subpass(state, pass.map(|pass| (pass, 0)), contents);
}

fn open(
    state: &mut CommandBufferState,
    name: Option<Text>,
    area: vk::Rect2D,
    attachments: Text,
    pass: vk::RenderPass,
) {
    let start = state.mark_and_advance();
    let details = state.details;
    let script = state.script();
    let vk::Extent2D { width, height } = area.extent;
    let detail = Detail::Pass {
        origin: [area.offset.x, area.offset.y],
        size: [width, height],
        attachments,
        draws: 0,
    };
    let subject = Subject {
        kind: Kind::RenderPass,
        has_debug_name: name.is_some(),
        name: name.unwrap_or_else(|| {
            script
                .text
                .add_formatted(format_args!("RenderPass {width}x{height}"))
        }),
        detail: if details { detail } else { Detail::None },
        pipeline: 0,
    };
    script.open_pass(subject, pass.as_raw(), start);
}

fn enter_subpass(
    state: &mut CommandBufferState,
    subpass: Option<(Arc<RenderPass>, u32)>,
    contents: SubpassContents,
) {
    let (pass, index) = subpass
        .as_ref()
        .map(|(pass, index)| (&**pass, *index))
        .unzip();
    state.scope = Scope::of_subpass(pass, index.unwrap_or(0), contents);
    state.subpass = subpass;
}

fn advance_subpass(state: &mut CommandBufferState, contents: SubpassContents) {
    state.advance();
    state.with_counters(CounterQueries::before_subpass_ends);
    let following = state.subpass.take().map(|(pass, index)| (pass, index + 1));
    enter_subpass(state, following, contents);
}

pub unsafe extern "system" fn next_subpass<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    contents: SubpassContents,
) {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) = unsafe { device::hooked_buffer::<vk::PFN_vkCmdNextSubpass>(buffer, NEXT) };
    instrumented(state, |state| advance_subpass(state, contents));
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(buffer, contents) };
}

pub unsafe extern "system" fn next_subpass2<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    begin: *const vk::SubpassBeginInfo,
    end: *const vk::SubpassEndInfo,
) {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) = unsafe { device::hooked_buffer::<vk::PFN_vkCmdNextSubpass2>(buffer, NEXT) };
    instrumented(state, |state| {
        // SAFETY: Vulkan requires a valid info.
        advance_subpass(state, unsafe { (*begin).contents })
    });
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(buffer, begin, end) };
}

const DIVIDES_PASS: RenderingFlags = RenderingFlags::from_raw(
    RenderingFlags::SUSPENDING.as_raw()
        | RenderingFlags::RESUMING.as_raw()
        | RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS.as_raw()
        | RenderingFlags::CONTENTS_INLINE_EXT.as_raw(),
);

/// Suspending and resuming do not move the position: the pass goes on, and stays one slice.
pub unsafe extern "system" fn begin_rendering<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    info: *const vk::RenderingInfo,
) {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (mut state, next) =
        unsafe { device::hooked_buffer::<vk::PFN_vkCmdBeginRendering>(buffer, NEXT) };
    // SAFETY: Vulkan requires a valid info.
    let rendering = unsafe { &*info };
    let flags = rendering.flags;
    if let Some(state) = &mut state {
        state.will_suspend = flags.contains(RenderingFlags::SUSPENDING);
        if flags.contains(RenderingFlags::RESUMING) {
            state.resume();
            if state.level.is_none() {
                state
                    .script()
                    .skip_uninstrumented(LabelBalance::default(), true);
            }
        } else if state.level.is_some() {
            // SAFETY: Vulkan requires valid rendering info, with its attachments.
            contain(|| unsafe { open_rendering(state, rendering) });
        }
        contain(|| {
            state.with_counters(|counters, site| {
                counters.before_pass(site, !flags.intersects(DIVIDES_PASS))
            })
        });
    }
    // SAFETY: the program's own call.
    unsafe { next(buffer, info) };
    instrumented(state, |state| {
        let secondaries_only = flags.contains(RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS)
            && !flags.contains(RenderingFlags::CONTENTS_INLINE_EXT);
        state.scope = Scope {
            view_mask: Some(rendering.view_mask),
            forbidden_by: secondaries_only.then_some(MissingCause::SecondaryContents),
        };
        state.timed(|script, writer| script.write_first_timestamp(|| writer.write()));
    });
}

/// # Safety
/// `info` is valid.
unsafe fn open_rendering(state: &mut CommandBufferState, info: &vk::RenderingInfo) {
    // SAFETY: the caller's promise.
    let (colour, depth, stencil) = unsafe {
        let colour = array(info.p_color_attachments, info.color_attachment_count);
        (
            colour,
            info.p_depth_attachment.as_ref(),
            info.p_stencil_attachment.as_ref(),
        )
    };
    let stencil =
        stencil.filter(|stencil| depth.is_none_or(|depth| depth.image_view != stencil.image_view));
    let all = colour.iter().chain(depth).chain(stencil);
    let details = state.details;
    let mut attachments = state.script().text.add("");
    let described = all.filter(|attachment| details && !attachment.image_view.is_null());
    for (index, info) in described.enumerate() {
        let (view, script) = state.object(info.image_view);
        let attachment = Attachment {
            name: view.name.as_deref(),
            format: match view.properties {
                Properties::Format(format) => format,
                _ => vk::Format::UNDEFINED,
            },
            load: info.load_op,
            store: info.store_op,
        };
        attachments = script
            .text
            .extend(attachments, |list| attachment.append_to(list, index));
    }
    open(
        state,
        None,
        info.render_area,
        attachments,
        vk::RenderPass::null(),
    );
}

pub unsafe extern "system" fn end<const NEXT: usize>(buffer: vk::CommandBuffer) {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) =
        unsafe { device::hooked_buffer::<vk::PFN_vkCmdEndRenderPass>(buffer, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    close(state, || unsafe { next(buffer) });
}

pub unsafe extern "system" fn end2<const NEXT: usize>(buffer: vk::CommandBuffer, info: Ptr) {
    // SAFETY: Vulkan requires a command buffer that this thread has to itself, and `NEXT` is this
    // command's index.
    let (state, next) = unsafe { device::hooked_buffer::<WithInfo>(buffer, NEXT) };
    // SAFETY: the program's arguments go to the next layer unchanged.
    close(state, || unsafe { next(buffer, info) });
}

type WithInfo = unsafe extern "system" fn(vk::CommandBuffer, Ptr);

fn close(mut state: Option<&mut CommandBufferState>, forward: impl FnOnce()) {
    let suspends = state.as_mut().is_some_and(|state| {
        state.summary.suspends = std::mem::take(&mut state.will_suspend);
        state.summary.suspends
    });
    instrumented(state.as_deref_mut(), |state| {
        state.list_pipeline_of_draws();
        state.with_counters(CounterQueries::before_subpass_ends)
    });
    instrumented(state.as_deref_mut(), |state| {
        if suspends {
            // The last chance for a timestamp, should the buffer or a label end before the
            // resumption.
            _ = state.timed(|script, writer| script.ensure_mark(|| writer.write()))
        } else {
            state.advance()
        }
    });
    forward();
    instrumented(state, |state| {
        state.subpass = None;
        state.scope = Scope {
            view_mask: None,
            forbidden_by: suspends.then_some(MissingCause::SuspendedPass),
        };
        if !suspends {
            state.with_counters(CounterQueries::after_pass);
            let end = state.mark();
            state.script().close_pass(end);
        }
    });
}

pub unsafe extern "system" fn begin_per_tile<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    info: Ptr,
) {
    // SAFETY: these are the program's own arguments, and `NEXT` is this command's index.
    unsafe { per_tile(buffer, info, NEXT, Some(MissingCause::PerTileExecution)) };
}

pub unsafe extern "system" fn end_per_tile<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    info: Ptr,
) {
    // SAFETY: these are the program's own arguments, and `NEXT` is this command's index.
    unsafe { per_tile(buffer, info, NEXT, None) };
}

/// # Safety
/// The hook at `hook` has been called with these arguments.
unsafe fn per_tile(
    buffer: vk::CommandBuffer,
    info: Ptr,
    hook: usize,
    forbidden_by: Option<MissingCause>,
) {
    // SAFETY: the caller is the hook with this index, and both per-tile commands have this type.
    let (state, next) = unsafe { device::hooked_buffer::<WithInfo>(buffer, hook) };
    instrumented(state, |state| {
        state.advance();
        state.with_counters(CounterQueries::before_subpass_ends);
        if matches!(
            state.scope.forbidden_by,
            None | Some(MissingCause::PerTileExecution)
        ) {
            state.scope.forbidden_by = forbidden_by;
        }
    });
    // SAFETY: the program's arguments go to the next layer unchanged.
    unsafe { next(buffer, info) };
}
