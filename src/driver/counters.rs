//! Asks a physical device what it can count.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, FromBytesUntilNulError};
use std::ptr::null_mut;

use ash::vk;
use rustc_hash::FxHashMap;
use stagelight_format::counters::{
    BackEnd, Counter, DeviceCounters, Scope, Unit, ValueType, statistics,
};
use stagelight_format::timeline::clean_name;

use crate::ffi::cast;
use crate::instance::{COUNTER_PASSES, ENUMERATE_COUNTERS};
use crate::physical_device::PhysicalDevice;

type EnumerateCounters = vk::PFN_vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR;

/// Leaves room for more statistics.
const FIRST_HARDWARE_ID: u32 = 100;

/// A physical device's counters, and the driver's word on which of them go together.
pub struct CounterProbe {
    /// The counters that the device offers.
    pub catalogue: DeviceCounters,
    physical: vk::PhysicalDevice,
    count_passes: Option<vk::PFN_vkGetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR>,
    /// This maps each queue family's hardware counters from our ids to the driver's indices.
    ids: Vec<FxHashMap<u32, u32>>,
}

impl CounterProbe {
    /// Lists the device's counters of these back ends.
    ///
    /// # Safety
    /// The instance of `physical` outlives the result.
    pub unsafe fn new(physical: &PhysicalDevice, back_ends: &[BackEnd]) -> Self {
        let families_for = |work| -> Vec<u32> {
            let all = (0..).zip(&physical.families);
            let able = all.filter(|(_, family)| family.queue_flags.contains(work));
            able.map(|(index, _)| index).collect()
        };
        let mut counters = Vec::new();
        if back_ends.contains(&BackEnd::Statistics)
            && physical.features.pipeline_statistics_query != vk::FALSE
        {
            counters = statistics::counters(
                &families_for(vk::QueueFlags::GRAPHICS),
                &families_for(vk::QueueFlags::COMPUTE),
            );
        }
        let mut probe = Self {
            catalogue: DeviceCounters {
                device: physical.identity.name.clone(),
                gpu_id: physical.identity.gpu_id(),
                counters,
                no_hardware_counters: None,
                missing_sensors: Vec::new(),
            },
            physical: physical.handle,
            count_passes: None,
            ids: Vec::new(),
        };
        if back_ends.contains(&BackEnd::Hardware)
            && physical.performance_queries
            && let Some(enumerate) = physical.instance.command(ENUMERATE_COUNTERS)
            && let Some(count_passes) = physical.instance.command(COUNTER_PASSES)
        {
            // SAFETY: each function is cast to the type of the name that it was found by.
            let (enumerate, count_passes) = unsafe { (cast(enumerate), cast(count_passes)) };
            probe.count_passes = Some(count_passes);
            // SAFETY: a device with the feature has its extension, and this is its number of
            // families.
            unsafe { probe.add_hardware(enumerate, physical.families.len() as u32) };
        }
        let mut listed = probe.catalogue.counters.iter();
        if !listed.any(|counter| counter.back_end == BackEnd::Hardware) {
            let reason = crate::quirks::why_no_hardware_counters(physical);
            probe.catalogue.no_hardware_counters = Some(reason.into());
        }
        probe
    }

    /// # Safety
    /// The device has the extension, and that many queue families.
    unsafe fn add_hardware(&mut self, enumerate: EnumerateCounters, families: u32) {
        // Families share a counter if they give it the same UUID and name. This maps those to the
        // counter's position in the catalogue.
        let mut known = HashMap::new();
        let names = self
            .catalogue
            .counters
            .iter()
            .map(|counter| counter.name.clone());
        let mut names = HashSet::from_iter(names);
        for family in 0..families {
            let mut indices_by_id = FxHashMap::default();
            // SAFETY: the caller guarantees that the device has the extension and this family.
            let listed = unsafe { list_counters(enumerate, self.physical, family) };
            for (driver_index, (counter, about)) in (0..).zip(listed) {
                let key = (counter.uuid, about.name_as_c_str().ok().map(CStr::to_owned));
                let position = known.get(&key).copied().or_else(|| {
                    let id = FIRST_HARDWARE_ID + known.len() as u32;
                    let mut described = describe(id, &counter, &about)?;
                    described.name = unused_name(described.name, &mut names);
                    let position = self.catalogue.counters.len();
                    self.catalogue.counters.push(described);
                    known.insert(key, position);
                    Some(position)
                });
                let Some(position) = position else {
                    continue;
                };
                let counter = &mut self.catalogue.counters[position];
                if !counter.queue_families.contains(&family) {
                    counter.queue_families.push(family);
                    indices_by_id.insert(counter.id, driver_index);
                }
            }
            self.ids.push(indices_by_id);
        }
    }

    /// Returns the driver's indices for those of the counters with these ids that `family` has.
    pub fn indices(&self, family: u32, ids: &[u32]) -> Vec<u32> {
        let index = |id| self.ids.get(family as usize)?.get(id).copied();
        ids.iter().filter_map(index).collect()
    }

    /// How many passes the driver needs for the counters with these ids, on the queue family that
    /// needs most. Statistics need none of their own, so the answer is at least 1.
    pub fn passes(&self, ids: &[u32]) -> u32 {
        let on_family = |family| {
            let indices = self.indices(family, ids);
            let count_passes = self.count_passes.filter(|_| !indices.is_empty())?;
            let info = vk::QueryPoolPerformanceCreateInfoKHR::default()
                .queue_family_index(family)
                .counter_indices(&indices);
            let mut passes = 0;
            // SAFETY: the instance lives, as promised, and the indices are the family's.
            unsafe { count_passes(self.physical, &info, &mut passes) };
            // No pass at all can only mean that the driver cannot collect them.
            Some(if passes == 0 { u32::MAX } else { passes })
        };
        let families = 0..self.ids.len() as u32;
        families.filter_map(on_family).max().unwrap_or(1)
    }
}

/// `taken` is in lower case.
fn unused_name(name: String, taken: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|nth| format!("{name} #{nth}"));
    let mut names = std::iter::once(name.clone()).chain(numbered);
    let free = names.find(|name| taken.insert(name.to_lowercase()));
    free.unwrap_or_default()
}

/// # Safety
/// The arguments suit the function.
unsafe fn list_counters(
    enumerate: EnumerateCounters,
    physical: vk::PhysicalDevice,
    family: u32,
) -> impl Iterator<
    Item = (
        vk::PerformanceCounterKHR<'static>,
        vk::PerformanceCounterDescriptionKHR<'static>,
    ),
> {
    let mut count = 0;
    // SAFETY: with null arrays, the driver writes only the count.
    let result = unsafe { enumerate(physical, family, &mut count, null_mut(), null_mut()) };
    if result != vk::Result::SUCCESS {
        count = 0;
    }
    let mut counters = vec![Default::default(); count as usize];
    let mut about = vec![Default::default(); count as usize];
    if count > 0 {
        // SAFETY: both arrays have room for `count` items.
        let result = unsafe {
            enumerate(
                physical,
                family,
                &mut count,
                counters.as_mut_ptr(),
                about.as_mut_ptr(),
            )
        };
        if !matches!(result, vk::Result::SUCCESS | vk::Result::INCOMPLETE) {
            count = 0;
        }
    }
    counters.into_iter().zip(about).take(count as usize)
}

/// `None` if its scope or storage is newer than we are.
fn describe(
    id: u32,
    counter: &vk::PerformanceCounterKHR,
    about: &vk::PerformanceCounterDescriptionKHR,
) -> Option<Counter> {
    use vk::{
        PerformanceCounterScopeKHR as VkScope, PerformanceCounterStorageKHR as VkStorage,
        PerformanceCounterUnitKHR as VkUnit,
    };
    let text = |text: Result<&CStr, FromBytesUntilNulError>| {
        let text = clean_name(text.unwrap_or_default().to_bytes());
        Some(text.trim().to_owned()).filter(|text| !text.is_empty())
    };
    let unit = match counter.unit {
        VkUnit::PERCENTAGE => Unit::Percent,
        VkUnit::NANOSECONDS => Unit::Nanoseconds,
        VkUnit::BYTES => Unit::Bytes,
        VkUnit::BYTES_PER_SECOND => Unit::BytesPerSecond,
        VkUnit::KELVIN => Unit::Kelvin,
        VkUnit::WATTS => Unit::Watts,
        VkUnit::VOLTS => Unit::Volts,
        VkUnit::AMPS => Unit::Amperes,
        VkUnit::HERTZ => Unit::Hertz,
        VkUnit::CYCLES => Unit::Cycles,
        _ => Unit::Count,
    };
    let value_type = match counter.storage {
        VkStorage::INT32 => ValueType::Int32,
        VkStorage::INT64 => ValueType::Int64,
        VkStorage::UINT32 => ValueType::Uint32,
        VkStorage::UINT64 => ValueType::Uint64,
        VkStorage::FLOAT32 => ValueType::Float32,
        VkStorage::FLOAT64 => ValueType::Float64,
        _ => return None,
    };
    let scope = match counter.scope {
        VkScope::COMMAND => Scope::Command,
        VkScope::RENDER_PASS => Scope::RenderPass,
        VkScope::COMMAND_BUFFER => Scope::CommandBuffer,
        _ => return None,
    };
    Some(Counter {
        id,
        name: text(about.name_as_c_str()).unwrap_or_else(|| format!("counter {id}")),
        group: text(about.category_as_c_str()).unwrap_or_else(|| "hardware".into()),
        description: text(about.description_as_c_str()).unwrap_or_default(),
        unit,
        value_type,
        scope,
        back_end: BackEnd::Hardware,
        // A fraction without a unit is usually a ratio, such as instructions per cycle.
        sums: unit.sums() && !(unit == Unit::Count && value_type.is_float()),
        queue_families: Vec::new(),
    })
}
