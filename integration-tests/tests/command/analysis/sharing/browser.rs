//! The pages as Chromium shows them.

use integration_tests::harness::{Running, tool};
use serde::Deserialize;
use stagelight_analysis::text::printable;

use super::super::assert_has;
use super::*;

#[derive(Debug, Deserialize)]
struct View {
    /// The background has this luminance, from 0 to 1.
    background: f64,
    text_contrast: f64,
    shape_contrast: f64,
    text: String,
    tags: Vec<String>,
    elements: usize,
    charts: usize,
    overflows: bool,
    /// The page made these requests, and logged these messages.
    incidents: Vec<String>,
}

/// Opens a page in both themes, checks what every page must do, and returns the dark view.
fn view(page: &str) -> View {
    let lab = lab_with(&[("page.html", page.as_bytes())]);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tools/page.mjs");
    let mut command = lab.bare(&["node", script]);
    command.arg(tool("playwright")).arg(lab.path("page.html"));
    let browser = Running::start(command).finish_cleanly();
    let [light, dark] = ["light", "dark"].map(|theme| browser.fact::<View>(theme));
    assert!(light.background > 0.9 && dark.background < 0.1);
    for view in [&light, &dark] {
        // WCAG asks for these contrasts.
        assert!(
            view.text_contrast >= 4.5 && view.shape_contrast >= 3.0,
            "{view:?}"
        );
        assert!(view.incidents.is_empty() && !view.overflows, "{view:?}");
    }
    dark
}

#[test]
fn names_are_shown_as_they_were_given() {
    let [old, new] = [2, 4].map(|time| with_names(&HOSTILE_NAMES, time));
    for line in ["report new --format html", "diff old new --format html"] {
        let view = view(&output(&old, &new, line));
        for name in HOSTILE_NAMES {
            assert_has(&view.text, &printable(name));
        }
        assert!(!view.tags.iter().any(|tag| tag == "script" || tag == "img"));
        assert_eq!(view.charts, 2);
    }
}

/// The number of elements stands for the time to open, which a busy machine would blur.
#[test]
fn an_hour_gives_the_browser_little_to_lay_out() {
    let [old, new] = [game(8).bytes(), an_hour()];
    for line in ["report new --format html", "diff old new --format html"] {
        let view = view(&output(&old, &new, line));
        assert_eq!(view.charts, 4);
        assert!(view.elements < 2000, "{}", view.elements);
    }
}
