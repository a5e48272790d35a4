//! The instants in which the layer says which counters it collects, and which not.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;

use prost::Message;
use stagelight::analysis::Packets;
use stagelight::protos::event_type::INSTANT;
use stagelight::protos::rewrite::track_event::Annotation;
use stagelight::protos::rewrite::{Packet, TrackEvent};

/// How the layer's reason begins for the counters of other passes.
pub const OTHER_PASS: &str = "this is pass ";
const IMPOSSIBLE: &str = "no single pass has them";
pub const NOT_RUN: &str = "their pass was not run";

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Notice {
    /// Why these counters are left out, or `None` if they are collected.
    pub reason: Option<String>,
    /// Names, with `, ` between them.
    pub counters: String,
}

impl Notice {
    pub fn of(event: &TrackEvent) -> Option<Self> {
        let text = |name| {
            let annotation = event.annotations.iter().find(|it| it.name() == name);
            annotation.map(|it| it.text().to_owned())
        };
        Some(Self {
            counters: text("counters")?,
            reason: text("reason"),
        })
    }

    pub fn is_of_other_passes(&self) -> bool {
        (self.reason.as_ref()).is_some_and(|it| it.starts_with(OTHER_PASS))
    }

    /// The instant for counters that are left out.
    pub fn to_event(&self, track: u64) -> TrackEvent {
        let annotations = [
            annotation("counters", &self.counters),
            annotation("reason", self.reason.as_deref().unwrap_or_default()),
        ];
        TrackEvent {
            r#type: Some(INSTANT),
            track_uuid: Some(track),
            name: Some("Counters left out".into()),
            categories: vec!["vulkan.counters".into()],
            annotations: annotations.into(),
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
            sentences.insert(format!("left out {}: {reason}", notice.counters));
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
