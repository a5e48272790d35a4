//! Gives a number to each combination of a stage's pipelines, attachments and size.

use rustc_hash::FxHashMap;
use stagelight_format::trace_names::extra::{ATTACHMENTS, RENDER_AREA};
use stagelight_protos::outline::GpuRenderStageEvent;
use stagelight_protos::perfetto::gpu_render_stage_event::Dim3;

use super::catalogue::{Catalogue, Name};
use super::extras::Extras;
use crate::Kind;
use crate::numbered::Numbered;
use crate::trace::{Detail, Size, pass_identity};

pub struct Details {
    /// An identity is a number among the catalogue's stages until the trace is assembled.
    pub numbered: Numbered<Detail>,
    /// Each list of attachments has its identity here, at the number of its text.
    identities: FxHashMap<u32, u32>,
}

impl Default for Details {
    fn default() -> Self {
        let mut numbered = Numbered::default();
        numbered.number(Detail::default());
        Self {
            numbered,
            identities: Default::default(),
        }
    }
}

impl Details {
    #[inline]
    pub fn of_work(&mut self, pipeline: u64, event: &GpuRenderStageEvent) -> u32 {
        if pipeline == 0 && event.launch.is_none() {
            return 0;
        }
        let sides = |size: Option<Dim3>| size.map(|size| [size.x(), size.y(), size.z()]);
        self.numbered.number(Detail {
            pipeline,
            size: event.launch.as_ref().map(|launch| Size::Launch {
                groups: sides(launch.grid_size),
                workgroup: sides(launch.workgroup_size),
            }),
            ..Detail::default()
        })
    }

    /// `name` is the pass's number among the catalogue's stages.
    pub fn of_pass(&mut self, name: u32, packet: &[u8], catalogue: &mut Catalogue) -> u32 {
        let extras = Extras::of(packet);
        let size = extras.get(RENDER_AREA).and_then(area);
        let is_unnamed = match (catalogue.stages.values[name as usize].0, size) {
            (Name::Text(text), Some(size)) => {
                let size_in_name = catalogue.text_of(text).strip_prefix("RenderPass ");
                size_in_name.and_then(|text| area(text.as_bytes())) == Some(size)
            }
            _ => false,
        };
        let identity = extras
            .get(ATTACHMENTS)
            .filter(|_| is_unnamed)
            .map(|attachments| {
                let list = catalogue.text(attachments);
                *self.identities.entry(list).or_insert_with(|| {
                    let identity = pass_identity(catalogue.text_of(list));
                    let text = catalogue.text(identity.name.as_bytes());
                    catalogue
                        .stages
                        .number((Name::Text(text), Kind::RenderPass))
                })
            });
        self.numbered.number(Detail {
            identity,
            drew_with: extras.into_pipelines().into(),
            size,
            pipeline: 0,
        })
    }
}

/// Reads the start of a text such as `320x180 at 0,0`.
fn area(text: &[u8]) -> Option<Size> {
    let size = str::from_utf8(text).ok()?.split(' ').next()?;
    let (width, height) = size.split_once('x')?;
    Some(Size::Area([width.parse().ok()?, height.parse().ok()?]))
}
