//! Asks the driver what it has compiled pipelines to, by `VK_KHR_pipeline_executable_properties`.

use std::ffi::{CStr, c_char};

use ash::khr::pipeline_executable_properties::DeviceFn;
use ash::vk::{self, PipelineExecutableStatisticFormatKHR as Format};
use stagelight_driver::chain::{self, ChainCopy};
use stagelight_format::facts::pipeline::{Executable, Statistic};
use stagelight_format::timeline::clean_name;
use stagelight_runtime::producer::shader_code::{self, Assembly};

use super::pipeline_info::PipelineInfo;
use crate::objects::stage_names;

/// A device has this if its pipelines' statistics are wanted, and it has the extension.
pub struct Executables {
    device: vk::Device,
    functions: DeviceFn,
}

/// A copy of the program's infos that asks the driver to keep what it knows of each pipeline.
pub struct CaptureRequest<I> {
    pub infos: Vec<I>,
    /// These say for each info whether it asks.
    pub asks: Vec<bool>,
    _chains: Vec<ChainCopy>,
}

impl<I: PipelineInfo> CaptureRequest<I> {
    /// # Safety
    /// The infos are valid, and the device has the extension.
    pub unsafe fn new(infos: &[I]) -> Self {
        type Flags2<'a> = vk::PipelineCreateFlags2CreateInfoKHR<'a>;
        let mut flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
        if shader_code::is_dumped() {
            flags |= vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
        }
        // Both kinds of flag have the same bits.
        let add = |chained: &mut Flags2| {
            chained.flags |= vk::PipelineCreateFlags2KHR::from_raw(flags.as_raw().into());
        };
        let (mut infos, mut chains) = (infos.to_vec(), Vec::new());
        let ask = |info: &mut I| {
            let head = *info.chain();
            // SAFETY: a valid info has a valid chain.
            unsafe {
                if chain::find::<Flags2>(head).is_none() {
                    *info.flags() |= flags;
                    return true;
                }
                let Some(mut copy) = ChainCopy::changing(head, add) else {
                    return false;
                };
                *info.chain() = copy.head();
                chains.push(copy);
            }
            true
        };
        let asks = infos.iter_mut().map(ask).collect();
        Self {
            infos,
            asks,
            _chains: chains,
        }
    }
}

impl Executables {
    /// # Safety
    /// The device has the extension and its feature, and `function` looks up its commands.
    pub unsafe fn new(
        device: vk::Device,
        function: impl Fn(&CStr) -> vk::PFN_vkVoidFunction,
    ) -> Self {
        let address = |name: &CStr| function(name).map_or(std::ptr::null(), |found| found as _);
        Self {
            device,
            functions: DeviceFn::load(address),
        }
    }

    /// Returns the statistics, and passes on the assembly if that is dumped.
    ///
    /// # Safety
    /// The pipeline is live, and was created from an info of a [`CaptureRequest`] that asks.
    pub unsafe fn read(&self, pipeline: vk::Pipeline, hash: u64) -> Vec<Executable> {
        let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
        let get = self.functions.get_pipeline_executable_properties_khr;
        // SAFETY: the pipeline is live, and `list` gives room for as many items as it counts.
        let all = list(|count, items| unsafe { get(self.device, &info, count, items) });
        let describe = |(index, properties): (u32, &vk::PipelineExecutablePropertiesKHR)| {
            let info = vk::PipelineExecutableInfoKHR::default()
                .pipeline(pipeline)
                .executable_index(index);
            let name = text(&properties.name);
            if shader_code::is_dumped() {
                // The hit shaders of a ray tracing pipeline may share a name.
                let namesakes = all[..index as usize]
                    .iter()
                    .filter(|earlier| earlier.name == properties.name);
                let name = match namesakes.count() {
                    0 => name.clone(),
                    earlier => format!("{name} {}", earlier + 1),
                };
                // SAFETY: the request has asked for these too, and the index is the driver's.
                unsafe { self.publish_assembly(&info, hash, &name) };
            }
            let get = self.functions.get_pipeline_executable_statistics_khr;
            // SAFETY: the request has asked for statistics, and the index is the driver's.
            let statistics = list(|count, items| unsafe { get(self.device, &info, count, items) });
            Executable {
                name,
                stages: stage_names(properties.stages).map(String::from).collect(),
                statistics: statistics.iter().filter_map(statistic).collect(),
            }
        };
        (0..).zip(&all).map(describe).collect()
    }

    /// # Safety
    /// `info` names an executable whose internal representations have been captured.
    unsafe fn publish_assembly(
        &self,
        info: &vk::PipelineExecutableInfoKHR,
        hash: u64,
        executable: &str,
    ) {
        let get = self
            .functions
            .get_pipeline_executable_internal_representations_khr;
        // SAFETY: the caller's promise. Items without room for their data get only its size.
        let mut forms = list(|count, items| unsafe { get(self.device, info, count, items) });
        let mut buffers: Vec<_> = forms.iter().map(|form| vec![0u8; form.data_size]).collect();
        for (form, buffer) in forms.iter_mut().zip(&mut buffers) {
            form.p_data = buffer.as_mut_ptr().cast();
        }
        let mut count = forms.len() as u32;
        // SAFETY: the caller's promise, and each item now has the room that it says.
        if unsafe { get(self.device, info, &mut count, forms.as_mut_ptr()) } != vk::Result::SUCCESS
        {
            return shader_code::count_loss();
        }
        for (form, data) in forms.iter().zip(buffers) {
            shader_code::publish_assembly(Assembly {
                pipeline: hash,
                executable: executable.into(),
                name: text(&form.name),
                is_text: form.is_text == vk::TRUE,
                data,
            });
        }
    }
}

/// Calls `get` for the number of items, and then for the items. A failure gives none.
fn list<T: Default + Clone>(get: impl Fn(&mut u32, *mut T) -> vk::Result) -> Vec<T> {
    let mut count = 0;
    if get(&mut count, std::ptr::null_mut()) != vk::Result::SUCCESS {
        return Vec::new();
    }
    let mut items = vec![T::default(); count as usize];
    if count == 0 || get(&mut count, items.as_mut_ptr()) != vk::Result::SUCCESS {
        return Vec::new();
    }
    items.truncate(count as usize);
    items
}

fn statistic(given: &vk::PipelineExecutableStatisticKHR) -> Option<Statistic> {
    // SAFETY: the format says which field of the union the driver has written.
    let value = unsafe {
        match given.format {
            Format::BOOL32 => given.value.b32.into(),
            Format::INT64 => given.value.i64 as f64,
            Format::UINT64 => given.value.u64 as f64,
            Format::FLOAT64 => given.value.f64,
            _ => return None,
        }
    };
    let name = text(&given.name);
    // RADV lists hashes too, which measure nothing and do not fit into a float.
    let is_figure = value.is_finite() && !name.to_ascii_lowercase().ends_with("hash");
    is_figure.then_some(Statistic { name, value })
}

fn text(characters: &[c_char]) -> String {
    let bytes = characters
        .iter()
        .map(|&character| character.to_ne_bytes()[0]);
    clean_name(&Vec::from_iter(bytes.take_while(|&byte| byte != 0))).into()
}
