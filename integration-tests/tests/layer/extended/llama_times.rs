//! Our dispatch times against those that llama.cpp takes itself.
//!
//! It writes one timestamp after each operation, so its intervals hold our slices, and also the
//! barriers and idle time before them. That makes the comparison hold on a machine of any speed.

use integration_tests::harness::{Driver, Lab, Running, Slice, Trace};

use super::catalogue::LLAMA;

/// The start of an operation's name in its log, and of the names of the kernels that it runs.
const OPERATIONS: [(&str, &[&str]); 7] = [
    ("MUL_MAT", &["mul_mat_vec"]),
    ("FLASH_ATTN", &["flash_attn", "fa_split_k_reduce"]),
    ("RMS_NORM", &["rms_norm"]),
    ("ROPE", &["rope"]),
    ("GLU", &["swiglu"]),
    ("GET_ROWS", &["get_rows"]),
    ("SET_ROWS", &["set_rows"]),
];

/// The log has six significant digits.
const ROUNDING: f64 = 1.000_01;

/// The calls and microseconds in a line such as `ROPE: 2 x 132.543 us = 265.087 us`.
fn logged(line: &str) -> (usize, f64) {
    let (_, figures) = line.rsplit_once(": ").unwrap();
    let words: Vec<_> = figures.split(' ').collect();
    (words[0].parse().unwrap(), words[5].parse().unwrap())
}

fn microseconds<'a>(slices: impl Iterator<Item = &'a Slice>) -> f64 {
    slices.map(Slice::duration).sum::<u64>() as f64 / 1000.0
}

#[test]
fn each_operation_that_llama_times_holds_our_dispatches() {
    let (lab, words) = (Lab::on(Driver::NewLavapipe), (LLAMA.words)());
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let mut command = lab.record(&[], &words);
    (LLAMA.environment)(&mut command).env("GGML_VK_PERF_LOGGER", "1");
    let (log, trace) = (Running::start(command).finish_cleanly().stderr, lab.trace());

    println!("\noperation   calls  llama.cpp µs  our µs");
    for (operation, kernels) in OPERATIONS {
        let lines = log.lines().filter(|line| line.starts_with(operation));
        let (calls, times): (Vec<_>, Vec<_>) = lines.map(logged).unzip();
        let (calls, theirs): (usize, f64) = (calls.iter().sum(), times.iter().sum());
        let runs = |slice: &&Slice| kernels.iter().any(|it| slice.name.starts_with(it));
        let dispatches = trace.slices.iter().filter(runs);
        let ours = microseconds(dispatches.clone());
        println!("{operation:12}{calls:5}{theirs:14.0}{ours:8.0}");
        assert_eq!(dispatches.count(), calls * kernels.len(), "{operation}");
        assert!(0.0 < ours && ours <= theirs * ROUNDING, "{operation}");
    }

    assert_graphs_agree(&log, &trace);
}

/// Its total for a graph is at least our dispatches, and at most the time to the next graph.
fn assert_graphs_agree(log: &str, trace: &Trace) {
    let totals = log.lines().filter_map(|line| {
        let total = line.strip_prefix("Total time: ")?.strip_suffix(" us.")?;
        total.parse::<f64>().ok()
    });
    let labels = trace.named("ggml_backend_vk_graph_compute");
    assert_eq!(totals.clone().count(), labels.len());
    for (index, (label, theirs)) in labels.iter().zip(totals).enumerate() {
        // It opens a queue label for each graph and closes none, so each lasts until the next.
        assert_eq!(label.details["unfinished"], "true");
        let end = label.end;
        let in_graph =
            |slice: &&Slice| slice.kind == "dispatch" && (label.start..end).contains(&slice.start);
        let least = microseconds(trace.slices.iter().filter(in_graph));
        let most = (end - label.start) as f64 / 1000.0;
        assert!(
            least <= theirs * ROUNDING && theirs <= most * ROUNDING,
            "graph {index}: {theirs} is not within {least} to {most}"
        );
    }
}
