//! The instants in which the layer says which counters it collects, and which not.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;

use prost::Message;
use stagelight_analysis::Packets;
use stagelight_format::trace_names::category;
use stagelight_format::trace_names::notice::{
    self, COUNTERS, IMPOSSIBLE, LEFT_OUT, OTHER_PASS, REASON, WITH_COMMAS,
};
use stagelight_protos::event_type::INSTANT;
use stagelight_protos::rewrite::track_event::Annotation;
use stagelight_protos::rewrite::{Packet, TrackEvent};

pub const NOT_RUN: &str = "their pass was not run";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Notice {
    /// Why these counters are left out, or `None` if they are collected.
    pub reason: Option<String>,
    pub counters: Vec<String>,
}

impl Notice {
    pub fn of(event: &TrackEvent) -> Option<Self> {
        let text = |name| {
            let annotation = event.annotations.iter().find(|it| it.name() == name);
            annotation.map(|it| it.text().to_owned())
        };
        let (list, with_commas) = (text(COUNTERS)?, text(WITH_COMMAS).unwrap_or_default());
        Some(Self {
            counters: notice::split(&list, with_commas.lines()),
            reason: text(REASON),
        })
    }

    pub fn is_of_other_passes(&self) -> bool {
        (self.reason.as_ref()).is_some_and(|it| it.starts_with(OTHER_PASS))
    }

    /// The instant for counters that are left out.
    pub fn to_event(&self, track: u64) -> TrackEvent {
        let mut annotations = vec![
            annotation(COUNTERS, &notice::list(&self.counters)),
            annotation(REASON, self.reason.as_deref().unwrap_or_default()),
        ];
        let with_commas = notice::with_commas(&self.counters);
        annotations.extend(with_commas.map(|it| annotation(WITH_COMMAS, &it)));
        TrackEvent {
            r#type: Some(INSTANT),
            track_uuid: Some(track),
            name: Some(LEFT_OUT.into()),
            categories: vec![category::COUNTERS.into()],
            annotations,
            counter_value: None,
        }
    }
}

/// A sentence for each group of counters that a trace lacks for a reason other than its plan.
pub fn refusals(trace: File) -> io::Result<BTreeSet<String>> {
    let (mut packets, mut sentences) = (Packets::new(trace), BTreeSet::new());
    while let Some(bytes) = packets.next_packet()? {
        let event = Packet::decode(bytes).ok().and_then(|it| it.track_event);
        let notice = event.as_ref().and_then(Notice::of);
        if let Some(notice) = notice.filter(|it| !it.is_of_other_passes())
            && let Some(reason) = notice.reason.filter(|it| it != IMPOSSIBLE && it != NOT_RUN)
        {
            sentences.insert(format!("left out {}: {reason}", notice.counters.join(", ")));
        }
    }
    Ok(sentences)
}

pub fn annotation(name: &str, text: &str) -> Annotation {
    Annotation {
        name: Some(name.into()),
        text: Some(text.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_with_a_comma_stays_one_name() {
        let written = Notice {
            reason: Some(NOT_RUN.into()),
            counters: vec!["L2 hits, all".into(), "Busy".into()],
        };
        assert!(Notice::of(&written.to_event(1)) == Some(written));
    }
}
