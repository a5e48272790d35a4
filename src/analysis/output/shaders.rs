//! Writes lists of pipelines as tables or as JSON.

use std::collections::BTreeSet;

use stagelight_format::shaders::{INSTRUCTIONS, REGISTERS, SPILLS};

use crate::json;
use crate::report::{PipelineReport, PipelineTime, ShaderReport, TimedPipeline};
use crate::text::{self, printable, table, table_lines};
use crate::trace::Pipeline;

/// A report lists this many pipelines.
pub const HOTTEST: usize = 10;
/// A list of no more pipelines than this gives all that is known of each.
const FEW: usize = 3;
pub const IN_PASSES: &str =
    "≤ marks the time of whole passes; record with --level draw to time each draw\n";

impl ShaderReport<'_> {
    /// Returns the table that `stagelight shaders` prints.
    pub fn to_table(&self) -> String {
        let has_statistics = self
            .pipelines
            .iter()
            .any(|timed| !timed.pipeline.executables.is_empty());
        let mut heading = vec!["hash", "stages", "GPU time", "count", "SPIR-V", "compile"];
        if has_statistics {
            heading.extend([REGISTERS.name, SPILLS.name, INSTRUCTIONS.name]);
        }
        let rows = self.pipelines.iter().map(|timed| {
            let cells = cells(timed).into_iter().take(heading.len());
            (cells.collect(), timed.pipeline.title())
        });
        let mut sections = vec![named_table(&heading, 2, rows)];
        if self.pipelines.iter().any(|timed| is_of_passes(timed.time)) {
            sections[0] += IN_PASSES;
        }
        if self.pipelines.len() <= FEW {
            sections.extend(self.pipelines.iter().map(|timed| details(timed.pipeline)));
        }
        sections.join("\n")
    }

    /// Returns the JSON that `stagelight shaders --format json` prints.
    pub fn to_json(&self) -> String {
        json::own_document("shaders", 1, self)
    }
}

/// Returns a report's section on pipelines, or nothing if it has none.
pub fn hottest(pipelines: &[PipelineReport]) -> String {
    if pipelines.is_empty() {
        return String::new();
    }
    let listed = &pipelines[..pipelines.len().min(HOTTEST)];
    let rows = listed.iter().map(|row| {
        let cells = [row.hash.clone()].into_iter().chain(time_cells(row.time));
        (cells.collect(), row.title.as_str())
    });
    let mut section = named_table(&["hash", "GPU time", "count"], 1, rows);
    if pipelines.len() > HOTTEST {
        section += &format!(
            "and {} more, which `stagelight shaders` lists\n",
            pipelines.len() - HOTTEST
        );
    }
    if listed.iter().any(|row| is_of_passes(row.time)) {
        section += IN_PASSES;
    }
    section
}

/// Each row has a pipeline's title after its figures.
fn named_table<'a>(
    heading: &[&str],
    text_columns: usize,
    rows: impl Iterator<Item = (Vec<String>, &'a str)>,
) -> String {
    let (cells, titles): (Vec<_>, Vec<_>) = rows.unzip();
    let lines = table_lines(heading, text_columns, cells);
    let titles = ["pipeline"].into_iter().chain(titles);
    let line = |(figures, title)| {
        format!("{figures}  {}", printable(title))
            .trim_end()
            .to_owned()
            + "\n"
    };
    lines.into_iter().zip(titles).map(line).collect()
}

pub fn is_of_passes(time: PipelineTime) -> bool {
    time.gpu.is_none() && time.passes.is_some()
}

fn or_dash(cell: Option<String>) -> String {
    cell.unwrap_or_else(|| "-".into())
}

pub fn time_cells(time: PipelineTime) -> [String; 2] {
    let of_passes = time.passes.map(|time| format!("≤ {}", text::time(time)));
    [
        time.gpu.map(text::time).or(of_passes),
        time.gpu.map(|_| time.count.to_string()),
    ]
    .map(or_dash)
}

fn cells(TimedPipeline { pipeline, time }: &TimedPipeline) -> Vec<String> {
    let mut stages: Vec<_> = pipeline
        .shaders
        .iter()
        .map(|shader| &*shader.stage)
        .collect();
    stages.dedup();
    let sizes = pipeline
        .shaders
        .iter()
        .filter_map(|shader| shader.spirv_bytes);
    let statistic = |name: &str, combine: fn(f64, f64) -> f64| {
        let values = pipeline
            .executables
            .iter()
            .filter_map(|executable| executable.statistics.get(name));
        values.copied().reduce(combine).map(text::number)
    };
    let figures = [
        sizes.reduce(u64::saturating_add).map(text::bytes),
        pipeline.compile_time.map(text::time),
        statistic(REGISTERS.name, f64::max),
        statistic(SPILLS.name, |sum, value| sum + value),
        statistic(INSTRUCTIONS.name, |sum, value| sum + value),
    ];
    let names = [pipeline.short_hash(), stages.join("+")].into_iter();
    names
        .chain(time_cells(*time))
        .chain(figures.map(or_dash))
        .collect()
}

fn details(pipeline: &Pipeline) -> String {
    let mut text = String::new();
    for shader in &pipeline.shaders {
        let origin = shader.file.iter().chain([&shader.entry_point]);
        let origin = Vec::from_iter(origin.map(String::as_str)).join(", ");
        let resources = Some(shader.resources.join(", ")).filter(|list| !list.is_empty());
        let resources = resources.map_or(String::new(), |list| format!(", with {list}"));
        let line = format!(
            "{} {}: {origin}{resources}",
            pipeline.short_hash(),
            shader.stage
        );
        text += &(printable(&line) + "\n");
    }
    let parts = pipeline.parts();
    let names: BTreeSet<_> = parts.values().flat_map(|figures| figures.keys()).collect();
    let row = |name: &String| {
        let values = parts
            .values()
            .map(|figures| figures.get(name).copied().map(text::number));
        Vec::from_iter([name.clone()].into_iter().chain(values.map(or_dash)))
    };
    let heading = ["statistic"]
        .into_iter()
        .chain(parts.keys().map(String::as_str));
    text + "\n" + &table(heading, 1, names.into_iter().map(row))
}
