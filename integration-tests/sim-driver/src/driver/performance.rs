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
    pub indices: Vec<u32>,
    pub passes: u32,
    scopes: Vec<CounterScope>,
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
        let groups: BTreeSet<_> = chosen.iter().map(|counter| counter.group).collect();
        Ok(Self {
            family: info.queue_family_index,
            indices: indices.to_vec(),
            passes: groups.len() as u32,
            scopes: chosen.iter().map(|counter| counter.scope).collect(),
        })
    }

    pub fn has_scope(&self, scope: CounterScope) -> bool {
        self.scopes.contains(&scope)
    }
}

fn counters(card: &Card, family: u32) -> &[Counter] {
    let shading = vk::QueueFlags::GRAPHICS | vk::QueueFlags::COMPUTE;
    match card.families.get(family as usize) {
        Some(family) if family.flags.intersects(shading) => &card.counters,
        _ => &[],
    }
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
    let counters: Vec<_> = counters(card, family).iter().zip(1u128..).collect();
    let mut described = *count;
    let first = out.fill(count, &counters, |to, (counter, number)| {
        to.unit = vk::PerformanceCounterUnitKHR::CYCLES;
        to.storage = vk::PerformanceCounterStorageKHR::UINT64;
        to.uuid = number.to_be_bytes();
        to.scope = match counter.scope {
            CounterScope::CommandBuffer => vk::PerformanceCounterScopeKHR::COMMAND_BUFFER,
            CounterScope::RenderPass => vk::PerformanceCounterScopeKHR::RENDER_PASS,
            CounterScope::Command => vk::PerformanceCounterScopeKHR::COMMAND,
        };
    });
    let second = descriptions.fill(&mut described, &counters, |to, (counter, _)| {
        to.flags = vk::PerformanceCounterDescriptionFlagsKHR::empty();
        ffi::set_text(&mut to.name, counter.name.as_bytes());
        ffi::set_text(&mut to.category, b"Simulated");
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
    match set_lock(device, true) {
        true => vk::Result::SUCCESS,
        false => vk::Result::TIMEOUT,
    }
}

pub extern "system" fn release_lock(device: &Device) {
    const CALL: &str = "vkReleaseProfilingLockKHR";
    device.check(CALL);
    require!(set_lock(device, false), "{CALL}: the lock is not held");
}
