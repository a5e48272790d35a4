//! Writes a report's sections on frames, idle gaps and compile stalls.

use std::cmp::Reverse;

use crate::frames::{PACED, SlowFrame, Slowness};
use crate::output::Layout;
use crate::output::table::Table;
use crate::report::{CompileReport, FrameReport, IdleGap};
use crate::text::{self, count, printable, time};
use crate::trace::{Cause, Trace};

/// A table lists so many slow frames or stalls, unless its layout says otherwise.
pub const MOST_ROWS: usize = 10;
/// A cause with a smaller share is not worth naming.
const LEAST_SHARE: f64 = 0.01;

pub fn track_section(
    report: &FrameReport,
    trace: &Trace,
    slowness: Slowness,
    layout: Layout,
) -> String {
    let (title, counts) = (printable(&title(report)), counts(report, slowness));
    let Some(times) = frame_times(report) else {
        return format!("{title}\n{counts}\n");
    };
    format!(
        "{title}\n{counts}\n{times}\noverall: {}\n{}",
        shares_of_causes(report),
        after_blank_line(&slow_frames(report, trace, layout)),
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

pub fn longest_first(track: &FrameReport) -> Vec<&SlowFrame> {
    let mut frames = Vec::from_iter(&track.slow);
    frames.sort_by_key(|frame| Reverse(frame.duration));
    frames
}

pub fn slow_frames(report: &FrameReport, trace: &Trace, layout: Layout) -> Table {
    let rows = longest_first(report).into_iter().map(|frame| {
        [
            frame.frame.to_string(),
            trace.on_ruler(frame.start),
            time(frame.duration),
            frame.usual.map_or("-".into(), time),
            frame.explanation(),
        ]
    });
    ending_in_text(["frame", "at", "time", "usual", "verdict"], rows, layout)
}

/// The gaps are those of one process.
pub fn gaps_section(gaps: &[IdleGap], trace: &Trace, layout: Layout) -> String {
    let process = printable(&gaps[0].process.to_string());
    let table = after_blank_line(&idle_gaps(gaps, trace, layout));
    format!("Longest idle gaps · {process}{table}")
}

pub fn idle_gaps(gaps: &[IdleGap], trace: &Trace, layout: Layout) -> Table {
    let rows = gaps.iter().map(|gap| {
        let functions = Vec::from_iter(gap.functions.iter().map(ToString::to_string)).join(", ");
        [trace.on_ruler(gap.start), time(gap.duration), functions]
    });
    ending_in_text(["at", "time", "spent in"], rows, layout)
}

pub fn compiles_section(report: &CompileReport, trace: &Trace, layout: Layout) -> String {
    format!(
        "Compiles · {}\n{}\n{}",
        printable(&report.process.to_string()),
        compile_counts(report),
        after_blank_line(&stalls(report, trace, layout)),
    )
}

pub fn compile_counts(report: &CompileReport) -> String {
    let (calls, stalls) = (
        count(report.count, "call"),
        count(report.stalls.len() as u64, "stall"),
    );
    format!("{calls} in {}, {stalls}", time(report.total))
}

pub fn stalls(report: &CompileReport, trace: &Trace, layout: Layout) -> Table {
    let rows = (report.stalls.iter()).map(|stall| {
        [
            trace.on_ruler(stall.start),
            time(stall.duration),
            stall.to_string(),
        ]
    });
    ending_in_text(["at", "time", "stall"], rows, layout)
}

fn ending_in_text<const N: usize>(
    heading: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
    layout: Layout,
) -> Table {
    let most = layout.top.unwrap_or(MOST_ROWS);
    Table {
        ends_in_text: true,
        left_out: rows.len().saturating_sub(most),
        ..Table::new(heading, 0, rows.take(most))
    }
}

fn after_blank_line(table: &Table) -> String {
    if table.is_empty() {
        return String::new();
    }
    format!("\n{}", table.to_text())
}
