//! What the page says and draws, read from its source.

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use stagelight_analysis::{Comparison, Filter, Layout, Profile, Report, Trace};

use super::super::assert_has;
use super::super::build::Builder;
use super::super::script::a_bit_of_everything;
use super::*;

const MOST_BYTES: usize = 2_000_000;

fn between<'a>(text: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = text
        .split_once(start)
        .unwrap_or_else(|| panic!("no {start:?}"));
    rest.split_once(end).unwrap().0
}

/// Returns the lowest and the highest value of each curve of a chart, as a reader would find them
/// from two labels of its linear axis.
fn ranges(page: &str, caption: &str, labels: [(&str, f64); 2]) -> Vec<[f64; 2]> {
    let chart = between(page, &format!("<figcaption><span>{caption}"), "</figure>");
    let [(low_y, low), (high_y, high)] = labels.map(|(label, value)| {
        let mut texts = chart
            .split("<text")
            .filter(|text| text.contains(r#"anchor="end""#));
        let text = texts.find(|text| text.contains(&format!(">\n{label}\n")));
        let text = text.unwrap_or_else(|| panic!("no label {label} in {chart}"));
        (between(text, " y=\"", "\"").parse::<f64>().unwrap(), value)
    });
    let lines = chart.lines().filter(|line| line.starts_with("<polyline"));
    let curves = lines.map(|line| Vec::from_iter(between(line, "points=\"", " \"").split(' ')));
    // The axes and their ticks are lines of two points.
    let curves = curves.filter(|points| points.len() > 2).map(|points| {
        let heights = points
            .iter()
            .map(|point| point.split_once(',').unwrap().1.parse::<f64>().unwrap());
        let values = heights.map(|y| low + (y - low_y) / (high_y - low_y) * (high - low));
        [f64::min, f64::max].map(|pick| values.clone().reduce(pick).unwrap())
    });
    curves.collect()
}

#[track_caller]
fn assert_near(found: Vec<[f64; 2]>, expected: &[[f64; 2]]) {
    let pairs = found.iter().zip(expected);
    let is_near = |(found, expected): (&[f64; 2], &[f64; 2])| {
        (0..2).all(|end| (found[end] - expected[end]).abs() < expected[1] * 0.025)
    };
    assert!(
        found.len() == expected.len() && pairs.clone().all(is_near),
        "{found:?}"
    );
}

#[test]
fn a_report_gives_warnings_then_conclusions_then_each_picture() {
    let trace = game(8).account(Subject::StagesLost, "x", 1).bytes();
    let page = output(&[], &trace, "report new --format html");
    assert_in_order(
        &page,
        &[
            "<title>Stagelight report: new</title>",
            "<strong>Warning:</strong>",
            "38 frames, 2 stutters</strong>, p50 10.0 ms, p99 50.0 ms",
            "number 26, at 0.270 s, with <strong>50.0 ms",
            "<bdi>post</bdi> <strong>100.0%",
            "peaks at <strong>192.0 MiB",
            "<title>frame 13, 30.0 ms: GPU busy +20.0 ms: &quot;blur&quot; in &quot;post&quot;",
            "<title>frame 26, 50.0 ms: held by a compile +40.0 ms",
            ": 36 frames (94.7%)</title>",
            "width:100.00%;top:0px",
            "title=\"post: 8.53 ms\"",
            "top:42px",
            "title=\"blur: 8.53 ms\"",
            "<h2>Shaders</h2>",
            "<h2>Memory</h2>",
            "<h2>Clocks and other sensors</h2>",
        ],
    );
    let frames = ranges(&page, "Frame time", [("0 ms", 0.0), ("40 ms", 40.0)]);
    assert_near(frames, &[[10.0, 50.0]]);
    let memory = ranges(&page, "Device memory", [("0 MiB", 0.0), ("200 MiB", 200.0)]);
    assert_near(memory, &[[64.0, 192.0]]);
    let clock = ranges(&page, "gpu_clock", [("0 MHz", 0.0), ("2000 MHz", 2000.0)]);
    assert_near(clock, &[[1500.0, 2400.0]]);
}

#[test]
fn a_filter_narrows_the_graphs_and_is_named() {
    let page = output(&[], &game(8).bytes(), "report new --format html --to 200ms");
    assert_has(&page, "a filter applies: to 200 ms");
    let frames = ranges(&page, "Frame time", [("0 ms", 0.0), ("20 ms", 20.0)]);
    assert_near(frames, &[[10.0, 30.0]]);
}

#[test]
fn a_diff_overlays_old_and_new() {
    let page = output(
        &game(8).bytes(),
        &game(28).bytes(),
        "diff old new --format html",
    );
    assert_in_order(
        &page,
        &[
            "old → new",
            "<bdi>Frames 0</bdi>: <strong class=\"worse\">slower</strong>, mean",
            "<bdi>blur</bdi> in <bdi>post</bdi>: <strong class=\"worse\">slower</strong>",
            "Old: 2 stutters in 38 timed frames. New: 1 stutter in 38 timed frames.",
            "<title>new frame 26, 70.0 ms: held by a compile",
            "<title>old frame 13, 30.0 ms: GPU busy",
            "<span title=\"post\">",
            "class=\"new\" style=\"width:100.0%\"",
        ],
    );
    let frames = ranges(&page, "Frame time", [("0 ms", 0.0), ("60 ms", 60.0)]);
    assert_near(frames, &[[10.0, 50.0], [30.0, 70.0]]);
    let memory = ranges(&page, "Device memory", [("0 MiB", 0.0), ("200 MiB", 200.0)]);
    assert_near(memory, &[[64.0, 192.0]; 2]);
}

#[test]
fn a_diff_of_many_runs_draws_three_and_counts_all() {
    let [mut old, mut new] = [Profile::default(), Profile::default()];
    old.add_run(&game(8).trace(), &Filter::default());
    for blur in 9..14 {
        new.add_run(&game(blur).trace(), &Filter::default());
    }
    let page = Comparison::new(&old, &new, 0.02).to_html("", &Filter::default(), Layout::default());
    assert_has(&page, "in the first 3 runs of each side");
    assert_has(&page, "New: 10 stutters in 190 timed frames.");
    let frames = ranges(&page, "Frame time", [("0 ms", 0.0), ("40 ms", 40.0)]);
    assert_near(
        frames,
        &[[10.0, 50.0], [11.0, 51.0], [12.0, 52.0], [13.0, 53.0]],
    );
}

#[test]
fn names_are_text() {
    let [old, new] = [2, 4].map(|time| with_names(&HOSTILE_NAMES, time));
    for line in ["report new --format html", "diff old new --format html"] {
        let page = output(&old, &new, line);
        for markup in ["<script", "<img", "<h1>big", "\u{202e}"] {
            assert!(!page.contains(markup), "{markup} is in {page}");
        }
        assert_has(
            &page,
            "title=\"&quot;&gt;&lt;img src=x onerror=console.log(2)&gt;",
        );
        assert_has(&page, "*bold* &amp;amp;");
        assert_has(&page, r"two\nlines\u{202e}");
    }
}

#[test]
fn an_hour_makes_a_small_page_that_keeps_every_peak() {
    let page = output(&[], &an_hour(), "report new --format html");
    assert!(page.len() < MOST_BYTES / 8, "{}", page.len());
    assert_has(&page, "<title>frame 54321, 500 ms: GPU busy");
    assert_has(&page, ": 1 frame (0.0%)</title>");
    assert_has(&page, "slow frames: the longest of each stretch");
    assert_has(&page, "more, which --top or --format json lists");
    assert_has(&page, "\n50 min\n");
    // The scale is logarithmic, so only the labelled value can be read off it.
    let frames = ranges(&page, "Frame time", [("200 ms", 200.0), ("500 ms", 500.0)]);
    assert!((frames[0][1] - 500.0).abs() < 5.0, "{frames:?}");
    let memory = ranges(&page, "Device memory", [("0 MiB", 0.0), ("800 MiB", 800.0)]);
    assert_near(memory, &[[64.0, 900.0]]);
    let clock = ranges(&page, "gpu_clock", [("0 MHz", 0.0), ("2000 MHz", 2000.0)]);
    assert_near(clock, &[[300.0, 2400.0]]);
}

#[test]
fn many_long_names_cost_rows_and_not_the_limit() {
    let [old, new] = [1, 2].map(|time| with_names(&many_long_names(), time));
    for command in ["report new", "diff old new"] {
        let page = output(&old, &new, &format!("{command} --format html --top 5000"));
        assert!(
            (MOST_BYTES / 2..MOST_BYTES).contains(&page.len()),
            "{}",
            page.len()
        );
        let table = between(
            between(&page, "<h2>GPU time", "</section>"),
            "<tbody>",
            "</tbody>",
        );
        let left_out = 1500 - table.matches("<tr>").count();
        assert!(
            page.contains(&format!("and {left_out} more, which")),
            "{left_out}"
        );
        assert!(table.contains("…</td>") && page.ends_with("</html>\n"));
    }
}

#[test]
fn queues_beyond_the_busiest_eight_are_counted() {
    let mut builder = Builder::default();
    for queue in 1..=11 {
        builder.stage(
            &format!("Compute {queue}"),
            "dispatch",
            "work",
            0,
            queue * MS,
        );
    }
    let page = output(&[], &builder.bytes(), "report new --format html");
    assert_in_order(&page, &["Compute 11 ·", "Compute 4 ·", "Left out: 3 more"]);
    assert!(!page.contains("Compute 3"));
}

/// Writes every document of a trace, and returns the pages.
fn pages_of(trace: &Trace, filter: &Filter) -> [String; 2] {
    let layout = Layout::default();
    let report = Report::new(trace, filter);
    let mut profile = Profile::default();
    profile.add_run(trace, filter);
    let comparison = Comparison::new(&profile, &profile, 0.02);
    assert!(
        report
            .to_markdown("", trace, filter, layout)
            .starts_with("###")
    );
    assert!(
        comparison
            .to_markdown("", filter, layout)
            .starts_with("###")
    );
    [
        report.to_html("", trace, filter, layout),
        comparison.to_html("", filter, layout),
    ]
}

proptest! {
    #![proptest_config(Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn a_mangled_trace_with_extreme_values_is_drawn(
        edits in prop::collection::vec(any::<(Index, u8)>(), 0..4),
        megahertz in prop_oneof![any::<f64>(), Just(1.8e19), Just(-1.8e19)],
        duration in prop_oneof![Just(0), Just(1), any::<u64>()],
        from in prop::option::of(prop_oneof![0..100 * MS, any::<u64>()]),
        to in prop::option::of(0..100 * MS),
    ) {
        static TRACE: LazyLock<Vec<u8>> = LazyLock::new(|| a_bit_of_everything().bytes());
        let mut extremes = Script::default();
        clock(&mut extremes, megahertz);
        extremes.memory(None, duration).stage("Frames 0", "frame", "Frame", 80 * MS, duration);
        let mut bytes = [TRACE.clone(), encode(&extremes.packets)].concat();
        for (place, byte) in edits {
            *place.get_mut(&mut bytes) = byte;
        }
        let mut filter = Filter::default();
        (filter.from, filter.to) = (from, to);
        if let Ok(trace) = Trace::read(&bytes[..]) {
            for page in pages_of(&trace, &filter) {
                prop_assert!(!page.contains("NaN") && !page.contains("could not be drawn"), "{page}");
            }
        }
    }
}
