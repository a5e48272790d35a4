//! Follows a trace as it grows, for the figures of the live line.

use std::collections::VecDeque;
use std::io::ErrorKind;
use std::ops::Range;

use prost::Message;
use rustc_hash::FxHashMap;
use stagelight_analysis::Packets;
use stagelight_analysis::text::{count, time};
use stagelight_protos::facts::account::Subject;
use stagelight_protos::facts::queue_track::Lane;
use stagelight_protos::progress::{GpuRenderStageEvent, TracePacket};

/// The rate is that of the frames which ended within this time of the last.
const WINDOW_NS: u64 = 1_000_000_000;
/// A queue's work is remembered for this long, so a longer frame has no GPU time in the line.
const MEMORY_NS: u64 = 10 * WINDOW_NS;
/// A track is forgotten after so many lines without news, so that a stalled program shows no rate.
const QUIET_LINES: u32 = 4;

#[derive(Default)]
pub struct Progress {
    stages: u64,
    /// Both kinds of track go by their device's context and their own id.
    frames: FxHashMap<(u64, u64), Track>,
    queues: FxHashMap<(u64, u64), Track>,
    lanes: FxHashMap<u64, Lane>,
    /// Each account of a loss has its total here, by the uuid of its track.
    losses: FxHashMap<u64, u64>,
}

#[derive(Default)]
struct Track {
    /// These are the latest frames, or the latest stretches in which the queue was busy.
    times: VecDeque<Range<u64>>,
    quiet_lines: u32,
}

impl Track {
    fn push(&mut self, time: Range<u64>, kept_ns: u64) {
        let is_old = |old: &Range<u64>| old.end.saturating_add(kept_ns) < time.end;
        while self.times.front().is_some_and(is_old) {
            self.times.pop_front();
        }
        self.times.push_back(time);
        self.quiet_lines = 0;
    }

    /// A stage comes after those that it lies within.
    fn add_work(&mut self, time: Range<u64>) {
        let start = self.times.back().map_or(0, |last| last.end).max(time.start);
        if start < time.end {
            self.push(start..time.end, MEMORY_NS);
        }
    }

    fn time_within(&self, span: &Range<u64>) -> u64 {
        let overlap = |time: &Range<u64>| {
            time.end
                .min(span.end)
                .saturating_sub(time.start.max(span.start))
        };
        self.times.iter().map(overlap).sum()
    }
}

impl Progress {
    /// Returns how many bytes it is done with. The others are the beginning of a packet.
    pub fn add(&mut self, trace: &[u8]) -> usize {
        let (mut packets, mut used) = (Packets::new(trace), 0);
        loop {
            match packets.next_packet() {
                Ok(Some(bytes)) => {
                    self.add_packet(TracePacket::decode(bytes).unwrap_or_default());
                    used = packets.position();
                }
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return used as usize,
                Ok(None) | Err(_) => return trace.len(),
            }
        }
    }

    fn add_packet(&mut self, packet: TracePacket) {
        let place = |event: &GpuRenderStageEvent| {
            let time = packet.timestamp()..packet.timestamp().saturating_add(event.duration());
            ((event.context(), event.hw_queue_iid()), time)
        };
        for described in packet
            .interned_data
            .iter()
            .flat_map(|data| &data.gpu_specifications)
        {
            if let Some(track) = &described.stagelight_track {
                self.lanes.insert(described.iid(), track.lane());
            }
        }
        if let Some((key, time)) = packet.gpu_render_stage_event.as_ref().map(place) {
            self.stages += 1;
            // A label that spans submissions also holds the gaps between them.
            if self.lanes.get(&key.1) == Some(&Lane::Work) {
                self.queues.entry(key).or_default().add_work(time);
            }
        }
        if let Some((key, time)) = packet.stagelight_frame.as_ref().map(place) {
            self.frames.entry(key).or_default().push(time, WINDOW_NS);
        }
        if let Some(track) = &packet.track_descriptor
            && let Some(account) = &track.stagelight_account
            && matches!(account.subject(), Subject::StagesLost | Subject::EventsLost)
        {
            self.losses.entry(track.uuid()).or_default();
        }
        if let Some(event) = &packet.track_event
            && let Some(total) = self.losses.get_mut(&event.track_uuid())
        {
            *total = event.counter_value().max(0) as u64;
        }
    }

    /// Returns a line such as `60.0 fps · GPU 4.20 ms a frame · 5120 stages · 1.2 MB`. A loss comes
    /// first, where no terminal is too narrow for it.
    pub fn line(&mut self, size: Option<String>) -> String {
        let lost = self
            .losses
            .values()
            .fold(0_u64, |sum, &total| sum.saturating_add(total));
        let mut parts = Vec::from_iter((lost > 0).then(|| format!("{lost} LOST")));
        parts.extend(self.pace().unwrap_or_default());
        parts.push(count(self.stages, "stage"));
        parts.extend(size);
        for tracks in [&mut self.frames, &mut self.queues] {
            tracks.retain(|_, track| {
                track.quiet_lines += 1;
                track.quiet_lines <= QUIET_LINES
            });
        }
        parts.join(" · ")
    }

    /// Tells of the track with the most frames, and of the busiest queue of its device.
    fn pace(&self) -> Option<Vec<String>> {
        let (&(device, _), frames) = (self.frames.iter())
            .max_by_key(|(_, track)| (track.quiet_lines == 0, track.times.len()))?;
        let span = frames.times.front()?.start..frames.times.back()?.end;
        let length = span
            .end
            .checked_sub(span.start)
            .filter(|&length| length > 0)?;
        let count = frames.times.len() as u64;
        let mut parts = vec![format!("{:.1} fps", count as f64 * 1e9 / length as f64)];
        let queues = self.queues.iter().filter(|(key, _)| key.0 == device);
        let busy = queues.map(|(_, queue)| queue.time_within(&span)).max();
        let busy = busy.filter(|_| length < MEMORY_NS - WINDOW_NS);
        parts.extend(busy.map(|busy| format!("GPU {} a frame", time(busy / count))));
        Some(parts)
    }
}

#[cfg(test)]
mod tests {
    use stagelight_protos::facts::QueueTrack;
    use stagelight_protos::progress::{InternedData, InternedGpuRenderStageSpecification};

    use super::*;
    use crate::record::wire::append_packet;

    const MS: u64 = 1_000_000;

    /// Frames of 20 ms have 5 ms of work with a stage inside, under a label that spans the gap.
    fn frames(count: u64) -> Vec<u8> {
        let mut trace = Vec::new();
        for frame in 0..count {
            for (track, lane, duration) in [
                (1, Lane::Work, 5),
                (1, Lane::Work, 3),
                (3, Lane::Labels, 19),
                (5, Lane::Work, 20),
            ] {
                let event = GpuRenderStageEvent {
                    duration: Some(duration * MS),
                    context: Some(1),
                    hw_queue_iid: Some(track),
                };
                let described = InternedGpuRenderStageSpecification {
                    iid: Some(track),
                    stagelight_track: Some(QueueTrack {
                        lane: lane.into(),
                        ..QueueTrack::default()
                    }),
                };
                let packet = TracePacket {
                    timestamp: Some(frame * 20 * MS),
                    interned_data: Some(InternedData {
                        gpu_specifications: vec![described],
                    }),
                    gpu_render_stage_event: (track != 5).then_some(event),
                    stagelight_frame: (track == 5).then_some(event),
                    ..TracePacket::default()
                };
                append_packet(&[&packet.encode_to_vec()], &mut trace);
            }
        }
        trace
    }

    #[test]
    fn the_figures_are_right_wherever_the_file_is_cut_and_a_stalled_program_has_no_rate() {
        let (trace, mut progress) = (frames(700), Progress::default());
        let used = progress.add(&trace[..1001]);
        assert!((950..1001).contains(&used));
        assert_eq!(progress.add(&trace[used..]), trace.len() - used);
        for _ in 0..=QUIET_LINES {
            assert_eq!(
                progress.line(None),
                "50.0 fps · GPU 5.00 ms a frame · 2100 stages"
            );
        }
        assert_eq!(progress.line(Some("1 kB".into())), "2100 stages · 1 kB");
    }
}
