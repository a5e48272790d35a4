//! Where each command may be recorded, after the attributes that `vk.xml` gives it.

use ash::vk::QueueFlags;

use crate::driver::features::Feature;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Inside,
    Outside,
    Both,
}

impl Scope {
    #[inline]
    pub fn allows(self, inside: bool) -> bool {
        self != if inside { Self::Outside } else { Self::Inside }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Sets state or labels work.
    State,
    /// Does work or synchronises it.
    Action,
    /// An action that protected buffers cannot hold.
    Query,
    /// Ends a subpass, so it may stand among secondaries.
    Boundary,
    /// Checks for itself how it fits with subpass contents and suspension.
    Structure,
}

pub struct Rules {
    pub name: &'static str,
    pub queues: QueueFlags,
    pub render_pass: Scope,
    pub video_coding: Scope,
    pub role: Role,
    pub feature: Option<Feature>,
}

const G: u32 = QueueFlags::GRAPHICS.as_raw();
const C: u32 = QueueFlags::COMPUTE.as_raw();
const T: u32 = QueueFlags::TRANSFER.as_raw();
const V: u32 = QueueFlags::VIDEO_DECODE_KHR.as_raw();

/// A command, as a type, so that one generic entry point can serve many.
pub trait Command {
    const RULES: &'static Rules;
}

macro_rules! rules {
    ($(
        $($queue:ident)|+, $render_pass:ident, $video:ident, $role:ident, $feature:expr =>
            $($command:ident)+;
    )*) => {$(
        rules!(@each $($queue)|+, $render_pass, $video, $role, $feature, $($command)+);
    )*};
    (@each $queues:expr, $render_pass:ident, $video:ident, $role:ident, $feature:expr,
        $($command:ident)+) => {$(
        pub struct $command;

        impl Command for $command {
            const RULES: &'static Rules = &Rules {
                name: concat!("vkCmd", stringify!($command)),
                queues: QueueFlags::from_raw($queues),
                render_pass: Scope::$render_pass,
                video_coding: Scope::$video,
                role: Role::$role,
                feature: $feature,
            };
        }
    )+};
}

const SYNC2: Option<Feature> = Some(Feature::Synchronization2);
const DYNAMIC: Option<Feature> = Some(Feature::DynamicRendering);

// Queues, render pass scope, video coding scope, role, feature.
rules! {
    G|C, Both, Outside, State, None => BindPipeline BindDescriptorSets PushConstants;
    G|C|T, Both, Both, State, None => SetDeviceMask SetFutureStateSIM;
    G, Both, Outside, State, None =>
        BindIndexBuffer BindVertexBuffers BindVertexBuffers2 SetBlendConstants SetCullMode
        SetDepthBias SetDepthBiasEnable SetDepthBounds SetDepthBoundsTestEnable SetDepthCompareOp
        SetDepthTestEnable SetDepthWriteEnable SetFrontFace SetLineWidth SetPrimitiveRestartEnable
        SetPrimitiveTopology SetRasterizerDiscardEnable SetScissor SetScissorWithCount
        SetStencilCompareMask SetStencilOp SetStencilReference SetStencilTestEnable
        SetStencilWriteMask SetViewport SetViewportWithCount;
    G|C|T|V, Both, Both, State, None =>
        BeginDebugUtilsLabelEXT EndDebugUtilsLabelEXT InsertDebugUtilsLabelEXT
        DebugMarkerBeginEXT DebugMarkerEndEXT DebugMarkerInsertEXT;

    G, Inside, Outside, Action, None =>
        Draw DrawIndexed DrawIndirect DrawIndexedIndirect ClearAttachments;
    C, Outside, Outside, Action, None => Dispatch DispatchBase DispatchIndirect;
    G|C|T, Both, Outside, Action, None => FutureWorkSIM;
    G|C|T, Outside, Outside, Action, None =>
        CopyBuffer CopyBuffer2 FillBuffer UpdateBuffer CopyImage CopyImage2
        CopyBufferToImage CopyBufferToImage2 CopyImageToBuffer CopyImageToBuffer2;
    G|C, Outside, Outside, Action, None => ClearColorImage;
    G, Outside, Outside, Action, None =>
        BlitImage BlitImage2 ResolveImage ResolveImage2 ClearDepthStencilImage;

    G|C|T|V, Both, Both, Action, None => PipelineBarrier;
    G|C|T|V, Both, Both, Action, SYNC2 => PipelineBarrier2;
    G|C|V, Outside, Both, Action, None => SetEvent ResetEvent;
    G|C|V, Outside, Both, Action, SYNC2 => SetEvent2 ResetEvent2;
    G|C|V, Both, Both, Action, None => WaitEvents;
    G|C|V, Both, Both, Action, SYNC2 => WaitEvents2;

    G|C|T, Both, Both, Action, None => WriteBufferMarkerAMD SetCheckpointNV;
    G|C|T, Both, Both, Action, SYNC2 => WriteBufferMarker2AMD;

    G|C|T|V, Both, Both, Query, None => WriteTimestamp;
    G|C|T|V, Both, Both, Query, SYNC2 => WriteTimestamp2;
    G|C|V, Both, Both, Query, None => BeginQuery EndQuery;
    G|C|V, Outside, Outside, Query, None => ResetQueryPool;
    G|C, Outside, Outside, Query, None => CopyQueryPoolResults;

    G, Outside, Outside, Action, None => BeginRenderPass BeginRenderPass2;
    G, Inside, Outside, Boundary, None => NextSubpass NextSubpass2 EndRenderPass EndRenderPass2;
    G, Outside, Outside, Structure, DYNAMIC => BeginRendering;
    G, Inside, Outside, Boundary, DYNAMIC => EndRendering;
    G|C|T, Both, Outside, Structure, None => ExecuteCommands;

    V, Outside, Outside, Action, None => BeginVideoCodingKHR;
    V, Outside, Inside, Action, None => ControlVideoCodingKHR DecodeVideoKHR EndVideoCodingKHR;
}
