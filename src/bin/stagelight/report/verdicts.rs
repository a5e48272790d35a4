//! The table's sections on frames, compile stalls and memory.

use std::cmp::Reverse;

use stagelight_analysis::text::{bytes, count, printable, share, time};
use stagelight_analysis::{
    Cause, Compile, CompileReport, FrameReport, MemoryPeak, SlowFrame, Slowness, Trace,
};

use crate::table::table;

/// JSON has them all.
const MOST_ROWS: usize = 10;

/// Since the first stage, as `--from` and `--to` count.
fn since_start(trace: &Trace, moment: u64) -> String {
    match moment.checked_sub(trace.span().start) {
        _ if trace.queues().is_empty() => format!("ts {moment}"),
        Some(since) => time(since),
        None => format!("-{}", time(trace.span().start - moment)),
    }
}

/// Words are too long for a column, so they follow each row unaligned.
fn table_with_words<const N: usize>(
    (heading, title): ([&str; N], &str),
    rows: impl ExactSizeIterator<Item = ([String; N], String)>,
) -> String {
    let more = rows.len().saturating_sub(MOST_ROWS);
    let (rows, words): (Vec<_>, Vec<_>) = rows.take(MOST_ROWS).unzip();
    if rows.is_empty() {
        return String::new();
    }
    let (columns, words) = (
        table(heading, 0, rows),
        [vec![title.into()], words].concat(),
    );
    let lines = (columns.lines().zip(words)).map(|it| format!("{}  {}\n", it.0, printable(&it.1)));
    let more = (more > 0).then(|| format!("and {more} more, which --format json lists\n"));
    format!("\n{}", String::from_iter(lines.chain(more)))
}

pub fn frames(report: &FrameReport, trace: &Trace, slowness: Slowness) -> String {
    let it = &report.durations;
    let [mean, p50, p95, p99, max] = [it.mean, it.p50, it.p95, it.p99, it.max].map(time);
    let over = slowness.threshold.map(|limit| {
        let over = report.slow.iter().filter(|it| it.duration > limit).count();
        format!(", {over} over {}", time(limit))
    });

    let part = |cause: Cause| report.spent[cause] as f64 / report.spent.total().max(1) as f64;
    let mut causes = Cause::ALL.to_vec();
    causes.retain(|&it| it == report.verdict || part(it) >= 0.01);
    causes.sort_by_key(|&it| Reverse(report.spent[it]));
    let causes = (causes.into_iter()).map(|it| format!("{} {}", it.verdict(), share(part(it))));

    let mut slow = Vec::from_iter(&report.slow);
    slow.sort_by_key(|it| Reverse(it.duration));
    let row = |it: &SlowFrame| {
        let usual = it.usual.map_or("-".into(), time);
        let at = since_start(trace, it.start);
        (
            [it.frame.to_string(), at, time(it.duration), usual],
            it.explanation(),
        )
    };
    let heading = (["frame", "at", "time", "usual"], "verdict");
    format!(
        "{}\n{}, {}{}\nmean {mean}, p50 {p50}, p95 {p95}, p99 {p99}, max {max}\noverall: {}\n{}",
        printable(&format!(
            "{} · {} · {}",
            report.gpu, report.name, report.process
        )),
        count(it.count, "frame"),
        count(report.stutters, "stutter"),
        over.unwrap_or_default(),
        Vec::from_iter(causes).join(", "),
        table_with_words(heading, slow.into_iter().map(row)),
    )
}

pub fn compiles(report: &CompileReport, trace: &Trace) -> String {
    let row = |it: &Compile| {
        (
            [since_start(trace, it.start), time(it.duration)],
            it.to_string(),
        )
    };
    format!(
        "Compiles · {}\n{} in {}, {}\n{}",
        printable(&report.process.to_string()),
        count(report.count, "call"),
        time(report.total),
        count(report.stalls.len() as u64, "stall"),
        table_with_words((["at", "time"], "stall"), report.stalls.iter().map(row)),
    )
}

pub fn memory(peaks: &[MemoryPeak], trace: &Trace) -> String {
    let row = |it: &MemoryPeak| {
        [
            it.process.to_string(),
            it.heap.clone().unwrap_or("all".into()),
            bytes(it.bytes),
            match it.time < trace.span().start {
                true => "before the first stage".into(),
                false => since_start(trace, it.time),
            },
        ]
    };
    match peaks {
        [] => String::new(),
        _ => table(
            ["memory of", "heap", "peak", "at"],
            2,
            peaks.iter().map(row),
        ),
    }
}
