//! Rules on the statistics of shaders.

use integration_tests::harness::Lab;

use super::{lab, record};
use crate::stagelight;

#[track_caller]
fn check(lab: &Lab, code: i32, arguments: &str, rule: &str) -> String {
    std::fs::write(lab.path("rules"), format!("[[rule]]\n{rule}")).unwrap();
    stagelight(lab, code, &format!("check --rules rules {arguments}")).stdout
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[test]
fn a_limit_names_the_shader_that_breaks_it() {
    let lab = lab();
    record(&lab, "lean", "--shader-stats", "lean");
    record(&lab, "spilling", "--shader-stats", "spilling");
    for statistic in ["'Spilled VGPRs'", "spills"] {
        let rule = format!("shader = '*'\n{statistic} = {{ max = 0 }}");
        check(&lab, 0, "lean", &rule);
        let failure = check(&lab, 1, "spilling", &rule);
        assert_has(&failure, "of the fragment shader of");
        assert_has(&failure, "is 7, above the limit of 0");
    }
    check(&lab, 0, "spilling", "shader = 'cull'\nspills.max = 0");
    let vertex = "shader = '*'\nshader_stage = 'vertex'\nregisters.max = 48";
    check(&lab, 0, "spilling", vertex);
}

#[test]
fn a_changed_shader_is_held_against_its_earlier_self_on_any_driver() {
    let lab = lab();
    record(&lab, "lean", "", "lean");
    record(&lab, "again", "", "lean 64");
    record(&lab, "spilling", "", "spilling");
    let rule = "shader = '*'\nspirv_instructions.regression.max = '0%'";
    check(&lab, 0, "lean --save-baseline saved", rule);
    for baseline in ["lean", "saved"] {
        check(&lab, 0, &format!("again --baseline {baseline}"), rule);
        let failure = check(&lab, 1, &format!("spilling --baseline {baseline}"), rule);
        let grown = failure.lines().filter(|line| line.contains("went from"));
        assert_eq!(grown.count(), 2, "{failure}");
    }
}

#[test]
fn a_limit_does_not_hold_for_want_of_a_statistic_or_a_shader() {
    let lab = lab();
    record(&lab, "plain", "", "spilling");
    record(&lab, "full", "--shader-stats", "spilling");
    for (trace, rule, remedy) in [
        ("plain", "shader = '*'\nspills.max = 0", "--shader-stats"),
        ("full", "shader = '*'\nspils.max = 0", "\"spills\""),
        ("full", "shader = 'cul'\nspills.max = 0", "\"cull\""),
    ] {
        assert_has(&check(&lab, 1, trace, rule), remedy);
    }
}
