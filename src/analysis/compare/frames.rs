//! Compares frame times.

use std::collections::BTreeMap;

use serde::Serialize;

use super::cost::CostShift;
use super::noise::{Change, Estimate, Method, on_either_side};
use super::series::{FrameFigure, Series};

/// Says how one figure of one track of frames changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FrameChange {
    /// The track has this name.
    pub name: String,
    /// This figure was compared.
    pub figure: FrameFigure,
    /// This is the verdict on the figure.
    pub change: Change,
    /// The figure had this value in the old runs. It is 0 if they lack the track.
    pub old_ns: u64,
    /// The figure had this value in the new runs. It is 0 if they lack the track.
    pub new_ns: u64,
    /// The figure changed by this share, where 0.1 is 10% slower. It is `None` unless both sides
    /// have the track, and for growth from 0.
    pub relative: Option<Estimate>,
    #[serde(skip)]
    pub(crate) shift: Option<CostShift>,
}

/// A track of frames goes by its name.
pub type Tracks = BTreeMap<String, Series>;

pub fn compare(
    old: &Tracks,
    new: &Tracks,
    figures: &[FrameFigure],
    method: Method,
) -> Vec<FrameChange> {
    let compare = |name: &String, figure| {
        let (old, new) = (old.get(name), new.get(name));
        let shift = old
            .zip(new)
            .and_then(|(old, new)| old.shift_to(new, figure, method));
        let telling = shift.map(|shift| shift.most_telling());
        let [old_ns, new_ns] = match telling {
            Some(shift) => [shift.old, shift.new].map(|time| time.round() as u64),
            None => [old, new].map(|side| side.map_or(0, |side| side.time(figure))),
        };
        FrameChange {
            name: name.clone(),
            figure,
            change: match telling {
                Some(shift) => shift.change(),
                None if new.is_some() => Change::New,
                None => Change::Vanished,
            },
            old_ns,
            new_ns,
            relative: telling.and_then(|shift| shift.relative),
            shift,
        }
    };
    let of_track = |name| figures.iter().map(move |&figure| compare(name, figure));
    on_either_side(old, new).flat_map(of_track).collect()
}
