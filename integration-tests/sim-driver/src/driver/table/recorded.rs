//! The entry points of `vkCmd*`, by the rest of their names.

use super::{Address, Needs, first_of};
use crate::Extension;
use crate::cost::{BARRIER, IMAGE_OPERATION, VIDEO_CONTROL, VIDEO_DECODE};
use crate::driver::command::rules::*;
use crate::driver::command::work::{self, fixed};
use crate::driver::command::{passes, queries};
use crate::driver::resources::unsupported;

pub fn command(name: &str) -> Option<(Needs, Address)> {
    first_of([
        (Needs::Core(0), core_1_0(name)),
        (Needs::Core(1), core_1_1(name)),
        (Needs::Core(2), core_1_2(name)),
        (Needs::Core(3), core_1_3(name)),
        (Needs::DebugUtils, debug_utils(name)),
        (Needs::Extension(Extension::DebugMarker), debug_marker(name)),
        (Needs::Extension(Extension::BufferMarker), marker(name)),
        (Needs::Extension(Extension::Checkpoints), checkpoint(name)),
        (Needs::Extension(Extension::FutureWork), future_work(name)),
        (
            Needs::Extension(Extension::FutureExecution),
            future_execution(name),
        ),
        (Needs::Extension(Extension::VideoQueue), video(name)),
        (Needs::Extension(Extension::VideoDecodeQueue), decode(name)),
    ])
}

fn core_1_0(name: &str) -> Option<Address> {
    lookup! { name;
        BeginQuery => queries::begin,
        BeginRenderPass => passes::begin_render_pass::<BeginRenderPass>,
        BindDescriptorSets => fixed::<BindDescriptorSets, 0>,
        BindIndexBuffer => fixed::<BindIndexBuffer, 0>,
        BindPipeline => fixed::<BindPipeline, 0>,
        BindVertexBuffers => fixed::<BindVertexBuffers, 0>,
        BlitImage => fixed::<BlitImage, IMAGE_OPERATION>,
        ClearAttachments => fixed::<ClearAttachments, IMAGE_OPERATION>,
        ClearColorImage => fixed::<ClearColorImage, IMAGE_OPERATION>,
        ClearDepthStencilImage => fixed::<ClearDepthStencilImage, IMAGE_OPERATION>,
        CopyBuffer => work::copy_buffer,
        CopyBufferToImage => fixed::<CopyBufferToImage, IMAGE_OPERATION>,
        CopyImage => fixed::<CopyImage, IMAGE_OPERATION>,
        CopyImageToBuffer => fixed::<CopyImageToBuffer, IMAGE_OPERATION>,
        CopyQueryPoolResults => queries::copy_results,
        Dispatch => work::dispatch,
        DispatchIndirect => work::dispatch_indirect,
        Draw => work::draw::<Draw>,
        DrawIndexed => work::draw::<DrawIndexed>,
        DrawIndexedIndirect => work::draw_indirect::<DrawIndexedIndirect>,
        DrawIndirect => work::draw_indirect::<DrawIndirect>,
        EndQuery => queries::end,
        EndRenderPass => passes::end_pass::<EndRenderPass>,
        ExecuteCommands => passes::execute_commands,
        FillBuffer => work::fill_buffer,
        NextSubpass => passes::next_subpass::<NextSubpass>,
        PipelineBarrier => fixed::<PipelineBarrier, BARRIER>,
        PushConstants => fixed::<PushConstants, 0>,
        ResetEvent => work::set_event::<ResetEvent, false>,
        ResetQueryPool => queries::reset,
        ResolveImage => fixed::<ResolveImage, IMAGE_OPERATION>,
        SetBlendConstants => fixed::<SetBlendConstants, 0>,
        SetDepthBias => fixed::<SetDepthBias, 0>,
        SetDepthBounds => fixed::<SetDepthBounds, 0>,
        SetEvent => work::set_event::<SetEvent, true>,
        SetLineWidth => fixed::<SetLineWidth, 0>,
        SetScissor => fixed::<SetScissor, 0>,
        SetStencilCompareMask => fixed::<SetStencilCompareMask, 0>,
        SetStencilReference => fixed::<SetStencilReference, 0>,
        SetStencilWriteMask => fixed::<SetStencilWriteMask, 0>,
        SetViewport => fixed::<SetViewport, 0>,
        UpdateBuffer => work::update_buffer,
        WaitEvents => fixed::<WaitEvents, BARRIER>,
        WriteTimestamp => queries::write_timestamp,
    }
}

fn core_1_1(name: &str) -> Option<Address> {
    lookup! { name;
        DispatchBase => work::dispatch_base,
        SetDeviceMask => fixed::<SetDeviceMask, 0>,
    }
}

fn core_1_2(name: &str) -> Option<Address> {
    lookup! { name;
        BeginRenderPass2 => passes::begin_render_pass2,
        DrawIndexedIndirectCount | DrawIndirectCount => unsupported,
        EndRenderPass2 => passes::end_pass::<EndRenderPass2>,
        NextSubpass2 => passes::next_subpass2,
    }
}

fn core_1_3(name: &str) -> Option<Address> {
    lookup! { name;
        BeginRendering => passes::begin_rendering,
        BindVertexBuffers2 => fixed::<BindVertexBuffers2, 0>,
        BlitImage2 => fixed::<BlitImage2, IMAGE_OPERATION>,
        CopyBuffer2 => work::copy_buffer2,
        CopyBufferToImage2 => fixed::<CopyBufferToImage2, IMAGE_OPERATION>,
        CopyImage2 => fixed::<CopyImage2, IMAGE_OPERATION>,
        CopyImageToBuffer2 => fixed::<CopyImageToBuffer2, IMAGE_OPERATION>,
        EndRendering => passes::end_pass::<EndRendering>,
        PipelineBarrier2 => fixed::<PipelineBarrier2, BARRIER>,
        ResetEvent2 => work::set_event::<ResetEvent2, false>,
        ResolveImage2 => fixed::<ResolveImage2, IMAGE_OPERATION>,
        SetCullMode => fixed::<SetCullMode, 0>,
        SetDepthBiasEnable => fixed::<SetDepthBiasEnable, 0>,
        SetDepthBoundsTestEnable => fixed::<SetDepthBoundsTestEnable, 0>,
        SetDepthCompareOp => fixed::<SetDepthCompareOp, 0>,
        SetDepthTestEnable => fixed::<SetDepthTestEnable, 0>,
        SetDepthWriteEnable => fixed::<SetDepthWriteEnable, 0>,
        SetEvent2 => work::set_event::<SetEvent2, true>,
        SetFrontFace => fixed::<SetFrontFace, 0>,
        SetPrimitiveRestartEnable => fixed::<SetPrimitiveRestartEnable, 0>,
        SetPrimitiveTopology => fixed::<SetPrimitiveTopology, 0>,
        SetRasterizerDiscardEnable => fixed::<SetRasterizerDiscardEnable, 0>,
        SetScissorWithCount => fixed::<SetScissorWithCount, 0>,
        SetStencilOp => fixed::<SetStencilOp, 0>,
        SetStencilTestEnable => fixed::<SetStencilTestEnable, 0>,
        SetViewportWithCount => fixed::<SetViewportWithCount, 0>,
        WaitEvents2 => fixed::<WaitEvents2, BARRIER>,
        WriteTimestamp2 => queries::write_timestamp2,
    }
}

fn debug_utils(name: &str) -> Option<Address> {
    lookup! { name;
        BeginDebugUtilsLabelEXT => work::label::<BeginDebugUtilsLabelEXT>,
        EndDebugUtilsLabelEXT => fixed::<EndDebugUtilsLabelEXT, 0>,
        InsertDebugUtilsLabelEXT => work::label::<InsertDebugUtilsLabelEXT>,
    }
}

fn debug_marker(name: &str) -> Option<Address> {
    lookup! { name;
        DebugMarkerBeginEXT => work::label::<DebugMarkerBeginEXT>,
        DebugMarkerEndEXT => fixed::<DebugMarkerEndEXT, 0>,
        DebugMarkerInsertEXT => work::label::<DebugMarkerInsertEXT>,
    }
}

fn marker(name: &str) -> Option<Address> {
    lookup! { name;
        WriteBufferMarker2AMD => work::write_marker2,
        WriteBufferMarkerAMD => work::write_marker,
    }
}

fn checkpoint(name: &str) -> Option<Address> {
    lookup! { name;
        SetCheckpointNV => work::set_checkpoint,
    }
}

fn future_work(name: &str) -> Option<Address> {
    lookup! { name;
        FutureWorkSIM => work::future_work,
        SetFutureStateSIM => fixed::<SetFutureStateSIM, 0>,
    }
}

fn video(name: &str) -> Option<Address> {
    lookup! { name;
        BeginVideoCodingKHR => passes::set_video_coding::<BeginVideoCodingKHR, true>,
        ControlVideoCodingKHR => fixed::<ControlVideoCodingKHR, VIDEO_CONTROL>,
        EndVideoCodingKHR => passes::set_video_coding::<EndVideoCodingKHR, false>,
    }
}

fn decode(name: &str) -> Option<Address> {
    lookup! { name;
        DecodeVideoKHR => fixed::<DecodeVideoKHR, VIDEO_DECODE>,
    }
}

fn future_execution(name: &str) -> Option<Address> {
    lookup! { name;
        ExecuteCommands2SIM => passes::execute_commands,
    }
}
