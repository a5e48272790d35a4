//! Counters as Perfetto's `GpuCounterDescriptor`, for tracks and for the data source itself.

use std::collections::BTreeMap;

use stagelight_protos::fields::{
    DataSourceDescriptor, GpuCounterDescriptor, GpuCounterGroupSpec, GpuCounterSpec,
};
use stagelight_protos::perfetto::gpu_counter_descriptor::gpu_counter_spec::ValueDirection;
use stagelight_protos::perfetto::gpu_counter_descriptor::{GpuCounterGroup, MeasureUnit};
use xxhash_rust::xxh3::xxh3_64;

use super::wire::Encoder;
use crate::counters::{BackEnd, Counter, Unit, statistics};

/// The service hangs up on a producer whose message passes 128 KiB.
const LONGEST_ADVERTISEMENT: usize = 96 << 10;

/// Holds the counters that the process's devices offer, by id and name.
#[derive(Default)]
pub struct Advertisement(BTreeMap<(u32, String), Counter>);

impl Advertisement {
    /// Returns whether any counter was new.
    pub fn add(&mut self, counters: Vec<Counter>) -> bool {
        let before = self.0.len();
        let keyed = counters
            .into_iter()
            .map(|counter| ((counter.id, counter.name.clone()), counter));
        self.0.extend(keyed);
        self.0.len() > before
    }

    /// Returns fields of a `DataSourceDescriptor`. A list that is too long loses its descriptions,
    /// and then its end.
    pub fn encode(&self) -> Vec<u8> {
        let mut counters = Vec::from_iter(self.0.values().cloned());
        loop {
            let mut fields = Encoder::default();
            fields.message(DataSourceDescriptor::GpuCounterDescriptor, |list| {
                let entries = counters
                    .iter()
                    .map(|counter| Entry::first(counter.id, counter.name.clone(), counter));
                describe(list, &Vec::from_iter(entries));
                list.uint(GpuCounterDescriptor::SupportsInstrumentedSampling, true);
                list.uint(GpuCounterDescriptor::SupportsCounterNames, true);
                list.uint(GpuCounterDescriptor::SupportsCounterNameGlobs, true);
            });
            if fields.bytes().len() <= LONGEST_ADVERTISEMENT {
                return fields.bytes().into();
            }
            if counters
                .iter()
                .all(|counter| counter.description.is_empty())
            {
                counters.truncate(counters.len() * 7 / 8);
            }
            for counter in &mut counters {
                counter.description.clear();
            }
        }
    }
}

/// Returns an encoded `GpuCounterDescriptor`, for the tracks that `record` adds when it joins
/// passes.
pub fn descriptor_of(entries: Vec<Entry>) -> Vec<u8> {
    let mut list = Encoder::default();
    describe(&mut list, &entries);
    list.bytes().into()
}

/// Declares a counter's track under an id.
pub struct Entry<'a> {
    pub id: u32,
    pub name: String,
    pub counter: &'a Counter,
    /// The track has been declared before, under another id.
    pub is_repeat: bool,
}

impl<'a> Entry<'a> {
    pub fn first(id: u32, name: String, counter: &'a Counter) -> Self {
        Self {
            id,
            name,
            counter,
            is_repeat: false,
        }
    }
}

pub fn describe(list: &mut Encoder, entries: &[Entry]) {
    let mut groups: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
    for &Entry {
        id,
        ref name,
        counter,
        is_repeat,
    } in entries
    {
        // Readers add a row to a group for each declaration, even to group 0 if it names none, and
        // a join on that group would multiply the values. So a repeat gets a nameless group of its
        // own, clear of Perfetto's and of our named ones.
        let group = if is_repeat {
            (id % (1 << 29)) | (1 << 29)
        } else {
            groups.entry(&counter.group).or_default().push(id);
            broad_group(counter) as u32
        };
        list.message(GpuCounterDescriptor::Specs, |spec| {
            spec.uint(GpuCounterSpec::CounterId, id);
            spec.text(GpuCounterSpec::Name, name);
            spec.text(GpuCounterSpec::Description, &counter.description);
            if let Some(measure) = measure(counter.unit) {
                spec.uint(GpuCounterSpec::NumeratorUnits, measure as u32);
            }
            if counter.unit == Unit::BytesPerSecond {
                spec.uint(GpuCounterSpec::DenominatorUnits, MeasureUnit::Second as u32);
            }
            spec.uint(GpuCounterSpec::Groups, group);
            // Readers would otherwise end the track with a 0, which no sensor has read.
            if counter.back_end == BackEnd::Sampled {
                spec.uint(
                    GpuCounterSpec::ValueDirection,
                    ValueDirection::ForwardsLooking as u32,
                );
            }
        });
    }
    for (name, ids) in groups {
        list.message(GpuCounterDescriptor::CounterGroups, |group| {
            // The id is the same in every process, and clear of Perfetto's own groups.
            let id = xxh3_64(name.as_bytes()) as u32 >> 2 | 1 << 30;
            group.uint(GpuCounterGroupSpec::GroupId, id);
            group.text(GpuCounterGroupSpec::Name, name);
            for id in ids {
                group.uint(GpuCounterGroupSpec::CounterIds, id);
            }
        });
    }
}

fn measure(unit: Unit) -> Option<MeasureUnit> {
    Some(match unit {
        // The name says what is counted, and older readers would show a unit as its number.
        Unit::Count | Unit::Cycles | Unit::Vertices | Unit::Primitives | Unit::Fragments => {
            return None;
        }
        Unit::Percent => MeasureUnit::Percent,
        Unit::Nanoseconds => MeasureUnit::Nanosecond,
        Unit::Bytes | Unit::BytesPerSecond => MeasureUnit::Byte,
        Unit::Kelvin => MeasureUnit::Kelvin,
        Unit::Watts => MeasureUnit::Watt,
        Unit::Volts => MeasureUnit::Volt,
        Unit::Amperes => MeasureUnit::Ampere,
        Unit::Hertz => MeasureUnit::Hertz,
        Unit::Megahertz => MeasureUnit::Megahertz,
        Unit::Celsius => MeasureUnit::Celsius,
    })
}

/// Returns one of the few groups that every version of Perfetto knows.
fn broad_group(counter: &Counter) -> GpuCounterGroup {
    match counter.unit {
        _ if counter.back_end == BackEnd::Sampled => GpuCounterGroup::System,
        _ if counter.id == statistics::COMPUTE_INVOCATIONS => GpuCounterGroup::Compute,
        Unit::Primitives => GpuCounterGroup::Primitives,
        Unit::Fragments => GpuCounterGroup::Fragments,
        _ if counter.back_end == BackEnd::Statistics => GpuCounterGroup::Vertices,
        Unit::Bytes | Unit::BytesPerSecond => GpuCounterGroup::Memory,
        Unit::Kelvin | Unit::Watts | Unit::Volts | Unit::Amperes | Unit::Hertz => {
            GpuCounterGroup::System
        }
        _ => GpuCounterGroup::Unclassified,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thousands_of_counters_still_fit_the_services_messages() {
        let sample = statistics::counters(&[0], &[0]).remove(0);
        let counter = |id| Counter {
            id,
            name: format!("counter number {id}"),
            ..sample.clone()
        };
        let mut advertisement = Advertisement::default();
        assert!(advertisement.add((100..9000).map(counter).collect()));
        assert!(!advertisement.add(vec![counter(100)]));
        let length = advertisement.encode().len();
        assert!((LONGEST_ADVERTISEMENT * 3 / 4..=LONGEST_ADVERTISEMENT).contains(&length));
    }
}
