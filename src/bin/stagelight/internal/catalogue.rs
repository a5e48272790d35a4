//! Lists what each device's driver can count, and what its card's sensors can tell.

use stagelight_driver::inspect::Vulkan;
use stagelight_format::counters::sensors::{self, Sensors};
use stagelight_format::counters::{Catalogue, Device, DeviceCounters, PlannedIds, Selection, plan};
use stagelight_format::timeline::GpuIdentity;
use stagelight_sampler::{Card, Roots};

/// The catalogue has the drivers' plans for `selection`.
pub fn catalogue(vulkan: &Vulkan, selection: &Selection) -> Catalogue {
    // Those who want other counters must not pay for NVML.
    let tries_sensors = selection.is_empty() || !Sensors::selected_by(selection).is_empty();
    Catalogue::new(vulkan.counters(|gpu, listing, passes| {
        let mut listing = listing.clone();
        add_sensors(&mut listing, gpu, tries_sensors);
        let selected = selection.resolve(&listing.counters).counters;
        Device {
            plan: PlannedIds::of(&plan(&selected, |ids| passes(ids) == 1), true),
            listing,
        }
    }))
}

fn add_sensors(listing: &mut DeviceCounters, gpu: &GpuIdentity, tries_them: bool) {
    let roots = Roots::from_environment(|name| std::env::var_os(name));
    // A software device has no card, and lacks nothing.
    let card = match Card::find(gpu, &roots) {
        Ok(card) => card,
        Err(cause) => {
            return listing
                .missing_sensors
                .extend(gpu.pci.map(|_| format!("no sensors: {cause}")));
        }
    };
    let missing = if tries_them {
        card.missing()
    } else {
        Vec::new()
    };
    let mut counters = card.counters();
    counters.retain(|counter| missing.iter().all(|(sensor, _)| sensor.id() != counter.id));
    listing.counters.extend(counters);
    listing.counters.sort_by_key(|counter| counter.id);
    listing.missing_sensors = sensors::say_missing(missing);
}
