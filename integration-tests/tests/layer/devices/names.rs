//! Labels and names, however the program treats them.

use std::collections::BTreeSet;

use super::{both_drivers, record, record_whole, simulated};
use stagelight_format::limits::{NAME_BYTES, OPEN_LABELS};

#[test]
fn a_label_closed_in_a_later_buffer_or_submission_is_one_slice() {
    for lab in both_drivers() {
        let (_, trace) = record_whole(&lab, &["labels_closed_later"]);
        let (outer, inner) = (trace.only("submissions"), trace.only("buffers"));
        let (opens, closes) = (trace.named("opens"), trace.named("closes"));
        assert_eq!([outer.start, outer.end], [opens[0].start, closes[1].end]);
        assert_eq!([inner.start, inner.end], [opens[1].start, closes[0].end]);
        assert!(
            trace
                .outline()
                .ends_with(" after(tidy(step)) | submissions"),
            "{}",
            trace.outline()
        );
    }
}

#[test]
fn a_label_that_is_never_closed_is_marked_unfinished() {
    for lab in both_drivers() {
        let (_, trace) = record_whole(&lab, &["labels_never_closed"]);
        assert_eq!(
            trace.outline(),
            "opens(step) after(tidy(step)) | on queue(in buffer)"
        );
        for label in ["on queue", "in buffer"].map(|name| trace.only(name)) {
            assert_eq!(label.details["unfinished"], "true");
            assert_eq!(label.end, trace.only("after").end);
        }
    }
}

#[test]
fn a_queue_label_that_is_begun_again_and_never_closed_makes_a_row_of_any_length() {
    let count = OPEN_LABELS + 3;
    let (_, trace) = record_whole(&simulated(), &["label_begun_again", &count.to_string()]);
    let (labels, work) = (trace.named("token"), trace.named("work"));
    assert_eq!((labels.len(), work.len()), (count, count));
    for (nth, label) in labels.iter().enumerate() {
        let end = work.get(nth + 1).map_or(work[nth].end, |next| next.start);
        assert_eq!((label.start, label.end), (work[nth].start, end));
        assert_eq!(label.details["unfinished"], "true");
    }
}

/// Only simulated: Mesa corrupts its heap.
#[test]
fn a_label_closed_once_too_often_does_not_disturb_later_ones() {
    let (_, trace) = record_whole(&simulated(), &["labels_closed_too_often"]);
    assert_eq!(trace.only("once").end, trace.named("closes")[0].end);
    assert!(
        trace
            .outline()
            .ends_with(" closes(step) after(tidy(step)) | on queue")
    );
    assert_eq!(
        trace.kinds(),
        [("command_buffer", 4), ("dispatch", 4), ("label", 3)]
    );
}

#[test]
fn past_the_limit_on_open_labels_the_outermost_are_dropped_and_counted_with_one_warning() {
    for lab in both_drivers() {
        let (run, trace) = record(&lab, &["labels_piled_up", &(OPEN_LABELS + 3).to_string()]);
        assert_eq!(trace.missing(), [("lost: too many open labels", 6)]);
        let labels = ("label", 2 * OPEN_LABELS + 1);
        assert_eq!(
            trace.kinds(),
            [("command_buffer", 3), ("dispatch", 3), labels]
        );
        assert_eq!([trace.named("2").len(), trace.named("3").len()], [0, 2]);
        assert!(trace.outline().ends_with(" after(tidy(step))"));
        let warning = "stages were lost (too many open labels); the trace has the count";
        assert_eq!(
            run.messages().iter().filter(|it| **it == warning).count(),
            1,
            "{run}"
        );
    }
}

#[test]
fn long_names_are_cut_bad_bytes_are_replaced_and_empty_names_are_none() {
    for lab in both_drivers() {
        let (_, trace) = record_whole(&lab, &["odd_names", &NAME_BYTES.to_string()]);
        let names: Vec<_> = trace.slices.iter().map(|it| it.name.as_str()).collect();
        let given = [
            "a".repeat(NAME_BYTES),
            "b".repeat(NAME_BYTES) + "…",
            "€".repeat(NAME_BYTES / 3) + "…",
            "caf\u{fffd}".into(),
        ];
        assert_eq!(
            names[..12],
            given.each_ref().map(|name| [name.as_str(); 3]).concat()
        );
        assert_eq!(names[12..14], ["CommandBuffer", "Label"]);
        assert!(is_derived(names[14]), "{names:?}");
    }
}

fn is_derived(name: &str) -> bool {
    name.strip_prefix("Dispatch ")
        .is_some_and(|hash| hash.len() == 8)
}

#[test]
fn null_names_are_none() {
    let (_, trace) = record_whole(&simulated(), &["null_labels"]);
    let kernel = &super::dispatches(&trace)[0].name;
    assert!(is_derived(kernel), "{kernel}");
    assert_eq!(
        trace.outline(),
        format!("CommandBuffer(Label({kernel})) | Label")
    );
}

/// Keeping the names would take 7 MB.
#[test]
fn a_fresh_name_for_everything_in_every_frame_leaves_memory_flat() {
    const FRAMES: usize = 600;
    const ALLOWANCE: usize = 2 << 20;
    for lab in both_drivers() {
        let workload = ["fresh_names", &FRAMES.to_string(), &ALLOWANCE.to_string()];
        let (run, trace) = record_whole(&lab, &workload);
        let growth: usize = run.fact("growth");
        assert!(growth <= ALLOWANCE, "the heap grew by {growth} bytes");
        let mut numbers: Vec<usize> = trace
            .slices
            .iter()
            .map(|it| it.name.parse().unwrap())
            .collect();
        numbers.sort_unstable();
        assert!(numbers.into_iter().eq(0..FRAMES * 50));
    }
}

/// A buffer's time is its submit. That of what it uses is its recording.
#[test]
fn each_slice_has_the_name_of_its_time() {
    for lab in both_drivers() {
        let (_, trace) = record_whole(&lab, &["renamed"]);
        assert_eq!(
            trace.outline(),
            "old(first shadow) renamed(first shadow) new(second light)"
        );
    }
}

#[test]
fn a_reused_handle_does_not_inherit_a_name() {
    let mut reused = [false; 2];
    for lab in both_drivers() {
        let (run, trace) = record_whole(&lab, &["handles_reused"]);
        let derived = &trace.slices[3].name;
        assert!(is_derived(derived), "{derived}");
        let pair = |it| format!("buffer {it}(kernel {it}) CommandBuffer({derived})");
        assert_eq!(
            trace.outline(),
            Vec::from_iter((0..40).step_by(2).map(pair)).join(" ")
        );
        let handles: Vec<[u64; 2]> = run.facts("handles");
        for (kind, reused) in reused.iter_mut().enumerate() {
            *reused |= BTreeSet::from_iter(handles.iter().map(|it| it[kind])).len() < 40;
        }
    }
    assert_eq!(reused, [true; 2], "no driver reused a handle");
}

#[test]
fn debug_utils_fetched_through_the_instance_are_seen() {
    for lab in both_drivers() {
        let (_, trace) = record_whole(&lab, &["fetched_by_instance"]);
        assert_eq!(
            trace.outline(),
            "work(in buffer(named)) after(step) | on queue"
        );
    }
}

#[test]
fn debug_markers_label_and_name_too() {
    let (_, trace) = record_whole(&simulated(), &["marker_names"]);
    assert_eq!(trace.outline(), "work(marked(named))");
}
