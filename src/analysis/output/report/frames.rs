//! Writes a report's sections on frames, idle gaps and compile stalls.

use std::cmp::Reverse;

use crate::frames::{PACED, Slowness};
use crate::output::rows_left_out;
use crate::report::{CompileReport, FrameReport, IdleGap};
use crate::text::{self, count, printable, table_lines, time};
use crate::trace::{Cause, Trace};

/// A table lists no more slow frames or stalls than this. JSON has them all.
pub const MOST_ROWS: usize = 10;
/// A cause with a smaller share is not worth naming.
const LEAST_SHARE: f64 = 0.01;

pub fn track_section(report: &FrameReport, trace: &Trace, slowness: Slowness) -> String {
    let (title, counts) = (printable(&title(report)), counts(report, slowness));
    let Some(times) = frame_times(report) else {
        return format!("{title}\n{counts}\n");
    };
    format!(
        "{title}\n{counts}\n{times}\noverall: {}\n{}",
        shares_of_causes(report),
        slow_frames(report, trace),
    )
}

pub fn title(report: &FrameReport) -> String {
    format!("{} · {} · {}", report.gpu, report.name, report.process)
}

pub fn counts(report: &FrameReport, slowness: Slowness) -> String {
    let times = &report.durations;
    let mut counts = format!(
        "{}, {}",
        count(times.count, "frame"),
        count(report.stutters, "stutter")
    );
    if let Some(threshold) = slowness.threshold {
        let over = report
            .slow
            .iter()
            .filter(|frame| frame.duration > threshold);
        counts += &format!(", {} over {}", over.count(), time(threshold));
    }
    if report.partial > 0 {
        counts += &format!(", {} partial", report.partial);
    }
    counts
}

/// Returns `None` if every frame is partial.
pub fn frame_times(report: &FrameReport) -> Option<String> {
    let times = &report.durations;
    let [mean, p50, p95, p99, max] =
        [times.mean, times.p50, times.p95, times.p99, times.max].map(time);
    (report.partial != times.count)
        .then(|| format!("mean {mean}, p50 {p50}, p95 {p95}, p99 {p99}, max {max}"))
}

pub fn shares_of_causes(report: &FrameReport) -> String {
    let share_of = |time: u64| time as f64 / report.spent.total().max(1) as f64;
    let share = |cause: Cause| share_of(report.spent[cause]);
    let mut causes = Cause::ALL.to_vec();
    causes.retain(|&cause| cause == report.verdict || share(cause) >= LEAST_SHARE);
    causes.sort_by_key(|&cause| Reverse(report.spent[cause]));
    let describe = |cause: Cause| {
        let verdict = if cause == Cause::Cpu && report.paced {
            PACED
        } else {
            cause.verdict()
        };
        let parts = report.cpu.filter(|_| cause == Cause::Cpu).map(|parts| {
            let [running, not_running] =
                [parts.running, parts.not_running].map(|part| text::share(share_of(part)));
            format!(" (running {running}, not running {not_running})")
        });
        format!(
            "{verdict} {}{}",
            text::share(share(cause)),
            parts.unwrap_or_default()
        )
    };
    causes
        .into_iter()
        .map(describe)
        .collect::<Vec<_>>()
        .join(", ")
}

fn slow_frames(report: &FrameReport, trace: &Trace) -> String {
    let mut frames: Vec<_> = report.slow.iter().collect();
    frames.sort_by_key(|frame| Reverse(frame.duration));
    let rows = frames.into_iter().map(|frame| {
        let cells = [
            frame.frame.to_string(),
            since_start(trace, frame.start),
            time(frame.duration),
            frame.usual.map_or("-".into(), time),
        ];
        (cells, frame.explanation())
    });
    table_with_remarks(["frame", "at", "time", "usual"], "verdict", rows)
}

/// The gaps are those of one process.
pub fn gaps_section(gaps: &[IdleGap], trace: &Trace) -> String {
    let rows = gaps.iter().map(|gap| {
        let functions = Vec::from_iter(gap.functions.iter().map(ToString::to_string)).join(", ");
        (
            [since_start(trace, gap.start), time(gap.duration)],
            functions,
        )
    });
    let process = printable(&gaps[0].process.to_string());
    format!(
        "Longest idle gaps · {process}{}",
        table_with_remarks(["at", "time"], "spent in", rows)
    )
}

pub fn compiles_section(report: &CompileReport, trace: &Trace) -> String {
    let rows = report.stalls.iter().map(|stall| {
        let cells = [since_start(trace, stall.start), time(stall.duration)];
        (cells, stall.to_string())
    });
    format!(
        "Compiles · {}\n{} in {}, {}\n{}",
        printable(&report.process.to_string()),
        count(report.count, "call"),
        time(report.total),
        count(report.stalls.len() as u64, "stall"),
        table_with_remarks(["at", "time"], "stall", rows),
    )
}

/// Counts from the first stage, as `--from` and `--to` do.
pub fn since_start(trace: &Trace, moment: u64) -> String {
    let start = trace.span().start;
    if trace.queues().is_empty() {
        format!("ts {moment}")
    } else if moment >= start {
        time(moment - start)
    } else {
        format!("-{}", time(start - moment))
    }
}

/// A remark is too long for a column, so it follows its row without being aligned.
fn table_with_remarks<const N: usize>(
    heading: [&str; N],
    heading_of_remarks: &str,
    rows: impl ExactSizeIterator<Item = ([String; N], String)>,
) -> String {
    let left_out = rows.len().saturating_sub(MOST_ROWS);
    let (rows, mut remarks): (Vec<_>, Vec<_>) = rows.take(MOST_ROWS).unzip();
    if rows.is_empty() {
        return String::new();
    }
    remarks.insert(0, heading_of_remarks.into());
    let mut section = String::from("\n");
    for (line, remark) in table_lines(heading, 0, rows).into_iter().zip(remarks) {
        section += &format!("{line}  {}\n", printable(&remark));
    }
    section + &rows_left_out(left_out)
}
