//! Makes a document of a report.

use std::cmp::Reverse;

use super::chart::{Chart, Curves, Ink, Mark, Quantity, describe_gauge};
use super::html::Html;
use super::markdown::Markdown;
use super::{Block, Document, Icicle, MOST_PARTS, Phrase, Section, fit, note_on};
use crate::compare::{FrameTimes, Gauge, Timeline};
use crate::frames::SlowFrame;
use crate::output::report::frames::{self, MOST_ROWS, longest_first};
use crate::output::report::{self, counters, memory, sensors};
use crate::output::table::Table;
use crate::output::{Layout, shaders, tree};
use crate::report::{FrameReport, QueueReport, Report, StageReport, StageRows};
use crate::select::Filter;
use crate::text::{self, count, time};
use crate::trace::{About, Cause, Trace};

/// The conclusions name so many of a queue's largest stages.
const LARGEST_STAGES: usize = 3;

impl<R: StageRows> Report<R> {
    /// Returns the page that `stagelight report --format html` prints. It needs no other file, and
    /// stays under 2 MB. `trace` and `filter` must be those that the report was made from.
    pub fn to_html(&self, title: &str, trace: &Trace, filter: &Filter, layout: Layout) -> String {
        fit::write::<Html>(&document(self, title, trace, filter, layout))
    }

    /// Returns the words and tables of [`Self::to_html`] as Markdown that fits a comment on GitHub.
    pub fn to_markdown(
        &self,
        title: &str,
        trace: &Trace,
        filter: &Filter,
        layout: Layout,
    ) -> String {
        fit::write::<Markdown>(&document(self, title, trace, filter, layout))
    }
}

fn document<R: StageRows>(
    report: &Report<R>,
    title: &str,
    trace: &Trace,
    filter: &Filter,
    layout: Layout,
) -> Document {
    let (warnings, mut notes) = report::warnings_and_notes(report, trace);
    notes.extend(note_on(filter));
    let author = Author {
        report,
        trace,
        layout,
        timeline: Timeline::of(trace, filter, trace.ruler_start()),
    };
    Document {
        title: Phrase::default().words("Stagelight report: ").name(title),
        warnings,
        notes,
        conclusions: author.conclusions(),
        sections: vec![
            author.frames(),
            author.stages(),
            author.shaders(),
            author.idle_gaps(),
            author.memory(),
            author.sensors(),
        ],
    }
}

struct Author<'a, R> {
    report: &'a Report<R>,
    trace: &'a Trace,
    layout: Layout,
    timeline: Timeline,
}

impl<R: StageRows> Author<'_, R> {
    /// Puts the tracks with the most frames first, because a splash screen matters least.
    fn tracks(&self) -> Vec<(&FrameReport, &FrameTimes)> {
        let mut tracks = Vec::from_iter(self.report.frames.iter().zip(&self.timeline.frames));
        tracks.sort_by_key(|(track, _)| Reverse(track.durations.count));
        tracks
    }

    fn queues(&self) -> Vec<&QueueReport<R>> {
        let mut queues = Vec::from_iter(&self.report.queues);
        queues.sort_by_key(|queue| Reverse(queue.busy));
        queues
    }

    fn conclusions(&self) -> Vec<Phrase> {
        let report = self.report;
        let mut conclusions = Vec::new();
        for (track, _) in self.tracks().into_iter().take(MOST_PARTS) {
            let phrase = Phrase::default().name(&track.name).words(": ");
            let mut phrase = phrase.strong(frames::counts(track, report.slowness));
            if frames::frame_times(track).is_some() {
                let [p50, p99] = [track.durations.p50, track.durations.p99].map(time);
                let causes = frames::shares_of_causes(track);
                phrase = phrase.words(format!(", p50 {p50}, p99 {p99}. Overall: {causes}."));
            }
            conclusions.push(phrase);
            conclusions.extend(longest_first(track).first().map(|frame| {
                let at = self.trace.on_ruler(frame.start);
                Phrase::default()
                    .words(format!(
                        "Its longest slow frame is number {}, at {at}, with ",
                        frame.frame
                    ))
                    .strong(time(frame.duration))
                    .words(": ")
                    .name(frame.explanation())
            }));
        }
        conclusions.extend(
            self.queues()
                .into_iter()
                .take(MOST_PARTS)
                .map(largest_stages),
        );
        if report.queues.is_empty() {
            conclusions.push(Phrase::default().words("There is no GPU render stage to show."));
        }
        let stalls = || report.compiles.iter().flat_map(|process| &process.stalls);
        conclusions.extend(stalls().map(|stall| stall.duration).max().map(|longest| {
            Phrase::default()
                .strong(count(stalls().count() as u64, "compile stall"))
                .words(format!(", the longest of {}.", time(longest)))
        }));
        let peaks = report.memory.iter().filter(|peak| peak.heap.is_none());
        conclusions.extend(peaks.max_by_key(|peak| peak.bytes).map(|peak| {
            Phrase::default()
                .words("The device memory of ")
                .name(peak.process.to_string())
                .words(" peaks at ")
                .strong(text::bytes(peak.bytes))
                .words(".")
        }));
        if report.about != About::default() {
            conclusions.push(
                Phrase::default()
                    .words("Recorded: ")
                    .name(report.about.to_string()),
            );
        }
        conclusions
    }

    fn frames(&self) -> Section {
        let mut section = Section::new("Frames");
        section.parts(self.tracks(), |section, (track, times)| {
            section.subheading(frames::title(track));
            let counts = frames::counts(track, self.report.slowness);
            let figures = [counts].into_iter().chain(frames::frame_times(track));
            section.paragraph(Vec::from_iter(figures).join("; "));
            section.chart(self.frame_chart(track, times));
            section.table(frames::slow_frames(track, self.trace, self.layout));
            section.chart(Chart::histogram(
                &[(Ink::New, &times.histogram)],
                Vec::new(),
            ));
            section.table(counters::of_frames(track, &self.report.counters));
        });
        section
    }

    /// Marks the frames that the table lists, and the longest of the others in each stretch.
    fn frame_chart(&self, track: &FrameReport, times: &FrameTimes) -> Option<Chart> {
        let point = |frame: &&SlowFrame| {
            let start = self.timeline.place(frame.start);
            (start, frame.duration as f64)
        };
        let mut marked = longest_first(track);
        marked.truncate(MOST_ROWS);
        let listed = marked.len();
        for frame in self.timeline.thin_marks(track.slow.iter(), point) {
            if !marked[..listed]
                .iter()
                .any(|&known| std::ptr::eq(known, frame))
            {
                marked.push(frame);
            }
        }
        let mark = |(index, frame): (usize, &&SlowFrame)| Mark {
            point: point(frame),
            ink: Ink::Cause(frame.verdict),
            label: (index < listed).then(|| frame.frame.to_string()),
            tooltip: format!(
                "frame {}, {}: {}",
                frame.frame,
                time(frame.duration),
                frame.explanation()
            ),
        };
        let causes = Cause::ALL.iter().copied();
        let causes = causes.filter(|&cause| marked.iter().any(|frame| frame.verdict == cause));
        let mut caption = String::from("Frame time");
        if marked.len() < track.slow.len() {
            let (marked, slow) = (marked.len(), track.slow.len());
            caption += &format!(
                ", with marks on {marked} of {slow} slow frames: the longest of each stretch"
            );
        }
        let curves = Curves {
            time: self.timeline.time.clone(),
            quantity: Quantity::Time,
            curves: vec![(Ink::New, times.points.clone())],
            marks: marked.iter().enumerate().map(mark).collect(),
        };
        let legend = causes.map(|cause| (Ink::Cause(cause), cause.verdict()));
        Chart::over_time(caption, legend.collect(), curves)
    }

    fn stages(&self) -> Section {
        let mut section = Section::new("GPU time");
        let most = self.layout.most_rows();
        section.parts(self.queues(), |section, queue| {
            section.subheading(report::queue_title(queue));
            section.paragraph(report::queue_load(queue));
            section.blocks.push(Block::Icicle(Icicle::of(&queue.tree)));
            section.table(if self.layout.flat {
                report::flat_table(queue, most)
            } else {
                Table::of_tree(report::tree_lines(&queue.tree, most), queue.tree.len())
            });
            let counted = queue.stages.rows().filter(|row| !row.counters.is_empty());
            let rows = Vec::from_iter(counted);
            let listed: Vec<&StageReport> = rows.iter().take(most).map(AsRef::as_ref).collect();
            let table = counters::of_stages(&listed, &self.report.counters);
            section.table(table.leaving_out(rows.len() - listed.len()));
        });
        section
    }

    fn shaders(&self) -> Section {
        let mut section = Section::new("Shaders");
        let pipelines = &self.report.pipelines;
        let most = self.layout.top.unwrap_or(shaders::HOTTEST);
        let listed = &pipelines[..pipelines.len().min(most)];
        let rows = listed.iter().map(|row| {
            let names = [row.hash.clone(), row.title.clone()];
            names.into_iter().chain(shaders::time_cells(row.time))
        });
        let table = Table::new(["hash", "pipeline", "GPU time", "count"], 2, rows);
        section.table(table.leaving_out(pipelines.len() - listed.len()));
        if listed.iter().any(|row| shaders::is_of_passes(row.time)) {
            section.paragraph(shaders::IN_PASSES.trim_end().into());
        }
        section.parts(&self.report.compiles, |section, compiles| {
            section.subheading(format!("Compiles · {}", compiles.process));
            section.paragraph(frames::compile_counts(compiles));
            section.table(frames::stalls(compiles, self.trace, self.layout));
        });
        section
    }

    fn idle_gaps(&self) -> Section {
        let mut section = Section::new("Longest idle gaps");
        let processes = self
            .report
            .idle_gaps
            .chunk_by(|a, b| a.process == b.process);
        section.parts(processes, |section, gaps| {
            section.subheading(&gaps[0].process);
            section.table(frames::idle_gaps(gaps, self.trace, self.layout));
        });
        section
    }

    fn memory(&self) -> Section {
        let mut section = Section::new("Memory");
        let gauges = self.timeline.gauges.iter();
        section.parts(
            gauges.filter(|gauge| gauge.sensor.is_none()),
            |section, gauge| {
                section.chart(self.gauge_chart(gauge));
            },
        );
        section.table(memory::peaks(&self.report.memory, self.trace));
        section.table(memory::budgets(&self.report.budgets, self.trace));
        section.parts(&self.report.memory_at_peak, |section, census| {
            section.subheading(format!("At the peak · {}", census.process));
            section.paragraph(memory::totals(census));
            section.table(memory::largest(census));
        });
        section
    }

    fn sensors(&self) -> Section {
        let mut section = Section::new("Clocks and other sensors");
        let gauges = self.timeline.gauges.iter();
        section.parts(
            gauges.filter(|gauge| gauge.sensor.is_some()),
            |section, gauge| {
                section.chart(self.gauge_chart(gauge));
            },
        );
        section.parts(
            sensors::tables(&self.report.sensors),
            |section, (owner, table)| {
                section.subheading(owner);
                section.table(table);
            },
        );
        section
    }

    fn gauge_chart(&self, gauge: &Gauge) -> Option<Chart> {
        let (name, quantity) = describe_gauge(gauge.sensor);
        let curves = Curves {
            time: self.timeline.time.clone(),
            quantity,
            curves: vec![(Ink::New, gauge.points.clone())],
            marks: Vec::new(),
        };
        Chart::over_time(format!("{name} · {}", gauge.owner), Vec::new(), curves)
    }
}

fn largest_stages<R>(queue: &QueueReport<R>) -> Phrase {
    let load = report::queue_load(queue);
    let mut phrase = Phrase::default()
        .name(&queue.name)
        .words(format!(": {load}"));
    let outermost = queue.tree.iter().filter(|row| row.depth == 0);
    for (index, row) in outermost.take(LARGEST_STAGES).enumerate() {
        phrase = phrase
            .words(if index == 0 { ". Largest: " } else { ", " })
            .name(tree::name_with_hash(&row.stage, row.pipeline.as_deref()))
            .words(" ")
            .strong(text::share(row.share_of_parent));
    }
    phrase.words(".")
}
