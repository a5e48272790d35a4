//! Every device appears, on tracks of its own.

use ash::vk;
use integration_tests::harness::{Lab, Trace, packets};
use sim_driver::{Card, Extension};

use super::buffers_by_track;
use crate::devices::{both_drivers, record, record_whole, simulated};

fn tracks(trace: &Trace) -> Vec<Vec<&str>> {
    buffers_by_track(trace).into_values().collect()
}

#[test]
fn an_instance_outlives_another() {
    for lab in both_drivers() {
        let (_, trace) = record_whole(&lab, &["two_instances", "0"]);
        assert_eq!(tracks(&trace), [&["first"][..], &["second"; 2]]);
    }
}

#[test]
fn a_device_outlives_another_of_its_instance() {
    for lab in both_drivers() {
        let (_, trace) = record_whole(&lab, &["two_devices"]);
        assert_eq!(tracks(&trace), [&["first"; 2][..], &["CommandBuffer"]]);
    }
}

#[test]
fn five_instances_in_turn_all_appear() {
    for lab in both_drivers() {
        let (_, trace) = record_whole(&lab, &["five_in_turn"]);
        assert_eq!(tracks(&trace), [["1"], ["2"], ["3"], ["4"], ["5"]]);
    }
}

#[test]
fn identical_cards_differ_in_track_and_id_with_or_without_a_pci_address() {
    for (lacking, endings) in [
        (&[][..], ["at 03:00.0", "at 0a:00.0"]),
        (
            &[Extension::PciBusInfo],
            ["Sim Discrete", "Sim Discrete #2"],
        ),
    ] {
        let lab = Lab::simulated(Card::twins().map(|card| card.without(lacking)));
        let (_, trace) = record_whole(&lab, &["two_instances", "1"]);
        for (name, ending) in ["first", "second"].into_iter().zip(endings) {
            assert!(
                trace
                    .named(name)
                    .iter()
                    .all(|it| it.track.ends_with(ending)),
                "{trace:?}"
            );
        }
        let events = packets(&trace.path).into_iter();
        let mut ids =
            Vec::from_iter(events.filter_map(|it| it.number("gpu_render_stage_event.gpu_id")));
        ids.sort_unstable();
        let mut stages = Vec::from_iter(ids.chunk_by(|a, b| a == b).map(<[_]>::len));
        stages.sort_unstable();
        assert_eq!(stages, [2, 4]);
    }
}

#[test]
fn a_lost_device_keeps_its_earlier_slices_and_counts_its_pending_ones() {
    let (run, trace) = record(&simulated(), &["device_lost"]);
    assert_eq!(
        run.facts::<i32>("error"),
        [vk::Result::ERROR_DEVICE_LOST.as_raw(); 2]
    );
    assert_eq!(trace.outline(), "before(step) | after(step)");
    assert_eq!(trace.missing(), [("lost: device lost", 2)]);
}
