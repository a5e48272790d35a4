//! What tells stages of one name apart, and what else is worth showing of them.

use std::fmt;

use super::stage::StageName;
use stagelight_format::level::Kind;

/// Many executions share one of these. The first of a trace's details is the blank one.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Detail {
    /// A render pass without a name of its own goes by this one among the trace's names.
    pub identity: Option<u32>,
    /// The stage runs the pipeline with this hash, or has 0 here.
    pub pipeline: u64,
    /// A render pass has drawn with the pipelines that have these hashes.
    pub drew_with: Box<[u64]>,
    pub size: Option<Size>,
}

/// Says how large a render pass or a dispatch is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Size {
    Area([u32; 2]),
    Launch {
        groups: Option<[u32; 3]>,
        workgroup: Option<[u32; 3]>,
    },
}

impl Size {
    /// Returns the pixels or the invocations, as far as they are known.
    pub fn amount(self) -> u128 {
        let product = |sides: &[u32]| sides.iter().map(|&side| u128::from(side)).product::<u128>();
        match self {
            Self::Area(sides) => product(&sides),
            Self::Launch { groups, workgroup } => {
                let [groups, workgroup] =
                    [groups, workgroup].map(|size| product(&size.unwrap_or([1; 3])));
                groups.saturating_mul(workgroup)
            }
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sides = |[x, y, z]: [u32; 3]| match (y, z) {
            (1, 1) => x.to_string(),
            (_, 1) => format!("{x}x{y}"),
            _ => format!("{x}x{y}x{z}"),
        };
        match *self {
            Self::Area([width, height]) => write!(f, "{width}x{height}"),
            Self::Launch { groups, workgroup } => {
                write!(f, "{} groups", groups.map_or("indirect".into(), sides))?;
                workgroup.map_or(Ok(()), |size| write!(f, " of {}", sides(size)))
            }
        }
    }
}

/// The names of unnamed passes begin with this where they go by their attachments.
pub(crate) const PASS_BY_ATTACHMENTS: &str = "RenderPass to ";

/// Names a pass after a list such as `albedo R8G8B8A8_UNORM (clear, store); D16_UNORM (load, store)`.
/// The names of the views are left out, because a swapchain's differ from frame to frame.
pub(crate) fn pass_identity(attachments: &str) -> StageName {
    fn without_name(attachment: &str) -> Option<&str> {
        let (before, _) = attachment.strip_suffix(')')?.rsplit_once(" (")?;
        Some(&attachment[before.rfind(' ').map_or(0, |space| space + 1)..])
    }
    let list: Vec<_> = attachments.split("; ").filter_map(without_name).collect();
    let list = if list.is_empty() {
        "nothing".into()
    } else {
        list.join("; ")
    };
    StageName::new(PASS_BY_ATTACHMENTS.to_owned() + &list, Kind::RenderPass)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_is_known_by_its_formats_and_operations_and_not_by_its_views() {
        let name = |attachments| pass_identity(attachments).name;
        assert_eq!(
            name("swapchain 2 R8_UNORM (clear, store); D16_UNORM (load, store)"),
            "RenderPass to R8_UNORM (clear, store); D16_UNORM (load, store)"
        );
        for other in ["R8_UNORM (load, store)", "R16_UNORM (clear, store)"] {
            assert_ne!(name("R8_UNORM (clear, store)"), name(other));
        }
    }
}
