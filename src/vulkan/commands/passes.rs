//! Render passes of both kinds. A pass's own timestamps stand outside it.

use std::sync::Arc;

use ash::vk::{self, Handle, RenderingFlags, SubpassContents};
use stagelight_driver::ffi::array;
use stagelight_format::timeline::{Detail, Kind, MissingCause, Text};
use stagelight_runtime::host::panic::contain;

use super::{Ptr, instrumented};
use crate::counters::Meter;
use crate::objects::{Attachment, Facts, RenderPass};
use crate::record::{self, Recorder, Scope};
use crate::replay::{LabelBalance, Subject};

pub unsafe extern "system" fn begin<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    info: *const vk::RenderPassBeginInfo,
    contents: SubpassContents,
) {
    // SAFETY: valid usage.
    unsafe {
        let (recorder, next) = record::hooked::<vk::PFN_vkCmdBeginRenderPass>(buffer, NEXT);
        instrumented(recorder, |recorder| open_object(recorder, &*info, contents));
        next(buffer, info, contents);
    }
}

pub unsafe extern "system" fn begin2<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    info: *const vk::RenderPassBeginInfo,
    subpass: *const vk::SubpassBeginInfo,
) {
    // SAFETY: valid usage.
    unsafe {
        let (recorder, next) = record::hooked::<vk::PFN_vkCmdBeginRenderPass2>(buffer, NEXT);
        instrumented(recorder, |recorder| {
            open_object(recorder, &*info, (*subpass).contents)
        });
        next(buffer, info, subpass);
    }
}

fn open_object(recorder: &mut Recorder, info: &vk::RenderPassBeginInfo, contents: SubpassContents) {
    let pass = recorder.render_pass(info.render_pass);
    let described = pass.as_ref().filter(|_| recorder.details);
    let (object, script) = recorder.object(info.render_pass);
    let name = object.name.as_deref().map(|name| script.text.add(name));
    let attachments = script
        .text
        .add(described.map_or("", |pass| pass.describe_attachments()));
    open(
        recorder,
        name,
        info.render_area,
        attachments,
        info.render_pass,
    );
    let undivided =
        contents == SubpassContents::INLINE && pass.as_ref().is_some_and(|it| it.subpasses == 1);
    recorder.metered(|meter, site| meter.before_pass(site, undivided));
    enter_subpass(recorder, pass.map(|pass| (pass, 0)), contents);
}

fn open(
    recorder: &mut Recorder,
    name: Option<Text>,
    area: vk::Rect2D,
    attachments: Text,
    pass: vk::RenderPass,
) {
    let start = recorder.mark_and_advance();
    let (details, script) = (recorder.details, recorder.script());
    let vk::Extent2D { width, height } = area.extent;
    let detail = Detail::Pass {
        origin: [area.offset.x, area.offset.y],
        size: [width, height],
        attachments,
        draws: 0,
    };
    let subject = Subject {
        kind: Kind::RenderPass,
        name: name.unwrap_or_else(|| {
            script
                .text
                .add_formatted(format_args!("RenderPass {width}x{height}"))
        }),
        detail: if details { detail } else { Detail::None },
    };
    script.open_pass(subject, pass.as_raw(), start);
}

fn enter_subpass(
    recorder: &mut Recorder,
    subpass: Option<(Arc<RenderPass>, u32)>,
    contents: SubpassContents,
) {
    let (pass, index) = subpass
        .as_ref()
        .map(|(pass, index)| (&**pass, *index))
        .unzip();
    let secondaries_only = contents == SubpassContents::SECONDARY_COMMAND_BUFFERS;
    recorder.scope = Scope::of_subpass(pass, index.unwrap_or(0), secondaries_only);
    recorder.subpass = subpass;
}

fn advance_subpass(recorder: &mut Recorder, contents: SubpassContents) {
    recorder.advance();
    recorder.metered(Meter::before_subpass_ends);
    let following = recorder
        .subpass
        .take()
        .map(|(pass, index)| (pass, index + 1));
    enter_subpass(recorder, following, contents);
}

pub unsafe extern "system" fn next_subpass<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    contents: SubpassContents,
) {
    // SAFETY: valid usage.
    unsafe {
        let (recorder, next) = record::hooked::<vk::PFN_vkCmdNextSubpass>(buffer, NEXT);
        instrumented(recorder, |recorder| advance_subpass(recorder, contents));
        next(buffer, contents);
    }
}

pub unsafe extern "system" fn next_subpass2<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    begin: *const vk::SubpassBeginInfo,
    end: *const vk::SubpassEndInfo,
) {
    // SAFETY: valid usage.
    unsafe {
        let (recorder, next) = record::hooked::<vk::PFN_vkCmdNextSubpass2>(buffer, NEXT);
        instrumented(recorder, |recorder| {
            advance_subpass(recorder, (*begin).contents)
        });
        next(buffer, begin, end);
    }
}

const DIVIDING: RenderingFlags = RenderingFlags::from_raw(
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
    // SAFETY: valid usage.
    let ((mut recorder, next), rendering) = unsafe {
        (
            record::hooked::<vk::PFN_vkCmdBeginRendering>(buffer, NEXT),
            &*info,
        )
    };
    let flags = rendering.flags;
    if let Some(recorder) = &mut recorder {
        recorder.will_suspend = flags.contains(RenderingFlags::SUSPENDING);
        if flags.contains(RenderingFlags::RESUMING) {
            recorder.resume();
            if recorder.level.is_none() {
                recorder.script().pass_over(LabelBalance::default(), true);
            }
        } else if recorder.level.is_some() {
            // SAFETY: valid usage.
            contain(|| unsafe { open_rendering(recorder, rendering) });
        }
        contain(|| {
            recorder.metered(|meter, site| meter.before_pass(site, !flags.intersects(DIVIDING)))
        });
    }
    // SAFETY: the program's own call.
    unsafe { next(buffer, info) };
    instrumented(recorder, |recorder| {
        let secondaries_only = flags.contains(RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS)
            && !flags.contains(RenderingFlags::CONTENTS_INLINE_EXT);
        recorder.scope = Scope {
            view_mask: Some(rendering.view_mask),
            barred: secondaries_only.then_some(MissingCause::SecondaryContents),
        };
        recorder.timed(|script, at| script.settle(|| at.write()));
    });
}

/// # Safety
/// `info` is valid.
unsafe fn open_rendering(recorder: &mut Recorder, info: &vk::RenderingInfo) {
    // SAFETY: the caller's promise.
    let (colour, depth, stencil) = unsafe {
        let colour = array(info.p_color_attachments, info.color_attachment_count);
        (
            colour,
            info.p_depth_attachment.as_ref(),
            info.p_stencil_attachment.as_ref(),
        )
    };
    let stencil = stencil.filter(|it| depth.is_none_or(|depth| depth.image_view != it.image_view));
    let all = colour.iter().chain(depth).chain(stencil);
    let details = recorder.details;
    let mut attachments = recorder.script().text.add("");
    for (index, it) in all
        .filter(|it| details && !it.image_view.is_null())
        .enumerate()
    {
        let (view, script) = recorder.object(it.image_view);
        let attachment = Attachment {
            name: view.name.as_deref(),
            format: match view.facts {
                Facts::Format(format) => format,
                _ => vk::Format::UNDEFINED,
            },
            load: it.load_op,
            store: it.store_op,
        };
        attachments = script
            .text
            .extend(attachments, |list| attachment.append_to(list, index));
    }
    open(
        recorder,
        None,
        info.render_area,
        attachments,
        vk::RenderPass::null(),
    );
}

pub unsafe extern "system" fn end<const NEXT: usize>(buffer: vk::CommandBuffer) {
    // SAFETY: valid usage.
    unsafe {
        let (recorder, next) = record::hooked::<vk::PFN_vkCmdEndRenderPass>(buffer, NEXT);
        close(recorder, || next(buffer));
    }
}

pub unsafe extern "system" fn end2<const NEXT: usize>(buffer: vk::CommandBuffer, info: Ptr) {
    // SAFETY: valid usage.
    unsafe {
        let (recorder, next) = record::hooked::<WithInfo>(buffer, NEXT);
        close(recorder, || next(buffer, info));
    }
}

type WithInfo = unsafe extern "system" fn(vk::CommandBuffer, Ptr);

fn close(mut recorder: Option<&mut Recorder>, forward: impl FnOnce()) {
    let suspends = recorder.as_mut().is_some_and(|recorder| {
        recorder.outline.suspends = std::mem::take(&mut recorder.will_suspend);
        recorder.outline.suspends
    });
    instrumented(recorder.as_deref_mut(), |it| {
        it.metered(Meter::before_subpass_ends)
    });
    instrumented(recorder.as_deref_mut(), |recorder| {
        if suspends {
            // The last chance for a timestamp, should the buffer or a label end before the
            // resumption.
            _ = recorder.timed(|script, at| script.pin(|| at.write()))
        } else {
            recorder.advance()
        }
    });
    forward();
    instrumented(recorder, |recorder| {
        recorder.subpass = None;
        recorder.scope = Scope {
            view_mask: None,
            barred: suspends.then_some(MissingCause::SuspendedPass),
        };
        if !suspends {
            recorder.metered(Meter::after_pass);
            let end = recorder.mark();
            recorder.script().close_pass(end);
        }
    });
}

pub unsafe extern "system" fn begin_per_tile<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    info: Ptr,
) {
    // SAFETY: valid usage.
    unsafe { per_tile(buffer, info, NEXT, Some(MissingCause::PerTileExecution)) };
}

pub unsafe extern "system" fn end_per_tile<const NEXT: usize>(
    buffer: vk::CommandBuffer,
    info: Ptr,
) {
    // SAFETY: valid usage.
    unsafe { per_tile(buffer, info, NEXT, None) };
}

/// # Safety
/// The hook at `place` has been called with these arguments.
unsafe fn per_tile(
    buffer: vk::CommandBuffer,
    info: Ptr,
    place: usize,
    barred: Option<MissingCause>,
) {
    // SAFETY: the caller's promise.
    unsafe {
        let (recorder, next) = record::hooked::<WithInfo>(buffer, place);
        instrumented(recorder, |recorder| {
            recorder.advance();
            recorder.metered(Meter::before_subpass_ends);
            if matches!(
                recorder.scope.barred,
                None | Some(MissingCause::PerTileExecution)
            ) {
                recorder.scope.barred = barred;
            }
        });
        next(buffer, info);
    }
}
