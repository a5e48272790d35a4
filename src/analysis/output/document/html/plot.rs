//! Draws charts as SVG, with Plotters.
//!
//! Plotters has no tooltips, so the shapes that need one are added to its SVG at its coordinates.

use plotters::coord::cartesian::Cartesian2d;
use plotters::prelude::{
    ChartBuilder, ChartContext, Color, IntoDrawingArea, IntoFont, PathElement, SVGBackend,
    TRANSPARENT,
};

use super::axis::Axis;
use super::{escaped, figure, theme};
use crate::compare::Point;
use crate::output::document::chart::{Bar, Chart, Curves, Ink, Mark, Plot, Quantity};

const WIDTH: u32 = 1000;
const FRAMES_HEIGHT: u32 = 280;
const HISTOGRAM_HEIGHT: u32 = 190;
const GAUGE_HEIGHT: u32 = 140;
/// A frame that takes this many times the usual would flatten the others on a linear scale.
const LOGARITHMIC_RATIO: f64 = 8.0;
/// A bar is at least this many pixels high, so that one frame in a million shows.
const LOWEST_BAR: i32 = 2;
/// A chart of many processes has no more curves than this.
const MOST_CURVES: usize = 12;

type Context<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<Axis, Axis>>;

/// Tooltips are the bulk of a chart, so their number shrinks with the `most_rows` of tables.
pub fn chart(chart: &Chart, most_rows: usize) -> String {
    let mut caption = chart.caption.clone();
    let svg = match &chart.plot {
        Plot::Histogram(bars) => histogram(bars),
        Plot::OverTime(curves) => {
            let values = value_axis(curves);
            if values.is_logarithmic() {
                caption += " (logarithmic)";
            }
            if curves.curves.len() > MOST_CURVES || curves.marks.len() > most_rows {
                caption += "; some curves or marks are left out";
            }
            over_time(curves, values, most_rows)
        }
    };
    let label = format!(r#"<svg role="img" aria-label="{}" "#, escaped(&caption));
    let svg = svg.map(|svg| svg.replacen("<svg ", &label, 1));
    let picture = svg.unwrap_or("<p>The chart could not be drawn.</p>".into());
    figure(&caption, &chart.legend, &picture)
}

/// Draws the axes, lets `draw` add to them, and puts the SVG that it returns on top.
fn with_axes(
    height: u32,
    [x, y]: [Axis; 2],
    draw: impl FnOnce(&mut Context) -> Option<String>,
) -> Option<String> {
    let mut svg = String::new();
    let overlay = {
        let area = SVGBackend::with_string(&mut svg, (WIDTH, height)).into_drawing_area();
        let mut context = ChartBuilder::on(&area)
            .margin_top(12)
            .margin_right(28)
            .x_label_area_size(26)
            .y_label_area_size(76)
            .build_cartesian_2d(x.clone(), y.clone())
            .ok()?;
        context
            .configure_mesh()
            .light_line_style(TRANSPARENT)
            .bold_line_style(theme::colour(Ink::Grid))
            .axis_style(theme::colour(Ink::Grid))
            .label_style(
                ("sans-serif", 15)
                    .into_font()
                    .color(&theme::colour(Ink::Muted)),
            )
            .x_label_formatter(&|&tick| x.label(tick))
            .y_label_formatter(&|&tick| y.label(tick))
            .draw()
            .ok()?;
        let overlay = draw(&mut context)?;
        area.present().ok()?;
        overlay
    };
    svg.insert_str(svg.rfind("</svg>")?, &overlay);
    Some(svg)
}

fn value_axis(curves: &Curves) -> Axis {
    let points = curves.curves.iter().flat_map(|(_, points)| points);
    let marks = curves.marks.iter().map(|mark| &mark.point);
    let mut values = Vec::from_iter(points.chain(marks).map(|&(_, value)| value));
    values.sort_by(f64::total_cmp);
    let [least, usual, most] = [0, values.len() / 2, values.len().saturating_sub(1)]
        .map(|rank| values.get(rank).copied().unwrap_or(0.0));
    match curves.quantity {
        Quantity::Time if most > usual * LOGARITHMIC_RATIO => {
            Axis::logarithmic(least / 1.3..most * 1.3, Quantity::Time, 6)
        }
        Quantity::Time => Axis::linear(0.0..most * 1.08, Quantity::Time, 8),
        other => Axis::linear(least.min(0.0)..most * 1.1, other, 5),
    }
}

fn coordinates((time, value): Point) -> (f64, f64) {
    (time as f64, value)
}

fn over_time(curves: &Curves, values: Axis, most_marks: usize) -> Option<String> {
    let time = curves.time.start as f64..curves.time.end as f64;
    let height = match curves.quantity {
        Quantity::Time => FRAMES_HEIGHT,
        _ => GAUGE_HEIGHT,
    };
    let axes = [Axis::linear(time, Quantity::Time, 12), values];
    with_axes(height, axes, |context| {
        // Each side keeps its share of the curves, however many the other has.
        let sides = curves.curves.chunk_by(|(a, _), (b, _)| a == b);
        let is_crowded = curves.curves.len() > MOST_CURVES;
        let most = if is_crowded {
            MOST_CURVES / 2
        } else {
            MOST_CURVES
        };
        let opacity = if curves.curves.len() > 1 { 0.75 } else { 1.0 };
        let paths = sides
            .flat_map(|side| side.iter().take(most))
            .map(|(ink, points)| {
                let mut path = Vec::from_iter(points.iter().copied().map(coordinates));
                // A path of one point is not drawn, but one of no length is a dot.
                path.extend(path.last().copied());
                PathElement::new(path, theme::colour(*ink).mix(opacity))
            });
        context.draw_series(paths).ok()?;
        Some(marks(
            context,
            &curves.marks[..curves.marks.len().min(most_marks)],
        ))
    })
}

/// The first marks matter most, so they lie on top and get the room for labels.
fn marks(context: &Context, marks: &[Mark]) -> String {
    let mut labelled = Vec::<(i32, i32)>::new();
    let mut shapes = Vec::new();
    for mark in marks {
        let (x, y) = context.backend_coord(&coordinates(mark.point));
        let (colour, tooltip) = (theme::variable(mark.ink), escaped(&mark.tooltip));
        let mut shape = format!(
            r#"<circle class="mark" cx="{x}" cy="{y}" r="5" style="fill:{colour}"><title>{tooltip}</title></circle>"#
        );
        let is_near = |&(left, top): &(i32, i32)| (left - x).abs() < 56 && (top - y).abs() < 14;
        if let Some(label) = mark
            .label
            .as_ref()
            .filter(|_| !labelled.iter().any(is_near))
        {
            labelled.push((x, y));
            let (label, y) = (escaped(label), y - 8);
            shape += &format!(r#"<text class="mark" x="{x}" y="{y}">{label}</text>"#);
        }
        shapes.push(shape + "\n");
    }
    shapes.into_iter().rev().collect()
}

fn histogram(bars: &[Bar]) -> Option<String> {
    let shortest = bars.iter().map(|bar| bar.times.start).reduce(f64::min)?;
    let longest = bars.iter().map(|bar| bar.times.end).reduce(f64::max)?;
    let highest = bars.iter().map(|bar| bar.percent).reduce(f64::max)?;
    let axes = [
        Axis::logarithmic(shortest / 1.03..longest * 1.03, Quantity::Time, 12),
        Axis::linear(0.0..highest * 1.05, Quantity::Plain("%"), 5),
    ];
    with_axes(HISTOGRAM_HEIGHT, axes, |context| {
        let shape = |bar: &Bar| {
            let (left, top) = context.backend_coord(&(bar.times.start, bar.percent));
            let (right, bottom) = context.backend_coord(&(bar.times.end, 0.0));
            let inset = if bar.is_narrow { (right - left) / 4 } else { 0 };
            let (left, right) = (left + inset, right - inset);
            let (width, height) = ((right - left - 1).max(1), (bottom - top).max(LOWEST_BAR));
            let (top, colour) = (bottom - height, theme::variable(bar.ink));
            format!(
                "<rect x=\"{left}\" y=\"{top}\" width=\"{width}\" height=\"{height}\" \
                 style=\"fill:{colour}\"><title>{}</title></rect>\n",
                escaped(&bar.tooltip)
            )
        };
        Some(bars.iter().map(shape).collect())
    })
}
