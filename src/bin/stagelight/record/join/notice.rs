//! Reads and changes the notices in which the layer says which counters it collects.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;

use prost::Message;
use stagelight_analysis::Packets;
use stagelight_format::trace_names::{category, notice};
use stagelight_protos::facts::CounterNotice;
use stagelight_protos::facts::counter_notice::Reason;
use stagelight_protos::perfetto::{DebugAnnotation, TracePacket, TrackEvent, track_event};
use stagelight_protos::{fields, join};

use crate::record::wire;

pub fn is_of_other_passes(notice: &CounterNotice) -> bool {
    notice.left_out() == Reason::InAnotherPass
}

/// Returns a sentence for each group of counters that a trace lacks for a reason other than its
/// plan, which `record` explains by itself.
pub fn refusals(trace: File) -> io::Result<BTreeSet<String>> {
    let follows_from_plan = |notice: &CounterNotice| {
        use Reason::{InAnotherPass, NeedSeveralPasses, PassNotRun};
        matches!(
            notice.left_out(),
            InAnotherPass | NeedSeveralPasses | PassNotRun
        )
    };
    let mut sentences = BTreeSet::new();
    let mut packets = Packets::new(trace);
    while let Some(bytes) = packets.next_packet()? {
        // Another producer's packet may hold text that is not UTF-8, and it holds no notice.
        if let Ok(packet) = join::TracePacket::decode(bytes)
            && let Some(notice) = packet.stagelight_counter_notice
            && notice.left_out.is_some()
            && !follows_from_plan(&notice)
        {
            sentences.insert(notice::sentence(&notice));
        }
    }
    Ok(sentences)
}

/// Returns a packet that shows the notice as an instant.
pub fn instant(notice: &CounterNotice, track: u64, time: u64) -> TracePacket {
    TracePacket {
        timestamp: Some(time),
        track_event: Some(TrackEvent {
            r#type: Some(track_event::Type::Instant.into()),
            track_uuid: Some(track),
            name: Some(notice::name(notice).into()),
            categories: vec![category::COUNTERS.into()],
            debug_annotations: annotations(notice),
            ..TrackEvent::default()
        }),
        stagelight_counter_notice: Some(notice.clone()),
        ..TracePacket::default()
    }
}

/// Returns the packet without its notice, and without the instant or log line that shows it.
pub fn remove(packet: &[u8]) -> io::Result<Vec<u8>> {
    let packet = wire::without(packet, fields::TracePacket::StagelightCounterNotice)?;
    let packet = wire::without(&packet, fields::TracePacket::TrackEvent)?;
    wire::without(&packet, fields::TracePacket::GpuLog)
}

/// Returns the packet of an instant with `notice` in place of its own.
pub fn replace(packet: &[u8], notice: &CounterNotice) -> io::Result<Vec<u8>> {
    let arguments = TrackEvent {
        debug_annotations: annotations(notice),
        ..TrackEvent::default()
    };
    let packet = wire::edit(packet, fields::TracePacket::TrackEvent, |event| {
        let event = wire::without(event, fields::TrackEvent::DebugAnnotations).ok()?;
        Some([event, arguments.encode_to_vec()].concat())
    })?;
    let facts = fields::TracePacket::StagelightCounterNotice;
    wire::edit(&packet, facts, |_| Some(notice.encode_to_vec()))
}

fn annotations(notice: &CounterNotice) -> Vec<DebugAnnotation> {
    let annotation = |(name, text): (&str, String)| DebugAnnotation {
        name: Some(name.into()),
        string_value: Some(text),
        ..DebugAnnotation::default()
    };
    notice::arguments(notice)
        .into_iter()
        .map(annotation)
        .collect()
}
