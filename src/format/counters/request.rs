//! What a session asks of the counters, and what that comes to on one device.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use stagelight_protos::perfetto::GpuCounterConfig;

use super::sampling::Sampling;
use super::{BackEnd, Counter, Scope, Selection, plan};
use crate::settings::{Boundary, Settings};
use crate::trace_names::notice::{IMPOSSIBLE, OTHER_PASS};

#[derive(Debug)]
pub struct Request {
    config: GpuCounterConfig,
    pub boundary: Boundary,
    /// Whether labels stand for frames, so that no query should be active at one.
    pub splits_at_labels: bool,
    /// Which pass of the plan, from 1.
    pass: u32,
    pub sampling: Sampling,
    /// What is wrong with it, on any device.
    pub complaints: Vec<String>,
}

impl Request {
    pub fn new(config: GpuCounterConfig, settings: &Settings) -> Self {
        let mut complaints = Vec::new();
        let sampling = config.instrumented_sampling_config.as_ref();
        let sampling = sampling.map(|it| Sampling::new(it, &mut complaints));
        let in_frames = settings.counter_boundary == Boundary::Frame;
        let mut request = Self {
            boundary: settings.counter_boundary,
            splits_at_labels: in_frames && settings.frames && !settings.frame_label.is_empty(),
            pass: settings.counter_pass,
            sampling: sampling.unwrap_or_default(),
            config,
            complaints,
        };
        let faults = [
            (
                request.is_empty(),
                "no counter is selected: give counter_names or counter_ids",
            ),
            (
                in_frames && request.sampling.has_filters(),
                "name and label filters are ignored, because a frame is counted whole",
            ),
            (
                request.config.fix_gpu_clock(),
                "fix_gpu_clock is ignored: Vulkan cannot do that",
            ),
        ];
        let found = faults.into_iter().filter(|(applies, _)| *applies);
        request.complaints.extend(found.map(|it| it.1.to_owned()));
        request
    }

    pub fn is_empty(&self) -> bool {
        Selection::from_config(&self.config).is_empty()
    }

    /// Whether what is collected for `self` is what `other` asks for. Ranges count from the
    /// start of their own session, so they are never shared.
    pub fn serves(&self, other: &Self) -> bool {
        let terms = |it: &Self| (it.boundary, it.splits_at_labels, it.pass);
        std::ptr::eq(self, other)
            || (self.config == other.config
                && terms(self) == terms(other)
                && !self.sampling.has_ranges())
    }
}

/// The counters that one device collects for a request.
#[derive(Debug)]
pub struct Collection {
    pub request: Arc<Request>,
    /// Equal where command buffers are instrumented alike.
    pub layout: u64,
    /// In the order of their ids.
    pub counters: Vec<Counter>,
    /// The names of selected counters that are not collected, by reason.
    pub left_out: Vec<(String, Vec<String>)>,
    /// What is wrong with the request on this device.
    pub complaints: Vec<String>,
}

impl Collection {
    /// `obstacle` tells why the device, as the program created it, cannot give a counter.
    pub fn new(
        request: Arc<Request>,
        offered: &[Counter],
        fits_one_pass: impl FnMut(&[u32]) -> bool,
        obstacle: impl Fn(&Counter) -> Option<&'static str>,
    ) -> Self {
        let resolved = Selection::from_config(&request.config).resolve(offered);
        // Planned before anything is left out, so that the passes are those of the command.
        let plan = plan(&resolved.counters, fits_one_pass);
        let (boundary, pass, passes) = (request.boundary, request.pass, plan.passes.len());
        let index = (pass as usize).saturating_sub(1);
        let mut collection = Self {
            request,
            layout: 0,
            counters: Vec::new(),
            left_out: Vec::new(),
            complaints: resolved.unknown.iter().map(ToString::to_string).collect(),
        };
        for &counter in plan.passes.get(index).into_iter().flatten() {
            match misfit(counter.scope, boundary).or_else(|| obstacle(counter)) {
                Some(reason) => collection.leave_out(counter, reason),
                None => collection.counters.push(counter.clone()),
            }
        }
        let elsewhere = match index < passes {
            true => format!("{OTHER_PASS}{pass} of {passes}"),
            false => format!("there is no pass {pass} in a plan of {passes}"),
        };
        for counter in plan.left_out_of(index) {
            collection.leave_out(counter, &elsewhere);
        }
        for counter in plan.impossible {
            collection.leave_out(counter, IMPOSSIBLE);
        }
        let ids = Vec::from_iter(collection.counters.iter().map(|it| it.id));
        let terms = (ids, boundary, collection.request.splits_at_labels);
        collection.layout = BuildHasherDefault::<DefaultHasher>::new().hash_one(terms);
        collection
    }

    fn leave_out(&mut self, counter: &Counter, reason: &str) {
        let name = counter.name.clone();
        match self.left_out.iter_mut().find(|it| it.0 == reason) {
            Some((_, names)) => names.push(name),
            None => self.left_out.push((reason.into(), vec![name])),
        }
    }

    /// The places among `counters` of the values that one query gives on a queue family.
    pub fn columns(&self, back_end: BackEnd, family: u32) -> Vec<usize> {
        let has = |it: &Counter| it.back_end == back_end && it.queue_families.contains(&family);
        let all = 0..self.counters.len();
        all.filter(|&place| has(&self.counters[place])).collect()
    }

    pub fn has(&self, back_end: BackEnd) -> bool {
        self.counters.iter().any(|it| it.back_end == back_end)
    }

    /// Reading hardware counters drains the GPU, and their lock may hold its clocks. A query
    /// around each draw keeps draws from overlapping.
    pub fn disturbs_timing(&self) -> bool {
        let each_draw = self.request.boundary == Boundary::Draw && !self.counters.is_empty();
        each_draw || self.has(BackEnd::Hardware)
    }
}

fn misfit(scope: Scope, boundary: Boundary) -> Option<&'static str> {
    match (scope, boundary) {
        (Scope::RenderPass, Boundary::Draw) => {
            Some("their scope is a render pass, so they need the boundary pass or frame")
        }
        (Scope::CommandBuffer, Boundary::Draw | Boundary::Pass) => {
            Some("their scope is a command buffer, so they need the boundary frame")
        }
        _ => None,
    }
}
