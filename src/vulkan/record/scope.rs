//! Where in a buffer the next command goes, and whether a query may go there.

use ash::vk;
use stagelight_format::timeline::MissingCause;

use crate::objects::RenderPass;

#[derive(Clone, Copy, Debug, Default)]
pub struct Scope {
    /// `None` outside a render pass.
    pub view_mask: Option<u32>,
    /// Why no timestamp may go here, if so.
    pub forbidden_by: Option<MissingCause>,
}

impl Scope {
    /// Without its view mask, we would not know how many slots a timestamp takes.
    pub fn of_subpass(
        pass: Option<&RenderPass>,
        subpass: u32,
        contents: vk::SubpassContents,
    ) -> Self {
        let secondaries_only = contents == vk::SubpassContents::SECONDARY_COMMAND_BUFFERS;
        Self {
            view_mask: Some(pass.map_or(0, |pass| pass.view_mask(subpass))),
            forbidden_by: match pass {
                Some(_) => secondaries_only.then_some(MissingCause::SecondaryContents),
                None => Some(MissingCause::InternalError),
            },
        }
    }

    /// How many slots a query takes here. `None` outside a render pass.
    #[inline(always)]
    pub fn views(&self) -> Option<u32> {
        self.view_mask.map(|mask| mask.count_ones().max(1))
    }
}
