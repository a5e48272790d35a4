use std::sync::Arc;

use stagelight_format::limits;
use stagelight_format::timeline::{Detail, Kind, Lane, StageCounts, Text};

use super::*;
use crate::replay::{LabelDepth, Subject};

/// A script and the number of timestamps that it has written.
struct Buffer(Script, u32, LabelBalance);

impl Recorded for Buffer {
    fn script(&self) -> &Script {
        &self.0
    }

    fn child(&self, _: u32) -> &Self {
        unreachable!("these tests have no secondaries")
    }
}

/// Records a buffer: a letter opens a label of that name, `)` closes one, `#` dispatches.
fn record(commands: &str) -> Buffer {
    let (mut script, mut written) = (Script::default(), 0);
    let mut labels = LabelBalance::default();
    let mut write = || {
        written += 1;
        Mark::Timestamp(written - 1)
    };
    script.restart();
    for command in commands.chars() {
        let here = script.mark(&mut write);
        match command {
            '#' => {
                script.advance(&mut write);
                let subject = Subject {
                    has_debug_name: false,
                    pipeline: 0,
                    kind: Kind::Dispatch,
                    name: Text::Fixed("#"),
                    detail: Detail::None,
                };
                let end = script.mark(&mut write);
                script.work(subject, [here, end]);
            }
            ')' => {
                script.close_label(here);
                labels.then(LabelBalance::CLOSE);
            }
            name => {
                script.open_label(&name.to_string(), here);
                labels.then(LabelBalance::OPEN);
            }
        }
    }
    script.finish(&mut write);
    Buffer(script, written, labels)
}

struct Queue(Assembler, LabelDepth);

impl Queue {
    fn new() -> Self {
        let info = QueueInfo {
            api: stagelight_format::timeline::Api::Vulkan,
            number: 1,
            device: 1,
            handle: 1,
            gpu_id: 0,
            name: String::new(),
            gpu_name: String::new(),
            device_name: String::new(),
            model: String::new(),
            driver: String::new(),
        };
        Self(Assembler::new(Arc::new(info)), LabelDepth::default())
    }

    fn submit(&mut self, commands: &str, times: &[u64]) -> StageBatch {
        let buffer = record(commands);
        assert_eq!(buffer.1 as usize, times.len());
        let resync = [self.1.report(buffer.2), Resync::default()];
        let execution = Execution {
            id: stagelight_format::timeline::reserve_stage_ids(1 + buffer.0.openings),
            handle: 1,
            name: Some("cb".into()),
            followers: 0,
            labels: buffer.2,
            recording: Some((Arc::new(buffer), Mark::Timestamp(0))),
            instrumented: true,
            span: Span::Own,
        };
        let call = SubmitCall::default();
        self.0.submission(call, resync, &[execution], times, None)
    }
}

fn slices(batch: &StageBatch) -> String {
    let slices = batch.stages.iter().map(|stage| {
        let lane = if stage.lane == Lane::Labels { "^" } else { "" };
        let name = batch.text.get(stage.name);
        format!("{lane}{name}:{}-{}", stage.start, stage.end)
    });
    slices.collect::<Vec<_>>().join(" ")
}

#[test]
fn three_labels_around_five_dispatches_cost_six_timestamps() {
    let batch = Queue::new().submit("abc#####)))", &[1, 2, 3, 4, 5, 6]);
    assert_eq!(
        slices(&batch),
        "cb:1-6 a:1-6 b:1-6 c:1-6 #:1-2 #:2-3 #:3-4 #:4-5 #:5-6"
    );
    assert!(batch.stages.is_sorted_by_key(|stage| stage.id));
    assert_eq!(batch.tally.timestamps_written, 6);
    assert_eq!(batch.tally.timestamps_requested, 16 + 2);
}

#[test]
fn labels_that_span_submissions_reach_the_sibling_track_parent_first() {
    let mut queue = Queue::new();
    assert_eq!(slices(&queue.submit("ab#", &[1, 2])), "cb:1-2 #:1-2");
    assert_eq!(slices(&queue.submit("#)", &[3, 4])), "cb:3-4 #:3-4");
    assert_eq!(
        slices(&queue.submit("#)", &[5, 6])),
        "cb:5-6 #:5-6 ^a:1-6 ^b:1-4"
    );
}

#[test]
fn one_end_too_many_leaves_later_nesting_alone() {
    let batch = Queue::new().submit(")a#)", &[1, 2]);
    assert_eq!(slices(&batch), "cb:1-2 a:1-2 #:1-2");
    assert_eq!(batch.tally.missing, []);
}

#[test]
fn an_end_is_not_paired_across_untraced_work() {
    let mut queue = Queue::new();
    queue.submit("a#b#", &[1, 2, 3]);
    queue.1.skip(record(")c").2);
    let batch = queue.submit("#)#)", &[7, 8, 9]);
    assert_eq!(slices(&batch), "cb:7-9 #:7-8 #:8-9 ^a:1-9");
    let untimed = (MissingCause::BeforeSession, StageCounts::one(Level::Pass));
    assert_eq!(batch.tally.missing, [untimed]);
}

#[test]
fn a_label_left_open_is_shown_unfinished() {
    let mut queue = Queue::new();
    queue.submit("a#", &[1, 2]);
    queue.submit("#", &[3, 4]);
    let batch = queue.0.unfinished_labels(0);
    assert_eq!(slices(&batch), "^a:1-4");
    assert_eq!(batch.stages[0].detail, Detail::Unfinished);
}

#[test]
fn bad_timestamps_give_no_slice_and_are_counted() {
    let batch = Queue::new().submit("####", &[10, 0, 30, 29, 50]);
    assert_eq!(slices(&batch), "cb:10-50 #:29-50");
    assert_eq!(batch.tally.missing[0].0, MissingCause::BadTimestamp);
    assert_eq!(batch.tally.missing[0].1.total(), 3);
}

#[test]
fn labels_past_the_limit_are_counted_once() {
    let depth = limits::OPEN_LABELS + 5;
    let commands = format!("{}#{}", "a".repeat(depth), ")".repeat(depth));
    let batch = Queue::new().submit(&commands, &[1, 2]);
    assert_eq!(batch.stages.len(), 2 + limits::OPEN_LABELS);
    assert_eq!(batch.tally.missing[0].0, MissingCause::TooManyLabels);
    assert_eq!(batch.tally.missing[0].1.total(), 5);
}
