//! Asks a physical device what it can count.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, FromBytesUntilNulError};

use ash::vk;
use rustc_hash::FxHashMap;
use stagelight_format::counters::{
    BackEnd, Counter, DeviceCounters, Scope, Unit, ValueType, statistics,
};
use stagelight_format::timeline::clean_name;

use crate::instance::{Card, Instance, cast};

const ENUMERATE: &CStr = c"vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR";
const PASSES: &CStr = c"vkGetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR";
/// The physical-device commands that a probe calls.
pub const QUERIES: [&CStr; 2] = [ENUMERATE, PASSES];

/// Leaves room for more statistics.
const FIRST_HARDWARE_ID: u32 = 100;

/// A physical device's counters, and the driver's word on which of them go together.
pub struct Probe {
    /// The counters that the device offers.
    pub catalogue: DeviceCounters,
    physical: vk::PhysicalDevice,
    count_passes: Option<vk::PFN_vkGetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR>,
    /// For each queue family, the driver's index of each of its hardware counters, by id.
    ids: Vec<FxHashMap<u32, u32>>,
}

impl Probe {
    /// # Safety
    /// `instance` was created through `entry` for Vulkan 1.1 or later, owns `physical`, and
    /// outlives the result.
    pub unsafe fn new(
        entry: &ash::Entry,
        instance: &ash::Instance,
        physical: vk::PhysicalDevice,
    ) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            let get_proc_addr = entry.static_fn().get_instance_proc_addr;
            let instance =
                Instance::new(get_proc_addr, instance.handle(), vk::API_VERSION_1_1, false);
            Self::of_card(&instance, physical, &instance.examine(physical), true)
        }
    }

    /// # Safety
    /// `card` describes `physical`, which belongs to `instance`, which outlives the result.
    pub(crate) unsafe fn of_card(
        instance: &Instance,
        physical: vk::PhysicalDevice,
        card: &Card,
        with_hardware: bool,
    ) -> Self {
        let families_for = |work| -> Vec<u32> {
            let all = (0..).zip(&card.families);
            let able = all.filter(|(_, family)| family.queue_flags.contains(work));
            able.map(|(index, _)| index).collect()
        };
        let counters = match card.features.pipeline_statistics_query {
            vk::FALSE => Vec::new(),
            _ => statistics::counters(
                &families_for(vk::QueueFlags::GRAPHICS),
                &families_for(vk::QueueFlags::COMPUTE),
            ),
        };
        let mut probe = Self {
            catalogue: DeviceCounters {
                device: card.identity.name.clone(),
                gpu_id: card.identity.gpu_id(),
                counters,
            },
            physical,
            count_passes: None,
            ids: Vec::new(),
        };
        if with_hardware
            && card.performance_queries
            && let [Some(enumerate), Some(passes)] = QUERIES.map(|name| instance.query(name))
        {
            // SAFETY: those are the functions' types, and the card has their extension.
            unsafe {
                probe.count_passes = Some(cast(passes));
                probe.add_hardware(cast(enumerate), card.families.len() as u32);
            }
        }
        probe
    }

    /// # Safety
    /// The device has the extension, and that many queue families.
    unsafe fn add_hardware(
        &mut self,
        enumerate: vk::PFN_vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR,
        families: u32,
    ) {
        let first = self.catalogue.counters.len();
        // Families share a counter if they give it the same UUID and name.
        let mut known = HashMap::new();
        let names = self.catalogue.counters.iter().map(|it| it.name.clone());
        let mut names = HashSet::from_iter(names);
        for family in 0..families {
            let mut ids = Vec::new();
            // SAFETY: the caller's promise.
            for (counter, about) in unsafe { listed(enumerate, self.physical, family) } {
                let key = (counter.uuid, about.name_as_c_str().ok().map(CStr::to_owned));
                let place = known.get(&key).copied().or_else(|| {
                    let place = known.len();
                    let mut described =
                        describe(FIRST_HARDWARE_ID + place as u32, &counter, &about)?;
                    described.name = unused_name(described.name, &mut names);
                    self.catalogue.counters.push(described);
                    known.insert(key, place);
                    Some(place)
                });
                let counter = place.map(|place| &mut self.catalogue.counters[first + place]);
                let counter = counter.filter(|it| !it.queue_families.contains(&family));
                ids.push(counter.map(|counter| {
                    counter.queue_families.push(family);
                    counter.id
                }));
            }
            let places = (0..)
                .zip(ids)
                .filter_map(|(index, id): (u32, Option<u32>)| Some((id?, index)));
            self.ids.push(places.collect());
        }
    }

    /// The driver's indices for those of the counters with these ids that `family` has.
    pub(crate) fn indices(&self, family: u32, ids: &[u32]) -> Vec<u32> {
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
unsafe fn listed(
    enumerate: vk::PFN_vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR,
    physical: vk::PhysicalDevice,
    family: u32,
) -> impl Iterator<
    Item = (
        vk::PerformanceCounterKHR<'static>,
        vk::PerformanceCounterDescriptionKHR<'static>,
    ),
> {
    let mut count = 0;
    // SAFETY: the caller's promise, and both arrays are as long as `count` says.
    let (result, counters, about) = unsafe {
        let (no_counters, no_texts) = (std::ptr::null_mut(), std::ptr::null_mut());
        if enumerate(physical, family, &mut count, no_counters, no_texts) != vk::Result::SUCCESS {
            count = 0;
        }
        let mut counters = vec![Default::default(); count as usize];
        let mut about = vec![Default::default(); count as usize];
        let arrays = (counters.as_mut_ptr(), about.as_mut_ptr());
        let result =
            (count > 0).then(|| enumerate(physical, family, &mut count, arrays.0, arrays.1));
        (result, counters, about)
    };
    let filled = matches!(result, Some(vk::Result::SUCCESS | vk::Result::INCOMPLETE));
    let count = if filled { count as usize } else { 0 };
    counters.into_iter().zip(about).take(count)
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
