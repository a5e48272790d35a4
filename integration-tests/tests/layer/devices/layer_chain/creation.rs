//! What we add to an instance or a device does not show, and breaks nothing.

use std::collections::BTreeSet;

use ash::vk;
use integration_tests::harness::{Lab, Running, built, source_of};
use sim_driver::{Card, Extension};

use crate::devices::{run_without_layer, simulated};

const UNKNOWN: &str = "1999999000";

/// Runs `features` with and without the layer, and returns the features that the layer added
/// for timing. It must also add those of counters.
#[track_caller]
fn features_added(card: Card, minor_version: &str, chain: &[&str]) -> Vec<String> {
    let lab = Lab::simulated([card.clone()]);
    let workload = ["features", minor_version, &chain.join(" ")];
    run_without_layer(&lab, &workload);
    let flags = ["--counter-features"];
    let (_, trace) = lab.recorded(&flags, &[&[&*built("workload")], &workload[..]].concat());
    let families = card.families.iter();
    let copies = families
        .filter(|it| it.flags.contains(vk::QueueFlags::TRANSFER))
        .count();
    let untimed: u64 = trace.missing().iter().map(|(_, stages)| stages).sum();
    assert_eq!(
        trace.slices.len() + untimed as usize,
        2 * copies,
        "{trace:?}"
    );

    let [alone, mut with_us] = lab.truth().devices.try_into().unwrap();
    with_us.chain.retain(|tag| alone.chain.contains(tag));
    let programs = |chain: Vec<i32>| {
        let loaders = vk::StructureType::LOADER_DEVICE_CREATE_INFO.as_raw();
        Vec::from_iter(chain.into_iter().filter(|&tag| tag != loaders))
    };
    assert_eq!(programs(with_us.chain), programs(alone.chain));
    assert!(
        alone
            .features
            .iter()
            .all(|it| with_us.features.contains(it))
    );
    with_us.features.retain(|it| !alone.features.contains(it));
    let for_counters = |name: &mut String| name.contains("Statistics") || name.contains("Counter");
    let for_counters = Vec::from_iter(with_us.features.extract_if(.., for_counters));
    let is_hidden = chain.starts_with(&[UNKNOWN, "base"]);
    let statistics = for_counters.contains(&"pipelineStatisticsQuery".into());
    let hardware = for_counters.contains(&"performanceCounterQueryPools".into());
    assert_eq!(
        (statistics, hardware),
        (!is_hidden, card.has(Extension::PerformanceQuery))
    );
    // Without the feature, a transfer-only queue has to wait for another to reset its queries.
    let timed = copies - usize::from(with_us.features.is_empty());
    let expected = vec!["work(CopyBuffer)"; timed].join(" | ");
    assert!(trace.outline().starts_with(&expected), "{trace:?}");
    with_us.features
}

#[test]
fn a_vulkan_1_0_program_with_no_features_is_traced() {
    assert_eq!(
        features_added(Card::discrete(), "0", &[]),
        ["hostQueryReset"]
    );
    assert_eq!(features_added(Card::minimal(), "0", &[]), [""; 0]);
    let (_, trace) = Lab::default().recorded(&[], &[&built("workload"), "features", "0", ""]);
    assert_eq!(trace.outline(), "work(CopyBuffer)");
}

#[test]
fn read_only_features_are_changed_in_a_copy_and_unknown_structures_arrive() {
    for (version, chain) in [
        ("2", &["base", "1.1", "1.2", UNKNOWN][..]),
        ("1", &["base", "reset", UNKNOWN]),
        ("3", &[UNKNOWN, "base"]),
    ] {
        assert_eq!(
            features_added(Card::discrete(), version, chain),
            ["hostQueryReset"]
        );
    }
    let workload = [&built("workload"), "features", "2", "base 1.1 1.2"];
    assert_eq!(
        Lab::default().recorded(&[], &workload).1.outline(),
        "work(CopyBuffer)"
    );
}

#[test]
fn a_feature_behind_an_unknown_structure_is_done_without() {
    assert_eq!(
        features_added(Card::discrete(), "2", &[UNKNOWN, "1.2"]),
        [""; 0]
    );
}

#[test]
fn a_feature_that_the_card_lacks_is_not_asked_for_whatever_its_version() {
    let card = Card::discrete().without(&[Extension::HostQueryReset]);
    assert_eq!(features_added(card, "3", &["1.2"]), [""; 0]);
}

#[test]
fn a_driver_that_refuses_our_additions_gets_the_programs_own_arguments() {
    let card = Card {
        broken_extensions: Extension::CALIBRATION.into(),
        ..Card::discrete()
    };
    let lab = Lab::simulated([card]);
    let workload = [&built("workload"), "five_dispatches"];
    Running::start(lab.bare(&workload)).finish_cleanly();
    let (run, trace) = lab.recorded(&["--counter-features"], &workload);
    run.assert_says("the driver refused the extensions and features that we add");
    assert_eq!(trace.outline(), "work(outer(middle(inner(a b c d e))))");
    let [alone, with_us] = lab.truth().devices.try_into().unwrap();
    assert_eq!(
        (with_us.extensions, with_us.features),
        (alone.extensions, alone.features)
    );
}

/// Every word in the source of `ash` and in our tables that looks like a command's name.
fn command_names() -> BTreeSet<String> {
    let files = [
        ("ash", "src/tables.rs"),
        ("ash", "src/extensions_generated.rs"),
        ("stagelight", "src/vulkan/generated/commands.rs"),
    ];
    let sources = files
        .map(|(package, file)| std::fs::read_to_string(source_of(package).join(file)).unwrap());
    let words = sources
        .iter()
        .flat_map(|it| it.split(|c: char| !c.is_ascii_alphanumeric()));
    let is_command = |word: &&str| {
        word.strip_prefix("vk")
            .is_some_and(|it| it.starts_with(char::is_uppercase))
    };
    words.filter(is_command).map(String::from).collect()
}

#[track_caller]
fn assert_same_commands_found(lab: &Lab) {
    let names = Vec::from_iter(command_names());
    assert!(names.len() > 650, "only {} names", names.len());
    std::fs::write(lab.path("commands"), names.join("\n")).unwrap();
    for version in ["0", "1", "3"] {
        let workload = [&built("workload"), "commands_found", version];
        let [alone, with_us] = [lab.bare(&workload), lab.record(&[], &workload)].map(|command| {
            // Not cleanly: validation may object to asking a device for an instance's commands.
            let run = Running::start(command).finish();
            assert!(run.status.success(), "{}", run.stderr);
            BTreeSet::from_iter(run.facts::<String>("found"))
        });
        assert!(alone.contains("device vkCmdDispatch"));
        let (gained, lost) = (&with_us - &alone, &alone - &with_us);
        assert!(
            gained.is_empty() && lost.is_empty(),
            "1.{version}: gained {gained:?}, lost {lost:?}"
        );
    }
    assert_eq!(lab.trace().outline(), "work(step)");
}

#[test]
fn the_same_commands_are_null_with_and_without_us() {
    assert_same_commands_found(&simulated());
    assert_same_commands_found(&Lab::default());
    assert_same_commands_found(&Lab::default().with_validation(false));
}
