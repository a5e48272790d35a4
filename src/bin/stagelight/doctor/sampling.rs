//! Whether the cards' sensors can be read, and the program's stacks sampled.

use stagelight_analysis::text::count;
use stagelight_format::counters::{BackEnd, Selection};
use stagelight_stacks::Sampler;

use super::{Diagnosis, Trouble};
use crate::counters::survey::survey;

pub fn examine_sensors(diagnosis: &mut Diagnosis) {
    const SUBJECT: &str = "sensors";
    if diagnosis
        .devices
        .iter()
        .all(|device| device.pci_address.is_none())
    {
        return;
    }
    let devices = match survey(&Selection::default()) {
        Ok(catalogue) => catalogue.devices,
        Err(error) => {
            return diagnosis.note(
                SUBJECT,
                Trouble::new(format!("{error:#}"), "see `stagelight counters`"),
            );
        }
    };
    for listing in devices.into_iter().map(|device| device.listing) {
        let name = &listing.device;
        let sensors = listing
            .counters
            .iter()
            .filter(|counter| counter.back_end == BackEnd::Sampled);
        if let found @ 1.. = sensors.count() {
            diagnosis.ok(
                SUBJECT,
                format!("{name} has {}", count(found as u64, "sensor")),
            );
        }
        if !listing.missing_sensors.is_empty() {
            let lines = listing
                .missing_sensors
                .iter()
                .map(|missing| format!("{name} has {missing}"));
            let remedy =
                "traces go without them; a container needs /sys, or NVIDIA's `utility` capability";
            diagnosis.note(
                SUBJECT,
                Trouble::new(Vec::from_iter(lines).join("\n"), remedy),
            );
        }
    }
}

pub fn examine_stacks(diagnosis: &mut Diagnosis) {
    const SUBJECT: &str = "stacks";
    match Sampler::check() {
        Ok(()) => diagnosis.ok(SUBJECT, "`record --stacks` may sample"),
        Err(refusal) => {
            let cause = format!("`record --stacks` cannot sample: {refusal}");
            diagnosis.note(SUBJECT, Trouble::new(cause, refusal.remedy()));
        }
    }
}
