//! Counters as Perfetto's `GpuCounterDescriptor`, for tracks and for the data source itself.

use std::collections::BTreeMap;
use std::fmt::Display;

use xxhash_rust::xxh3::xxh3_64;

use super::fields::{CounterGroup, CounterList, CounterSpec, DataSource, Group, Measure};
use super::wire::Encoder;
use crate::counters::{BackEnd, Counter, Unit, statistics};

/// The service hangs up on a producer whose message passes 128 KiB.
const LONGEST_ADVERTISEMENT: usize = 96 << 10;

/// What the process's devices offer.
#[derive(Default)]
pub struct Advertisement(BTreeMap<(u32, String), Counter>);

impl Advertisement {
    /// Returns whether any counter was new.
    pub fn add(&mut self, counters: Vec<Counter>) -> bool {
        let before = self.0.len();
        let keyed = counters
            .into_iter()
            .map(|it| ((it.id, it.name.clone()), it));
        self.0.extend(keyed);
        self.0.len() > before
    }

    /// Fields of a `DataSourceDescriptor`. Too long a list loses its descriptions, then its end.
    pub fn encode(&self) -> Vec<u8> {
        let mut counters = Vec::from_iter(self.0.values().cloned());
        loop {
            let mut fields = Encoder::default();
            fields.message(DataSource::GpuCounterDescriptor, |list| {
                let entries = counters.iter().map(|it| (it.id, &it.name, it));
                describe(list, entries);
                list.uint(CounterList::SupportsInstrumentedSampling, true);
                list.uint(CounterList::SupportsCounterNames, true);
                list.uint(CounterList::SupportsCounterNameGlobs, true);
            });
            if fields.bytes().len() <= LONGEST_ADVERTISEMENT {
                return fields.bytes().into();
            }
            match counters.iter().all(|it| it.description.is_empty()) {
                true => counters.truncate(counters.len() * 7 / 8),
                false => counters.iter_mut().for_each(|it| it.description.clear()),
            }
        }
    }
}

/// An encoded `GpuCounterDescriptor`, for the tracks that `record` adds when it joins passes.
pub fn descriptor_of(entries: Vec<(u32, String, &Counter)>) -> Vec<u8> {
    let mut list = Encoder::default();
    describe(&mut list, entries.into_iter());
    list.bytes().into()
}

/// Lists counters, each under the id and name that come with it.
pub fn describe<'a>(
    list: &mut Encoder,
    entries: impl Iterator<Item = (u32, impl Display, &'a Counter)>,
) {
    let mut groups: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
    for (id, name, counter) in entries {
        groups.entry(&counter.group).or_default().push(id);
        list.message(CounterList::Specs, |spec| {
            spec.uint(CounterSpec::CounterId, id);
            spec.formatted(CounterSpec::Name, name);
            spec.text(CounterSpec::Description, &counter.description);
            if let Some(measure) = measure(counter.unit) {
                spec.uint(CounterSpec::NumeratorUnits, measure as u32);
            }
            if counter.unit == Unit::BytesPerSecond {
                spec.uint(CounterSpec::DenominatorUnits, Measure::Second as u32);
            }
            spec.uint(CounterSpec::Groups, broad_group(counter) as u32);
        });
    }
    for (name, ids) in groups {
        list.message(CounterList::CounterGroups, |group| {
            // The same in every process, and clear of Perfetto's own groups.
            let id = xxh3_64(name.as_bytes()) as u32 >> 2 | 1 << 30;
            group.uint(CounterGroup::GroupId, id);
            group.text(CounterGroup::Name, name);
            for id in ids {
                group.uint(CounterGroup::CounterIds, id);
            }
        });
    }
}

fn measure(unit: Unit) -> Option<Measure> {
    Some(match unit {
        Unit::Count | Unit::Cycles => return None,
        Unit::Vertices => Measure::Vertex,
        Unit::Primitives => Measure::Primitive,
        Unit::Fragments => Measure::Fragment,
        Unit::Percent => Measure::Percent,
        Unit::Nanoseconds => Measure::Nanosecond,
        Unit::Bytes | Unit::BytesPerSecond => Measure::Byte,
        Unit::Kelvin => Measure::Kelvin,
        Unit::Watts => Measure::Watt,
        Unit::Volts => Measure::Volt,
        Unit::Amperes => Measure::Ampere,
        Unit::Hertz => Measure::Hertz,
    })
}

/// One of the few groups that every version of Perfetto knows.
fn broad_group(counter: &Counter) -> Group {
    match counter.unit {
        _ if counter.id == statistics::COMPUTE_INVOCATIONS => Group::Compute,
        Unit::Primitives => Group::Primitives,
        Unit::Fragments => Group::Fragments,
        _ if counter.back_end == BackEnd::Statistics => Group::Vertices,
        Unit::Bytes | Unit::BytesPerSecond => Group::Memory,
        Unit::Kelvin | Unit::Watts | Unit::Volts | Unit::Amperes | Unit::Hertz => Group::System,
        _ => Group::Unclassified,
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
