//! The GPU id in traces, on simulated cards at known PCI addresses.

use integration_tests::harness::{Lab, built, packets};
use sim_driver::Card;

#[test]
fn every_stage_carries_the_hash_of_its_cards_pci_address() {
    for (domain, bus, device_id, expected, shown) in [
        (0, 3, 29631, -727763331, "at 03:00.0"),
        (0, 10, 29772, 385622755, "at 0a:00.0"),
        (1, 193, 5567, 871377024, "at 0001:c1:00.0"),
    ] {
        let mut card = Card::discrete();
        (card.pci.domain, card.pci.bus, card.device_id) = (domain, bus, device_id);
        let lab = Lab::simulated([card]);
        let (_, trace) = lab.recorded(&[], &[&built("workload"), "five_dispatches"]);
        let events = packets(&trace.path).into_iter();
        let ids: Vec<_> = events
            .filter_map(|it| it.number("gpu_render_stage_event.gpu_id"))
            .collect();
        assert_eq!(ids, [expected; 9]);
        assert!(
            trace.slices[0].track.ends_with(shown),
            "{}",
            trace.slices[0].track
        );
    }
}
