//! Compares slices with what the simulated driver executed.

use std::collections::{BTreeMap, HashMap};

use integration_tests::harness::{Slice, Trace};
use sim_driver::record::{Batch, Command, Record};

use super::TICK_NS;

/// A stage's kind, its command buffer, and its first and last tick.
type Span<'a> = (&'a str, u64, u64, u64);

/// Each slice must be a stage that ran in its own submission, and no stage may serve twice.
/// Durations, and distances within a submission, must be right to the nanosecond.
#[track_caller]
pub fn assert_agrees(trace: &Trace, truth: &Record) {
    let mut submissions: BTreeMap<u32, Vec<&Slice>> = BTreeMap::new();
    for slice in &trace.slices {
        submissions.entry(slice.submission).or_default().push(slice);
    }
    for submit in &trace.submits {
        let Some(slices) = submissions.remove(&submit.submission) else {
            continue;
        };
        let later = truth
            .batches
            .iter()
            .filter(|it| it.submit_ns >= submit.time);
        let call = later.min_by_key(|it| it.submit_ns).unwrap().submit;
        let batches = truth.batches.iter().filter(|it| it.submit == call);
        let spans: Vec<_> = batches.flat_map(spans).collect();
        let mut first_ticks = spans.iter().filter(|it| it.1 == slices[0].command_buffer);
        assert!(
            first_ticks.any(|first| all_found(&slices, first.2, &spans)),
            "{slices:#?} are not among {spans:?}"
        );
    }
    assert!(submissions.is_empty(), "no submit for {submissions:?}");
}

fn all_found(slices: &[&Slice], first_tick: u64, spans: &[Span]) -> bool {
    let mut left: HashMap<Span, usize> = HashMap::new();
    for &(kind, buffer, start, end) in spans.iter().filter(|it| it.2 >= first_tick) {
        let [start, end] = [start, end].map(|tick| slices[0].start + (tick - first_tick) * TICK_NS);
        *left.entry((kind, buffer, start, end)).or_default() += 1;
    }
    slices.iter().all(|slice| {
        let span = (&*slice.kind, slice.command_buffer, slice.start, slice.end);
        let unused = left.get_mut(&span).filter(|count| **count > 0);
        unused.map(|count| *count -= 1).is_some()
    })
}

enum Part {
    Opens(&'static str),
    Closes(&'static str),
    Whole(&'static str),
}

fn part(name: &str) -> Option<Part> {
    Some(match name {
        Command::BEGIN_BUFFER => Part::Opens("command_buffer"),
        Command::END_BUFFER => Part::Closes("command_buffer"),
        "vkCmdBeginDebugUtilsLabelEXT" | "vkCmdDebugMarkerBeginEXT" => Part::Opens("label"),
        "vkCmdEndDebugUtilsLabelEXT" | "vkCmdDebugMarkerEndEXT" => Part::Closes("label"),
        "vkCmdBeginRenderPass" | "vkCmdBeginRendering" => Part::Opens("render_pass"),
        "vkCmdEndRenderPass" | "vkCmdEndRendering" => Part::Closes("render_pass"),
        "vkCmdDispatch" => Part::Whole("dispatch"),
        "vkCmdDraw" => Part::Whole("draw"),
        "vkCmdPipelineBarrier" => Part::Whole("barrier"),
        "vkCmdCopyBuffer" => Part::Whole("transfer"),
        "vkCmdControlVideoCodingKHR" | "vkCmdDecodeVideoKHR" => Part::Whole("video"),
        _ => return None,
    })
}

fn spans(batch: &Batch) -> Vec<Span<'static>> {
    let mut open: HashMap<&str, Vec<&Command>> = HashMap::new();
    let mut spans = Vec::new();
    for last in &batch.commands {
        let (kind, first) = match part(&last.name) {
            Some(Part::Whole(kind)) => (kind, last),
            Some(Part::Closes(kind)) => (kind, open.get_mut(kind).and_then(Vec::pop).unwrap()),
            Some(Part::Opens(kind)) => {
                open.entry(kind).or_default().push(last);
                continue;
            }
            None => continue,
        };
        spans.push((kind, first.buffer, first.start_ticks, last.end_ticks));
    }
    spans
}
