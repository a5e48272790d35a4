//! The counters of `VK_KHR_performance_query`, and its profiling lock.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use ash::vk;

use super::device::Device;
use super::ffi::{self, Out, OutArray};
use super::instance::PhysicalDevice;
use crate::{Card, Counter, CounterScope, Extension};

/// The counters of one query pool.
pub struct Selection {
    pub family: u32,
    pub passes: u32,
    /// Each with its number on the card.
    chosen: Vec<(usize, Counter)>,
}

impl Selection {
    /// # Safety
    /// `info` must meet Vulkan's contract.
    pub unsafe fn read(
        card: &Card,
        info: &vk::QueryPoolPerformanceCreateInfoKHR,
        call: &str,
    ) -> Result<Self, vk::Result> {
        // SAFETY: the caller's promise.
        let indices = unsafe { ffi::slice(info.p_counter_indices, info.counter_index_count) };
        let offered = counters(card, info.queue_family_index);
        let chosen: Option<Vec<_>> = indices.iter().map(|&it| offered.get(it as usize)).collect();
        let Some(chosen) = chosen.filter(|chosen| !chosen.is_empty()) else {
            violation!("{call}: the family has no counters {indices:?}");
            return Err(ffi::REJECTED);
        };
        let groups_of = |(_, it): &&(_, &Counter)| it.group..it.group + it.passes;
        let groups: BTreeSet<_> = chosen.iter().flat_map(groups_of).collect();
        let owned = |&(index, counter): &(_, &Counter)| (index, counter.clone());
        Ok(Self {
            family: info.queue_family_index,
            passes: groups.len() as u32,
            chosen: chosen.into_iter().map(owned).collect(),
        })
    }

    pub fn has_scope(&self, scope: CounterScope) -> bool {
        self.chosen.iter().any(|(_, it)| it.scope == scope)
    }

    pub fn results(&self, ticks: u64) -> Vec<u64> {
        let all = self.chosen.iter();
        all.map(|(index, it)| it.result(*index, ticks)).collect()
    }
}

/// A family's counters, each with its number on the card.
fn counters(card: &Card, family: u32) -> Vec<(usize, &Counter)> {
    let family = card.families.get(family as usize);
    let does = |work| family.is_some_and(|family| family.flags.contains(work));
    let offered = |(_, counter): &(_, &Counter)| {
        does(vk::QueueFlags::GRAPHICS) || (does(vk::QueueFlags::COMPUTE) && !counter.graphics_only)
    };
    card.counters.iter().enumerate().filter(offered).collect()
}

pub extern "system" fn enumerate_counters(
    physical: &PhysicalDevice,
    family: u32,
    count: &mut u32,
    out: OutArray<vk::PerformanceCounterKHR>,
    descriptions: OutArray<vk::PerformanceCounterDescriptionKHR>,
) -> vk::Result {
    const CALL: &str = "vkEnumeratePhysicalDeviceQueueFamilyPerformanceQueryCountersKHR";
    let card = physical.card_with(Extension::PerformanceQuery, CALL);
    let counters = counters(card, family);
    let mut described = *count;
    let first = out.fill(count, &counters, |to, (index, counter)| {
        to.unit = counter.unit();
        to.storage = counter.storage();
        to.uuid = (*index as u128 + 1).to_be_bytes();
        to.scope = match counter.scope {
            CounterScope::CommandBuffer => vk::PerformanceCounterScopeKHR::COMMAND_BUFFER,
            CounterScope::RenderPass => vk::PerformanceCounterScopeKHR::RENDER_PASS,
            CounterScope::Command => vk::PerformanceCounterScopeKHR::COMMAND,
        };
    });
    let second = descriptions.fill(&mut described, &counters, |to, (_, counter)| {
        to.flags = vk::PerformanceCounterDescriptionFlagsKHR::empty();
        ffi::set_text(&mut to.name, counter.name.as_bytes());
        ffi::set_text(&mut to.category, counter.category.as_bytes());
        ffi::set_text(&mut to.description, b"A multiple of the ticks measured");
    });
    *count = described.min(*count);
    ffi::status(|| first.result().and(second.result()))
}

pub unsafe extern "system" fn get_passes(
    physical: &PhysicalDevice,
    info: &vk::QueryPoolPerformanceCreateInfoKHR,
    out: Out<u32>,
) {
    const CALL: &str = "vkGetPhysicalDeviceQueueFamilyPerformanceQueryPassesKHR";
    let card = physical.card_with(Extension::PerformanceQuery, CALL);
    // SAFETY: Vulkan's contract.
    out.write(unsafe { Selection::read(card, info, CALL) }.map_or(0, |it| it.passes));
}

pub fn is_lock_held(epoch: u64) -> bool {
    epoch % 2 == 1
}

/// Returns whether the lock was in the other state.
fn set_lock(device: &Device, held: bool) -> bool {
    let toggle = |epoch| (is_lock_held(epoch) != held).then_some(epoch + 1);
    let outcome = device
        .profiling_epoch
        .fetch_update(Relaxed, Relaxed, toggle);
    outcome.is_ok()
}

pub extern "system" fn acquire_lock(device: &Device) -> vk::Result {
    device.check("vkAcquireProfilingLockKHR");
    match !device.gpu.card.profiling_lock_is_taken && set_lock(device, true) {
        true => vk::Result::SUCCESS,
        false => vk::Result::TIMEOUT,
    }
}

pub extern "system" fn release_lock(device: &Device) {
    const CALL: &str = "vkReleaseProfilingLockKHR";
    device.check(CALL);
    require!(
        device.profiled_buffers.load(Relaxed) == 0,
        "{CALL}: a command buffer still holds a performance query"
    );
    require!(set_lock(device, false), "{CALL}: the lock is not held");
}
