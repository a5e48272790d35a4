//! Draws the tree of stages with HTML's own boxes, because only the browser knows where a name
//! must be cut to fit.

use super::{escaped, figure, indentation, theme};
use crate::output::document::chart::Ink;
use crate::output::document::{BarPair, Icicle};
use crate::{Kind, text};

/// A level of an icicle graph is this many pixels high.
const LEVEL_HEIGHT: usize = 42;
/// A slab that is narrower than this share has no room for a name.
const NARROWEST_NAME: f64 = 0.03;
/// A time that is cut short would read as another, so it needs this much room.
const NARROWEST_TIME: f64 = 0.058;
const KINDS: [(Ink, &str); 4] = [
    (Ink::Label, "label"),
    (Ink::Drawing, "render pass or draw"),
    (Ink::Dispatch, "dispatch"),
    (Ink::OtherStage, "other"),
];

fn ink_of(kind: Kind) -> Ink {
    match kind {
        Kind::Label => Ink::Label,
        Kind::RenderPass | Kind::Draw => Ink::Drawing,
        Kind::Dispatch => Ink::Dispatch,
        _ => Ink::OtherStage,
    }
}

/// Draws the `most` widest slabs. None of those lacks its parent, which is at least as wide.
pub(super) fn icicle(icicle: &Icicle, most: usize) -> String {
    let mut slabs = Vec::from_iter(&icicle.slabs);
    slabs.sort_by(|a, b| b.width.total_cmp(&a.width));
    slabs.truncate(most);
    let Some(deepest) = slabs.iter().map(|slab| slab.depth).max() else {
        return String::new();
    };
    let boxes = slabs.iter().map(|slab| {
        let (name, time) = (escaped(&slab.name), text::time(slab.time));
        let [left, width] = [slab.start, slab.width].map(|share| share * 100.0);
        let (top, tint) = (
            slab.depth * LEVEL_HEIGHT,
            theme::variable(ink_of(slab.kind)),
        );
        let label = match slab.width {
            ..NARROWEST_NAME => String::new(),
            NARROWEST_NAME..NARROWEST_TIME => format!("<span>{name}</span>"),
            _ => format!("<span>{name}</span><small>{time}</small>"),
        };
        format!(
            "<div style=\"left:{left:.2}%;width:{width:.2}%;top:{top}px;--tint:{tint}\" \
             title=\"{name}: {time}\">{label}</div>\n"
        )
    });
    let picture = format!(
        "<div class=\"icicle\" style=\"height:{}px\">\n{}</div>",
        (deepest + 1) * LEVEL_HEIGHT,
        String::from_iter(boxes)
    );
    let unit = if icicle.is_per_frame {
        " per frame"
    } else {
        ""
    };
    let mut caption = format!("GPU time{unit}, with each stage below its parent");
    if slabs.len() < icicle.all_stages {
        caption += &format!(": {} of {} stages", slabs.len(), icicle.all_stages);
    }
    let is_drawn = |&(ink, _): &(Ink, &str)| slabs.iter().any(|slab| ink_of(slab.kind) == ink);
    figure(
        &caption,
        &Vec::from_iter(KINDS.into_iter().filter(is_drawn)),
        &picture,
    )
}

pub(super) fn bars(caption: &str, pairs: &[BarPair], most: usize) -> String {
    let longest = pairs.iter().flat_map(|pair| pair.times).max().unwrap_or(0);
    let rows = pairs.iter().take(most).map(|pair| {
        let [old, new] = pair
            .times
            .map(|time| time as f64 * 100.0 / longest.max(1) as f64);
        let times = pair.times.map(|time| {
            if time == 0 {
                "-".into()
            } else {
                text::time(time)
            }
        });
        let (name, indentation) = (escaped(&pair.name), indentation(pair.depth));
        format!(
            "<span title=\"{name}\"{indentation}>{name}</span>\
             <div><i class=\"old\" style=\"width:{old:.1}%\"></i>\
             <i class=\"new\" style=\"width:{new:.1}%\"></i></div><small>{}</small>\n",
            times.join(" → ")
        )
    });
    let picture = format!("<div class=\"pairs\">\n{}</div>", String::from_iter(rows));
    let cut = if pairs.len() > most {
        "; the last are left out"
    } else {
        ""
    };
    let legend = [(Ink::Old, "old"), (Ink::New, "new")];
    figure(&format!("{caption}{cut}"), &legend, &picture)
}
