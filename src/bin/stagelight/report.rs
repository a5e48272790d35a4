//! `stagelight report`.

use std::path::PathBuf;

use anyhow::Result;
use stagelight::analysis::format::{printable, share, time};
use stagelight::analysis::{QueueReport, Report, StageReport};

use crate::table::table;
use crate::traces::{self, Filters};

/// Show where the GPU time went
#[derive(clap::Args)]
#[command(after_help = "Example:\n  stagelight report cube.pftrace --kind render_pass --from 1s")]
pub struct Arguments {
    /// A Perfetto trace with GPU render stages, or an AMD .atp file
    file: PathBuf,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Table,
    Json,
    Csv,
}

pub fn report(arguments: Arguments) -> Result<u8> {
    let filter = arguments.filters.filter()?;
    let trace = traces::read(&arguments.file)?;
    let report = Report::new(&trace, &filter);
    if arguments.format != Format::Table {
        traces::warn_of_faults(&arguments.file, &trace);
    }
    traces::print(&match arguments.format {
        Format::Table => as_table(&report),
        Format::Json => traces::json("report", &report)?,
        Format::Csv => as_csv(&report)?,
    })?;
    match (trace.queues(), &report.queues[..]) {
        ([], _) => crate::say("the trace holds no GPU render stages"),
        (_, []) => crate::say("no stage passes the filters"),
        _ => {}
    }
    Ok(0)
}

/// In the order of the columns.
fn times(row: &StageReport) -> [u64; 7] {
    let it = &row.durations;
    [
        it.total,
        row.self_time,
        it.mean,
        it.p50,
        it.p95,
        it.p99,
        it.max,
    ]
}

fn as_table(report: &Report) -> String {
    let line = |prefix, text: &String| format!("{prefix}: {}\n", printable(text));
    let mut preface: String = report
        .integrity
        .faults()
        .iter()
        .map(|it| line("warning", it))
        .collect();
    preface.extend(report.integrity.notes().iter().map(|it| line("note", it)));
    let sections = std::iter::once(preface).chain(report.queues.iter().map(queue_table));
    sections
        .filter(|it| !it.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

fn queue_table(queue: &QueueReport) -> String {
    let process = queue
        .process
        .iter()
        .cloned()
        .chain(queue.pid.map(|pid| pid.to_string()));
    let title = [
        queue.gpu.clone(),
        queue.name.clone(),
        process.collect::<Vec<_>>().join(" "),
    ];
    let title: Vec<_> = title.into_iter().filter(|part| !part.is_empty()).collect();
    let utilisation = share(queue.busy as f64 / (queue.busy + queue.idle).max(1) as f64);
    let row = |row: &StageReport| {
        let it = &row.durations;
        let [total, own, mean, p50, p95, p99, max] = times(row).map(time);
        [
            row.stage.name.clone(),
            row.stage.kind.into(),
            it.count.to_string(),
            total,
            own,
            mean,
            p50,
            p95,
            p99,
            max,
            share(row.share),
        ]
    };
    let heading = [
        "stage", "kind", "count", "total", "self", "mean", "p50", "p95", "p99", "max", "share",
    ];
    format!(
        "{}\nbusy {} ({utilisation}), idle {}\n\n{}",
        printable(&title.join(" · ")),
        time(queue.busy),
        time(queue.idle),
        table(heading, 2, queue.stages.iter().map(row)),
    )
}

fn as_csv(report: &Report) -> Result<String> {
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(
        "gpu gpu_id queue process pid queue_busy_ns queue_idle_ns stage kind count total_ns self_ns \
         mean_ns p50_ns p95_ns p99_ns max_ns share"
            .split(' '),
    )?;
    for queue in &report.queues {
        let process = inert(queue.process.as_deref().unwrap_or_default());
        let place = (
            inert(&queue.gpu),
            queue.gpu_id,
            inert(&queue.name),
            process,
            queue.pid,
            queue.busy,
            queue.idle,
        );
        for row in &queue.stages {
            let it = &row.durations;
            let figures = (it.count, times(row));
            csv.serialize((
                &place,
                inert(&row.stage.name),
                row.stage.kind,
                figures,
                format!("{:.6}", row.share),
            ))?;
        }
    }
    Ok(String::from_utf8(csv.into_inner()?)?)
}

/// Text that a spreadsheet will not take for a formula, even if it splits cells at semicolons.
fn inert(text: &str) -> String {
    let defuse = |part: &str| {
        let start = part.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        match start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
            true => format!("'{part}"),
            false => part.to_owned(),
        }
    };
    printable(text)
        .split(';')
        .map(defuse)
        .collect::<Vec<_>>()
        .join(";")
}
