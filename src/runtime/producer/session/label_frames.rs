//! Frames for programs that present none: each label of a given name is one.

use rustc_hash::FxHashMap;
use stagelight_format::timeline::{Kind, Lane, Note, Stage, StageBatch, reserve_stage_ids};

/// Holds one session's count of such frames on each device.
#[derive(Default)]
pub struct LabelFrames(FxHashMap<u64, u64>);

impl LabelFrames {
    /// Returns the frames among a batch's labels. `pattern` is a name, or the start of one and a
    /// `*`.
    pub fn find(&mut self, pattern: &str, labels: &StageBatch) -> Option<StageBatch> {
        if pattern.is_empty() {
            return None;
        }
        let is_frame = |stage: &&Stage| {
            let name = || labels.text.get(stage.name);
            stage.kind == Kind::Label
                && match pattern.strip_suffix('*') {
                    Some(start) => name().starts_with(start),
                    None => name() == pattern,
                }
        };
        let mut frames = StageBatch::new(labels.queue.clone(), labels.epoch);
        for label in labels.stages.iter().filter(is_frame) {
            let number = self.0.entry(labels.queue.device).or_default();
            *number += 1;
            let id = reserve_stage_ids(1);
            frames.stages.push(Stage {
                detail: label.detail,
                lane: Lane::Frames,
                submission: label.submission,
                ..Stage::frame(id, label.start..label.end, label.epoch)
            });
            let notes = [Note::Frame(*number), Note::Queue(labels.queue.clone())];
            frames.notes.extend(notes.map(|note| (id, note)));
        }
        (!frames.stages.is_empty()).then_some(frames)
    }
}
