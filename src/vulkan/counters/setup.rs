//! Enables what counters need as a device is created, because a session may come at any time.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use ash::khr::performance_query;
use ash::vk;
use stagelight_driver::chain::{self, ChainCopy};
use stagelight_driver::counters::CounterProbe;
use stagelight_driver::{ExtensionList, Family, PhysicalDevice};
use stagelight_format::counters::BackEnd;
use stagelight_runtime::producer;

use super::Counters;
use super::profiling_lock::ProfilingLock;
use crate::device_info::Additions;
use crate::storage::Storage;

const NOT_OFFERED: &str = "the driver offers none";
const SWITCHED_OFF: &str = "the setting counter_features is off";
const REFUSED: &str = "the driver would not create the device with them";
const LOCK_COMMANDS: [&CStr; 2] = [c"vkAcquireProfilingLockKHR", c"vkReleaseProfilingLockKHR"];

type HardwareFeatures<'a> = vk::PhysicalDevicePerformanceQueryFeaturesKHR<'a>;

/// What a device lets us do, and what its program may do.
pub struct Abilities {
    /// An error says why the device has no statistics.
    pub statistics: Result<(), &'static str>,
    pub hardware: Result<(), &'static str>,
    /// This says why the catalogue lacks the hardware counters that the device has.
    pub unlisted: Option<&'static str>,
    pub mixes_pools: bool,
    pub may_suspend: bool,
    pub has_mesh_shaders: bool,
    /// Whether the program has allocated any so far.
    pub has_secondaries: AtomicBool,
}

/// The memory that the changed `VkDeviceCreateInfo` points to.
pub struct CounterFeatures {
    probe: CounterProbe,
    abilities: Abilities,
    core: Box<vk::PhysicalDeviceFeatures>,
    hardware: Box<HardwareFeatures<'static>>,
    chain: Option<ChainCopy>,
}

impl CounterFeatures {
    /// Changes `info`, which is then valid while the result lives.
    ///
    /// # Safety
    /// The arguments are those of a valid `vkCreateDevice`, and `physical` describes `physical`.
    pub unsafe fn enable(
        physical: &PhysicalDevice,
        info: &mut vk::DeviceCreateInfo,
        extensions: &mut ExtensionList,
        additions: Additions,
    ) -> Self {
        let wanted = producer::settings().counter_features;
        let back_ends: &[BackEnd] = if wanted {
            &BackEnd::QUERIES
        } else {
            &[BackEnd::Statistics]
        };
        // SAFETY: the probe goes into our state for the device, which its instance outlives.
        let probe = unsafe { CounterProbe::new(physical, back_ends) };
        // SAFETY: the caller guarantees that the chain is valid.
        let (in_1_3, alone, is_the_programs) = unsafe {
            (
                chain::find::<vk::PhysicalDeviceVulkan13Features>(info.p_next),
                chain::find::<vk::PhysicalDeviceDynamicRenderingFeatures>(info.p_next),
                chain::find::<HardwareFeatures>(info.p_next).is_some(),
            )
        };
        let dynamic = [
            in_1_3.map(|features| features.dynamic_rendering),
            alone.map(|features| features.dynamic_rendering),
        ];
        let mesh = [ash::ext::mesh_shader::NAME, ash::nv::mesh_shader::NAME];
        let offers = |back_end| {
            probe
                .catalogue
                .counters
                .iter()
                .any(|counter| counter.back_end == back_end)
        };
        let [has_statistics, has_hardware] = BackEnd::QUERIES.map(offers);
        let mut features = Self {
            probe,
            abilities: Abilities {
                statistics: Err(SWITCHED_OFF),
                hardware: Err("the program uses performance queries itself"),
                unlisted: (!wanted && physical.performance_queries).then_some(SWITCHED_OFF),
                mixes_pools: physical.mixes_performance_pools,
                may_suspend: dynamic.contains(&Some(vk::TRUE)),
                has_mesh_shaders: mesh.iter().any(|name| extensions.contains(name)),
                has_secondaries: AtomicBool::new(false),
            },
            core: Box::default(),
            hardware: Box::default(),
            chain: None,
        };
        if additions == Additions::None {
            features.abilities.statistics = Err(REFUSED);
        } else if has_statistics && wanted {
            // SAFETY: the caller's promise.
            features.abilities.statistics = unsafe { features.enable_statistics(info) };
        }
        if additions != Additions::All {
            features.abilities.hardware = Err(REFUSED);
        } else if has_hardware && !is_the_programs {
            *features.hardware = HardwareFeatures::default()
                .performance_counter_query_pools(true)
                .performance_counter_multiple_query_pools(physical.mixes_performance_pools);
            features.hardware.p_next = info.p_next.cast_mut();
            info.p_next = (&raw const *features.hardware).cast();
            extensions.add(performance_query::NAME, &LOCK_COMMANDS);
            features.abilities.hardware = Ok(());
        }
        features
    }

    /// Logs which back ends the device gets, and why it lacks the others.
    pub fn log(&self, device: u64) {
        for back_end in BackEnd::QUERIES {
            let offered = self.probe.catalogue.counters.iter();
            let count = offered
                .filter(|counter| counter.back_end == back_end)
                .count();
            let obstacle = match back_end {
                BackEnd::Hardware if count == 0 => self.abilities.unlisted.or(Some(NOT_OFFERED)),
                BackEnd::Statistics if count == 0 => Some(NOT_OFFERED),
                BackEnd::Statistics => self.abilities.statistics.err(),
                BackEnd::Hardware => self.abilities.hardware.err(),
                BackEnd::Sampled => continue,
            };
            match obstacle {
                Some(reason) => {
                    tracing::debug!(device, ?back_end, reason, "counters are not enabled")
                }
                None => tracing::debug!(device, ?back_end, count, "counters are enabled"),
            }
        }
    }

    pub fn enables_hardware(&self) -> bool {
        self.abilities.hardware.is_ok()
    }

    /// # Safety
    /// `info` is valid.
    unsafe fn enable_statistics(
        &mut self,
        info: &mut vk::DeviceCreateInfo,
    ) -> Result<(), &'static str> {
        type All<'a> = vk::PhysicalDeviceFeatures2<'a>;
        let enable = |all: &mut All| all.features.pipeline_statistics_query = vk::TRUE;
        // SAFETY: the caller's promise.
        unsafe {
            match chain::find::<All>(info.p_next) {
                Some(all) if all.features.pipeline_statistics_query == vk::TRUE => {}
                Some(_) => {
                    let copy = ChainCopy::changing(info.p_next, enable);
                    let copy = copy.ok_or("an unknown structure hides the device's features")?;
                    info.p_next = self.chain.insert(copy).head();
                }
                None => {
                    let theirs = info.p_enabled_features.as_ref().copied();
                    *self.core = theirs.unwrap_or_default().pipeline_statistics_query(true);
                    info.p_enabled_features = &raw const *self.core;
                }
            }
        }
        Ok(())
    }

    /// `function` finds the commands of `device`, which was created with these features.
    pub fn finish(
        self,
        device: vk::Device,
        function: impl Fn(&CStr) -> vk::PFN_vkVoidFunction,
        storage: Arc<Storage>,
        families: &[Family],
    ) -> Counters {
        let address = |name: &CStr| function(name).map_or(std::ptr::null(), |pointer| pointer as _);
        let found = || LOCK_COMMANDS.iter().all(|name| function(name).is_some());
        let functions = (self.abilities.hardware.is_ok() && found())
            .then(|| performance_query::DeviceFn::load(address));
        Counters {
            probe: self.probe,
            abilities: self.abilities,
            storage,
            families: families.to_vec(),
            profiling_lock: ProfilingLock::new(device, functions),
            current: Default::default(),
        }
    }
}
